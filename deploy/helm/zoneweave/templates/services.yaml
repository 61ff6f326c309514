{{- $service := .Values.gateway.service }}
{{- $unconfigured := and (eq $service.type "LoadBalancer") (not $service.annotations) (not $service.loadBalancerClass) }}
{{- if and .Release.IsInstall $unconfigured (contains "-eks" .Capabilities.KubeVersion.Version) }}
{{- fail "EKS gives a plain Service a load balancer that is internal or carries no UDP: add `-f values-eks.yaml` from the chart's folder, or set gateway.service.annotations" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "zoneweave.metadata" (list $ "gateway") | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type }}
  ipFamilyPolicy: {{ ternary $service.ipFamilyPolicy "SingleStack" (eq .Values.listenHost "[::]") }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  {{- with $service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  selector:
    {{- include "zoneweave.selector" (list $ "gateway") | nindent 4 }}
  ports:
    - name: quic
      protocol: UDP
      port: {{ $service.port }}
      targetPort: quic
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- if include "zoneweave.websocket" $ }}
    # Clients know one port. Kubernetes gives two ports of one number the same node port.
    - name: websocket
      protocol: TCP
      port: {{ $service.port }}
      targetPort: 4433
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "zoneweave.metadata" (list $ "console") | nindent 2 }}
spec:
  selector:
    {{- include "zoneweave.selector" (list $ "console") | nindent 4 }}
  ports:
    - {name: grpc, protocol: TCP, port: 4434, targetPort: grpc, appProtocol: tls}
