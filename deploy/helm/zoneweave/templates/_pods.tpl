{{/* Takes (list $ ROLE USER), and gives the part of a pod's spec that every role has. */}}
{{- define "zoneweave.pod" -}}
{{- $ := first . -}}
{{- $own := get $.Values (index . 1) -}}
automountServiceAccountToken: false
{{- /* The variables that Kubernetes makes for Services could be mistaken for ZONEWEAVE_* settings. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- range $field, $value := merge (pick $own "nodeSelector" "tolerations" "affinity") (pick $.Values "imagePullSecrets" "priorityClassName") }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "zoneweave.restricted" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "zoneweave.settings" -}}
{{- range $name, $value := .Values.settings }}
{{ $name }} = {{ toJson $value }}
{{- end }}
{{- end }}

{{/* A server's variables. Kubernetes expands $(NAME) only from those that come before. */}}
{{- define "zoneweave.env" -}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- $plain := dict "ZONEWEAVE_CONFIG" "/etc/zoneweave/settings/settings.toml" "ZONEWEAVE_KEYS" "/etc/zoneweave/keys" }}
{{- $_ := set $plain "OTEL_RESOURCE_ATTRIBUTES" (print "service.instance.id=$(POD_NAME),service.namespace=" .Release.Name) }}
{{- with .Values.redis.outside.urlSecret }}
- name: ZONEWEAVE_REDIS
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
{{- else }}
- name: REDIS_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ include "zoneweave.passwordSecret" . | quote }}, key: password}}
{{- $_ := set $plain "ZONEWEAVE_REDIS" (printf "redis://:$(REDIS_PASSWORD)@%s-redis:6379" (include "zoneweave.name" .)) }}
{{- end }}
{{- if .Values.redis.outside.caSecret }}
{{- $_ := set $plain "ZONEWEAVE_REDIS_CA" "/etc/zoneweave/keys/redis-ca.crt" }}
{{- end }}
{{- if .Values.redis.outside.certSecret }}
{{- $_ := set $plain "ZONEWEAVE_REDIS_CERT" "/etc/zoneweave/keys/redis.crt" }}
{{- $_ := set $plain "ZONEWEAVE_REDIS_KEY" "/etc/zoneweave/keys/redis.key" }}
{{- end }}
{{- range $name, $value := mergeOverwrite $plain .Values.env }}
- {name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
{{- end }}
{{- end }}

{{/* The sources of the key files for an outside Redis. */}}
{{- define "zoneweave.redisFiles" -}}
{{- with $.Values.redis.outside.caSecret }}
- secret:
    name: {{ quote . }}
    items: [{key: ca.crt, path: redis-ca.crt}]
{{- end }}
{{- with $.Values.redis.outside.certSecret }}
- secret:
    name: {{ quote . }}
    items: [{key: tls.crt, path: redis.crt}, {key: tls.key, path: redis.key}]
{{- end }}
{{- end }}

{{/* Takes (list $ ROLE), and gives the sources of the key files that this role needs, and no others. */}}
{{- define "zoneweave.keyFiles" -}}
{{- $ := first . -}}
{{- $files := list "ca.crt" "internal.crt" "internal.key" -}}
{{- if eq (last .) "console" }}
{{- $files = append $files "admin.secret" }}
{{- /* Without this file the console runs, and its live map is closed. */}}
- secret:
    name: {{ include "zoneweave.keysSecret" $ | quote }}
    optional: true
    items: [{key: map.secret, path: map.secret}]
{{- else if eq (last .) "gateway" }}
- configMap: {name: {{ include "zoneweave.name" $ }}-tokens}
{{- with $.Values.gateway.tlsSecret }}
- secret:
    name: {{ quote . }}
    items: [{key: tls.crt, path: gateway.crt}, {key: tls.key, path: gateway.key}]
{{- else }}
{{- $files = concat $files (list "gateway.crt" "gateway.key") }}
{{- end }}
{{- end }}
{{- include "zoneweave.redisFiles" $ }}
- secret:
    name: {{ include "zoneweave.keysSecret" $ | quote }}
    items:
      {{- range $files }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end }}
