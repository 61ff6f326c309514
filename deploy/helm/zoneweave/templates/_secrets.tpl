{{/*
Takes (dict "root" $ "secret" NAME "value" VALUE "kind" KIND "role" ROLE), and gives the generated
Secret NAME as JSON, as it exists in the cluster.

The result is empty only if it is safe to generate a new Secret: the cluster can be queried, and has
neither that Secret nor the workload (KIND, ROLE) that uses it. VALUE is for error messages: it is
the chart value with which an operator names a Secret of their own.
*/}}
{{- define "zoneweave.generatedSecret" -}}
{{- $namespace := .root.Release.Namespace }}
{{- $secret := lookup "v1" "Secret" $namespace .secret }}
{{- /* Detects whether there is a cluster: `lookup` of a list always returns something from one, even if the list is empty. */}}
{{- if not (or $secret (lookup "v1" "Secret" $namespace "")) }}
{{- $values := list }}
{{- with .root.Values }}
{{- if not .keys.existingSecret }}{{ $values = append $values "keys.existingSecret" }}{{ end }}
{{- if not (or .redis.passwordSecret .redis.outside.urlSecret) }}{{ $values = append $values "redis.passwordSecret" }}{{ end }}
{{- end }}
{{- fail (printf "set %s: with no cluster to ask, as under `helm template` or Argo CD, each rendering would replace the generated secrets. See \"Keys\" in docs/operations.md. To preview an install, use --dry-run=server" (join " and " $values)) }}
{{- end }}
{{- $workload := printf "%s-%s" (include "zoneweave.name" .root) .role }}
{{- with lookup "apps/v1" .kind $namespace $workload }}
{{- if not (contains (printf "\"name\":%q" $.secret) (toJson .spec.template.spec)) }}
{{- fail (printf "%s uses a Secret of your own, which a generated one would replace: set %s again" $workload $.value) }}
{{- else if not $secret }}
{{- fail (printf "the Secret %s is gone, and %s still uses what it held: restore it, or name another as %s" $.secret $workload $.value) }}
{{- end }}
{{- end }}
{{- toJson $secret }}
{{- end }}

{{/* Annotations that keep an object through an uninstall, and when it leaves the manifests. */}}
{{- define "zoneweave.kept" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
