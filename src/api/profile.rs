use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Estimate, Grant, Size, digest};

/// What has been recorded about a workload. It is in the spec so that backups keep it; the status follows from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "foresize.dev",
    version = "v1alpha1",
    kind = "WorkloadProfile",
    namespaced,
    shortname = "wp",
    category = "foresize",
    status = "WorkloadProfileStatus",
    doc = "A workload's run history, current advice, prediction error and savings. It outlives the workload's jobs.",
    printcolumn(name = "Workload", type_ = "string", json_path = ".spec.workload"),
    printcolumn(name = "Runs", type_ = "integer", json_path = ".status.runs"),
    printcolumn(name = "Advice", type_ = "string", json_path = ".status.advice.summary"),
    printcolumn(name = "Error%", type_ = "number", json_path = ".status.errorPercent"),
    printcolumn(name = "Saved$", type_ = "number", json_path = ".spec.savedUsd"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadProfileSpec {
    /// The name that the workload's jobs go by.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("a profile's workload cannot change"))]
    pub workload: String,
    /// Up to 50 runs, oldest first, in the CSV format of `foresize history export` less the workload's name.
    #[serde(default)]
    #[schemars(length(max = 1_000_000))]
    pub history: String,
    /// The end of the newest run that has left the history. Earlier runs are not recorded again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgotten_until: Option<Timestamp>,
    /// An estimate of the dollars saved by all runs so far: what the submitted size was predicted to cost, less what
    /// each resized run did cost.
    #[serde(default)]
    pub saved_usd: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadProfileStatus {
    /// The generation that this status is about.
    pub observed_generation: i64,
    /// When the history last changed. The profile expires once that is long enough ago.
    pub changed_at: Option<Timestamp>,
    /// The runs in the history.
    pub runs: u32,
    /// What a job like the last recorded one would be given now.
    pub advice: Option<ProfileAdvice>,
    /// The mean absolute error of the runtimes that were predicted for the runs in the history, in percent.
    pub error_percent: Option<f64>,
    /// The share of those runs that ended inside their 90% interval, in percent.
    pub coverage_percent: Option<f64>,
    /// `Ready` is true once a run has succeeded, so that the next job can be sized. `Provisioned` is false while
    /// the job has run short of memory or disk, and its bounds or the nodes allow it no more.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileAdvice {
    /// The advised size, in words.
    pub summary: String,
    /// The size that the author wrote.
    pub submitted: Size,
    /// The advised size.
    pub size: Grant,
    /// Its runtime, with a 90% interval.
    pub prediction: Option<Estimate>,
    /// The dollars that it is expected to save on each run.
    pub saving_usd: Option<f64>,
    /// Why this size.
    pub reason: String,
}

impl WorkloadProfile {
    /// The workload's own name if Kubernetes allows it, else a likeness of it with a hash that keeps it distinct.
    pub fn name_for(workload: &str) -> String {
        let lowered = workload.to_ascii_lowercase();
        let words: Vec<_> =
            lowered.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let likeness = words.join("-");
        if likeness == workload && likeness.len() <= 63 {
            return likeness;
        }
        let name = format!("{:.50}-{:.12}", likeness, digest(workload));
        name.trim_start_matches('-').to_owned()
    }
}
