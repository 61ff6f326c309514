{{- /*
Generates the keys at the first install, and afterwards keeps those that the cluster has.

The gateway's certificate comes from a separate authority. Every certificate that Helm generates is
also valid for client authentication, so under the internal authority the gateway's public-facing
key could connect to a node.
*/}}
{{- if not .Values.keys.existingSecret }}
{{- $name := include "zoneweave.keysSecret" . }}
{{- $old := include "zoneweave.generatedSecret" (dict "root" $ "secret" $name "value" "keys.existingSecret" "kind" "Deployment" "role" "gateway") | fromJson }}
{{- $data := $old.data | default dict }}
{{- $days := 36500 }}

{{- if not $old }}
{{- $authority := genCAWithKey "Zoneweave authority" $days (genPrivateKey "ecdsa") }}
{{- $internal := genSignedCertWithKey "Zoneweave internal" nil (list "zoneweave") $days $authority (genPrivateKey "ecdsa") }}
{{- $public := genCAWithKey "Zoneweave gateway authority" $days (genPrivateKey "ecdsa") }}
{{- $new := dict "ca.crt" $authority.Cert "internal.crt" $internal.Cert "internal.key" $internal.Key }}
{{- $new = merge $new (dict "gateway-ca.crt" $public.Cert "gateway-ca.key" $public.Key "admin.secret" (randAlphaNum 48)) }}
{{- range $file, $text := $new }}
{{- $_ := set $data $file (b64enc $text) }}
{{- end }}
{{- end }}

{{- if not (hasKey $data "map.secret") }}
{{- $_ := set $data "map.secret" (randAlphaNum 48 | b64enc) }}
{{- end }}

{{- $hosts := append .Values.gateway.hosts (printf "%s-gateway.%s.svc" (include "zoneweave.name" .) .Release.Namespace) }}
{{- if ne (get $data "gateway.hosts" | b64dec) (join "," $hosts) }}
{{- if not (and (get $data "gateway-ca.crt") (get $data "gateway-ca.key")) }}
{{- fail (printf "a certificate for these gateway.hosts needs gateway-ca.crt and gateway-ca.key, the authority that clients trust: put them back in the Secret %s, or name it as keys.existingSecret to use it as it is" $name) }}
{{- end }}
{{- $authority := buildCustomCert (get $data "gateway-ca.crt") (get $data "gateway-ca.key") }}
{{- $addresses := list }}
{{- $names := list }}
{{- range $hosts }}
{{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- $gateway := genSignedCertWithKey "Zoneweave gateway" $addresses $names $days $authority (genPrivateKey "ecdsa") }}
{{- range $file, $text := dict "gateway.crt" $gateway.Cert "gateway.key" $gateway.Key "gateway.hosts" (join "," $hosts) }}
{{- $_ := set $data $file (b64enc $text) }}
{{- end }}
{{- end }}

{{- range list "ca.crt" "internal.crt" "internal.key" "admin.secret" "gateway.crt" "gateway.key" }}
{{- if not (get $data .) }}
{{- fail (printf "the Secret %s has no %s: restore it, or name another Secret as keys.existingSecret" $name .) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "zoneweave.metadata" (list $ "keys") | nindent 2 }}
  annotations:
    # Shipped clients trust the gateway authority in this Secret, so it must outlive the release.
    {{- include "zoneweave.kept" . | nindent 4 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
