//! Episodes that are cut from real histories.

use super::batch::FUTURES;
use crate::{
    domain::Run,
    models::generator::{Dice, Episode},
};

/// The histories that can teach something, each as often as the square root of its length.
pub struct Lessons<'a>(Vec<&'a [Run]>);

impl<'a> Lessons<'a> {
    pub fn of(histories: &'a [Vec<Run>]) -> Self {
        let teaching = histories.iter().filter(|runs| runs.iter().rev().skip(1).any(Run::succeeded));
        Self(teaching.flat_map(|runs| vec![runs.as_slice(); runs.len().isqrt()]).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Either a stretch of runs and those that came next, or a scatter of runs and some of the others.
    pub fn episode(&self, dice: &mut Dice, length: usize) -> Episode {
        let runs = dice.pick(&self.0);
        let length = length.min(runs.len() - 1);
        let (past, rest): (Vec<usize>, Vec<usize>) = if dice.chance(0.5) {
            let start = dice.whole(0, runs.len() - 1 - length);
            ((start..start + length).collect(), (start + length..runs.len()).take(4).collect())
        } else {
            let mut past = dice.distinct(runs.len(), runs.len().min(length + FUTURES));
            let rest = past.split_off(length);
            past.sort_unstable();
            (past, rest)
        };
        let futures = rest.iter().cycle().take(FUTURES).map(|&index| runs[index].bare()).collect();
        Episode { past: past.iter().map(|&index| runs[index].bare()).collect(), futures }
    }
}
