apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zoneweave.metadata" (list $ "settings") | nindent 2 }}
data:
  settings.toml: {{ include "zoneweave.settings" . | trim | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zoneweave.metadata" (list $ "tokens") | nindent 2 }}
{{- if .Values.keys.tokenPublicKey }}
data:
  token.pub: {{ quote .Values.keys.tokenPublicKey }}
{{- else if not .Values.keys.tokenJwks }}
{{- fail "give keys.tokenPublicKey or keys.tokenJwks, by which the gateways check login tokens" }}
{{- end }}
