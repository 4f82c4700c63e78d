//! The offers, weighed: which one to settle on, and whether another is worth a trial.

use std::collections::BTreeSet;

use super::{
    Outlook, Question,
    options::Offer,
    prospect::{Prospect, Scales},
};
use crate::domain::{Grant, Run};

/// A change must promise this share of the objective; less is noise.
const WORTHWHILE: f64 = 0.02;
/// A trial must promise this much more for each setup that has been tried. Neighbouring sizes are weighed as if each
/// could surprise on its own, so their number alone would keep a search going.
const WEARINESS: f64 = 0.0075;
/// A workload is expected to run this often, and then half as often again as it has.
const LIFETIME: usize = 20;

pub struct Field {
    pub baseline: Outlook,
    pub settled: Prospect,
    pub is_cornered: bool,
    trials: Vec<Prospect>,
}

impl Field {
    pub fn new(scales: &Scales, question: &Question, home: Grant, offers: Vec<Offer>) -> Self {
        let home = scales.weigh(home, false);
        let weighed = |is_trial: bool| {
            let offers = offers.iter().filter(move |offer| offer.is_trial == is_trial);
            let (prospects, home) = (offers.map(|offer| scales.weigh(offer.grant, offer.is_strained)), &home);
            prospects.filter(move |prospect| prospect.is_tolerable_beside(home, is_trial))
        };
        let best = weighed(false).min_by(|a, b| a.loss.total_cmp(&b.loss));
        Self {
            baseline: scales.weigh(question.shape.submitted.into(), false).outlook,
            trials: weighed(true).collect(),
            settled: best.filter(|best| best.loss < home.loss * (1.0 - WORTHWHILE)).unwrap_or(home),
            is_cornered: offers.is_empty(),
        }
    }

    /// `runs` are those since the job last changed.
    pub fn trial(&self, question: &Question, runs: &[Run]) -> Option<&Prospect> {
        let runs_to_come = LIFETIME.saturating_sub(runs.len() + 1).max(runs.len() / 2) as f64;
        let ranked = self.trials.iter().map(|trial| (trial.break_even(runs_to_come), trial));
        let (break_even, best) = ranked.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let tried: BTreeSet<_> = runs.iter().map(|run| question.setup_of(run)).collect();
        let weariness = WEARINESS * tried.len() as f64;
        (break_even < self.settled.loss * (1.0 - WORTHWHILE - weariness)).then_some(best)
    }
}
