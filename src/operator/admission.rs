//! What a job should look like once it is admitted. Everything is answered from memory, and nothing is refused.

use serde_json::Value;

use super::{
    claims::{Claimant, Claims},
    learning::Learning,
    profiles::Histories,
};
use crate::{
    advisor::Choice,
    api::{Decision, Mode},
    jobs::{Adapter, Refusal, fields},
    sizing::{
        Case, Catalog, Key, Workload, original,
        reapply::{Edit, Update},
        stamped,
    },
};

pub struct Admission {
    pub learning: Learning,
    pub catalog: Catalog,
    pub(super) histories: Histories,
    pub(super) claims: Claims,
}

pub struct Request<'a> {
    pub id: &'a str,
    pub adapter: &'static dyn Adapter,
    pub object: &'a Value,
    /// `None` for a creation.
    pub old: Option<&'a Value>,
    pub dry_run: bool,
    pub field_manager: Option<&'a str>,
}

pub struct Answer {
    pub object: Value,
    pub warnings: Vec<String>,
    /// One of a few words, for metrics.
    pub verdict: &'static str,
}

impl Answer {
    fn new(object: Value, verdict: &'static str) -> Self {
        Self { object, warnings: Vec::new(), verdict }
    }

    pub fn declined(object: Value, refusal: &Refusal) -> Self {
        Self { object, warnings: vec![format!("not sized: {refusal}")], verdict: "declined" }
    }
}

impl Admission {
    pub fn new(learning: Learning) -> Self {
        Self { learning, catalog: Catalog::default(), histories: Histories::default(), claims: Claims::default() }
    }

    pub(super) fn answer(&self, request: &Request) -> Answer {
        let Request { adapter, object, .. } = *request;
        match request.old {
            None => self.size(request, self.vetted(adapter, object)),
            Some(old) if Decision::of(old).is_none() => self.adopt(request, old, self.vetted(adapter, object)),
            Some(old) => {
                // The guard sees any change of the annotation first, so one that is left is the guard's own.
                let was_guarded = Decision::annotation_of(old) != Decision::annotation_of(object);
                let guarded = if was_guarded { Answer::new(object.clone(), "skipped") } else { guard(request) };
                if Decision::of(&guarded.object).is_some() { guarded } else { self.size(request, guarded.object) }
            }
        }
    }

    /// A job that has no decision gets one only when an edit starts a new run.
    fn adopt(&self, request: &Request, old: &Value, job: Value) -> Answer {
        let update = Update { adapter: request.adapter, old, new: &job, field_manager: None };
        match request.adapter.agree(&request.adapter.size_fields(), old, &job) {
            true if update.is_new_run(&job, &job) => self.size(request, job),
            false if self.catalog.mode(&job).is_ok_and(|mode| mode != Mode::Off) => yield_to_author(request, job),
            _ => Answer::new(job, "skipped"),
        }
    }

    /// The job without a decision that cannot be believed, since that would mislead later updates.
    fn vetted(&self, adapter: &'static dyn Adapter, job: &Value) -> Value {
        let is_false = Decision::of(job).is_some() && original(&self.catalog, adapter, job).is_none();
        if is_false { stamped(job.clone(), None) } else { job.clone() }
    }

    fn size(&self, request: &Request, job: Value) -> Answer {
        let sized = self
            .catalog
            .mode(&job)
            .and_then(|mode| (mode != Mode::Off).then(|| self.decide(request, &job, mode)).transpose());
        match sized {
            Ok(Some(answer)) => answer,
            Ok(None) => Answer::new(job, "skipped"),
            Err(refusal) => Answer::declined(job, &refusal),
        }
    }

    fn decide(&self, request: &Request, job: &Value, mode: Mode) -> Result<Answer, Refusal> {
        let case = Case::open(&self.catalog, request.adapter, job, mode)?;
        let namespace = Key::of(job).namespace;
        let history = self.histories.of(&namespace, &case.workload)?;
        let claimant = Claimant {
            workload: Key::new(&namespace, &case.workload.name),
            job: fields::text(job, "/metadata/name").unwrap_or(request.id),
            dry_run: request.dry_run,
        };
        let claim = |trial: &Choice| {
            self.claims.grant(claimant, trial.grant.setup(), trial.outlook.map(|outlook| outlook.runtime), &history)
        };
        let decision = self
            .learning
            .with_predictor(&namespace, &case.workload.names(), |predictor| case.decide(predictor, &history, claim))?;
        let verdict = decision.action();
        Ok(Answer { object: case.sized(&dated(request, decision))?, warnings: case.warnings, verdict })
    }
}

/// Keeps an update from restarting a sized job. It reads nothing but the request, so anyone may call it. A job that
/// reruns anyway leaves with its author's size and no decision, to be sized next.
pub fn guard(request: &Request) -> Answer {
    let Request { adapter, object, field_manager, .. } = *request;
    let Some((old, decision)) = request.old.and_then(|old| Some((old, Decision::of(old)?))) else {
        return Answer::new(object.clone(), "skipped");
    };
    match (Update { adapter, old, new: object, field_manager }).classify(&decision) {
        Edit::Keep(kept) => Answer::new(stamped(kept, Decision::annotation_of(old).map(Into::into)), "restored"),
        Edit::Rerun(submitted) => Answer::new(stamped(submitted, None), "released"),
        Edit::Resize(authors) => yield_to_author(request, stamped(authors, None)),
    }
}

fn yield_to_author(request: &Request, authors: Value) -> Answer {
    let adapter = request.adapter;
    let was_reset = !adapter.agree(
        &adapter.fields_of(request.old.and_then(Decision::of).map(|old| old.chosen)),
        &authors,
        request.object,
    );
    let decision = adapter.read(&authors).and_then(|job| {
        let workload = Workload::of(&authors, &job, &fields::strings(&authors, "/metadata/annotations"))?;
        let size = fields::pick(&authors, &adapter.size_fields());
        Ok(Decision::unchanged(workload.name, job.shape.submitted, size, "its author changed the size".into()))
    });
    let mut answer = match decision {
        Ok(decision) => Answer::new(stamped(authors, Some(dated(request, decision).annotation())), "yielded"),
        Err(refusal) => Answer::declined(authors, &refusal),
    };
    let warning = "your change of size wins; the other size fields were reset to the values that you submitted";
    answer.warnings.extend(was_reset.then(|| warning.into()));
    answer
}

/// Notes the attempt that the decision comes too late for.
fn dated(request: &Request, decision: Decision) -> Decision {
    Decision { supersedes: request.old.and_then(|old| Some(request.adapter.attempts(old).pop()?.id)), ..decision }
}
