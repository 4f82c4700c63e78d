{{- if .Values.retraining.enabled }}
{{- $name := printf "%s-retrain" (include "foresize.name" . | trunc 44 | trimSuffix "-") }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace | toJson -}}
apiVersion: batch/v1
kind: CronJob
metadata: {{ $metadata }}
spec:
  schedule: {{ .Values.retraining.schedule | quote }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 21600
      template:
        metadata:
          labels: {{ toJson .Values.podLabels }}
          annotations: {{ toJson .Values.podAnnotations }}
        spec:
          serviceAccountName: {{ $name }}
          {{- include "foresize.pod" . | nindent 10 }}
          restartPolicy: Never
          containers:
            - {{ include "foresize.container" . | indent 14 | trim }}
              args:
                - model
                - retrain
                - --min-runs={{ .Values.retraining.minRuns }}
                {{- include "foresize.scope" . | nindent 16 }}
              # It would otherwise take every core of its node.
              env: [{name: RAYON_NUM_THREADS, value: "2"}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [foresize.dev]
    resources: [workloadprofiles]
    verbs: [list]
{{- include "foresize.bindings" (dict "root" . "role" $name "account" $name) }}
---
# A model's name follows from its pool, so these cannot be limited to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-models
  namespace: {{ .Release.Namespace | quote }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-models
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-models}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
{{- end }}
