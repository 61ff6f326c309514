{{- if not .Values.redis.outside.urlSecret }}
{{- $this := list $ "redis" }}
{{- if not .Values.redis.passwordSecret }}
{{- $name := include "zoneweave.passwordSecret" . }}
{{- $old := include "zoneweave.generatedSecret" (dict "root" $ "secret" $name "value" "redis.passwordSecret" "kind" "StatefulSet" "role" "redis") | fromJson }}
{{- $password := randAlphaNum 48 | b64enc }}
{{- if $old }}
{{- $password = dig "data" "password" "" $old | required (printf "the Secret %s has no password: restore it, or name another Secret as redis.passwordSecret" $name) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "zoneweave.metadata" $this | nindent 2 }}
  annotations:
    # Keep the Secret, so that it can later be named as `redis.passwordSecret`.
    {{- include "zoneweave.kept" . | nindent 4 }}
data:
  password: {{ quote $password }}
{{- end }}
---
# The Service is not headless, so its address survives a restart of Redis, and no DNS cache delays
# reconnecting.
apiVersion: v1
kind: Service
metadata:
  {{- include "zoneweave.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "zoneweave.selector" $this | nindent 4 }}
  ports:
    - {name: redis, protocol: TCP, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "zoneweave.metadata" $this | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "zoneweave.name" . }}-redis
  selector:
    matchLabels:
      {{- include "zoneweave.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "zoneweave.selector" $this | nindent 8 }}
      {{- with .Values.redis.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "zoneweave.pod" (list $ "redis" 999) | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          imagePullPolicy: {{ .Values.redis.pullPolicy }}
          command: [redis-server]
          args: [
            --dir, /data, --requirepass, $(REDISCLI_AUTH), --save, "",
            --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: {{ include "zoneweave.passwordSecret" . | quote }}, key: password}}
          ports:
            - {name: redis, containerPort: 6379, protocol: TCP}
          # The ping fails while Redis loads the world. There is no liveness probe, because one
          # could kill Redis during a long load.
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          resources: {{ toJson .Values.redis.resources }}
          securityContext:
            {{- include "zoneweave.restricted" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.redis.storage }}}
{{- end }}
