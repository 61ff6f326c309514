# A public UDP passthrough Network Load Balancer on Google Kubernetes Engine. It needs the
# HttpLoadBalancing add-on, which a cluster has by default.
gateway:
  # One balancer takes both protocols only in a cluster that was created at 1.34.1-gke.2190000 or later.
  # There, set this to true, and service.loadBalancerClass to networking.gke.io/l4-regional-external.
  websocket: false
  service:
    type: LoadBalancer
    # UDP cannot be health-checked. With Local, Kubernetes answers over HTTP on each machine, at the
    # Service's healthCheckNodePort, whether a ready gateway runs there. GKE sets up that check.
    externalTrafficPolicy: Local
    annotations:
      # Use a backend service rather than the older target pool. GKE reads this only when the
      # Service is created.
      cloud.google.com/l4-rbs: enabled
  # Two checks take 6 s. The rest is for a new gateway's machine to be added to the balancer.
  drainDelaySeconds: 30
