# A public UDP passthrough Network Load Balancer on Google Kubernetes Engine. It needs the
# HttpLoadBalancing add-on, which a cluster has by default.
gateway:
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
