//! Reads the jobs and pods that the watches deliver, and hands the runs that end to the recorder.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::core::ApiResource;
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Admission,
    claims::Claimant,
    events::{self, Events},
    metrics::Metrics,
    recorder::{Plan, Recorder},
    tracker::{Ended, Sighting, Tracker},
};
use crate::{
    api::{Decision, Mode, Wishes},
    jobs::{Adapter, Refusal, SPARK_POD_SELECTOR, SparkPod, fields},
    sizing::{Case, Key, Listing, Stock, Workload},
};

/// A job that has ended is still announced if it is this new, since it may have run during an outage.
const RECENT: SignedDuration = SignedDuration::from_hours(1);

pub struct Observer<'a> {
    admission: &'a Admission,
    recorder: &'a Recorder<'a>,
    events: &'a Events<'a>,
    metrics: &'a Metrics,
    tracker: Mutex<Tracker<Plan>>,
}

impl<'a> Observer<'a> {
    pub fn new(
        admission: &'a Admission,
        recorder: &'a Recorder<'a>,
        events: &'a Events<'a>,
        metrics: &'a Metrics,
    ) -> Self {
        Self { admission, recorder, events, metrics, tracker: Mutex::default() }
    }

    pub fn sweep(&self) {
        self.track(Tracker::sweep);
    }

    fn track(&self, step: impl FnOnce(&mut Tracker<Plan>, Timestamp) -> Vec<Ended<Plan>>) {
        let ended = step(&mut self.tracker.lock(), Timestamp::now());
        ended.into_iter().for_each(|run| self.recorder.record(run));
    }

    fn see(&self, adapter: &'static dyn Adapter, object: &Value) {
        let job = events::reference(&adapter.resource(), object);
        let (key, uid) = (Key::of(object), job.uid.clone().unwrap_or_default());
        let attempts = adapter.attempts(object);
        let decision = Decision::of(object);
        let superseded = decision.as_ref().and_then(|decision| decision.supersedes.clone());
        let is_over = attempts.last().is_some_and(|last| last.end.is_some() && Some(&last.id) != superseded.as_ref());
        let known = self.tracker.lock().plan(&key, &uid);
        let plan = match &known {
            Some(plan) if plan.generation == generation(object) && plan.decision == decision => plan.clone(),
            _ => match self.plan(adapter, object, &job, decision) {
                Ok(Some(plan)) => Arc::new(plan),
                unplanned => {
                    if let Some(refusal) = unplanned.err().filter(|_| attempts.is_empty()) {
                        self.events.warn(&job, "NotSized", refusal.to_string());
                    }
                    return self.track(|tracker, now| tracker.see_deletion(&key, &uid, now));
                }
            },
        };
        let created_at = fields::time(object, "/metadata/creationTimestamp").unwrap_or_default();
        let is_news = !is_over || Timestamp::now().duration_since(created_at) < RECENT;
        if is_news && known.is_none_or(|known| known.decision != plan.decision) {
            self.announce(&plan);
            if !is_over {
                self.honour_trial(&key, &plan);
            }
        }
        self.track(|tracker, now| tracker.see_job(Sighting { key, uid, created_at, plan, attempts, superseded }, now));
    }

    /// `None` for a job that foresize has nothing to do with.
    fn plan(
        &self,
        adapter: &'static dyn Adapter,
        object: &Value,
        job: &ObjectReference,
        decision: Option<Decision>,
    ) -> Result<Option<Plan>, Refusal> {
        if self.admission.catalog.mode(object)? == Mode::Off {
            return Ok(None);
        }
        let read = adapter.read(object)?;
        let annotations = self.admission.catalog.annotations(object);
        let wishes = Wishes::read(&annotations).map_err(|(key, invalid)| Refusal::new(key, invalid))?;
        Ok(Some(Plan {
            kind: adapter.name(),
            job: job.clone(),
            generation: generation(object),
            workload: Workload::of(object, &read, &annotations)?,
            circumstances: read.circumstances(wishes.circumstances),
            shape: read.shape,
            question: Case::open(&self.admission.catalog, adapter, object, Mode::Auto)
                .map(|case| Arc::new(case.question)),
            decision,
        }))
    }

    /// A trial that another replica granted, or this one before a restart, excludes others too.
    fn honour_trial(&self, job: &Key, plan: &Plan) {
        let Some(trial) = plan.decision.as_ref().filter(|decision| decision.trial) else { return };
        let Ok(history) = self.admission.histories.of(&job.namespace, &plan.workload) else { return };
        let claimant =
            Claimant { workload: Key::new(&job.namespace, &plan.workload.name), job: &job.name, dry_run: false };
        self.admission.claims.grant(claimant, trial.chosen.setup(), trial.prediction, &history);
    }

    fn announce(&self, plan: &Plan) {
        match (&plan.decision, &plan.question) {
            (Some(decision), _) => self.events.tell(&plan.job, "Sized", decision.summary()),
            (None, Err(refusal)) => self.events.warn(&plan.job, "NotSized", refusal.to_string()),
            (None, Ok(_)) => {
                self.metrics.unsized_jobs.with_label_values(&[plan.kind]).inc();
                self.events.warn(
                    &plan.job,
                    "NotSized",
                    "it was admitted without a decision, and runs as submitted".into(),
                );
            }
        }
    }
}

fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"].as_i64()
}

pub struct Jobs<'a>(pub &'a Observer<'a>, pub &'static dyn Adapter);

impl Stock for Jobs<'_> {
    fn resource(&self) -> ApiResource {
        self.1.resource()
    }

    fn put(&self, object: &Value) {
        self.0.see(self.1, object);
    }

    fn remove(&self, object: &Value) {
        self.put(object);
        let uid = fields::text(object, "/metadata/uid").unwrap_or_default();
        self.0.track(|tracker, now| tracker.see_deletion(&Key::of(object), uid, now));
    }

    fn retain(&self, listing: &Listing) {
        self.0.track(|tracker, now| {
            let missing = tracker.live().filter(|(key, _, plan)| plan.kind == self.1.name() && listing.lacks(key));
            let missing: Vec<_> = missing.map(|(key, uid, _)| (key.clone(), uid.to_owned())).collect();
            missing.iter().flat_map(|(key, uid)| tracker.see_deletion(key, uid, now)).collect()
        });
    }
}

pub struct Pods<'a>(pub &'a Observer<'a>);

impl Pods<'_> {
    fn see(&self, pod: &Value, is_gone: bool) {
        let Some(pod) = SparkPod::read(pod) else { return };
        let ended = pod.ended_driver();
        self.0.recorder.ledger.lock().see(pod, is_gone, Timestamp::now());
        ended.into_iter().for_each(|driver| self.0.track(|tracker, now| tracker.see_driver(driver, now)));
    }
}

impl Stock for Pods<'_> {
    fn resource(&self) -> ApiResource {
        ApiResource::erase::<Pod>(&())
    }

    fn selector(&self) -> Option<&'static str> {
        Some(SPARK_POD_SELECTOR)
    }

    fn put(&self, pod: &Value) {
        self.see(pod, false);
    }

    fn remove(&self, pod: &Value) {
        self.see(pod, true);
    }

    fn retain(&self, listing: &Listing) {
        self.0.recorder.ledger.lock().retain(listing, Timestamp::now());
    }
}
