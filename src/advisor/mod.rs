//! Chooses a size. Pure: no I/O, no clock, no Kubernetes types.
//!
//! [`needs`] and [`remedy`] say how much memory the job must have. [`shortlist`] and [`trim`] feed the
//! [`options`], [`guardrails`] and [`lessons`] strike some out, [`predictions`] covers the rest, and [`prospect`] weighs
//! what each may teach against its risk.

mod bounds;
mod field;
mod guardrails;
mod lessons;
mod needs;
mod occupancy;
mod options;
mod predictions;
mod prospect;
mod question;
mod remedy;
mod replay;
mod shortlist;
mod trim;

use anyhow::Result;
pub use bounds::{Bounds, Range, Room};
pub use question::Question;

use self::{
    field::Field,
    guardrails::Guardrails,
    lessons::Shunned,
    needs::Needs,
    options::{Offer, Options},
    prospect::Scales,
    remedy::Remedy,
    trim::Trim,
};
use crate::{
    domain::{Estimate, Goal, Grant, Objective, Run, TimeLimit, era, units},
    models::Predictor,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    /// The best size that has already succeeded, or the submitted one with more of what it has run short of.
    pub settled: Choice,
    /// An untried size that is worth its risk.
    pub trial: Option<Choice>,
    /// What the submitted size would do.
    pub baseline: Option<Outlook>,
    /// Whether the job has run short of something that it may be given no more of.
    pub is_at_ceiling: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub grant: Grant,
    pub outlook: Option<Outlook>,
    pub reason: String,
}

impl Choice {
    /// The dollars that each run is expected to save.
    pub fn saving_over(&self, baseline: Option<Outlook>) -> Option<f64> {
        Some(units::rounded(baseline?.cost_usd - self.outlook?.cost_usd, 6))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outlook {
    pub runtime: Estimate,
    pub cost_usd: f64,
}

pub fn advise(predictor: Predictor, question: &Question, history: &[Run]) -> Result<Advice> {
    let needs = Needs::new(question, history);
    let guardrails = Guardrails::new(question, history, &needs);
    let remedy = Remedy::new(question, history, &guardrails);
    let (home, is_at_ceiling) = (remedy.home, remedy.is_at_ceiling);
    let stance = if question.bounds.pins.memory { String::new() } else { needs.stance.to_string() };
    let choice = |grant: Grant, outlook: Option<Outlook>, reason: &str| {
        let reasons = [reason, remedy.reason(question), &stance].into_iter().filter(|reason| !reason.is_empty());
        Choice { grant, outlook, reason: reasons.collect::<Vec<_>>().join("; ") }
    };

    // Shortages and measured peaks bind for good, while runtimes count only since the job last changed.
    let era = era::current(history);
    let successes = lessons::successes(question, &era);
    if successes.is_empty() {
        let reason = if history.is_empty() { "this is the workload's first run" } else { "no run has succeeded yet" };
        return Ok(Advice { settled: choice(home, None, reason), trial: None, baseline: None, is_at_ceiling });
    }
    let caution = if question.is_repeat { Some("this is a retry or a backfill") } else { lessons::setback(history) };

    let trim = Trim::new(question, history, &needs);
    let options = Options { question, history, guardrails: &guardrails, remedy: &remedy, trim, successes: &successes };
    let weigh = |offers: Vec<Offer>| {
        let setups = offers.iter().map(|offer| offer.grant.setup()).chain([home.setup()]);
        let predictions = predictions::predict(predictor, question, &era, &guardrails, &successes, setups)?;
        let shunned = Shunned::new(question, &era, &predictions.as_submitted);
        let is_open =
            |offer: &Offer| !shunned.rule_out(offer.grant.setup(), !successes.contains_key(&offer.grant.setup()));
        let scales = Scales::new(question, &era, &predictions.setups, &successes);
        anyhow::Ok(Field::new(&scales, question, home, offers.into_iter().filter(is_open).collect()))
    };
    let pause = lessons::pause(question, &era);
    let field = match caution {
        Some(_) => weigh(options.cautious())?,
        None if pause.is_some() => weigh(options.proven())?,
        None if question.bounds.knobs.is_empty() => weigh(options.around(home.setup()))?,
        None => weigh(options.around(weigh(options.proven())?.settled.grant.setup()))?,
    };

    let aim = aim(question.goal);
    let reason = match caution {
        Some(caution) => format!("{caution}, so it gets no trial and no less than the submitted size"),
        None if let Some(pause) = pause => format!("{pause}, so it gets a size that has succeeded"),
        None if field.settled.grant != home => format!("of the sizes that have succeeded, this is the {aim}"),
        None if field.is_cornered => "bounds, pins and past runs leave no other size".into(),
        None => "no other size promises enough to be worth its risk".into(),
    };
    Ok(Advice {
        settled: choice(field.settled.grant, Some(field.settled.outlook), &reason),
        trial: field.trial(question, &era).map(|trial| {
            let what = if trial.grant.tuning == field.settled.grant.tuning { "size" } else { "setting" };
            let late = 100.0 * trial.late;
            let reason = format!("a trial of a {what} that may be the {aim}, at a {late:.0}% risk of running late");
            choice(trial.grant, Some(trial.outlook), &reason)
        }),
        baseline: Some(field.baseline),
        is_at_ceiling,
    })
}

fn aim(goal: Goal) -> &'static str {
    match (goal.objective, goal.limit) {
        (Objective::Runtime, _) => "fastest within bounds",
        (Objective::Cost, TimeLimit::Slowdown(_)) => "cheapest within the slowdown limit",
        (Objective::Cost, TimeLimit::Deadline { .. }) => "cheapest for the deadline",
    }
}
