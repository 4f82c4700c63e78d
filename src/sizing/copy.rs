//! A job that arrives with a decision: a copy of a sized job, a second call of the webhook, or a forgery.

use serde_json::Value;

use super::{Catalog, rules::Rules};
use crate::{
    api::{Decision, annotations::DECISION},
    jobs::{Adapter, Job, fields},
};

/// The job at its author's size, so that sizes do not drift from copy to copy. Anyone can write the annotation, so it
/// is believed only if it accounts for the job's size, and its own is within the policies' bounds.
pub fn original(catalog: &Catalog, adapter: &'static dyn Adapter, object: &Value) -> Option<(Value, Job)> {
    let earlier = Decision::parse(catalog.annotations(object).get(DECISION)?)?;
    let pointers = adapter.fields_of([earlier.chosen]);
    let original = fields::with(object, &pointers, &earlier.fields);
    let job = adapter.read(&original).ok().filter(|job| job.shape.submitted == earlier.submitted)?;
    let is_copy = adapter.agree(&pointers, &adapter.resized(&original, earlier.chosen).ok()?, object);
    let is_bounded =
        earlier.chosen == earlier.submitted || Rules::of(&catalog.policies, object).ok()?.cover(&job.shape);
    (is_copy && is_bounded).then_some((original, job))
}
