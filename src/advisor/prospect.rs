//! From a prediction to what a setup is expected to cost, with lateness and failure priced in.

use std::{collections::BTreeMap, sync::LazyLock};

use super::{Outlook, Question, occupancy};
use crate::{
    domain::{Grant, Objective, Run, Setup, TimeLimit},
    models::Prediction,
};

/// Slices of the standard normal: where each lies, and its probability.
static SLICES: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
    let heights = (-12..=12).map(|step| 0.2 * f64::from(step)).map(|score| (score, (-0.5 * score * score).exp()));
    let area: f64 = heights.clone().map(|(_, height)| height).sum();
    heights.map(|(score, height)| (score, height / area)).collect()
});

/// Penalties, in runs at the submitted size: for being late at all, for each 100% over the limit, and for failing.
const LATE: f64 = 1.1;
const OVERSHOOT: f64 = 0.7;
const FAILURE: f64 = 4.0;
/// The odds that a cut of memory kills a job although measurements say that it will not.
pub const CUT_RISK: f64 = 0.01;

/// No gain justifies more than these odds of exceeding the slowdown limit, or these extra odds of failing: in a size to
/// settle on, and in a trial. Nor these of missing a deadline, in either.
const MAX_SLOW: [f64; 2] = [0.5, 0.9];
const MAX_EXTRA_FAILURE: [f64; 2] = [0.05, 0.15];
const MAX_MISSED: [f64; 2] = [0.1; 2];

pub struct Scales<'a> {
    question: &'a Question,
    history: &'a [Run],
    predictions: &'a BTreeMap<Setup, Prediction>,
    successes: &'a BTreeMap<Setup, usize>,
    /// The deviation of log runtime between runs of one setup.
    noise: f64,
}

pub struct Prospect {
    pub grant: Grant,
    pub outlook: Outlook,
    pub late: f64,
    /// The expected objective, penalties included, with the submitted size's median as one.
    pub loss: f64,
    failure: f64,
    max_late: [f64; 2],
    /// The objective in each slice of the prediction that is on time, the best first, and its probability.
    on_time: Vec<(f64, f64)>,
}

impl<'a> Scales<'a> {
    pub fn new(
        question: &'a Question,
        history: &'a [Run],
        predictions: &'a BTreeMap<Setup, Prediction>,
        successes: &'a BTreeMap<Setup, usize>,
    ) -> Self {
        let noise =
            successes.keys().map(|setup| predictions[setup].runtime.deviation()).reduce(f64::min).unwrap_or(0.0);
        Self { question, history, predictions, successes, noise }
    }

    /// `is_strained` if the grant leaves less memory to spare than any that has succeeded, in a way that the model
    /// cannot see.
    pub fn weigh(&self, grant: Grant, is_strained: bool) -> Prospect {
        let (Question { shape, goal, .. }, setup) = (self.question, grant.setup());
        let submitted = Setup::from(shape.submitted);
        let (prediction, baseline) = (self.predictions[&setup], self.predictions[&submitted]);
        let usual_s = baseline.runtime.median().exp();
        let (cost, usual_cost) = (self.cost(grant), self.cost(shape.submitted.into())(usual_s));
        let objective = |seconds: f64| match goal.objective {
            Objective::Cost => cost(seconds) / usual_cost,
            Objective::Runtime => seconds / usual_s,
        };
        // A deadline binds each run, so noise counts. A slowdown compares two sizes, so only doubt about them does.
        let (deviation, max_late) = match goal.limit {
            TimeLimit::Deadline { .. } => (prediction.runtime.deviation(), MAX_MISSED),
            TimeLimit::Slowdown(_) if setup == submitted => (0.0, MAX_SLOW),
            TimeLimit::Slowdown(_) => (self.doubt(setup).hypot(self.doubt(submitted)), MAX_SLOW),
        };
        let runtime = prediction.runtime.stretched(deviation / prediction.runtime.deviation());
        let slices: Vec<_> = SLICES.iter().map(|&(score, share)| (runtime.at(score).exp(), share)).collect();

        let limit = goal.limit.seconds(usual_s);
        let penalty = |seconds: f64| if seconds > limit { LATE + OVERSHOOT * (seconds / limit - 1.0) } else { 0.0 };
        let loss: f64 = slices.iter().map(|&(seconds, share)| share * (objective(seconds) + penalty(seconds))).sum();
        let failure = (prediction.failure - baseline.failure).max(0.0) + if is_strained { CUT_RISK } else { 0.0 };
        let (on_time, late): (Vec<_>, Vec<_>) = slices.into_iter().partition(|(seconds, _)| *seconds <= limit);
        let estimate = prediction.runtime.estimate();
        Prospect {
            grant,
            outlook: Outlook { runtime: estimate, cost_usd: cost(estimate.runtime_s) },
            late: late.iter().fold(0.0, |sum, (_, share)| sum + share),
            loss: loss + FAILURE * failure,
            failure,
            max_late,
            on_time: on_time
                .into_iter()
                .map(|(seconds, share)| (objective(seconds), share * (1.0 - failure)))
                .collect(),
        }
    }

    /// Dollars for a run of so many seconds.
    fn cost(&self, grant: Grant) -> impl Fn(f64) -> f64 {
        let Question { shape, goal, .. } = self.question;
        let [driver, with_one] = [0.0, 1.0].map(|count| goal.prices.per_second(shape.footprint_with(grant, count)));
        let most = occupancy::executor_seconds(self.question, self.history, grant.setup()).unwrap_or(f64::INFINITY);
        move |seconds| driver * seconds + (with_one - driver) * most.min(f64::from(grant.size.executors) * seconds)
    }

    /// How far from the prediction a setup's typical log runtime may lie.
    fn doubt(&self, setup: Setup) -> f64 {
        let least = self.noise / (2.0 + self.successes.get(&setup).copied().unwrap_or(0) as f64);
        (self.predictions[&setup].runtime.deviation().powi(2) - self.noise.powi(2)).max(least.powi(2)).sqrt()
    }
}

impl Prospect {
    pub fn is_tolerable_beside(&self, baseline: &Self, is_trial: bool) -> bool {
        let [max_late, max_failure] = [self.max_late, MAX_EXTRA_FAILURE].map(|limits| limits[usize::from(is_trial)]);
        self.late <= max_late.max(baseline.late) + 1e-9 && self.failure <= max_failure
    }

    /// The loss of a settled setup beside which a trial of this one would just break even: the trial's own loss is borne
    /// once, and if it proves better, each of the runs to come gains. Trying setups in the order of this figure, until
    /// none is below the best so far, is Weitzman's rule for a search with costs.
    pub fn break_even(&self, runs_to_come: f64) -> f64 {
        let (mut sum, mut weight) = (self.loss, 1.0);
        for &(objective, share) in &self.on_time {
            if objective < sum / weight {
                (sum, weight) = (sum + runs_to_come * share * objective, weight + runs_to_come * share);
            }
        }
        sum / weight
    }
}
