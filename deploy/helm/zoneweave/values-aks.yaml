# Public UDP and TCP rules on the Standard Load Balancer of Azure Kubernetes Service.
gateway:
  service:
    type: LoadBalancer
    # With Cluster, Azure gives a UDP port no health probe. With Local, it asks each machine over HTTP,
    # at the Service's healthCheckNodePort, whether a ready gateway runs there.
    externalTrafficPolicy: Local
    annotations:
      service.beta.kubernetes.io/azure-load-balancer-internal: "false"
      service.beta.kubernetes.io/azure-load-balancer-health-probe-interval: "5"
      service.beta.kubernetes.io/azure-load-balancer-health-probe-num-of-probe: "2"
  # Two failed probes take 10 s, and the rest is a margin.
  drainDelaySeconds: 30
