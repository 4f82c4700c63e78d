//! What other workloads teach about this one.
//!
//! FunkSVD makes an [`atlas`] of how runtime varies over sizes in a pool of workloads, [`fold_in`] places one workload
//! on it, and [`trust`] says how much that counts.

mod atlas;
mod fold_in;
mod trust;

use std::collections::HashMap;

use anyhow::Result;
use rayon::prelude::*;

use self::{
    atlas::{Atlas, Table},
    fold_in::DIMENSIONS,
    trust::{Exam, Trust},
};
use super::{
    Candidate, Prediction,
    funk_svd::{Optimiser, Recipe},
    gaussian::Kernel,
    mhac::Mhac,
    point::{AXES, Origin},
    statistics::spread,
};
use crate::domain::{Run, era};

/// Fewer could agree by chance.
const MIN_WORKLOADS: usize = 4;
/// More add time, and little else. All but the factors are fitted to fewer still.
const MAX_WORKLOADS: usize = 512;
const MAX_STUDIED: usize = 48;
const MAX_STUDIED_RUNS: usize = 48;
/// A workload is folded into factors that were found without it. So its own runs count once, and a validation on the
/// pool's workloads shows just what each of them will get.
const FOLDS: usize = 8;
const RANKS: [usize; 3] = [4, 8, 16];
const REGULARISATIONS: [f32; 2] = [0.3, 0.03];
/// A new workload may be like none of the others. So they are also tested with all that scale alike left out together,
/// in this many kinds.
const KINDS: usize = 4;

pub struct Pool {
    /// One without each fold.
    atlases: Vec<Atlas>,
    whole: Atlas,
    folds: HashMap<String, usize>,
    kernel: Kernel,
    /// For a workload that has run at one size, and for one that has run at more.
    trusts: [Trust; 2],
}

/// A pool as one workload sees it.
#[derive(Clone, Copy)]
pub struct Peers<'a> {
    pool: &'a Pool,
    atlas: &'a Atlas,
}

impl Pool {
    /// `None` if too few workloads have run at more than one size.
    pub fn fit(model: &Mhac, workloads: impl IntoIterator<Item = (String, Vec<Run>)>) -> Result<Option<Self>> {
        let teaching = workloads.into_iter().filter_map(|(name, runs)| {
            let successes: Vec<Run> = era::current(&runs).iter().filter(|run| run.succeeded()).map(Run::bare).collect();
            successes.iter().any(|run| run.size != successes[0].size).then_some((name, successes))
        });
        let (names, histories): (Vec<_>, Vec<_>) = teaching.take(MAX_WORKLOADS).unzip();
        let (count, folds) = (histories.len(), FOLDS.min(histories.len()));
        if count < MIN_WORKLOADS {
            return Ok(None);
        }
        let thinned = |runs: &[Run]| spread(runs.len(), MAX_STUDIED_RUNS).map(|index| runs[index].clone()).collect();
        let studied = Studied(spread(count, MAX_STUDIED).map(|row| (row, thinned(&histories[row]))).collect());
        let table = Table::of(&histories);
        let recipe = best_recipe(&table, &studied);

        let fold_of: Vec<usize> = (0..count).map(|row| row % folds).collect();
        let (atlases, whole) = (table.atlases(recipe, &fold_of), table.atlas(recipe, |_| true));
        let seen = studied.with(&atlases, &fold_of);
        let sample = |&(atlas, runs): &(&Atlas, &[Run])| Some(fold_in::sample(atlas, &Origin::of(runs)?, runs));
        let kernel = Kernel::fit(&seen.iter().filter_map(sample).collect::<Vec<_>>(), DIMENSIONS);

        let kind_of = table.kinds(KINDS);
        let apart = table.atlases(recipe, &kind_of);
        let unlike = studied.with(&apart, &kind_of);
        let trust = |shots: &[usize]| {
            let among_strangers = Exam::sit(model, &kernel, &unlike, shots)?;
            anyhow::Ok(Exam::sit(model, &kernel, &seen, shots)?.earned().tempered(&among_strangers, shots[0] == 1))
        };
        let trusts = [trust(&[1, 1])?, trust(&[2, 3, 5, 8])?];
        Ok(Some(Self { atlases, whole, folds: names.into_iter().zip(fold_of).collect(), kernel, trusts }))
    }

    /// Of the workload that goes by any of these names.
    pub fn peers_of(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Peers<'_> {
        let own = names
            .into_iter()
            .find_map(|name| self.folds.get(name.as_ref()))
            .map(|fold| Peers { pool: self, atlas: &self.atlases[*fold] });
        own.unwrap_or(self.peers_of_stranger())
    }

    /// For a workload that is not in the pool.
    pub fn peers_of_stranger(&self) -> Peers<'_> {
        Peers { pool: self, atlas: &self.whole }
    }
}

impl Peers<'_> {
    /// Moves the network's predictions towards the peers' opinion, as far as that has earned.
    pub(super) fn inform(&self, past: &[Run], candidates: &[Candidate], predictions: &mut [Prediction]) {
        let sizes: Vec<_> = past.iter().filter(|run| run.succeeded()).map(|run| run.size).collect();
        let trust = self.pool.trusts[usize::from(sizes.iter().any(|size| *size != sizes[0]))];
        let opinions = trust.listens().then(|| fold_in::opinions(self.atlas, &self.pool.kernel, past, candidates));
        for (prediction, opinion) in predictions.iter_mut().zip(opinions.flatten().unwrap_or_default()) {
            prediction.runtime = trust.blend(prediction.runtime, opinion);
        }
        for (prediction, _) in predictions.iter_mut().zip(candidates).filter(|(_, asked)| !sizes.contains(&asked.size))
        {
            prediction.runtime = prediction.runtime.stretched(trust.stretch);
        }
    }
}

/// Some of the table's rows, with some of their runs.
struct Studied(Vec<(usize, Vec<Run>)>);

impl Studied {
    /// Each with the atlas that was made without its group.
    fn with<'a>(&'a self, atlases: &'a [Atlas], group_of: &[usize]) -> Vec<(&'a Atlas, &'a [Run])> {
        self.0.iter().map(|(row, runs)| (&atlases[group_of[*row]], &runs[..])).collect()
    }
}

/// The rank and the regularisation with which each half of the workloads is best folded into the other.
fn best_recipe(table: &Table, studied: &Studied) -> Recipe {
    let recipe =
        |rank, regularisation| Recipe { rank, regularisation, rate: 0.03, epochs: 40, optimiser: Optimiser::RmsProp };
    let recipes: Vec<_> = RANKS.iter().flat_map(|&rank| REGULARISATIONS.map(|by| recipe(rank, by))).collect();
    let (half_of, kernel) = ((0..table.rows).map(|row| row % 2).collect::<Vec<_>>(), Kernel::usual(DIMENSIONS, AXES));
    let error =
        |&recipe: &Recipe| (trust::error(&kernel, &studied.with(&table.atlases(recipe, &half_of), &half_of)), recipe);
    let errors: Vec<_> = recipes.par_iter().map(error).collect();
    errors.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(recipes[0], |(_, recipe)| recipe)
}
