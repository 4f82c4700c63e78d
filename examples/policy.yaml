apiVersion: foresize.dev/v1alpha1
kind: SizingPolicy
metadata:
  name: reports
spec:
  selector:
    matchLabels:
      team: reports
  mode: auto
  maxSlowdown: 15%
  bounds:
    minExecutors: 2
    maxExecutors: 40
    maxMemory: 32g
  tunableKeys:
    - spark.sql.shuffle.partitions
  prices:
    coreHour: 0.035
    gibHour: 0.004
