//! Policies, and what those that match a job add up to.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use jiff::SignedDuration;
use kube::core::{ApiResource, Selector, SelectorExt};
use serde_json::{Value, json};

use super::{Entry, Key, Shelf};
use crate::{
    advisor::Range,
    api::{Mode, PolicyBounds, SizingPolicy, SizingPolicySpec},
    domain::{Knob, Memory, Objective, PodShape, Prices, Size, TimeLimit, units},
    jobs::{Refusal, fields},
};

/// A policy's selector and rules, or why it cannot be used.
pub struct Policy(Result<(Selector, Rules), String>);

#[derive(Clone, Debug, Default)]
pub struct Rules {
    mode: Option<Mode>,
    pub objective: Option<Objective>,
    pub limit: Option<TimeLimit>,
    pub prices: Option<Prices>,
    pub range: Range,
    pub max_pod_memory: Option<Memory>,
    pub listed: Option<Vec<Size>>,
    pub knobs: BTreeSet<Knob>,
    pub memory_window: Option<SignedDuration>,
}

impl Entry for Policy {
    fn resource() -> ApiResource {
        ApiResource::erase::<SizingPolicy>(&())
    }

    fn read(object: &Value) -> Option<Self> {
        Some(Self::new(object))
    }
}

impl Policy {
    pub fn new(object: &Value) -> Self {
        Self(parse(fields::get(object, "/spec").unwrap_or(&json!({}))).map_err(|error| format!("{error:#}")))
    }

    pub fn problem(&self) -> Option<&str> {
        self.0.as_ref().err().map(String::as_str)
    }
}

impl Rules {
    pub fn mode(policies: &Shelf<Policy>, job: &Value) -> Option<Mode> {
        matching(policies, job).into_iter().find_map(|rules| rules.ok()?.mode)
    }

    /// A policy that cannot be used may have been meant to bind this job, so it is refused.
    pub fn of(policies: &Shelf<Policy>, job: &Value) -> Result<Self, Refusal> {
        matching(policies, job).into_iter().try_fold(Self::default(), |so_far, next| Ok(so_far.and(next?)))
    }

    /// Whether these rules could have let foresize give a job this much.
    pub fn cover(&self, shape: &PodShape) -> bool {
        let size = shape.submitted;
        let largest = shape.executor(size).memory.max(shape.driver(size).memory);
        let is_enough =
            |listed: &Size| listed.total_cores() >= size.total_cores() && listed.total_gib() >= size.total_gib();
        self.max_pod_memory.is_none_or(|most| largest <= most)
            && self.range.contains(size)
            && self.listed.as_ref().is_none_or(|listed| listed.iter().any(is_enough))
    }

    fn and(self, later: Self) -> Self {
        Self {
            mode: self.mode.or(later.mode),
            objective: self.objective.or(later.objective),
            limit: self.limit.or(later.limit),
            prices: self.prices.or(later.prices),
            range: self.range.intersect(later.range),
            max_pod_memory: self.max_pod_memory.into_iter().chain(later.max_pod_memory).min(),
            memory_window: self.memory_window.max(later.memory_window),
            listed: both_allow(self.listed, later.listed),
            knobs: &self.knobs | &later.knobs,
        }
    }
}

pub fn both_allow(first: Option<Vec<Size>>, second: Option<Vec<Size>>) -> Option<Vec<Size>> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.into_iter().filter(|size| second.contains(size)).collect()),
        (first, second) => first.or(second),
    }
}

fn matching(policies: &Shelf<Policy>, job: &Value) -> Vec<Result<Rules, Refusal>> {
    let labels = fields::strings(job, "/metadata/labels");
    policies.gather(&Key::of(job).namespace, |name, policy| match &policy.0 {
        Ok((selector, rules)) => selector.matches(&labels).then(|| Ok(rules.clone())),
        Err(problem) => Some(Err(Refusal::new(format!("SizingPolicy {name}"), problem))),
    })
}

fn parse(spec: &Value) -> Result<(Selector, Rules)> {
    let spec: SizingPolicySpec = serde_path_to_error::deserialize(spec)?;
    let deadline = spec.deadline.as_deref().map(units::seconds).transpose().context("deadline")?;
    let slowdown = spec.max_slowdown.as_deref().map(units::fraction).transpose().context("maxSlowdown")?;
    let window = spec.memory_window.as_deref().map(units::seconds).transpose().context("memoryWindow")?;
    let is_priced = |prices: Prices| prices.core_hour > 0.0 && prices.gib_hour >= 0.0;
    ensure!(spec.prices.is_none_or(is_priced), "prices: expected coreHour above 0 and gibHour of at least 0");
    let is_runnable = |size: &Size| Range::default().contains(*size);
    ensure!(spec.allowed_sizes.iter().flatten().all(is_runnable), "allowedSizes: expected sizes that Spark can run");
    let rules = Rules {
        mode: spec.mode,
        objective: spec.objective,
        limit: deadline.map(|seconds| TimeLimit::Deadline { seconds }).or(slowdown.map(TimeLimit::Slowdown)),
        prices: spec.prices,
        range: range(spec.bounds.unwrap_or_default()),
        max_pod_memory: spec.bounds.and_then(|bounds| bounds.max_pod_memory),
        listed: spec.allowed_sizes,
        knobs: spec.tunable_keys.into_iter().collect(),
        memory_window: window.map(SignedDuration::try_from_secs_f64).transpose()?,
    };
    ensure!(!rules.range.is_empty(), "bounds: expected each minimum to be at most its maximum");
    Ok((spec.selector.unwrap_or_default().try_into().context("selector")?, rules))
}

fn range(bounds: PolicyBounds) -> Range {
    let widest = Range::default();
    let or = |executors: Option<_>, cores: Option<_>, memory: Option<_>, default: Size| Size {
        executors: executors.unwrap_or(default.executors),
        cores: cores.unwrap_or(default.cores),
        memory: memory.unwrap_or(default.memory),
    };
    widest.intersect(Range {
        min: or(bounds.min_executors, bounds.min_cores, bounds.min_memory, widest.min),
        max: or(bounds.max_executors, bounds.max_cores, bounds.max_memory, widest.max),
    })
}
