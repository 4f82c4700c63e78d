//! One adapter for each kind of job. Objects stay untyped JSON: foresize reads a few fields and must preserve the rest.

mod apache;
pub mod fields;
mod kubeflow;
mod placement;
mod pod;
mod spark;

use std::collections::{BTreeMap, BTreeSet};

pub use apache::Apache;
pub use fields::{Fields, Refusal};
use jiff::Timestamp;
use kube::core::{ApiResource, GroupVersionKind};
pub use kubeflow::{Kubeflow, SCHEDULE_LABEL, scheduled_resource, scheduled_run};
pub use placement::Placement;
pub use pod::{DriverRole, EndedDriver, JOB_NAME_LABELS, Role, SPARK_POD_SELECTOR, SparkPod};
use serde_json::Value;

use crate::domain::{Circumstances, Grant, Knob, Outcome, PodShape, Trouble};

pub const ADAPTERS: [&dyn Adapter; 2] = [&Kubeflow, &Apache];

pub trait Adapter: Send + Sync {
    /// A short name, for metrics and messages.
    fn name(&self) -> &'static str;

    fn resource(&self) -> ApiResource;

    /// Every field that [`Adapter::resize`] may write for a size, as JSON pointers.
    fn size_fields(&self) -> Vec<String>;

    /// The same for a knob that is tuned.
    fn knob_fields(&self, knob: Knob) -> Vec<String> {
        vec![fields::child(spark::conf::MAP, knob.key())]
    }

    fn read(&self, object: &Value) -> Result<Job, Refusal>;

    /// The fields that must change, with their new values, to give `object` this size.
    fn resize(&self, object: &Value, grant: Grant) -> Result<Fields, Refusal>;

    /// Whether the job's own operator runs it again when its size changes.
    fn reruns_when_resized(&self) -> bool;

    /// Whether it would for this edit, the size aside.
    fn reruns(&self, old: &Value, new: &Value) -> bool;

    /// The attempts that the status shows, the current one last.
    fn attempts(&self, object: &Value) -> Vec<Attempt>;

    /// The smallest spec that the kind's CRD accepts, for a dry run.
    fn least_spec(&self) -> Value;

    /// What the job's own operator writes into size fields that the author left out.
    fn defaults(&self) -> Fields {
        Fields::new()
    }
}

impl dyn Adapter {
    pub fn resized(&self, object: &Value, grant: impl Into<Grant>) -> Result<Value, Refusal> {
        let changes = self.resize(object, grant.into())?;
        Ok(fields::with(object, &changes.keys().cloned().collect::<Vec<_>>(), &changes))
    }

    /// The fields that these grants take over from a job's author.
    pub fn fields_of(&self, grants: impl IntoIterator<Item = Grant>) -> Vec<String> {
        let knobs: BTreeSet<Knob> =
            grants.into_iter().flat_map(|grant| grant.tuning.iter()).map(|(knob, _)| knob).collect();
        self.size_fields().into_iter().chain(knobs.into_iter().flat_map(|knob| self.knob_fields(knob))).collect()
    }

    /// Whether two jobs agree at `pointers`, but for defaults that change nothing.
    pub fn agree(&self, pointers: &[String], one: &Value, other: &Value) -> bool {
        let defaults = self.defaults();
        let [ours, theirs] = [one, other].map(|object| fields::pick(object, pointers));
        let chosen = |size: &Fields| -> Fields {
            size.clone().into_iter().filter(|(pointer, value)| defaults.get(pointer) != Some(value)).collect()
        };
        let size = |object| {
            self.read(object).ok().map(|job| (job.shape.submitted, job.shape.driver.heap, job.shape.driver.cpu))
        };
        ours == theirs || chosen(&ours) == chosen(&theirs) && size(one) == size(other)
    }
}

/// Several projects name their kind `SparkApplication`, so the group decides.
pub fn adapter_for(object: &Value) -> Option<&'static dyn Adapter> {
    ADAPTERS.into_iter().find(|adapter| fields::is_a(object, &adapter.resource()))
}

fn resource(group: &str, version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// A job's effective configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub shape: PodShape,
    /// The Spark settings that may be recorded.
    pub settings: BTreeMap<String, String>,
    /// The main class, or else the main file's name.
    pub program: Option<String>,
    /// A digest of where the job's code comes from.
    pub build: String,
    pub airflow: Option<AirflowTask>,
    /// `None` if a pod template that foresize cannot read may say more.
    pub placement: Option<Placement>,
    /// Why the job must not be resized, if it must not.
    pub advice_only: Option<String>,
    /// Whether something that foresize cannot move would starve more cores in an executor.
    pub cores_capped: bool,
    /// The same for the driver.
    pub driver_capped: bool,
    pub warnings: Vec<String>,
}

impl Job {
    /// What the author has declared, with what the job itself shows.
    pub fn circumstances(&self, mut declared: Circumstances) -> Circumstances {
        declared.settings.extend(self.settings.clone());
        Circumstances { build: Some(self.build.clone()), ..declared }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AirflowTask {
    pub dag: String,
    pub task: String,
    /// A retry or a backfill.
    pub is_repeat: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// Unique among the runs of a namespace.
    pub id: String,
    pub started_at: Timestamp,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End {
    pub at: Timestamp,
    pub outcome: Outcome,
    pub trouble: Option<Trouble>,
}

impl End {
    pub fn new(at: Timestamp, outcome: Outcome) -> Self {
        Self { at, outcome, trouble: None }
    }
}
