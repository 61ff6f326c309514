{{/* The prefix of every object's name. It is limited to leave room for a StatefulSet's revision label. */}}
{{- define "zoneweave.name" -}}
{{- if gt (len .Release.Name) 40 }}{{ fail "the release's name may have at most 40 characters" }}{{ end -}}
{{- .Release.Name -}}
{{- end }}

{{/* Takes (list $ ROLE), and gives the selector labels. Pods get no others, so a new chart version alone restarts nothing. */}}
{{- define "zoneweave.selector" -}}
app.kubernetes.io/name: zoneweave
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ ROLE), and gives the name, namespace and labels of an object. */}}
{{- define "zoneweave.metadata" -}}
{{- $ := first . -}}
name: {{ include "zoneweave.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "zoneweave.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ $.Chart.Name }}-{{ $.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* A label selector for the pods that run the server. */}}
{{- define "zoneweave.servers" -}}
matchLabels:
  app.kubernetes.io/name: zoneweave
  app.kubernetes.io/instance: {{ .Release.Name | quote }}
matchExpressions:
  - {key: app.kubernetes.io/component, operator: In, values: [zone, gateway, console]}
{{- end }}

{{- define "zoneweave.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote -}}
{{- end }}

{{- define "zoneweave.keysSecret" -}}
{{- .Values.keys.existingSecret | default (print (include "zoneweave.name" .) "-keys") -}}
{{- end }}

{{- define "zoneweave.passwordSecret" -}}
{{- .Values.redis.passwordSecret | default (print (include "zoneweave.name" .) "-redis") -}}
{{- end }}

{{- /* "true" if the gateway's TCP port is exposed. Kubernetes merges a patch's ports by number alone, so
an upgrade that adds, removes or changes the TCP port could remove the UDP one. */}}
{{- define "zoneweave.websocket" -}}
{{- $name := print (include "zoneweave.name" .) "-gateway" }}
{{- $wanted := .Values.gateway.websocket }}
{{- with lookup "v1" "Service" .Release.Namespace $name }}
{{- $has := contains "\"protocol\":\"TCP\"" (toJson .spec.ports) }}
{{- if and (kindIs "bool" $wanted) (ne $wanted $has) }}
{{- fail (printf "gateway.websocket cannot change under the Service %s: delete that first, and with gateway.hostPort the Deployment too" $name) }}
{{- end }}
{{- $wanted = $has }}
{{- $live := first .spec.ports }}
{{- $service := $.Values.gateway.service }}
{{- if and $has (or (ne (int $live.port) (int $service.port)) (and $service.nodePort (ne (int $live.nodePort) (int $service.nodePort)))) }}
{{- fail (printf "a port with both UDP and TCP cannot change under the Service %s: delete that first" $name) }}
{{- end }}
{{- end }}
{{- if or $wanted (not (kindIs "bool" $wanted)) }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace $name }}
{{- $hostPort := 0 }}
{{- range .spec.template.spec.containers }}{{ range .ports }}
{{- if eq (toString .name) "websocket" }}{{ $hostPort = int .hostPort }}{{ end }}
{{- end }}{{ end }}
{{- if ne $hostPort (int $.Values.gateway.hostPort) }}
{{- fail (printf "gateway.hostPort cannot change under the Deployment %s while it has both UDP and TCP: delete that first" $name) }}
{{- end }}
{{- end }}
{{- true }}
{{- end }}
{{- end }}
