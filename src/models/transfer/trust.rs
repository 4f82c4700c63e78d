//! How much the peers' opinion counts: whatever would have predicted the pool's own workloads best.

use anyhow::Result;
use rayon::prelude::*;

use super::{
    atlas::Atlas,
    fold_in::{Opinion, opinions},
};
use crate::{
    domain::Run,
    models::{
        Candidate, Quantiles,
        gaussian::Kernel,
        generator::Dice,
        mhac::Mhac,
        statistics::{Mean, mean},
    },
};

const ODDS: [f64; 6] = [0.0, 0.3, 0.7, 1.5, 4.0, 12.0];
const HIDDEN: usize = 16;
const MIN_GAIN: f64 = 0.1;
/// With this many workloads, half of a stretch is believed.
const DOUBT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trust {
    /// The peers' weight against the network's, where both are equally sure.
    odds: f64,
    /// What intervals are widened by, at sizes that the workload has not had.
    pub stretch: f64,
}

impl Trust {
    const NONE: Self = Self { odds: 0.0, stretch: 1.0 };

    /// Allows for a workload that is like none of its peers. One run cannot show whether it is, so after only one the
    /// peers are heard only if they would help even then.
    pub fn tempered(self, among_strangers: &Exam, is_after_one_run: bool) -> Self {
        let wary = among_strangers.calibrated(self.odds);
        match is_after_one_run && among_strangers.gain(wary).is_none_or(|gain| gain.value < MIN_GAIN) {
            true => among_strangers.calibrated(0.0),
            false => Self { stretch: self.stretch.max(wary.stretch), ..self },
        }
    }

    pub fn listens(self) -> bool {
        self.odds > 0.0
    }

    pub fn blend(self, own: Quantiles, Opinion { runtime, nearness }: Opinion) -> Quantiles {
        let theirs = self.odds * own.deviation().powi(2);
        own.towards(runtime, nearness * theirs / (theirs + runtime.deviation().powi(2)))
    }
}

/// For each workload, runs that were hidden and what each side said of them.
pub struct Exam(Vec<Vec<Answer>>);

struct Answer {
    own: Quantiles,
    opinion: Opinion,
    runtime_s: f64,
}

impl Exam {
    /// Predicts each workload's other sizes from as many of its runs as `shots` say, with an atlas made without it.
    pub fn sit(model: &Mhac, kernel: &Kernel, workloads: &[(&Atlas, &[Run])], shots: &[usize]) -> Result<Self> {
        let sit = |(index, &(atlas, runs)): (usize, &(&Atlas, &[Run]))| {
            let mut answers = Vec::new();
            for (past, hidden) in questions(runs, shots, index) {
                let candidates: Vec<Candidate> = hidden.iter().map(|&run| run.into()).collect();
                let own = model.predict(&past, &candidates)?.unwrap_or_default();
                let theirs = opinions(atlas, kernel, &past, &candidates).unwrap_or_default();
                for ((own, opinion), run) in own.into_iter().zip(theirs).zip(hidden) {
                    answers.push(Answer { own: own.runtime, opinion, runtime_s: run.runtime_s });
                }
            }
            Ok(answers)
        };
        workloads.par_iter().enumerate().map(sit).collect::<Result<_>>().map(Self)
    }

    /// The best of the odds that gain on the network alone by more than chance.
    pub fn earned(&self) -> Trust {
        let options = ODDS.map(|odds| self.calibrated(odds));
        let gains = options
            .iter()
            .filter_map(|&trust| Some((self.gain(trust).filter(|gain| gain.is_surely_positive())?, trust)));
        gains.max_by(|a, b| a.0.value.total_cmp(&b.0.value)).map_or(options[0], |(_, trust)| trust)
    }

    /// With the stretch at which nine intervals in ten would have held, or part of it if there are few workloads.
    fn calibrated(&self, odds: f64) -> Trust {
        let trust = Trust { odds, ..Trust::NONE };
        let need = |answer: &Answer| trust.blend(answer.own, answer.opinion).stretch_to_hold(answer.runtime_s);
        let mut needs: Vec<f64> = self.0.iter().flatten().map(need).collect();
        needs.sort_by(f64::total_cmp);
        let weight = self.0.len() as f64 / (self.0.len() + DOUBT) as f64;
        Trust { odds, stretch: needs.get(needs.len() * 9 / 10).map_or(1.0, |need| need.powf(weight).clamp(0.8, 2.0)) }
    }

    /// The share of the network's loss that is saved.
    fn gain(&self, trust: Trust) -> Option<Mean> {
        let losses = |trust: Trust| {
            let loss = move |answer: &Answer| {
                trust.blend(answer.own, answer.opinion).stretched(trust.stretch).loss(answer.runtime_s)
            };
            self.0.iter().filter_map(move |answers| mean(answers.iter().map(loss)))
        };
        let usual = mean(losses(Trust::NONE))?;
        Mean::of(
            &losses(Trust::NONE).zip(losses(trust)).map(|(before, after)| (before - after) / usual).collect::<Vec<_>>(),
        )
    }
}

/// The peers' own error in log runtime, summed over hidden runs.
pub fn error(kernel: &Kernel, workloads: &[(&Atlas, &[Run])]) -> f64 {
    let mut sum = 0.0;
    for (index, &(atlas, runs)) in workloads.iter().enumerate() {
        for (past, hidden) in questions(runs, &[2, 3, 5], index) {
            let opinions = opinions(atlas, kernel, &past, &hidden.iter().map(|&run| run.into()).collect::<Vec<_>>());
            let miss = |(opinion, run): (&Opinion, &Run)| (opinion.runtime.median() - run.runtime_s.ln()).abs();
            sum += opinions.iter().flatten().zip(hidden).map(miss).sum::<f64>();
        }
    }
    sum
}

/// For each number of shots, that many runs, and some at other sizes.
fn questions<'a>(runs: &'a [Run], shots: &[usize], seed: usize) -> Vec<(Vec<Run>, Vec<&'a Run>)> {
    let mut dice = Dice::new(0, seed as u64);
    let question = |&shots: &usize| {
        let shuffled = dice.shuffled(runs);
        let past: Vec<Run> = shuffled[..shots].iter().copied().cloned().collect();
        let hidden =
            shuffled.into_iter().filter(|run| past.iter().all(|seen| seen.size != run.size)).take(HIDDEN).collect();
        (past, hidden)
    };
    shots.iter().filter(|shots| **shots < runs.len()).map(question).collect()
}
