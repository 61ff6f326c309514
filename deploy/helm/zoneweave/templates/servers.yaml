{{- range $role, $port := dict "gateway" 4433 "console" 4434 "zone" 4435 }}
{{- $own := get $.Values $role }}
{{- $this := list $ $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "zoneweave.metadata" $this | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" $own.replicas) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # If a new build fails soon after it starts, the rollout stops and the old pods keep serving.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    {{- if $own.hostPort }}
    # The new pod may need the old one's port.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "zoneweave.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "zoneweave.selector" $this | nindent 8 }}
      annotations:
        checksum/settings: {{ include "zoneweave.settings" $ | sha256sum | quote }}
        {{- with $own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "zoneweave.pod" (list $ $role 65532) | nindent 6 }}
      {{- with $.Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- if eq $role "zone" }}
      {{- /* `helm upgrade --reuse-values` does not see the default in values.yaml. */}}
      terminationGracePeriodSeconds: {{ $own.terminationGracePeriodSeconds | default 300 | int }}
      {{- else }}
      terminationGracePeriodSeconds: {{ add 30 $own.drainDelaySeconds }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "zoneweave.selector" $this | nindent 14 }}
      containers:
        - name: {{ $role }}
          image: {{ include "zoneweave.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - {{ $role }}
            - "--listen={{ $.Values.listenHost }}:{{ $port }}"
            - "--http={{ $.Values.listenHost }}:9090"
            {{- if eq $role "zone" }}
            - --advertise=$(POD_IP)
            {{- else if and (eq $role "gateway") $.Values.keys.tokenJwks }}
            - {{ print "--token-jwks=" $.Values.keys.tokenJwks | quote }}
            {{- end }}
          env:
            {{- include "zoneweave.env" $ | nindent 12 }}
          {{- with $.Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 9090, protocol: TCP}
            {{- if eq $role "gateway" }}
            - name: quic
              containerPort: {{ $port }}
              protocol: UDP
              {{- with $own.hostPort }}
              hostPort: {{ . }}
              {{- end }}
            {{- /* Only a host port needs this listed, and an upgrade merges ports of one number wrongly. */}}
            {{- if and $own.hostPort (include "zoneweave.websocket" $) }}
            - {name: websocket, containerPort: {{ $port }}, protocol: TCP, hostPort: {{ $own.hostPort }}}
            {{- end }}
            {{- else }}
            - {name: grpc, containerPort: {{ $port }}, protocol: TCP}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Slow to fail, because Kubernetes cuts the UDP flows of a gateway that is not ready.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          # /healthz does not depend on Redis. Play continues through a Redis outage, and a restart
          # would end that.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            # A hung process may never finish its drain, so it gets less time than a node's usual
            # grace period.
            terminationGracePeriodSeconds: 30
          {{- with $own.drainDelaySeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $own.resources }}
          securityContext:
            {{- include "zoneweave.restricted" . | nindent 12 }}
          volumeMounts:
            # Mount whole directories, because a subPath mount never sees a changed key.
            - {name: keys, mountPath: /etc/zoneweave/keys, readOnly: true}
            - {name: settings, mountPath: /etc/zoneweave/settings, readOnly: true}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: keys
          projected:
            defaultMode: 288 # r--r-----
            sources:
              {{- include "zoneweave.keyFiles" $this | trim | nindent 14 }}
        - name: settings
          configMap: {name: {{ include "zoneweave.name" $ }}-settings}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
