apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sizingpolicies.foresize.dev
spec:
  group: foresize.dev
  names:
    categories:
    - foresize
    kind: SizingPolicy
    plural: sizingpolicies
    singular: sizingpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.objective
      name: Objective
      type: string
    - jsonPath: .status.conditions[?(@.type=='Accepted')].status
      name: Accepted
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Defaults and bounds for sizing the jobs of a namespace.
        properties:
          spec:
            description: |-
              Defaults and bounds for the jobs of one namespace that match a selector. Where several policies match, the bounds
              of all of them bind, and each default comes from the first by name that sets it.
            properties:
              allowedSizes:
                description: The only sizes that a job may be resized to. Listing them lifts the default guardrails.
                items:
                  description: The part of a job that its runtime depends on.
                  properties:
                    cores:
                      description: Cores of each executor.
                      format: uint32
                      maximum: 1024.0
                      minimum: 1.0
                      type: integer
                    executors:
                      description: The number of executors, or their ceiling under dynamic allocation.
                      format: uint32
                      maximum: 100000.0
                      minimum: 1.0
                      type: integer
                    memory:
                      description: Heap of each executor, such as `8g`. The pod is larger by its overhead.
                      maxLength: 12
                      pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                      type: string
                  required:
                  - cores
                  - executors
                  - memory
                  type: object
                maxItems: 256
                minItems: 1
                nullable: true
                type: array
              bounds:
                description: No job is resized to anything outside these, whatever its annotations say.
                nullable: true
                properties:
                  maxCores:
                    description: The most cores of an executor.
                    format: uint32
                    maximum: 1024.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxExecutors:
                    description: The most executors.
                    format: uint32
                    maximum: 100000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxMemory:
                    description: The largest heap of an executor, such as `32g`.
                    maxLength: 12
                    nullable: true
                    pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                    type: string
                  maxPodMemory:
                    description: The most memory of an executor's or a driver's pod, overhead included.
                    maxLength: 12
                    nullable: true
                    pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                    type: string
                  minCores:
                    description: The fewest cores of an executor.
                    format: uint32
                    maximum: 1024.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  minExecutors:
                    description: The fewest executors.
                    format: uint32
                    maximum: 100000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  minMemory:
                    description: The smallest heap of an executor, such as `2g`.
                    maxLength: 12
                    nullable: true
                    pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: minExecutors is above maxExecutors
                  rule: "!has(self.minExecutors) || !has(self.maxExecutors) || self.minExecutors <= self.maxExecutors"
                - message: minCores is above maxCores
                  rule: "!has(self.minCores) || !has(self.maxCores) || self.minCores <= self.maxCores"
              deadline:
                description: "For jobs that set no time limit: the longest that a run may take, such as `45m` or `1h30m`."
                nullable: true
                pattern: ^([0-9]{1,5}[dhms])+$
                type: string
              maxSlowdown:
                description: "For jobs that set no time limit: how much slower than the submitted size a run may be, such as `10%`."
                nullable: true
                pattern: ^[0-9]{1,4}(\.[0-9]+)?%$
                type: string
              memoryWindow:
                description: |-
                  For jobs that declare no input size: how long their measured runs must span before memory is cut, such as
                  `8d`. Absent: 35 days, so that a month-end has been seen.
                nullable: true
                pattern: ^([0-9]{1,5}[dhms])+$
                type: string
              mode:
                description: "For jobs that do not say: `auto` resizes, `advise` only reports, `off` does nothing."
                enum:
                - auto
                - advise
                - "off"
                - null
                nullable: true
                type: string
              objective:
                description: "For jobs that do not say: `cost` is the cheapest size within the time limit, `runtime` the fastest."
                enum:
                - cost
                - runtime
                - null
                nullable: true
                type: string
              prices:
                description: "What requests cost. Absent: $0.04 a core-hour and $0.005 a GiB-hour."
                nullable: true
                properties:
                  coreHour:
                    default: 0.04
                    description: Dollars for one requested core for an hour.
                    format: double
                    maximum: 1000.0
                    minimum: 1.0e-6
                    type: number
                  gibHour:
                    default: 0.005
                    description: Dollars for one requested GiB for an hour.
                    format: double
                    maximum: 1000.0
                    minimum: 0.0
                    type: number
                type: object
              selector:
                description: "The jobs that this applies to, by their labels. Absent: all of the namespace."
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
              tunableKeys:
                description: Spark settings that may be tuned as well as the size. No other is ever written.
                items:
                  enum:
                  - spark.default.parallelism
                  - spark.sql.shuffle.partitions
                  - spark.memory.fraction
                  - spark.task.cpus
                  - spark.shuffle.file.buffer
                  - spark.reducer.maxSizeInFlight
                  - spark.network.maxRemoteBlockSizeFetchToMem
                  - spark.driver.cores
                  type: string
                maxItems: 16
                type: array
            type: object
            x-kubernetes-validations:
            - message: set deadline or maxSlowdown, not both
              rule: "!(has(self.deadline) && has(self.maxSlowdown))"
          status:
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Accepted` is false while the policy cannot be used. Until it is fixed, no job of the namespace is resized."
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                default: 0
                description: The generation that the conditions are about.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: SizingPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadprofiles.foresize.dev
spec:
  group: foresize.dev
  names:
    categories:
    - foresize
    kind: WorkloadProfile
    plural: workloadprofiles
    shortNames:
    - wp
    singular: workloadprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload
      name: Workload
      type: string
    - jsonPath: .status.runs
      name: Runs
      type: integer
    - jsonPath: .status.advice.summary
      name: Advice
      type: string
    - jsonPath: .status.errorPercent
      name: Error%
      type: number
    - jsonPath: .spec.savedUsd
      name: Saved$
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A workload's run history, current advice, prediction error and savings. It outlives the workload's jobs.
        properties:
          spec:
            description: What has been recorded about a workload. It is in the spec so that backups keep it; the status follows from it.
            properties:
              forgottenUntil:
                description: The end of the newest run that has left the history. Earlier runs are not recorded again.
                format: date-time
                nullable: true
                type: string
              history:
                default: ""
                description: Up to 50 runs, oldest first, in the CSV format of `foresize history export` less the workload's name.
                maxLength: 1000000
                type: string
              savedUsd:
                default: 0.0
                description: |-
                  An estimate of the dollars saved by all runs so far: what the submitted size was predicted to cost, less what
                  each resized run did cost.
                format: double
                type: number
              workload:
                description: The name that the workload's jobs go by.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: a profile's workload cannot change
                  rule: self == oldSelf
            required:
            - workload
            type: object
          status:
            nullable: true
            properties:
              advice:
                description: What a job like the last recorded one would be given now.
                nullable: true
                properties:
                  prediction:
                    description: Its runtime, with a 90% interval.
                    nullable: true
                    properties:
                      highSeconds:
                        description: One run in twenty is slower than this.
                        format: double
                        type: number
                      lowSeconds:
                        description: One run in twenty is faster than this.
                        format: double
                        type: number
                      runtimeSeconds:
                        description: The median, in seconds.
                        format: double
                        type: number
                    required:
                    - highSeconds
                    - lowSeconds
                    - runtimeSeconds
                    type: object
                  reason:
                    description: Why this size.
                    type: string
                  savingUsd:
                    description: The dollars that it is expected to save on each run.
                    format: double
                    nullable: true
                    type: number
                  size:
                    description: The advised size.
                    properties:
                      cores:
                        description: Cores of each executor.
                        format: uint32
                        maximum: 1024.0
                        minimum: 1.0
                        type: integer
                      driverMemory:
                        description: The driver's heap, if that is changed.
                        maxLength: 12
                        nullable: true
                        pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                        type: string
                      driverOverhead:
                        description: The driver's memory beside its heap, if that is changed.
                        maxLength: 12
                        nullable: true
                        pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                        type: string
                      executors:
                        description: The number of executors, or their ceiling under dynamic allocation.
                        format: uint32
                        maximum: 100000.0
                        minimum: 1.0
                        type: integer
                      memory:
                        description: Heap of each executor, such as `8g`. The pod is larger by its overhead.
                        maxLength: 12
                        pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                        type: string
                      overhead:
                        description: Memory of each executor beside its heap, if that is changed.
                        maxLength: 12
                        nullable: true
                        pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                        type: string
                      settings:
                        additionalProperties:
                          type: string
                        description: The Spark settings that are changed, of those that a policy lists.
                        type: object
                    required:
                    - cores
                    - executors
                    - memory
                    type: object
                  submitted:
                    description: The size that the author wrote.
                    properties:
                      cores:
                        description: Cores of each executor.
                        format: uint32
                        maximum: 1024.0
                        minimum: 1.0
                        type: integer
                      executors:
                        description: The number of executors, or their ceiling under dynamic allocation.
                        format: uint32
                        maximum: 100000.0
                        minimum: 1.0
                        type: integer
                      memory:
                        description: Heap of each executor, such as `8g`. The pod is larger by its overhead.
                        maxLength: 12
                        pattern: ^[0-9]{1,8}([mM]|Mi)$|^[0-9]{1,5}([gG]|Gi)$
                        type: string
                    required:
                    - cores
                    - executors
                    - memory
                    type: object
                  summary:
                    description: The advised size, in words.
                    type: string
                required:
                - reason
                - size
                - submitted
                - summary
                type: object
              changedAt:
                description: When the history last changed. The profile expires once that is long enough ago.
                format: date-time
                nullable: true
                type: string
              conditions:
                default: []
                description: |-
                  `Ready` is true once a run has succeeded, so that the next job can be sized. `Provisioned` is false while
                  the job has run short of memory or disk, and its bounds or the nodes allow it no more.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              coveragePercent:
                description: The share of those runs that ended inside their 90% interval, in percent.
                format: double
                nullable: true
                type: number
              errorPercent:
                description: The mean absolute error of the runtimes that were predicted for the runs in the history, in percent.
                format: double
                nullable: true
                type: number
              observedGeneration:
                default: 0
                description: The generation that this status is about.
                format: int64
                type: integer
              runs:
                default: 0
                description: The runs in the history.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: WorkloadProfile
        type: object
    served: true
    storage: true
    subresources:
      status: {}
