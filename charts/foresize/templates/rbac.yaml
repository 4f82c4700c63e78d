{{- $name := include "foresize.name" . }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "foresize.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
---
# In the namespaces that it watches. It cannot change a job.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-jobs
rules:
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications, scheduledsparkapplications]
    verbs: [list, watch]
  - apiGroups: [spark.apache.org]
    resources: [sparkapplications]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, resourcequotas, limitranges]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [foresize.dev]
    resources: [sizingpolicies]
    verbs: [get, list, watch]
  - apiGroups: [foresize.dev]
    resources: [workloadprofiles]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [foresize.dev]
    resources: [sizingpolicies/status, workloadprofiles/status]
    verbs: [patch]
{{- include "foresize.bindings" (dict "root" . "role" (printf "%s-jobs" $name) "account" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}, zz-{{ $name }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $subjects }}
---
# In its own namespace. Creating cannot be limited to a name; it is for replacing one of these that was deleted.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "foresize.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  {{- if not .Values.certManager.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "foresize.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $subjects }}
