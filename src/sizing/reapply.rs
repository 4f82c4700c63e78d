//! Tells a manifest that is applied again from an author's change of size.
//!
//! The API server records field ownership before webhooks run, so every apply tries to put the author's values back,
//! while fields that foresize added stay. Letting that through would restart the job.

use serde_json::Value;

use crate::{
    api::{Decision, annotations::DECISION},
    jobs::{Adapter, Fields, fields},
};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What an update means for a job's size. Each holds the updated job at the size that this calls for.
#[derive(Debug, PartialEq)]
pub enum Edit {
    /// The job goes on as it is, at its stored size.
    Keep(Value),
    /// It runs again whatever foresize does, so it can be sized afresh from its author's size.
    Rerun(Value),
    /// The author has changed the size, and that wins.
    Resize(Value),
}

pub struct Update<'a> {
    pub adapter: &'static dyn Adapter,
    pub old: &'a Value,
    pub new: &'a Value,
    pub field_manager: Option<&'a str>,
}

impl Update<'_> {
    /// `decision` is the old object's.
    pub fn classify(&self, decision: &Decision) -> Edit {
        let Self { adapter, old, new, .. } = *self;
        // A manifest with a decision of its own may have had other knobs tuned than the stored job.
        let brought = Decision::of(new);
        let pointers = adapter.fields_of(brought.iter().chain([decision]).map(|decision| decision.chosen));
        let as_written =
            fields::pick(&fields::with(old, &adapter.fields_of([decision.chosen]), &decision.fields), &pointers);
        let at = |size: &Fields| fields::with(new, &pointers, size);
        let (kept, submitted) = (at(&fields::pick(old, &pointers)), at(&as_written));
        let reruns = self.is_new_run(&kept, &submitted);
        if !reruns && adapter.agree(&pointers, old, new) {
            return Edit::Keep(kept);
        }

        let annotation = fields::child("/metadata/annotations", DECISION);
        let stated = self.stated(&[&pointers[..], std::slice::from_ref(&annotation)].concat());
        let is_stated = |pointer: &String| stated.iter().flatten().any(|stated| stated == pointer);
        let is_the_authors =
            |pointer: &String| fields::get(old, pointer) != fields::get(new, pointer) || is_stated(pointer);
        let (written, left): (Vec<_>, Vec<_>) = pointers.iter().cloned().partition(is_the_authors);
        let authors = fields::with(new, &left, &as_written);
        // A plain patch that puts back only some of the author's values is a choice of size, not a re-apply.
        let is_whole = || {
            let arrives = |(pointer, value): (&String, &Value)| fields::get(new, pointer) == Some(value);
            stated.is_some() || written.is_empty() || as_written.iter().all(arrives)
        };
        let is_copy = brought.filter(|copied| copied != decision || is_stated(&annotation)).is_some_and(|copied| {
            let own = adapter.fields_of([copied.chosen]);
            let others: Vec<_> = pointers.iter().filter(|pointer| !own.contains(pointer)).cloned().collect();
            copied.fields == fields::pick(&submitted, &own)
                && fields::pick(&authors, &others) == fields::pick(&submitted, &others)
                && self.is_sized_by(&copied, &own)
        });
        match adapter.agree(&pointers, &authors, &submitted) && is_whole() || is_copy {
            true if reruns => Edit::Rerun(submitted),
            true => Edit::Keep(kept),
            false => Edit::Resize(authors),
        }
    }

    /// Whether the job's operator runs it again for this edit, or the edit makes it a job that its size does not suit.
    pub fn is_new_run(&self, kept: &Value, submitted: &Value) -> bool {
        let Self { adapter, old, new, .. } = *self;
        // A queue edits a job as it starts or stops it, and stops one whose size is not what it has reserved.
        let is_suspended = |job: &Value| job["spec"]["suspend"] == true;
        if is_suspended(old) != is_suspended(new) || !fields::specs_differ(old, kept, &adapter.size_fields()) {
            return false;
        }
        let (Ok(before), Ok(now), Ok(authors)) = (adapter.read(old), adapter.read(kept), adapter.read(submitted))
        else {
            return true;
        };
        let [pod, usual] = [&now.shape, &authors.shape].map(|shape| shape.executor(shape.submitted));
        let may_not_fit = now.placement != before.placement && (pod.cpu > usual.cpu || pod.memory > usual.memory);
        let is_another =
            (now.program, now.advice_only, now.shape) != (before.program, before.advice_only, before.shape);
        adapter.reruns(old, kept) || is_another || may_not_fit
    }

    /// The fields that the request spells out. `None` for a plain patch, which shows only in what it changes.
    fn stated(&self, pointers: &[String]) -> Option<Vec<String>> {
        let annotation =
            |object: &'_ Value, key: &str| object["metadata"]["annotations"][key].as_str().map(str::to_owned);
        let those =
            |is_stated: &dyn Fn(&str) -> bool| Some(pointers.iter().filter(|p| is_stated(p)).cloned().collect());
        if annotation(self.new, DECISION).is_none() {
            return those(&|_| true);
        }
        let is_this_apply = |entry: &&Value| {
            entry["operation"] == "Apply"
                && entry["manager"].as_str() == self.field_manager
                && entry["subresource"].is_null()
        };
        if let Some(entry) = fields::items(self.new, "/metadata/managedFields").iter().find(is_this_apply) {
            return those(&|pointer| entry["fieldsV1"].pointer(&pointer.replace('/', "/f:")).is_some());
        }
        let applied =
            annotation(self.new, LAST_APPLIED).filter(|now| Some(now) != annotation(self.old, LAST_APPLIED).as_ref());
        let manifest: Value = serde_json::from_str(&applied?).ok()?;
        those(&|pointer| fields::get(&manifest, pointer).is_some())
    }

    /// Whether the manifest has the size that its own decision gives it, as `recommend` and `kubectl get` print them.
    fn is_sized_by(&self, copied: &Decision, pointers: &[String]) -> bool {
        let defaults = self.adapter.defaults();
        let manifest = self.adapter.resized(&fields::with(self.new, pointers, &copied.fields), copied.chosen);
        manifest.is_ok_and(|manifest| {
            pointers.iter().all(|pointer| match (fields::get(&manifest, pointer), fields::get(self.new, pointer)) {
                (None, extra @ Some(_)) => extra == fields::get(self.old, pointer) || extra == defaults.get(pointer),
                (wanted, found) => wanted == found,
            })
        })
    }
}
