{{- $any := .Values.ipv6 | ternary "[::]" "0.0.0.0" }}
{{- $sources := omit .Values.sources "secret" | toJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "foresize.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "foresize.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "foresize.labels" . | fromYaml) .Values.podLabels | toJson }}
      # The sources are read from here, so that changing them replaces the pods.
      annotations: {{ merge (dict "foresize.dev/sources" $sources) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ include "foresize.name" . }}
      {{- include "foresize.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "foresize.selector" . | nindent 14 }}
      containers:
        - {{ include "foresize.container" . | indent 10 | trim }}
          args:
            - operator
            {{- include "foresize.scope" . | nindent 12 }}
            - --webhook-address={{ $any }}:{{ .Values.webhook.port }}
            - --monitoring-address={{ $any }}:8080
            - --sources=/config/sources.yaml
            - --profile-lifetime={{ .Values.profileLifetime }}
            {{- with .Values.log }}
            - {{ printf "--log=%s" . | quote }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
          env: {{ toJson .Values.env }}
          envFrom: {{ toJson .Values.envFrom }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            {{- if .Values.sources.secret }}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ .Values.webhook.port }}
            - name: monitoring
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: monitoring}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: monitoring}
            timeoutSeconds: 5
            failureThreshold: 6
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: sources.yaml
                fieldRef: {fieldPath: "metadata.annotations['foresize.dev/sources']"}
        - name: scratch
          emptyDir: {}
        {{- with .Values.sources.secret }}
        - name: secrets
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- if .Values.certManager.enabled }}
        - name: tls
          secret:
            secretName: {{ include "foresize.name" . }}-tls
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "foresize.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "foresize.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: monitoring, port: 8080, targetPort: monitoring}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "foresize.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "foresize.selector" . | nindent 6 }}
---
# The operator fills this in. It is here so that uninstalling removes it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "foresize.metadata" . | nindent 2 }}
