//! Keeps the status of our own resources in step with their specs.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
    core::{ApiResource, DynamicObject},
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Admission, leadership::Leadership, metrics::Metrics, queue::Queue};
use crate::{
    advisor::{self, Advice, Question},
    api::{ProfileAdvice, SizingPolicyStatus, WorkloadProfile, WorkloadProfileStatus, condition},
    domain::{Circumstances, Run, units},
    evidence::history,
    jobs::fields,
    sizing::{Key, Listing, Policy, Stock, Workload},
};

const PATIENCE: Duration = Duration::from_secs(3600);

pub struct StatusWriter<'a> {
    admission: &'a Arc<Admission>,
    metrics: &'a Metrics,
    policies: Queue<Key, ()>,
    profiles: Queue<Key, ()>,
    /// For each profile, the last job that was recorded in it, and when that ended.
    expected: Mutex<BTreeMap<Key, (Expected, Timestamp)>>,
}

pub type Expected = (Workload, Arc<Question>);

/// A stock that also queues each object whose status is behind its spec.
pub struct Reconciled<'a> {
    stock: &'a dyn Stock,
    queue: &'a Queue<Key, ()>,
    expected: Option<&'a Mutex<BTreeMap<Key, (Expected, Timestamp)>>>,
}

impl<'a> StatusWriter<'a> {
    pub fn new(admission: &'a Arc<Admission>, metrics: &'a Metrics) -> Self {
        let queue = || Queue::new("status", PATIENCE);
        Self { admission, metrics, policies: queue(), profiles: queue(), expected: Mutex::default() }
    }

    pub fn policies(&self) -> Reconciled<'_> {
        Reconciled { stock: &self.admission.catalog.policies, queue: &self.policies, expected: None }
    }

    pub fn profiles(&self) -> Reconciled<'_> {
        Reconciled { stock: &self.admission.histories.0, queue: &self.profiles, expected: Some(&self.expected) }
    }

    pub fn expect(&self, namespace: &str, job: Expected, ended_at: Timestamp) {
        let profile = Key::new(namespace, &WorkloadProfile::name_for(&job.0.name));
        let mut expected = self.expected.lock();
        if expected.get(&profile).is_none_or(|(_, latest)| *latest <= ended_at) {
            expected.insert(profile, (job, ended_at));
        }
    }

    pub async fn run(&self, client: &Client, leadership: &Leadership) -> ! {
        let policies = self
            .policies
            .run(leadership, self.metrics, |key, _| write(client, self.policies().resource(), key, policy_status));
        let profiles = self.profiles.run(leadership, self.metrics, |key, _| {
            let (admission, expected) =
                (self.admission.clone(), self.expected.lock().get(&key).map(|(job, _)| job.clone()));
            write(client, self.profiles().resource(), key, move |profile| profile_status(&admission, profile, expected))
        });
        tokio::join!(policies, profiles).0
    }
}

impl Stock for Reconciled<'_> {
    fn resource(&self) -> ApiResource {
        self.stock.resource()
    }

    fn put(&self, object: &Value) {
        self.stock.put(object);
        if is_behind(object) {
            self.queue.push(Key::of(object), ());
        } else {
            self.queue.forget(&Key::of(object));
        }
    }

    fn remove(&self, object: &Value) {
        self.stock.remove(object);
        self.expected.map(|expected| expected.lock().remove(&Key::of(object)));
    }

    fn retain(&self, listing: &Listing) {
        self.stock.retain(listing);
        self.expected.inspect(|expected| expected.lock().retain(|key, _| !listing.lacks(key)));
    }
}

pub fn is_behind(object: &Value) -> bool {
    object["status"]["observedGeneration"] != object["metadata"]["generation"]
}

async fn write(
    client: &Client,
    resource: ApiResource,
    key: Key,
    status: impl FnOnce(&Value) -> Result<Value> + Send + 'static,
) -> Result<()> {
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &key.namespace, &resource);
    let object = api.get_opt(&key.name).await?.map(serde_json::to_value).transpose()?;
    let Some(object) = object.filter(is_behind) else { return Ok(()) };
    let generation = object["metadata"]["generation"].clone();
    let mut status = tokio::task::spawn_blocking(move || status(&object)).await??;
    status["observedGeneration"] = generation;
    api.patch_status(&key.name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
    Ok(())
}

fn policy_status(policy: &Value) -> Result<Value> {
    let previous = SizingPolicyStatus::deserialize(&policy["status"]).unwrap_or_default().conditions;
    let accepted = match Policy::new(policy).problem() {
        None => condition(&previous, "Accepted", true, "Valid", "the policy is in force".into()),
        Some(problem) => condition(&previous, "Accepted", false, "Invalid", problem.into()),
    };
    Ok(json!({"conditions": [accepted]}))
}

fn profile_status(admission: &Admission, profile: &Value, expected: Option<Expected>) -> Result<Value> {
    let previous = WorkloadProfileStatus::deserialize(&profile["status"]).unwrap_or_default();
    let (key, workload) = (Key::of(profile), fields::text(profile, "/spec/workload").unwrap_or_default());
    let proper_name = WorkloadProfile::name_for(workload);
    let runs = history::runs_in(fields::text(profile, "/spec/history").unwrap_or_default());
    let (ready, reason, message) = match &runs {
        _ if proper_name != key.name => {
            (false, "Misnamed", format!("this workload's profile must be named {proper_name}"))
        }
        Err(error) => (false, "Unreadable", format!("spec.history: {error:#}")),
        Ok(runs) if runs.iter().any(Run::succeeded) => (true, "Learning", "the next job can be sized".into()),
        Ok(_) => (false, "NoSuccess", "no run has succeeded yet".into()),
    };
    let runs = runs.unwrap_or_default();
    let scores: Vec<_> = runs.iter().filter_map(Run::score).collect();
    let percent = |total: f64| (!scores.is_empty()).then(|| units::rounded(100.0 * total / scores.len() as f64, 1));

    // Only a job says which nodes and policies apply, and so where the ceiling is.
    let is_of_a_job = expected.is_some();
    let asked = match (expected, runs.last()) {
        (_, None) => None,
        _ if proper_name != key.name => None,
        (Some((workload, question)), _) => {
            let history = admission.histories.of(&key.namespace, &workload)?;
            Some((Question { is_repeat: false, ..Question::clone(&question) }, history.to_vec()))
        }
        (None, Some(last)) => {
            let submitted = previous.advice.map_or(last.size, |advice| advice.submitted);
            Some((
                Question::plain(submitted, Circumstances { input_bytes: None, ..last.circumstances.clone() }),
                runs.clone(),
            ))
        }
    };
    let advise = |(question, history): &(Question, Vec<Run>)| {
        admission
            .learning
            .with_predictor(&key.namespace, &[workload], |predictor| advisor::advise(predictor, question, history))
    };
    let advice = asked.as_ref().map(advise).transpose()?;
    let provisioned = match is_of_a_job && advice.as_ref().is_some_and(|advice| advice.is_at_ceiling) {
        true => (false, "AtCeiling", "it has run short of memory or disk, and may be given no more: submit it larger"),
        false => (true, "Enough", "it can be given all that it has run short of"),
    };
    Ok(serde_json::to_value(WorkloadProfileStatus {
        changed_at: Timestamp::from_second(Timestamp::now().as_second()).ok(),
        runs: runs.len() as u32,
        advice: advice.zip(asked).map(|(advice, (question, _))| summary(advice, &question)),
        error_percent: percent(scores.iter().map(|(error, _)| error).sum()),
        coverage_percent: percent(scores.iter().map(|(_, held)| f64::from(*held)).sum()),
        conditions: vec![
            condition(&previous.conditions, "Ready", ready, reason, message),
            condition(&previous.conditions, "Provisioned", provisioned.0, provisioned.1, provisioned.2.into()),
        ],
        ..Default::default()
    })?)
}

fn summary(advice: Advice, question: &Question) -> ProfileAdvice {
    let choice = advice.trial.unwrap_or(advice.settled);
    ProfileAdvice {
        summary: choice.grant.to_string(),
        submitted: question.shape.submitted,
        size: choice.grant,
        prediction: choice.outlook.map(|outlook| outlook.runtime.rounded()),
        saving_usd: choice.saving_over(advice.baseline),
        reason: choice.reason,
    }
}
