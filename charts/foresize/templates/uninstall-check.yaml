apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "foresize.name" . }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 120
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{ toJson .Values.podLabels }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "foresize.name" . }}
      {{- include "foresize.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "foresize.container" . | indent 10 | trim }}
          args:
            - doctor
            - --before-uninstall
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
