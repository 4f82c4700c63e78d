//! One job, read and ready to be decided.

use serde_json::Value;

use super::{
    Catalog, Key, Workload, original,
    rules::{self, Rules},
};
use crate::{
    advisor::{self, Bounds, Choice, Question},
    api::{Decision, Mode, Wishes, annotations::DECISION},
    domain::{Goal, Knob, Run, Size, units},
    jobs::{Adapter, Refusal, fields},
    models::Predictor,
};

/// The API server refuses an object with more.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub struct Case {
    pub workload: Workload,
    pub question: Question,
    pub warnings: Vec<String>,
    adapter: &'static dyn Adapter,
    /// The job at the size that its author wrote.
    submitted: Value,
    /// Why the job only gets advice, if it does.
    restraint: Option<String>,
}

impl Case {
    pub fn open(catalog: &Catalog, adapter: &'static dyn Adapter, object: &Value, mode: Mode) -> Result<Self, Refusal> {
        let annotations = catalog.annotations(object);
        let wishes = Wishes::read(&annotations).map_err(|(key, invalid)| Refusal::new(key, invalid))?;
        let rules = Rules::of(&catalog.policies, object)?;
        let as_written = adapter.read(object)?;
        let is_resizable = mode == Mode::Auto && as_written.advice_only.is_none();
        let original = is_resizable.then(|| original(catalog, adapter, object)).flatten();
        let (submitted, job) = original.unwrap_or_else(|| (object.clone(), as_written));

        let mut range = rules.range;
        if job.cores_capped {
            range.max.cores = range.max.cores.min(job.shape.submitted.cores);
        }
        let mut room = catalog.room(&Key::of(object).namespace, &job);
        let (least, most) = room.pod_memory.into_inner();
        room.pod_memory = least..=most.min(rules.max_pod_memory.unwrap_or(most));
        let memory_window = rules.memory_window.unwrap_or(Bounds::MEMORY_WINDOW);
        let knobs = rules.knobs.into_iter().filter(|knob| *knob != Knob::DriverCores || !job.driver_capped).collect();
        Ok(Self {
            workload: Workload::of(object, &job, &annotations)?,
            question: Question {
                circumstances: job.circumstances(wishes.circumstances),
                goal: Goal {
                    objective: wishes.objective.or(rules.objective).unwrap_or_default(),
                    limit: wishes.limit.or(rules.limit).unwrap_or_default(),
                    prices: rules.prices.unwrap_or_default(),
                },
                bounds: Bounds { pins: wishes.pins, range, listed: rules.listed, knobs, room, memory_window },
                is_repeat: job.airflow.is_some_and(|task| task.is_repeat),
                shape: job.shape,
            },
            warnings: job.warnings,
            restraint: job.advice_only.or((mode != Mode::Auto).then(|| "the mode is advise".into())),
            adapter,
            submitted,
        })
    }

    pub fn allow_only(&mut self, sizes: Vec<Size>) {
        let listed = &mut self.question.bounds.listed;
        *listed = rules::both_allow(listed.take(), Some(sizes));
    }

    /// A trial is made only if `grant` agrees to it.
    pub fn decide(
        &self,
        predictor: Predictor,
        history: &[Run],
        grant: impl FnOnce(&Choice) -> bool,
    ) -> Result<Decision, Refusal> {
        let advice = advisor::advise(predictor, &self.question, history);
        let advice = advice.map_err(|error| Refusal::new("model", format!("{error:#}")))?;
        let submitted = self.question.shape.submitted;
        let (choice, trial) = match advice.trial {
            Some(trial) if self.restraint.is_some() => (trial, false),
            Some(trial) if grant(&trial) => (trial, true),
            Some(_) => (Choice { reason: "another run is trying a new size".into(), ..advice.settled }, false),
            None => (advice.settled, false),
        };
        let (chosen, advised, reason) = match &self.restraint {
            Some(why) => (submitted.into(), Some(choice.grant), format!("advice only, as {why}; {}", choice.reason)),
            None => (choice.grant, None, choice.reason.clone()),
        };
        let fields = fields::pick(&self.submitted, &self.adapter.fields_of([chosen]));
        Ok(Decision {
            chosen,
            advised: advised.filter(|advised| *advised != submitted),
            trial,
            prediction: choice.outlook.map(|outlook| outlook.runtime.rounded()),
            baseline: advice.baseline.map(|outlook| outlook.runtime.rounded()),
            cost_usd: choice.outlook.map(|outlook| units::rounded(outlook.cost_usd, 6)),
            saving_usd: choice.saving_over(advice.baseline),
            model: Some(predictor.model.version().into()),
            ..Decision::unchanged(self.workload.name.clone(), submitted, fields, reason)
        })
    }

    /// The job at the chosen size, annotated with the decision.
    pub fn sized(&self, decision: &Decision) -> Result<Value, Refusal> {
        let sized = stamped(self.adapter.resized(&self.submitted, decision.chosen)?, Some(decision.annotation()));
        let annotations = fields::entries(&sized, "/metadata/annotations");
        let bytes: usize = annotations.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
        if bytes > MAX_ANNOTATION_BYTES {
            return Err(Refusal::new("metadata.annotations", "no room is left for the decision"));
        }
        Ok(sized)
    }
}

/// `object` with this decision annotation, or with none.
pub fn stamped(mut object: Value, annotation: Option<String>) -> Value {
    fields::set(&mut object, &fields::child("/metadata/annotations", DECISION), annotation.map(Value::from));
    object
}
