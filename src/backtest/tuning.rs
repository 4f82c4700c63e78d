//! Replays a job's first runs under a tuner, where the history has measured enough of its sizes to say what each
//! choice would have brought.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

use super::{OURS, Workloads};
use crate::{
    advisor::{self, Question},
    domain::{Estimate, Run, Size},
    models::{
        Predictor,
        generator::Dice,
        mhac::Mhac,
        statistics::{mean, median, spread},
        transfer::Pool,
    },
};

const RUNS: usize = 20;
const MIN_SIZES: usize = 4;
const MAX_JOBS: usize = 64;
/// Each job starts from several sizes, for about this many replays in all.
const REPLAYS: usize = 240;
const MAX_STARTS: usize = 20;
const SEARCH_RUNS: usize = 10;

/// Shares, over all runs but the first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    pub runs: usize,
    /// The cost over that of the cheapest size that is on time. A late run is charged no less than the submitted size
    /// costs, and a failed one that on top of its own.
    pub waste: f64,
    pub late: f64,
    pub failed: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tuner {
    Ours {
        has_peers: bool,
    },
    Never,
    /// Random sizes at first, then the cheapest that was on time.
    Random,
}

impl Tuner {
    pub const ALL: [(&str, Self); 3] =
        [(OURS, Self::Ours { has_peers: true }), ("never tuned", Self::Never), ("random search", Self::Random)];
}

/// One workload under one set of circumstances, and its runs at each size.
struct Job<'a> {
    name: &'a str,
    cells: BTreeMap<Size, Vec<&'a Run>>,
}

/// Of each replayed run: its waste, and whether it was late and whether it failed.
#[derive(Default)]
pub struct Replays(Vec<[f64; 3]>);

impl Replays {
    /// The workloads are tuned side by side, as in one namespace. With `is_bounded`, a job may take only the sizes that
    /// have at most twice the submitted memory and no less for each core.
    pub fn add(&mut self, tuner: Tuner, model: &Mhac, workloads: &Workloads, is_bounded: bool) -> Result<()> {
        let mut jobs: Vec<Job> = workloads.iter().filter_map(|(name, runs)| Job::best_measured(name, runs)).collect();
        jobs = spread(jobs.len(), MAX_JOBS).rev().map(|index| jobs.swap_remove(index)).collect();
        let play = |start: usize| {
            let open = |(index, job)| Rehearsal::new(job, Dice::new(start as u64, index as u64), is_bounded);
            let mut replays: Vec<_> = jobs.iter().enumerate().map(open).collect();
            let mut charges = Vec::new();
            for _ in 1..RUNS {
                let so_far = replays.iter().map(|replay| (replay.job.name.to_owned(), replay.runs.clone()));
                let pool = if tuner == (Tuner::Ours { has_peers: true }) { Pool::fit(model, so_far)? } else { None };
                for replay in &mut replays {
                    let peers = pool.as_ref().map(|pool| pool.peers_of([replay.job.name]));
                    let (size, predicted) = replay.choose(tuner, Predictor { model, peers })?;
                    charges.push(replay.run(size, predicted));
                }
            }
            Ok(charges)
        };
        let starts = REPLAYS.checked_div(jobs.len()).unwrap_or(0).min(MAX_STARTS);
        self.0.extend((0..starts).into_par_iter().map(play).collect::<Result<Vec<_>>>()?.concat());
        Ok(())
    }

    /// `None` if no workload has been measured at enough sizes.
    pub fn score(&self) -> Option<Score> {
        let [waste, late, failed] = [0, 1, 2].map(|part| mean(self.0.iter().map(|charge| charge[part])));
        Some(Score { runs: self.0.len(), waste: waste?, late: late?, failed: failed? })
    }
}

impl<'a> Job<'a> {
    /// Under the circumstances in which it has run at the most sizes.
    fn best_measured(name: &'a str, runs: &'a [Run]) -> Option<Self> {
        let mut groups = BTreeMap::<_, BTreeMap<Size, Vec<&Run>>>::new();
        for run in runs.iter().filter(|run| run.succeeded() || run.failed()) {
            let circumstances = (run.circumstances.input_bytes, &run.circumstances.settings, &run.circumstances.build);
            groups.entry(circumstances).or_default().entry(run.size).or_default().push(run);
        }
        let jobs = groups.into_values().map(|cells| Self { name, cells });
        jobs.max_by_key(|job| job.working().count()).filter(|job| job.working().count() >= MIN_SIZES)
    }

    fn works(&self, size: Size) -> bool {
        self.cells[&size].iter().all(|run| run.succeeded())
    }

    fn working(&self) -> impl Iterator<Item = Size> {
        self.cells.keys().copied().filter(|size| self.works(*size))
    }

    fn typical_s(&self, size: Size) -> f64 {
        median(self.cells[&size].iter().map(|run| run.runtime_s).collect()).unwrap_or_default()
    }
}

struct Rehearsal<'a> {
    job: &'a Job<'a>,
    question: Question,
    dice: Dice,
    runs: Vec<Run>,
}

impl<'a> Rehearsal<'a> {
    fn new(job: &'a Job<'a>, mut dice: Dice, is_bounded: bool) -> Self {
        let submitted = dice.pick(&job.working().collect::<Vec<_>>());
        let first = dice.pick(&job.cells[&submitted]).bare();
        let is_inside = |size: &Size| {
            size.gib_per_core() >= submitted.gib_per_core() && size.total_gib() <= 2.0 * submitted.total_gib()
        };
        let mut question = Question::plain(submitted, first.circumstances.clone());
        question.bounds.listed =
            Some(job.cells.keys().copied().filter(|size| !is_bounded || is_inside(size)).collect());
        Self { job, question, dice, runs: vec![first] }
    }

    fn listed(&self) -> &[Size] {
        self.question.bounds.listed.as_deref().unwrap_or_default()
    }

    fn cost(&self, size: Size, seconds: f64) -> f64 {
        self.question.goal.prices.per_second(self.question.shape.footprint(size)) * seconds
    }

    fn choose(&mut self, tuner: Tuner, predictor: Predictor) -> Result<(Size, Option<Estimate>)> {
        let first = &self.runs[0];
        let size = match tuner {
            Tuner::Ours { .. } => {
                let advice = advisor::advise(predictor, &self.question, &self.runs)?;
                let choice = advice.trial.unwrap_or(advice.settled);
                // More memory after a shortage can take a job to a size that was never measured.
                if self.job.cells.contains_key(&choice.grant.size) {
                    return Ok((choice.grant.size, choice.outlook.map(|outlook| outlook.runtime)));
                }
                first.size
            }
            Tuner::Never => first.size,
            Tuner::Random if self.runs.len() < SEARCH_RUNS => {
                let index = self.dice.whole(0, self.listed().len() - 1);
                self.listed()[index]
            }
            Tuner::Random => {
                let limit_s = self.question.goal.limit.seconds(first.runtime_s);
                let on_time = self.runs.iter().filter(|run| run.succeeded() && run.runtime_s <= limit_s);
                let cost = |run: &Run| self.cost(run.size, run.runtime_s);
                on_time.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(first).size
            }
        };
        Ok((size, None))
    }

    fn run(&mut self, size: Size, predicted: Option<Estimate>) -> [f64; 3] {
        let (job, submitted) = (self.job, self.question.shape.submitted);
        let run = Run { predicted, ..self.dice.pick(&job.cells[&size]).bare() };
        let limit_s = self.question.goal.limit.seconds(job.typical_s(submitted));
        let typical_cost = |size: Size| self.cost(size, job.typical_s(size));
        let on_time = self.listed().iter().filter(|size| job.works(**size) && job.typical_s(**size) <= limit_s);
        let best = on_time.map(|size| typical_cost(*size)).fold(f64::INFINITY, f64::min);
        let is_late = run.succeeded() && run.runtime_s.min(job.typical_s(size)) > limit_s;
        let charged = match self.cost(size, run.runtime_s) {
            cost if run.failed() => cost + typical_cost(submitted),
            cost if is_late => cost.max(typical_cost(submitted)),
            cost => cost,
        };
        let charge = [charged / best - 1.0, is_late.into(), run.failed().into()];
        self.runs.push(run);
        charge
    }
}
