apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: foresize
webhooks:
- name: size.kubeflow.foresize.dev
  clientConfig:
    service: {}
  rules:
  - apiGroups:
    - sparkoperator.k8s.io
    apiVersions:
    - v1beta2
    resources:
    - sparkapplications
    operations:
    - CREATE
    scope: Namespaced
  matchConditions: []
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  admissionReviewVersions:
  - v1
- name: size.apache.foresize.dev
  clientConfig:
    service: {}
  rules:
  - apiGroups:
    - spark.apache.org
    apiVersions:
    - v1
    resources:
    - sparkapplications
    operations:
    - CREATE
    scope: Namespaced
  matchConditions: []
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  admissionReviewVersions:
  - v1
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-foresize
webhooks:
- name: keep.kubeflow.foresize.dev
  clientConfig:
    service:
      path: /keep
  rules:
  - apiGroups:
    - sparkoperator.k8s.io
    apiVersions:
    - v1beta2
    resources:
    - sparkapplications
    operations:
    - UPDATE
    scope: Namespaced
  matchConditions:
  - name: keep
    expression: oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].hasValue() && (object[?'metadata'][?'annotations'][?'foresize.dev/decision'] != oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'] || object[?'spec'][?'executor'][?'instances'] != oldObject[?'spec'][?'executor'][?'instances'] || object[?'spec'][?'executor'][?'cores'] != oldObject[?'spec'][?'executor'][?'cores'] || object[?'spec'][?'executor'][?'coreRequest'] != oldObject[?'spec'][?'executor'][?'coreRequest'] || object[?'spec'][?'executor'][?'coreLimit'] != oldObject[?'spec'][?'executor'][?'coreLimit'] || object[?'spec'][?'executor'][?'memory'] != oldObject[?'spec'][?'executor'][?'memory'] || object[?'spec'][?'executor'][?'memoryOverhead'] != oldObject[?'spec'][?'executor'][?'memoryOverhead'] || object[?'spec'][?'driver'][?'memory'] != oldObject[?'spec'][?'driver'][?'memory'] || object[?'spec'][?'driver'][?'memoryOverhead'] != oldObject[?'spec'][?'driver'][?'memoryOverhead'] || object[?'spec'][?'dynamicAllocation'][?'minExecutors'] != oldObject[?'spec'][?'dynamicAllocation'][?'minExecutors'] || object[?'spec'][?'dynamicAllocation'][?'initialExecutors'] != oldObject[?'spec'][?'dynamicAllocation'][?'initialExecutors'] || object[?'spec'][?'dynamicAllocation'][?'maxExecutors'] != oldObject[?'spec'][?'dynamicAllocation'][?'maxExecutors'] || object[?'spec'][?'executor'][?'memoryLimit'] != oldObject[?'spec'][?'executor'][?'memoryLimit'] || object[?'spec'][?'driver'][?'memoryLimit'] != oldObject[?'spec'][?'driver'][?'memoryLimit'] || object[?'spec'][?'sparkConf'][?'spark.executor.instances'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.instances'] || object[?'spec'][?'sparkConf'][?'spark.executor.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.cores'] || object[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.request.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.request.cores'] || object[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.limit.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.limit.cores'] || object[?'spec'][?'sparkConf'][?'spark.executor.memory'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.memory'] || object[?'spec'][?'sparkConf'][?'spark.executor.memoryOverhead'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.memoryOverhead'] || object[?'spec'][?'sparkConf'][?'spark.yarn.executor.memoryOverhead'] != oldObject[?'spec'][?'sparkConf'][?'spark.yarn.executor.memoryOverhead'] || object[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.minExecutors'] != oldObject[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.minExecutors'] || object[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.initialExecutors'] != oldObject[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.initialExecutors'] || object[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.maxExecutors'] != oldObject[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.maxExecutors'] || object[?'spec'][?'sparkConf'][?'spark.driver.memory'] != oldObject[?'spec'][?'sparkConf'][?'spark.driver.memory'] || object[?'spec'][?'sparkConf'][?'spark.driver.memoryOverhead'] != oldObject[?'spec'][?'sparkConf'][?'spark.driver.memoryOverhead'] || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.default.parallelism') && (object[?'spec'][?'sparkConf'][?'spark.default.parallelism'] != oldObject[?'spec'][?'sparkConf'][?'spark.default.parallelism']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.sql.shuffle.partitions') && (object[?'spec'][?'sparkConf'][?'spark.sql.shuffle.partitions'] != oldObject[?'spec'][?'sparkConf'][?'spark.sql.shuffle.partitions']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.memory.fraction') && (object[?'spec'][?'sparkConf'][?'spark.memory.fraction'] != oldObject[?'spec'][?'sparkConf'][?'spark.memory.fraction']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.task.cpus') && (object[?'spec'][?'sparkConf'][?'spark.task.cpus'] != oldObject[?'spec'][?'sparkConf'][?'spark.task.cpus']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.shuffle.file.buffer') && (object[?'spec'][?'sparkConf'][?'spark.shuffle.file.buffer'] != oldObject[?'spec'][?'sparkConf'][?'spark.shuffle.file.buffer']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.reducer.maxSizeInFlight') && (object[?'spec'][?'sparkConf'][?'spark.reducer.maxSizeInFlight'] != oldObject[?'spec'][?'sparkConf'][?'spark.reducer.maxSizeInFlight']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.network.maxRemoteBlockSizeFetchToMem') && (object[?'spec'][?'sparkConf'][?'spark.network.maxRemoteBlockSizeFetchToMem'] != oldObject[?'spec'][?'sparkConf'][?'spark.network.maxRemoteBlockSizeFetchToMem']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.driver.cores') && (object[?'spec'][?'driver'][?'cores'] != oldObject[?'spec'][?'driver'][?'cores'] || object[?'spec'][?'sparkConf'][?'spark.driver.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.driver.cores']))
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  admissionReviewVersions:
  - v1
- name: rerun.kubeflow.foresize.dev
  clientConfig:
    service: {}
  rules:
  - apiGroups:
    - sparkoperator.k8s.io
    apiVersions:
    - v1beta2
    resources:
    - sparkapplications
    operations:
    - UPDATE
    scope: Namespaced
  matchConditions:
  - name: rerun
    expression: object[?'spec'] != oldObject[?'spec'] || object[?'metadata'][?'annotations'][?'foresize.dev/decision'] != oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision']
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  admissionReviewVersions:
  - v1
- name: keep.apache.foresize.dev
  clientConfig:
    service:
      path: /keep
  rules:
  - apiGroups:
    - spark.apache.org
    apiVersions:
    - v1
    resources:
    - sparkapplications
    operations:
    - UPDATE
    scope: Namespaced
  matchConditions:
  - name: keep
    expression: oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].hasValue() && (object[?'metadata'][?'annotations'][?'foresize.dev/decision'] != oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'] || object[?'spec'][?'sparkConf'][?'spark.executor.instances'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.instances'] || object[?'spec'][?'sparkConf'][?'spark.executor.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.cores'] || object[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.request.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.request.cores'] || object[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.limit.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.kubernetes.executor.limit.cores'] || object[?'spec'][?'sparkConf'][?'spark.executor.memory'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.memory'] || object[?'spec'][?'sparkConf'][?'spark.executor.memoryOverhead'] != oldObject[?'spec'][?'sparkConf'][?'spark.executor.memoryOverhead'] || object[?'spec'][?'sparkConf'][?'spark.yarn.executor.memoryOverhead'] != oldObject[?'spec'][?'sparkConf'][?'spark.yarn.executor.memoryOverhead'] || object[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.minExecutors'] != oldObject[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.minExecutors'] || object[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.initialExecutors'] != oldObject[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.initialExecutors'] || object[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.maxExecutors'] != oldObject[?'spec'][?'sparkConf'][?'spark.dynamicAllocation.maxExecutors'] || object[?'spec'][?'sparkConf'][?'spark.driver.memory'] != oldObject[?'spec'][?'sparkConf'][?'spark.driver.memory'] || object[?'spec'][?'sparkConf'][?'spark.driver.memoryOverhead'] != oldObject[?'spec'][?'sparkConf'][?'spark.driver.memoryOverhead'] || object[?'spec'][?'applicationTolerations'][?'instanceConfig'][?'initExecutors'] != oldObject[?'spec'][?'applicationTolerations'][?'instanceConfig'][?'initExecutors'] || object[?'spec'][?'applicationTolerations'][?'instanceConfig'][?'minExecutors'] != oldObject[?'spec'][?'applicationTolerations'][?'instanceConfig'][?'minExecutors'] || object[?'spec'][?'applicationTolerations'][?'instanceConfig'][?'maxExecutors'] != oldObject[?'spec'][?'applicationTolerations'][?'instanceConfig'][?'maxExecutors'] || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.default.parallelism') && (object[?'spec'][?'sparkConf'][?'spark.default.parallelism'] != oldObject[?'spec'][?'sparkConf'][?'spark.default.parallelism']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.sql.shuffle.partitions') && (object[?'spec'][?'sparkConf'][?'spark.sql.shuffle.partitions'] != oldObject[?'spec'][?'sparkConf'][?'spark.sql.shuffle.partitions']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.memory.fraction') && (object[?'spec'][?'sparkConf'][?'spark.memory.fraction'] != oldObject[?'spec'][?'sparkConf'][?'spark.memory.fraction']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.task.cpus') && (object[?'spec'][?'sparkConf'][?'spark.task.cpus'] != oldObject[?'spec'][?'sparkConf'][?'spark.task.cpus']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.shuffle.file.buffer') && (object[?'spec'][?'sparkConf'][?'spark.shuffle.file.buffer'] != oldObject[?'spec'][?'sparkConf'][?'spark.shuffle.file.buffer']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.reducer.maxSizeInFlight') && (object[?'spec'][?'sparkConf'][?'spark.reducer.maxSizeInFlight'] != oldObject[?'spec'][?'sparkConf'][?'spark.reducer.maxSizeInFlight']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.network.maxRemoteBlockSizeFetchToMem') && (object[?'spec'][?'sparkConf'][?'spark.network.maxRemoteBlockSizeFetchToMem'] != oldObject[?'spec'][?'sparkConf'][?'spark.network.maxRemoteBlockSizeFetchToMem']) || oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision'].value().contains('spark.driver.cores') && (object[?'spec'][?'sparkConf'][?'spark.driver.cores'] != oldObject[?'spec'][?'sparkConf'][?'spark.driver.cores']))
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  admissionReviewVersions:
  - v1
- name: rerun.apache.foresize.dev
  clientConfig:
    service: {}
  rules:
  - apiGroups:
    - spark.apache.org
    apiVersions:
    - v1
    resources:
    - sparkapplications
    operations:
    - UPDATE
    scope: Namespaced
  matchConditions:
  - name: rerun
    expression: object[?'spec'] != oldObject[?'spec'] || object[?'metadata'][?'annotations'][?'foresize.dev/decision'] != oldObject[?'metadata'][?'annotations'][?'foresize.dev/decision']
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  admissionReviewVersions:
  - v1
