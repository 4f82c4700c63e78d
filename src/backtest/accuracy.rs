//! Predictions of runs that were hidden, beside the baselines'.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

use super::{OURS, Workloads, baselines::BASELINES};
use crate::{
    domain::{History, Run},
    models::{Candidate, Prediction, Predictor, generator::Dice, mhac::Mhac, statistics::mean, transfer::Pool},
};

const FOLDS: usize = 5;
const DRAWS: usize = 4;
const LATEST: usize = 20;
const MAX_HIDDEN: usize = 500;

/// Which runs are hidden.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    /// Each of a workload's latest runs, from those before it.
    Next,
    /// A fifth of its configurations at a time, from the others. Repeats of one are hidden together.
    Unseen,
    /// Its other sizes, from runs at this many.
    After(usize),
}

impl Test {
    pub const ALL: [Self; 5] = [Self::Next, Self::Unseen, Self::After(1), Self::After(3), Self::After(5)];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub runs: usize,
    /// A share of the runtime.
    pub mape: f64,
    pub rmse_s: f64,
    pub mae_s: f64,
    /// `None` if all of the runs took equally long.
    pub r2: Option<f64>,
    /// The share of runs inside their 90% interval, for a method that gives one.
    pub coverage: Option<f64>,
}

struct Guess {
    actual_s: f64,
    /// Ours, then each baseline's.
    predicted_s: Vec<f64>,
    held: bool,
}

/// For each fifth of a pool's workloads, what the others teach.
pub struct Folds<'a> {
    model: &'a Mhac,
    groups: Vec<usize>,
    pools: Vec<Option<Pool>>,
}

impl<'a> Folds<'a> {
    /// Workloads with the same number in `groups` are left out together.
    pub fn fit(model: &'a Mhac, workloads: &Workloads, groups: Vec<usize>) -> Result<Self> {
        let others = |fold: usize| workloads.iter().zip(&groups).filter(move |(_, group)| *group % FOLDS != fold);
        let pools = (0..FOLDS).map(|fold| Pool::fit(model, others(fold).map(|(workload, _)| workload.clone())));
        Ok(Self { model, pools: pools.collect::<Result<_>>()?, groups })
    }

    pub fn predictor(&self, workload: usize) -> Predictor<'_> {
        Predictor {
            model: self.model,
            peers: self.pools[self.groups[workload] % FOLDS].as_ref().map(Pool::peers_of_stranger),
        }
    }
}

/// From a workload's place in its pool, and the runs that are known, to predictions.
pub trait Predict: Fn(usize, &[Run], &[Candidate]) -> Result<Option<Vec<Prediction>>> + Sync {}

impl<F: Fn(usize, &[Run], &[Candidate]) -> Result<Option<Vec<Prediction>>> + Sync> Predict for F {}

/// Guesses, gathered over any number of pools.
#[derive(Default)]
pub struct Guesses(Vec<Guess>);

impl Guesses {
    pub fn add(&mut self, test: Test, workloads: &Workloads, predict: impl Predict) -> Result<()> {
        let guess = |(index, (_, runs)): (usize, &(String, Vec<Run>))| {
            let splits = splits(test, runs, Dice::new(0, index as u64));
            splits.into_par_iter().map(|split| guess(index, split, &predict)).collect::<Result<Vec<_>>>()
        };
        let guesses: Vec<_> = workloads.par_iter().enumerate().map(guess).collect::<Result<_>>()?;
        self.0.extend(guesses.into_iter().flatten().flatten());
        Ok(())
    }

    /// Ours first. Empty if the history allowed no such test.
    pub fn scores(&self) -> Vec<(&'static str, Score)> {
        let mean = |of: &dyn Fn(&Guess) -> f64| mean(self.0.iter().map(of));
        let score = |method: usize| {
            let miss = |guess: &Guess| (guess.predicted_s[method] - guess.actual_s).abs();
            let (usual_s, squared) = (mean(&|guess| guess.actual_s)?, mean(&|guess| miss(guess).powi(2))?);
            let variance = mean(&|guess| (guess.actual_s - usual_s).powi(2)).filter(|variance| *variance > 1e-12);
            Some(Score {
                runs: self.0.len(),
                mape: mean(&|guess| miss(guess) / guess.actual_s)?,
                rmse_s: squared.sqrt(),
                mae_s: mean(&miss)?,
                r2: variance.map(|variance| 1.0 - squared / variance),
                coverage: mean(&|guess| guess.held.into()).filter(|_| method == 0),
            })
        };
        let methods = [OURS].into_iter().chain(BASELINES.map(|(name, _)| name));
        methods.enumerate().filter_map(|(method, name)| Some((name, score(method)?))).collect()
    }
}

/// The runs that are known, and those that are hidden.
type Split<'a> = (Vec<&'a Run>, Vec<&'a Run>);

fn splits<'a>(test: Test, runs: &'a [Run], mut dice: Dice) -> Vec<Split<'a>> {
    match test {
        Test::Next => {
            let split =
                |next: usize| (runs[next.saturating_sub(History::CAPACITY)..next].iter().collect(), vec![&runs[next]]);
            (runs.len().saturating_sub(LATEST)..runs.len()).map(split).collect()
        }
        Test::Unseen => {
            let configuration = |run: &'a Run| (run.size, run.circumstances.input_bytes, &run.circumstances.settings);
            let mut folds = BTreeMap::new();
            for run in dice.shuffled(runs) {
                let fold = folds.len() % FOLDS;
                folds.entry(configuration(run)).or_insert(fold);
            }
            (0..FOLDS).map(|fold| runs.iter().partition(|run| folds[&configuration(run)] != fold)).collect()
        }
        Test::After(shots) => {
            let draw = |_| {
                let (mut known, mut hidden): Split = (Vec::new(), dice.shuffled(runs));
                while let Some(&run) = hidden.iter().find(|run| run.succeeded()).filter(|_| known.len() < shots) {
                    known.push(run);
                    hidden.retain(|other| other.size != run.size);
                }
                (known, hidden)
            };
            (0..DRAWS).map(draw).collect()
        }
    }
}

fn guess(workload: usize, (known, hidden): Split, predict: &impl Predict) -> Result<Vec<Guess>> {
    let hidden: Vec<&Run> = hidden.into_iter().filter(|run| run.succeeded()).take(MAX_HIDDEN).collect();
    if hidden.is_empty() {
        return Ok(Vec::new());
    }
    let past: Vec<Run> = known.iter().copied().cloned().collect();
    let predictions = predict(workload, &past, &hidden.iter().map(|&run| run.into()).collect::<Vec<Candidate>>())?;
    let successes: Vec<&Run> = known.into_iter().filter(|run| run.succeeded()).collect();
    let guesses = predictions.unwrap_or_default().into_iter().zip(hidden).map(|(prediction, run)| {
        let (ours, theirs) = (prediction.runtime.estimate(), BASELINES.map(|(_, predict)| predict(&successes, run)));
        Guess {
            actual_s: run.runtime_s,
            predicted_s: [&[ours.runtime_s], &theirs[..]].concat(),
            held: ours.holds(run.runtime_s),
        }
    });
    Ok(guesses.collect())
}
