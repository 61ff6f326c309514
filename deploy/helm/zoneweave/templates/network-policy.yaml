{{- /* Only ingress is restricted. A game's outside calls and telemetry may go anywhere. */}}
{{- if .Values.networkPolicy.enabled }}
{{- range $role := list "zone" "gateway" "console" "redis" }}
{{- if not (and (eq $role "redis") $.Values.redis.outside.urlSecret) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "zoneweave.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "zoneweave.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $role "gateway" }}
    - ports: [{protocol: UDP, port: 4433}]
    {{- if include "zoneweave.websocket" $ }}
    - ports: [{protocol: TCP, port: 4433}]
    {{- end }}
    {{- else if eq $role "console" }}
    {{- with $.Values.networkPolicy.consoleFrom }}
    - ports: [{protocol: TCP, port: 4434}]
      from: {{ toJson . }}
    {{- end }}
    {{- else }}
    - ports: [{protocol: TCP, port: {{ eq $role "zone" | ternary 4435 6379 }}}]
      from:
        - podSelector:
            {{- include "zoneweave.servers" $ | nindent 12 }}
        {{- if and (eq $role "redis") ($.Values.backup | default dict).schedule }}
        - podSelector:
            matchLabels:
              {{- include "zoneweave.selector" (list $ "backup") | nindent 14 }}
        {{- end }}
    {{- end }}
    {{- if and (ne $role "redis") $.Values.networkPolicy.metricsFrom }}
    - ports: [{protocol: TCP, port: 9090}]
      from: {{ toJson $.Values.networkPolicy.metricsFrom }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
