# Keeps an Argo CD application in sync although foresize has resized its jobs:
#   kubectl -n argocd patch application NAME --type merge --patch-file argocd.yaml
# This replaces the application's ignoreDifferences. Leave RespectIgnoreDifferences off, or each sync would submit the
# chosen size as the author's own. Add /spec/sparkConf/KEY for each of a policy's tunableKeys, and for
# spark.driver.cores also /spec/driver/cores.
spec:
  ignoreDifferences:
    - group: sparkoperator.k8s.io
      kind: SparkApplication
      jsonPointers:
        - /metadata/annotations/foresize.dev~1decision
        - /spec/executor/instances
        - /spec/executor/cores
        - /spec/executor/coreRequest
        - /spec/executor/coreLimit
        - /spec/executor/memory
        - /spec/executor/memoryOverhead
        - /spec/executor/memoryLimit
        - /spec/driver/memory
        - /spec/driver/memoryOverhead
        - /spec/driver/memoryLimit
        - /spec/dynamicAllocation/minExecutors
        - /spec/dynamicAllocation/initialExecutors
        - /spec/dynamicAllocation/maxExecutors
        - /spec/sparkConf/spark.executor.instances
        - /spec/sparkConf/spark.executor.cores
        - /spec/sparkConf/spark.kubernetes.executor.request.cores
        - /spec/sparkConf/spark.kubernetes.executor.limit.cores
        - /spec/sparkConf/spark.executor.memory
        - /spec/sparkConf/spark.executor.memoryOverhead
        - /spec/sparkConf/spark.yarn.executor.memoryOverhead
        - /spec/sparkConf/spark.dynamicAllocation.minExecutors
        - /spec/sparkConf/spark.dynamicAllocation.initialExecutors
        - /spec/sparkConf/spark.dynamicAllocation.maxExecutors
        - /spec/sparkConf/spark.driver.memory
        - /spec/sparkConf/spark.driver.memoryOverhead
    - group: spark.apache.org
      kind: SparkApplication
      jsonPointers:
        - /metadata/annotations/foresize.dev~1decision
        - /spec/applicationTolerations/instanceConfig/initExecutors
        - /spec/applicationTolerations/instanceConfig/minExecutors
        - /spec/applicationTolerations/instanceConfig/maxExecutors
        - /spec/sparkConf/spark.executor.instances
        - /spec/sparkConf/spark.executor.cores
        - /spec/sparkConf/spark.kubernetes.executor.request.cores
        - /spec/sparkConf/spark.kubernetes.executor.limit.cores
        - /spec/sparkConf/spark.executor.memory
        - /spec/sparkConf/spark.executor.memoryOverhead
        - /spec/sparkConf/spark.yarn.executor.memoryOverhead
        - /spec/sparkConf/spark.dynamicAllocation.minExecutors
        - /spec/sparkConf/spark.dynamicAllocation.initialExecutors
        - /spec/sparkConf/spark.dynamicAllocation.maxExecutors
        - /spec/sparkConf/spark.driver.memory
        - /spec/sparkConf/spark.driver.memoryOverhead
