{{/* It always starts with "foresize", since webhooks run in the order of their names. */}}
{{- define "foresize.name" -}}
{{- hasPrefix "foresize" .Release.Name | ternary .Release.Name (printf "foresize-%s" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "foresize.selector" -}}
app.kubernetes.io/name: foresize
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "foresize.labels" -}}
{{ include "foresize.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Of an object that is named after the release and lives in its namespace. */}}
{{- define "foresize.metadata" -}}
name: {{ include "foresize.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "foresize.labels" . | nindent 2 }}
{{- end }}

{{/* The arguments that say whose runs are read, and which of them may be learned from together. */}}
{{- define "foresize.scope" -}}
- --release={{ include "foresize.name" . }}
{{- with .Values.namespaces }}
- --namespaces={{ join "," . }}
{{- end }}
{{- range .Values.pools }}
{{- range $member := . }}
{{- if and $.Values.namespaces (not (has $member $.Values.namespaces)) }}
{{- fail (printf "pools: %s is not in namespaces" $member) }}
{{- end }}
{{- end }}
- --pool={{ join "," . }}
{{- end }}
{{- end }}

{{/* Grants the ClusterRole called `role` to `account`, in the namespaces that are watched. */}}
{{- define "foresize.bindings" -}}
{{- range .root.Values.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty . | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: {{ $.role }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $.role }}}
subjects: [{kind: ServiceAccount, name: {{ $.account }}, namespace: {{ quote $.root.Release.Namespace }}}]
{{- end }}
{{- end }}

{{/* What all of the chart's pods have in common. */}}
{{- define "foresize.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
priorityClassName: {{ .Values.priorityClassName | quote }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
affinity: {{ toJson .Values.affinity }}
{{- end }}

{{- define "foresize.container" -}}
name: foresize
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
