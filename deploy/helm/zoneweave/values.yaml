# docs/operations.md explains the choices. `image.repository` is required, and so is one of
# `keys.tokenPublicKey` and `keys.tokenJwks`.

image:
  # Built from deploy/Dockerfile, or any image whose entry point is `zoneweave_server::main`.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Lines of the settings file, such as `zones: 8x8`, `partitions: 64` or `max-per-address: 500`.
# See docs/settings.md. Quote a seed, since Helm rounds large numbers.
settings: {}

# Variables for zones, gateways, consoles and backups, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env:
  ZONEWEAVE_LOG_FORMAT: json
# More variables, from Secrets or ConfigMaps, as in a container's `envFrom`.
envFrom: []
# More volumes and mounts for zones, gateways, consoles and backups, such as map data.
volumes: []
volumeMounts: []
serviceAccountName: ""
priorityClassName: ""
# "[::]" is both IP families. Use 0.0.0.0 on machines whose kernel has no IPv6.
listenHost: "[::]"

keys:
  # PEM text of the public keys that check login tokens. The private key stays with your backend.
  tokenPublicKey: ""
  # The https address of an identity provider's keys, which check login tokens too. See docs/security.md.
  tokenJwks: ""
  # A Secret with these files of `keygen`: ca.crt, internal.crt, internal.key, admin.secret, map.secret
  # for the live map and, unless there is a `gateway.tlsSecret`, gateway.crt and gateway.key.
  # If empty, they are generated. `helm template` and Argo CD cannot do that, so they require it.
  existingSecret: ""

zone:
  # If null, the chart never touches the count: it starts at 1, and `kubectl scale` sets it.
  replicas: null
  # How long a stopping node may take to save and move its zones, also while Redis is away. It exits
  # as soon as it is done.
  terminationGracePeriodSeconds: 300
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 16
    # The target CPU use, as a percentage of the CPU request.
    cpuPercent: 60
    # The target lag, as a percentage of the lag at which logins must wait. It needs
    # `zoneweave_lag_ratio` in the custom metrics API, which prometheus-adapter provides. If you
    # lack that, set 0: otherwise pods are added by CPU and never removed.
    lagPercent: 70
    # A HorizontalPodAutoscaler's `metrics`, to replace `cpuPercent` and `lagPercent`.
    metrics: []
  # No CPU limit: a throttled process misses ticks.
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

gateway:
  # The names and addresses that clients dial, for a generated certificate.
  hosts: []
  # A kubernetes.io/tls Secret to show clients instead, such as one that cert-manager renews.
  # Browsers do not trust a generated certificate, so they need this.
  tlsSecret: ""
  service:
    # LoadBalancer, NodePort or ClusterIP. On a cloud, add values-eks.yaml, -gke or -aks.
    type: LoadBalancer
    port: 4433
    nodePort: null
    # Local keeps players' addresses, which the per-address limits need.
    externalTrafficPolicy: Local
    ipFamilyPolicy: PreferDualStack
    loadBalancerClass: ""
    annotations: {}
  # Whether the same port takes WebSockets over TCP, for clients that cannot use UDP. null means yes
  # for a new Service, and leaves an existing one as it is.
  websocket: null
  # Also listen on this port of each gateway's machine. Pod Security must allow that.
  hostPort: null
  # How long a stopping gateway waits before it moves its clients. By then the load balancer must
  # have stopped sending it new ones.
  drainDelaySeconds: 15
  replicas: null
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 16
    cpuPercent: 60
    lagPercent: 70
    metrics: []
  resources:
    requests: {cpu: "1", memory: 256Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

console:
  replicas: null
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

redis:
  outside:
    # A Secret whose `url` is your own Redis. With it, none is bundled. Servers refuse one that can
    # lose writes: see docs/redis.md.
    urlSecret: ""
    # A Secret whose `ca.crt` is to be trusted for that Redis.
    caSecret: ""
    # A kubernetes.io/tls Secret with a client certificate, if that Redis asks for one.
    certSecret: ""
  # The remaining values are for the bundled Redis.
  image: docker.io/library/redis:7.2
  pullPolicy: IfNotPresent
  # A Secret with a `password` that has no % in it. If empty, one is generated, as the keys are.
  passwordSecret: ""
  # Kubernetes refuses a change to these two after the install.
  storage: 10Gi
  storageClass: ""
  # No memory limit: a Redis that outgrew it could never load the world again.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

backup:
  # When to export the running world to a volume, as a cron line in UTC, such as "0 4 * * *".
  # If empty, there are no backups.
  schedule: ""
  # How many of the newest exports stay on the volume.
  keep: 7
  # An export that takes longer is stopped, and counts as failed.
  deadlineSeconds: 3600
  # A PersistentVolumeClaim of your own. If empty, the chart makes one, which survives an uninstall.
  existingClaim: ""
  # Allow for `keep` exports and two more, which an export needs while it runs.
  storage: 100Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

networkPolicy:
  enabled: true
  # Lists of NetworkPolicy peers. An empty list admits nobody.
  # Who may call the admin API.
  consoleFrom: []
  # Who may reach port 9090: health and metrics. The live map answers only `kubectl port-forward`.
  metricsFrom:
    - namespaceSelector: {}

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels for those three objects, such as the `release` that your Prometheus selects.
  labels: {}
