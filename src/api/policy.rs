use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mode;
use crate::domain::{Knob, Memory, Objective, Prices, Size};

/// Defaults and bounds for the jobs of one namespace that match a selector. Where several policies match, the bounds
/// of all of them bind, and each default comes from the first by name that sets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "foresize.dev",
    version = "v1alpha1",
    kind = "SizingPolicy",
    namespaced,
    category = "foresize",
    status = "SizingPolicyStatus",
    doc = "Defaults and bounds for sizing the jobs of a namespace.",
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Objective", type_ = "string", json_path = ".spec.objective"),
    printcolumn(name = "Accepted", type_ = "string", json_path = ".status.conditions[?(@.type=='Accepted')].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[x_kube(validation = Rule::new("!(has(self.deadline) && has(self.maxSlowdown))").message("set deadline or maxSlowdown, not both"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SizingPolicySpec {
    /// The jobs that this applies to, by their labels. Absent: all of the namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// For jobs that do not say: `auto` resizes, `advise` only reports, `off` does nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// For jobs that do not say: `cost` is the cheapest size within the time limit, `runtime` the fastest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<Objective>,
    /// For jobs that set no time limit: how much slower than the submitted size a run may be, such as `10%`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[0-9]{1,4}(\.[0-9]+)?%$"))]
    pub max_slowdown: Option<String>,
    /// For jobs that set no time limit: the longest that a run may take, such as `45m` or `1h30m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^([0-9]{1,5}[dhms])+$"))]
    pub deadline: Option<String>,
    /// No job is resized to anything outside these, whatever its annotations say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<PolicyBounds>,
    /// The only sizes that a job may be resized to. Listing them lifts the default guardrails.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub allowed_sizes: Option<Vec<Size>>,
    /// Spark settings that may be tuned as well as the size. No other is ever written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub tunable_keys: Vec<Knob>,
    /// For jobs that declare no input size: how long their measured runs must span before memory is cut, such as
    /// `8d`. Absent: 35 days, so that a month-end has been seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^([0-9]{1,5}[dhms])+$"))]
    pub memory_window: Option<String>,
    /// What requests cost. Absent: $0.04 a core-hour and $0.005 a GiB-hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("!has(self.minExecutors) || !has(self.maxExecutors) || self.minExecutors <= self.maxExecutors")
        .message("minExecutors is above maxExecutors"),
    validation = Rule::new("!has(self.minCores) || !has(self.maxCores) || self.minCores <= self.maxCores")
        .message("minCores is above maxCores")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyBounds {
    /// The fewest executors.
    #[schemars(range(min = 1, max = 100_000))]
    pub min_executors: Option<u32>,
    /// The most executors.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_executors: Option<u32>,
    /// The fewest cores of an executor.
    #[schemars(range(min = 1, max = 1024))]
    pub min_cores: Option<u32>,
    /// The most cores of an executor.
    #[schemars(range(min = 1, max = 1024))]
    pub max_cores: Option<u32>,
    /// The smallest heap of an executor, such as `2g`.
    pub min_memory: Option<Memory>,
    /// The largest heap of an executor, such as `32g`.
    pub max_memory: Option<Memory>,
    /// The most memory of an executor's or a driver's pod, overhead included.
    pub max_pod_memory: Option<Memory>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SizingPolicyStatus {
    /// The generation that the conditions are about.
    pub observed_generation: i64,
    /// `Accepted` is false while the policy cannot be used. Until it is fixed, no job of the namespace is resized.
    pub conditions: Vec<Condition>,
}
