image:
  repository: foresize
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# The namespaces whose jobs are sized; all of them if empty. Each must exist.
namespaces: []

# Lists of namespaces whose workloads may learn from each other, such as [[reports-dev, reports]]. Each namespace is
# otherwise on its own.
pools: []

# Adapts the model to each pool's runs, and promotes it if it wins a backtest.
retraining:
  enabled: true
  schedule: "17 3 * * 0"
  # A pool with fewer is left alone.
  minRuns: 200

# A profile is deleted once its history has not changed for this long.
profileLifetime: 100d

# Where to learn more about each run; docs/evidence.md has the details. Every entry takes url, bearerTokenFile,
# username, passwordFile, caFile and headers.
sources:
  prometheus: {}
  # Such as [{url: "s3://bucket/spark-events"}, {url: "http://spark-history.spark:18080"}].
  eventLogs: []
  # A Secret whose keys become files in /secrets, for the entries to name.
  secret: ""

# For an object store's credentials, or a folder of event logs.
env: []
envFrom: []
serviceAccountAnnotations: {}
volumes: []
volumeMounts: []

# A filter such as "info,foresize=debug"; the operator's own default if empty.
log: ""

crds:
  # Turn this off for a second release, or if something else applies crds/foresize.yaml.
  install: true

# Adds foresize's resources to Kubernetes' view, edit and admin roles.
aggregateRoles: true

certManager:
  # Off: the operator issues and renews its own certificate.
  enabled: false
  # An issuer that fills in ca.crt. If empty, the chart makes one.
  issuerRef: {}

# Listen on IPv6 as well, for clusters whose pods have no IPv4 address.
ipv6: false

webhook:
  # Some managed control planes may reach only this port of a pod.
  port: 10250

serviceMonitor:
  enabled: false
  labels: {}

# They need the ServiceMonitor, or another scrape that labels the job as it would.
alerts:
  enabled: false
  labels: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each port; anyone if empty. The webhook's must include the API server.
  webhookFrom: []
  monitoringFrom: []

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
