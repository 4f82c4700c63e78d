//! Every model that bears on a runtime, as one.

use std::borrow::Cow;

use anyhow::Result;

use super::{Candidate, Prediction, mhac::Mhac, study, transfer::Peers};
use crate::domain::{History, Run, era};

/// The share of runs that should miss their interval, and how much each miss widens the next, in logarithms.
const MISSES: f64 = 0.1;
const ADAPTATION: f64 = 0.08;
/// A straggler is left out until the next run shows whether it was one. Meanwhile intervals are this much wider.
const UNSETTLED: f64 = 2.0;

#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub model: &'a Mhac,
    pub peers: Option<Peers<'a>>,
}

impl<'a> From<&'a Mhac> for Predictor<'a> {
    fn from(model: &'a Mhac) -> Self {
        Self { model, peers: None }
    }
}

impl Predictor<'_> {
    /// Predicts each candidate from `runs`, oldest first. Without a successful run there is nothing to go on.
    pub fn predict(&self, runs: &[Run], candidates: &[Candidate]) -> Result<Option<Vec<Prediction>>> {
        let runs = era::current(runs);
        let is_unsettled = era::ends_in_straggler(&runs);
        let runs = &runs[..runs.len() - usize::from(is_unsettled)];
        let is_long = runs.len() > History::CAPACITY;
        let recent = if is_long { History::new(runs.iter().cloned()).to_vec().into() } else { Cow::from(runs) };
        let Some(mut predictions) = self.model.predict(&recent, candidates)? else { return Ok(None) };
        self.peers.inspect(|peers| peers.inform(&recent, candidates, &mut predictions));
        let stretch = stretch(&recent) * if is_unsettled { UNSETTLED } else { 1.0 };
        predictions.iter_mut().for_each(|prediction| prediction.runtime = prediction.runtime.stretched(stretch));

        let studied = is_long.then(|| study::predict(runs, candidates)).flatten().unwrap_or_default();
        for (prediction, studied) in predictions.iter_mut().zip(studied) {
            prediction.runtime = studied.unwrap_or(prediction.runtime);
        }
        Ok(Some(predictions))
    }
}

/// Adaptive conformal inference: each recorded miss widens the intervals, and each hit narrows them a ninth as much.
fn stretch(runs: &[Run]) -> f64 {
    let excess: f64 = runs.iter().filter_map(Run::score).map(|(_, held)| f64::from(!held) - MISSES).sum();
    (ADAPTATION * excess).exp().clamp(0.8, 3.0)
}
