//! Whether a new model should replace the current one.

use std::fmt;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::{
    domain::Run,
    models::{
        generator::{self, Dice},
        mhac::Mhac,
        statistics::{Mean, mean},
    },
};

/// A winner's loss is lower by this share, and by more than chance.
const MARGIN: f64 = 0.02;
/// How much worse than the embedded model it may be on generated workloads, which stand for those yet to come.
const MAX_FORGETTING: f64 = 0.15;
const GENERATED: u64 = 120;
/// What a wrong word on failure costs, beside one on runtime.
const FAILURE_WEIGHT: f64 = 0.08;

pub struct Contest {
    runs: usize,
    /// The fall in loss on the latest runs, as a share.
    gain: Mean,
    forgetting: f64,
}

/// The runs that a contender may be trained on: all but the latest fifth.
pub fn earlier(runs: &[Run]) -> &[Run] {
    &runs[..runs.len() - runs.len().div_ceil(5)]
}

impl Contest {
    /// Each of the latest runs of each history is predicted from those before it.
    pub fn between(current: &Mhac, contender: &Mhac, histories: &[Vec<Run>]) -> Result<Self> {
        let tests = histories
            .iter()
            .flat_map(|runs| (earlier(runs).len()..runs.len()).map(|next| (&runs[..next], &runs[next..=next])));
        let pairs = losses([current, contender], tests.collect())?;
        let usual = mean(pairs.iter().map(|[before, _]| *before));
        let gains = usual.map(|usual| pairs.iter().map(|[before, after]| (before - after) / usual).collect::<Vec<_>>());
        let gain =
            gains.and_then(|gains| Mean::of(&gains)).context("too few runs follow a successful one for a backtest")?;

        let episodes: Vec<_> = (0..GENERATED)
            .map(|index| generator::episode(&mut Dice::new(0, index), 1 + index as usize % 8, 8))
            .collect();
        let tests = episodes.iter().map(|episode| (&episode.past[..], &episode.futures[..]));
        let generated = losses([&Mhac::embedded()?, contender], tests.collect())?;
        let [before, after] = [0, 1].map(|model| generated.iter().map(|pair| pair[model]).sum::<f64>());
        Ok(Self { runs: pairs.len(), gain, forgetting: after / before - 1.0 })
    }

    pub fn is_won(&self) -> bool {
        self.gain.value > MARGIN && self.gain.is_surely_positive() && self.forgetting <= MAX_FORGETTING
    }
}

impl fmt::Display for Contest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [change, error, forgetting] =
            [-self.gain.value, self.gain.error, self.forgetting].map(|share| 100.0 * share);
        write!(f, "its loss is {change:+.1}% (give or take {error:.1}) on the latest {} runs, ", self.runs)?;
        write!(f, "and {forgetting:+.1}% on generated workloads")
    }
}

/// Each model's loss on each future, given its past.
fn losses(models: [&Mhac; 2], tests: Vec<(&[Run], &[Run])>) -> Result<Vec<[f64; 2]>> {
    let test = |(past, futures): (&[Run], &[Run])| {
        let candidates: Vec<_> = futures.iter().map(Into::into).collect();
        let [first, second] = models.map(|model| model.predict(past, &candidates).map(Option::unwrap_or_default));
        let pairs = first?.into_iter().zip(second?).zip(futures).map(|(pair, run)| {
            <[_; 2]>::from(pair).map(|prediction| {
                let foreseen = if run.failed() { prediction.failure } else { 1.0 - prediction.failure };
                f64::from(run.succeeded()) * prediction.runtime.loss(run.runtime_s) - FAILURE_WEIGHT * foreseen.ln()
            })
        });
        Ok(pairs.collect::<Vec<_>>())
    };
    Ok(tests.into_par_iter().map(test).collect::<Result<Vec<_>>>()?.concat())
}
