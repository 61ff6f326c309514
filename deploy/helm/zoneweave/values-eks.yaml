# A public Network Load Balancer on Amazon EKS, for an IPv4 cluster on EC2 machines. It needs the
# AWS Load Balancer Controller 2.13 or later, and public subnets with the tag kubernetes.io/role/elb.
gateway:
  service:
    type: LoadBalancer
    loadBalancerClass: service.k8s.aws/nlb
    # UDP cannot be health-checked. With Local, Kubernetes answers over HTTP on each machine, at the
    # Service's healthCheckNodePort, whether a ready gateway runs there. The controller finds that port.
    externalTrafficPolicy: Local
    annotations:
      service.beta.kubernetes.io/aws-load-balancer-type: external
      service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
      # One listener for both protocols of the port. Such a listener always keeps players' addresses.
      service.beta.kubernetes.io/aws-load-balancer-enable-tcp-udp-listener: "true"
      # Target machines rather than pods. A new target can take minutes to register, and a rollout
      # would stop the old gateways before then.
      service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: instance
      # So that each of the balancer's addresses works, also in a zone that has no gateway.
      service.beta.kubernetes.io/aws-load-balancer-attributes: load_balancing.cross_zone.enabled=true
      service.beta.kubernetes.io/aws-load-balancer-healthcheck-protocol: http
      service.beta.kubernetes.io/aws-load-balancer-healthcheck-path: /healthz
      service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "10"
      service.beta.kubernetes.io/aws-load-balancer-healthcheck-healthy-threshold: "2"
      service.beta.kubernetes.io/aws-load-balancer-healthcheck-unhealthy-threshold: "2"
  # Two failed checks take 20 s. The rest is for their result to reach the whole balancer.
  drainDelaySeconds: 60
