//! Apache's `SparkApplication`, whose size is all in `sparkConf`.

use kube::core::ApiResource;
use serde_json::{Value, json};

use super::{
    Adapter, Attempt, End, Fields, Job, Refusal, fields,
    spark::{Application, Language, conf, conf::Conf},
};
use crate::domain::{Grant, Outcome, Trouble};

/// Health thresholds. They size nothing, but the operator ends a job that has fewer executors than they ask for.
const THRESHOLDS: [&str; 3] = [
    "/spec/applicationTolerations/instanceConfig/initExecutors",
    "/spec/applicationTolerations/instanceConfig/minExecutors",
    "/spec/applicationTolerations/instanceConfig/maxExecutors",
];

pub struct Apache;

impl Adapter for Apache {
    fn name(&self) -> &'static str {
        "apache"
    }

    fn resource(&self) -> ApiResource {
        super::resource("spark.apache.org", "v1", "SparkApplication")
    }

    fn size_fields(&self) -> Vec<String> {
        conf::SIZE_KEYS
            .map(|key| fields::child(conf::MAP, key))
            .into_iter()
            .chain(THRESHOLDS.map(str::to_owned))
            .collect()
    }

    fn read(&self, object: &Value) -> Result<Job, Refusal> {
        application(object).job()
    }

    fn resize(&self, object: &Value, grant: Grant) -> Result<Fields, Refusal> {
        let application = application(object);
        let mut changes = application.resize(grant)?;
        let (chosen, submitted) =
            (u64::from(grant.size.executors), u64::from(application.shape()?.submitted.executors));
        for pointer in THRESHOLDS.into_iter().filter(|_| chosen < submitted) {
            let Some(value) = fields::get(object, pointer) else { continue };
            let threshold = value.as_u64().ok_or_else(|| Refusal::at(pointer, "expected a whole number"))?;
            let lowered = (threshold.min(submitted) * chosen).div_ceil(submitted);
            if lowered != threshold {
                changes.insert(pointer.into(), lowered.into());
            }
        }
        Ok(changes)
    }

    /// An edit only takes effect at the next attempt.
    fn reruns_when_resized(&self) -> bool {
        false
    }

    fn reruns(&self, _old: &Value, _new: &Value) -> bool {
        false
    }

    fn least_spec(&self) -> Value {
        json!({"runtimeVersions": {"sparkVersion": "4.0.0"}})
    }

    fn attempts(&self, object: &Value) -> Vec<Attempt> {
        let attempt = |summary: &str, history: &str| {
            let number = object.pointer(&format!("/status/{summary}/attemptInfo/id")).and_then(Value::as_u64);
            let id = format!("{}-{}", fields::text(object, "/metadata/uid")?, number.unwrap_or(0));
            attempt(id, fields::get(object, history)?)
        };
        let previous = attempt("previousAttemptSummary", "/status/previousAttemptSummary/stateTransitionHistory");
        previous.into_iter().chain(attempt("currentAttemptSummary", "/status/stateTransitionHistory")).collect()
    }
}

/// The last attempt in a history. Its final state only says that resources were released, whatever the outcome.
fn attempt(id: String, history: &Value) -> Option<Attempt> {
    let mut states: Vec<_> = fields::entries(history, "")
        .filter_map(|(sequence, state)| {
            let name = fields::text(state, "/currentStateSummary")?;
            Some((sequence.parse::<u64>().ok()?, name, fields::time(state, "/lastTransitionTime")?, state))
        })
        .collect();
    states.sort_by_key(|(sequence, ..)| *sequence);
    let states = states.rsplit(|(_, name, ..)| matches!(*name, "Submitted" | "ScheduledToRestart")).next()?;
    let end = states.iter().find_map(|&(_, name, at, state)| {
        let containers = fields::items(state, "/lastObservedDriverStatus/containerStatuses");
        let was_killed = containers.iter().any(|container| container["state"]["terminated"]["reason"] == "OOMKilled");
        let (outcome, trouble) = match name {
            "Succeeded" => (Outcome::Succeeded, None),
            "Failed" => (Outcome::Failed, was_killed.then_some(Trouble::DriverOverhead)),
            "SchedulingFailure" | "ExecutorsStartTimedOut" => (Outcome::Failed, None),
            "DriverEvicted" => {
                let message = fields::text(state, "/lastObservedDriverStatus/message").unwrap_or_default();
                (Outcome::Failed, Some(Trouble::of_eviction(message)))
            }
            "DriverStartTimedOut" | "DriverReadyTimedOut" => (Outcome::Unfinished, None),
            _ => return None,
        };
        Some(End { at, outcome, trouble })
    });
    // A deletion can close the history before it shows an outcome. The attempt is then left for its driver to tell.
    let is_closed = matches!(states.last()?.1, "ResourceReleased" | "TerminatedWithoutReleaseResources");
    (end.is_some() || !is_closed).then_some(Attempt { id, started_at: states.first()?.2, end })
}

fn application(object: &Value) -> Application<'_> {
    let text = |pointer: &str| fields::text(object, pointer);
    let mains =
        [(Language::Jvm, "/spec/jars"), (Language::Python, "/spec/pyFiles"), (Language::R, "/spec/sparkRFiles")];
    let main = mains.into_iter().find_map(|(language, pointer)| Some((language, text(pointer)?)));
    Application {
        conf: Conf {
            object,
            typed: Vec::new(),
            insist_on_typed: false,
            version: text("/spec/runtimeVersions/sparkVersion"),
        },
        language: main.map_or(Language::Jvm, |(language, _)| language),
        main_class: text("/spec/mainClass"),
        main_file: main.map(|(_, file)| file),
        default_executors: 2,
        driver_memory_limit: None,
        executor_memory_limit: None,
        executor_specs: fields::get(object, "/spec/executorSpec/podTemplateSpec/spec").into_iter().collect(),
        driver_spec: fields::get(object, "/spec/driverSpec/podTemplateSpec/spec"),
        pod_metadata: &[
            "/spec/driverSpec/podTemplateSpec/metadata",
            "/spec/executorSpec/podTemplateSpec/metadata",
            "/metadata",
        ],
        has_gpu: false,
        restarts_always: text("/spec/applicationTolerations/restartConfig/restartPolicy") == Some("Always"),
    }
}
