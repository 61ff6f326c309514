{{- range $role := list "zone" "gateway" }}
{{- $this := list $ $role }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "zoneweave.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "zoneweave.selector" $this | nindent 6 }}
{{- with (get $.Values $role).autoscaling }}
{{- if .enabled }}
{{- if not (kindIs "invalid" (get $.Values $role).replicas) }}
{{- fail (printf "%s.replicas must be null with autoscaling, or each upgrade would undo it" $role) }}
{{- end }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail (printf "%s.autoscaling.minReplicas is above maxReplicas" $role) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "zoneweave.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "zoneweave.name" $ }}-{{ $role }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  {{- if .metrics }}
  metrics: {{ toJson .metrics }}
  {{- else }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .cpuPercent }}}
    {{- if .lagPercent }}
    - type: Pods
      pods:
        metric: {name: zoneweave_lag_ratio}
        target: {type: AverageValue, averageValue: {{ mul .lagPercent 10 }}m}
    {{- end }}
  {{- end }}
  behavior:
    # Remove one pod at a time, because each removal moves that pod's players.
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
{{- end }}
{{- end }}
{{- end }}
