{{- /* `helm upgrade --reuse-values` does not see the defaults in values.yaml, so they are repeated here. */}}
{{- $own := .Values.backup | default dict }}
{{- if $own.schedule }}
{{- $this := list $ "backup" }}
{{- if not $own.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "zoneweave.metadata" $this | nindent 2 }}
  annotations:
    {{- include "zoneweave.kept" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $own.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $own.storage | default "100Gi" | quote }}}
{{- end }}
{{- range $job := list "backup" "restore" }}
{{- $restores := eq $job "restore" }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "zoneweave.metadata" (list $ $job) | nindent 2 }}
spec:
  {{- if $restores }}
  # This is only a template for `kubectl create job`.
  schedule: "@yearly"
  suspend: true
  {{- else }}
  schedule: {{ quote $own.schedule }}
  timeZone: Etc/UTC
  {{- end }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- if $restores }}
      backoffLimit: 0
      {{- else }}
      # The pauses between three retries outlast the cut of an export that was killed.
      backoffLimit: 3
      # A job that cannot start or hangs would otherwise hold back every later one.
      activeDeadlineSeconds: {{ $own.deadlineSeconds | default 3600 | int }}
      {{- end }}
      template:
        metadata:
          labels:
            {{- include "zoneweave.selector" $this | nindent 12 }}
          {{- with $own.podAnnotations }}
          annotations: {{ toJson . }}
          {{- end }}
        spec:
          {{- include "zoneweave.pod" (list $ "backup" 65532) | nindent 10 }}
          {{- with $.Values.serviceAccountName }}
          serviceAccountName: {{ quote . }}
          {{- end }}
          restartPolicy: Never
          containers:
            - name: {{ $job }}
              image: {{ include "zoneweave.image" $ }}
              imagePullPolicy: {{ $.Values.image.pullPolicy }}
              {{- if $restores }}
              args: [import, "/backups/$(FILE)"]
              {{- else }}
              args: [export, "--keep={{ $own.keep | default 7 | int }}", /backups]
              {{- end }}
              env:
                {{- include "zoneweave.env" $ | nindent 16 }}
                {{- if $restores }}
                # With no file named, `import` lists those that there are.
                - {name: FILE, value: "."}
                {{- end }}
              {{- with $.Values.envFrom }}
              envFrom: {{ toJson . }}
              {{- end }}
              terminationMessagePolicy: FallbackToLogsOnError
              resources: {{ $own.resources | default dict | toJson }}
              securityContext:
                {{- include "zoneweave.restricted" . | nindent 16 }}
              volumeMounts:
                - {name: keys, mountPath: /etc/zoneweave/keys, readOnly: true}
                - {name: settings, mountPath: /etc/zoneweave/settings, readOnly: true}
                - {name: backups, mountPath: /backups, readOnly: {{ $restores }}}
                {{- range $.Values.volumeMounts }}
                - {{ toJson . }}
                {{- end }}
          volumes:
            - name: keys
              projected:
                defaultMode: 288 # r--r-----
                sources: {{ include "zoneweave.redisFiles" $ | fromYamlArray | default list | toJson }}
            - name: settings
              configMap: {name: {{ include "zoneweave.name" $ }}-settings}
            - name: backups
              persistentVolumeClaim:
                claimName: {{ $own.existingClaim | default (print (include "zoneweave.name" $) "-backup") | quote }}
            {{- range $.Values.volumes }}
            - {{ toJson . }}
            {{- end }}
{{- end }}
{{- end }}
