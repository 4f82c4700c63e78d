//! Kubeflow's `SparkApplication`, and the runs of its `ScheduledSparkApplication`.

use kube::core::ApiResource;
use serde_json::{Value, json};

use super::{
    Adapter, Attempt, End, Fields, Job, Refusal, fields,
    spark::{self, Application, Language, conf, conf::Conf},
};
use crate::domain::{Grant, Knob, Memory, Outcome, Trouble};

const GROUP: &str = "sparkoperator.k8s.io";
pub const SCHEDULE_LABEL: &str = "sparkoperator.k8s.io/scheduled-app-name";

const QUEUE: &str = "/metadata/labels/kueue.x-k8s.io~1queue-name";
const MEMORY_LIMIT: &str = "/spec/executor/memoryLimit";
const DRIVER_MEMORY_LIMIT: &str = "/spec/driver/memoryLimit";
const SIZED: [(&str, &str); 8] = [
    (conf::INSTANCES, "/spec/executor/instances"),
    (conf::CORES, "/spec/executor/cores"),
    (conf::CORE_REQUEST, "/spec/executor/coreRequest"),
    (conf::CORE_LIMIT, "/spec/executor/coreLimit"),
    (conf::MEMORY, "/spec/executor/memory"),
    (conf::OVERHEAD, "/spec/executor/memoryOverhead"),
    (Grant::DRIVER_MEMORY, "/spec/driver/memory"),
    (Grant::DRIVER_OVERHEAD, "/spec/driver/memoryOverhead"),
];
const DRIVER_CPU: [(&str, &str); 3] = [
    ("spark.driver.cores", "/spec/driver/cores"),
    ("spark.kubernetes.driver.request.cores", "/spec/driver/coreRequest"),
    ("spark.kubernetes.driver.limit.cores", "/spec/driver/coreLimit"),
];
const IMAGES: [(&str, &str); 2] = [(conf::IMAGES[0], "/spec/image"), (conf::IMAGES[1], "/spec/executor/image")];
const DYNAMIC_ENABLED: (&str, &str) = (conf::DYNAMIC, "/spec/dynamicAllocation/enabled");
const DYNAMIC: [(&str, &str); 3] = [
    (conf::MIN_EXECUTORS, "/spec/dynamicAllocation/minExecutors"),
    (conf::INITIAL_EXECUTORS, "/spec/dynamicAllocation/initialExecutors"),
    (conf::MAX_EXECUTORS, "/spec/dynamicAllocation/maxExecutors"),
];
const OVERHEAD_FACTOR: (&str, &str) = ("spark.kubernetes.memoryOverheadFactor", "/spec/memoryOverheadFactor");

/// Edits that Kubeflow applies without a rerun. It spares the executor's only behind a feature gate, but taking them
/// for reruns would let foresize cause one.
const HARMLESS: [&str; 7] = [
    "/spec/suspend",
    "/spec/timeToLiveSeconds",
    "/spec/executor/priorityClassName",
    "/spec/executor/nodeSelector",
    "/spec/executor/tolerations",
    "/spec/executor/affinity",
    "/spec/executor/schedulerName",
];

pub struct Kubeflow;

impl Adapter for Kubeflow {
    fn name(&self) -> &'static str {
        "kubeflow"
    }

    fn resource(&self) -> ApiResource {
        super::resource(GROUP, "v1beta2", "SparkApplication")
    }

    fn size_fields(&self) -> Vec<String> {
        let typed =
            SIZED.iter().chain(&DYNAMIC).map(|(_, pointer)| *pointer).chain([MEMORY_LIMIT, DRIVER_MEMORY_LIMIT]);
        typed.map(str::to_owned).chain(conf::SIZE_KEYS.map(|key| fields::child(conf::MAP, key))).collect()
    }

    fn knob_fields(&self, knob: Knob) -> Vec<String> {
        let typed = DRIVER_CPU.into_iter().filter(|(key, _)| *key == knob.key()).map(|(_, pointer)| pointer.into());
        typed.chain([fields::child(conf::MAP, knob.key())]).collect()
    }

    fn read(&self, object: &Value) -> Result<Job, Refusal> {
        const GANG: &str = "/spec/batchSchedulerOptions/resources";
        if fields::entries(object, GANG).next().is_some() {
            return Err(Refusal::at(GANG, spark::FIXED_GANG));
        }
        application(object)?.job()
    }

    fn resize(&self, object: &Value, grant: Grant) -> Result<Fields, Refusal> {
        let application = application(object)?;
        let mut changes = application.resize(grant)?;
        let shape = application.shape()?;
        for (pointer, usual, pod) in [
            (MEMORY_LIMIT, shape.memory_limit, shape.executor(grant)),
            (DRIVER_MEMORY_LIMIT, shape.driver.memory_limit, shape.driver(grant)),
        ] {
            if usual.is_some_and(|usual| usual != pod.memory_limit) {
                changes.insert(pointer.into(), pod.memory_limit.to_string().into());
            }
        }
        // Volcano's reservation reads memory as a Kubernetes quantity, where `4096M` is right and `4096m` four bytes.
        // Kueue, and Kubeflow for `memoryLimit`, can read only the lower case.
        if fields::text(object, "/spec/batchScheduler") == Some("volcano") && fields::text(object, QUEUE).is_none() {
            for (_, pointer) in SIZED.into_iter().filter(|(_, pointer)| pointer.contains("/memory")) {
                changes.entry(pointer.into()).and_modify(|value| *value = fields::spelled(value).to_uppercase().into());
            }
        }
        Ok(changes)
    }

    fn reruns_when_resized(&self) -> bool {
        true
    }

    fn reruns(&self, old: &Value, new: &Value) -> bool {
        let mut ignored = self.size_fields();
        ignored.extend(HARMLESS.map(str::to_owned));
        fields::specs_differ(old, new, &ignored)
    }

    // `executorState` is no guide: it shows the executors of a successful job as FAILED.
    fn attempts(&self, object: &Value) -> Vec<Attempt> {
        let read = || {
            let status = object.get("status")?;
            let started_at = fields::time(status, "/lastSubmissionAttemptTime")?;
            let killed =
                fields::text(status, "/applicationState/errorMessage").is_some_and(|why| why.contains("OOMKilled"));
            let outcome = match fields::text(status, "/applicationState/state")? {
                "SUBMITTED" | "RUNNING" | "UNKNOWN" => None,
                "SUCCEEDING" | "COMPLETED" => Some(Outcome::Succeeded),
                "FAILING" | "FAILED" => Some(Outcome::Failed),
                _ => return None,
            };
            let id = match fields::text(status, "/submissionID") {
                Some(id) => id.to_owned(),
                None => format!("{}-{}", fields::text(object, "/metadata/uid")?, started_at.as_second()),
            };
            let trouble = (killed && outcome == Some(Outcome::Failed)).then_some(Trouble::DriverOverhead);
            let end =
                outcome.zip(fields::time(status, "/terminationTime")).map(|(outcome, at)| End { at, outcome, trouble });
            Some(Attempt { id, started_at, end })
        };
        read().into_iter().collect()
    }

    fn least_spec(&self) -> Value {
        json!({"type": "Scala", "image": "spark", "sparkVersion": "4.0.0", "mainApplicationFile": "local:///none.jar", "driver": {}, "executor": {}})
    }

    fn defaults(&self) -> Fields {
        let defaults = [("instances", json!(1)), ("cores", json!(1)), ("memory", json!("1g"))];
        let executor = defaults.into_iter().map(|(field, value)| (fields::child("/spec/executor", field), value));
        executor.chain([("/spec/driver/memory".into(), json!("1g")), ("/spec/driver/cores".into(), json!(1))]).collect()
    }
}

fn application(object: &Value) -> Result<Application<'_>, Refusal> {
    let mut typed = [SIZED.as_slice(), &DRIVER_CPU, &IMAGES].concat();
    // The operator passes on the dynamic fields only when they are enabled there, and lets sparkConf's factor win.
    if fields::get(object, DYNAMIC_ENABLED.1) == Some(&Value::Bool(true)) {
        typed.extend(DYNAMIC.into_iter().chain([DYNAMIC_ENABLED]));
    }
    if fields::get(object, &fields::child(conf::MAP, OVERHEAD_FACTOR.0)).is_none() {
        typed.push(OVERHEAD_FACTOR);
    }
    let memory_limit = |pointer: &str| {
        let limit = fields::get(object, pointer).map(|limit| Memory::from_spark(&fields::spelled(limit), 1));
        limit.transpose().map_err(|invalid| Refusal::at(pointer, invalid))
    };
    let text = |pointer: &str| fields::text(object, pointer);
    let specs = ["/spec", "/spec/executor", "/spec/executor/template/spec"];
    // Gang schedulers and Kueue reserve by the typed fields alone.
    let is_reserved = text("/spec/batchScheduler").is_some() || text(QUEUE).is_some();
    Ok(Application {
        conf: Conf { object, typed, insist_on_typed: is_reserved, version: text("/spec/sparkVersion") },
        language: match text("/spec/type") {
            Some("Python") => Language::Python,
            Some("R") => Language::R,
            _ => Language::Jvm,
        },
        main_class: text("/spec/mainClass"),
        main_file: text("/spec/mainApplicationFile"),
        default_executors: 1,
        driver_memory_limit: memory_limit(DRIVER_MEMORY_LIMIT)?,
        executor_memory_limit: memory_limit(MEMORY_LIMIT)?,
        executor_specs: specs.iter().filter_map(|pointer| fields::get(object, pointer)).collect(),
        driver_spec: fields::get(object, "/spec/driver/template/spec"),
        pod_metadata: &[
            "/spec/driver",
            "/spec/executor",
            "/spec/driver/template/metadata",
            "/spec/executor/template/metadata",
            "/metadata",
        ],
        has_gpu: fields::get(object, "/spec/executor/gpu").is_some(),
        restarts_always: text("/spec/restartPolicy/type") == Some("Always"),
    })
}

pub fn scheduled_resource() -> ApiResource {
    super::resource(GROUP, "v1beta2", "ScheduledSparkApplication")
}

/// The run that a schedule would create next. It gets its parent's labels but not its annotations.
pub fn scheduled_run(schedule: &Value) -> Value {
    let metadata = &schedule["metadata"];
    let mut run = json!({
        "apiVersion": schedule["apiVersion"],
        "kind": "SparkApplication",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"], "labels": metadata["labels"]},
        "spec": schedule["spec"]["template"],
    });
    fields::set(&mut run, &fields::child("/metadata/labels", SCHEDULE_LABEL), Some(metadata["name"].clone()));
    run
}
