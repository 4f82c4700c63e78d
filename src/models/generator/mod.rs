//! Imaginary workloads to train on. All that the shipped model believes about Spark is written in this folder.

mod curve;
mod dice;
mod settings;
mod space;

pub use dice::Dice;

use self::{curve::Curve, settings::Setting, space::Space};
use crate::domain::{Circumstances, Outcome, Run, Size};

/// A workload's past, and some ways its next run could go.
pub struct Episode {
    pub past: Vec<Run>,
    pub futures: Vec<Run>,
}

pub fn episode(dice: &mut Dice, past: usize, futures: usize) -> Episode {
    let mut workload = Workload::draw(dice, past);
    // A study scatters its sizes; a tuned job repeats some, and tries their neighbours.
    let is_tuned = dice.chance(if past > 8 { 0.7 } else { 0.4 });
    let [habit, nearby] = [0.3, 0.0].map(|least| if is_tuned { dice.uniform(least, 1.0) } else { 0.0 });
    let only_successes = !is_tuned && dice.chance(0.5);
    let mut runs: Vec<Run> = Vec::with_capacity(past);
    for index in 0..past {
        workload.age(dice, index);
        let size = match favourite(dice, &runs) {
            Some(size) if dice.chance(habit * (0.2 * index as f64).min(1.0)) => size,
            Some(size) if dice.chance(nearby) => workload.space.near(dice, size),
            _ => workload.space.size(dice),
        };
        let mut run = workload.run(dice, size);
        for _ in 0..if only_successes { 4 } else { 0 } {
            if !run.succeeded() {
                let size = workload.space.size(dice);
                run = workload.run(dice, size);
            }
        }
        runs.push(run);
    }
    workload.age(dice, past);
    let undeclared = dice.chance(0.15);
    let future = |_| {
        let size = match favourite(dice, &runs) {
            Some(size) if dice.chance(if is_tuned { 0.25 } else { 0.08 }) => size,
            Some(size) if dice.chance(0.2) => workload.space.near(dice, size),
            _ => workload.space.size(dice),
        };
        let mut run = workload.run(dice, size);
        run.circumstances.input_bytes.take_if(|_| undeclared);
        run
    };
    let futures = (0..futures).map(future).collect();
    Episode { past: runs, futures }
}

/// The size of the latest success, or of any.
fn favourite(dice: &mut Dice, runs: &[Run]) -> Option<Size> {
    let end = if dice.chance(0.5) { runs.len() } else { dice.whole(runs.len().min(1), runs.len()) };
    runs[..end].iter().rfind(|run| run.succeeded()).map(|run| run.size)
}

struct Workload {
    space: Space,
    curve: Curve,
    input: Input,
    settings: Vec<Setting>,
    /// The seconds after which a run is killed.
    timeout: f64,
    noise: f64,
    stragglers: f64,
    bugs: f64,
    /// The log of how much slower the code has become, how it wanders, and the run at which it changes at once.
    drift: f64,
    wander: f64,
    rewrite: Option<usize>,
}

/// The log of the input's size, against the usual.
struct Input {
    declared: bool,
    level: f64,
    growth: f64,
    scatter: f64,
}

impl Workload {
    fn draw(dice: &mut Dice, runs: usize) -> Self {
        let space = Space::draw(dice);
        let declared = dice.chance(0.3);
        let growth = if declared {
            dice.sometimes(0.4, 0.1, 2.3)
        } else {
            dice.sometimes(if runs > 5 { 0.12 } else { 0.02 }, 0.2, 2.5)
        };
        let scatter = if declared { dice.sometimes(0.85, 0.05, 0.8) } else { dice.sometimes(0.08, 0.03, 0.3) };
        let curve = Curve::draw(dice, &space);
        let patience = if dice.chance(0.12) { dice.log_uniform(2.0, 10.0) } else { f64::INFINITY };
        Self {
            timeout: patience * curve.seconds(space.size(dice), 1.0),
            settings: Setting::draw_all(dice, &space),
            curve,
            space,
            input: Input {
                declared,
                level: -growth / 2.0,
                growth: growth / runs.max(if declared { 8 } else { 25 }) as f64,
                scatter,
            },
            noise: dice.log_uniform(0.012, 0.11),
            stragglers: dice.sometimes(0.5, 0.01, 0.08),
            bugs: dice.sometimes(0.3, 0.005, 0.08),
            drift: 0.0,
            wander: dice.sometimes(0.1, 0.005, 0.04),
            rewrite: dice.chance((0.006 * runs as f64).min(0.2)).then(|| dice.whole(1, runs)),
        }
    }

    fn age(&mut self, dice: &mut Dice, index: usize) {
        self.input.level += self.input.growth;
        self.drift += dice.normal(0.0, if self.rewrite == Some(index) { 0.5 } else { self.wander });
    }

    fn run(&self, dice: &mut Dice, size: Size) -> Run {
        let input = dice.normal(self.input.level, self.input.scatter).exp();
        let mut circumstances =
            Circumstances { input_bytes: self.input.declared.then_some((input * 1e10) as u64), ..Default::default() };
        let mut luck = self.drift + dice.normal(0.0, self.noise) + dice.sometimes(self.stragglers, 0.08, 0.8);
        for setting in &self.settings {
            luck += setting.choose(dice, size, &mut circumstances.settings);
        }
        let seconds = self.curve.seconds(size, input) * luck.exp();
        if seconds > self.timeout {
            return Run { circumstances, ..Run::new(size, self.timeout, Outcome::Failed) };
        }
        let outcome = if dice.chance(self.curve.starvation(size, input)) {
            // A job's status often hides why it died.
            dice.pick(&[Outcome::Oom, Outcome::Failed])
        } else if dice.chance(self.bugs) {
            dice.pick(&[Outcome::Failed, Outcome::Failed, Outcome::Unfinished])
        } else {
            Outcome::Succeeded
        };
        let progress = if outcome == Outcome::Succeeded { 1.0 } else { dice.uniform(0.05, 1.0) };
        Run { circumstances, ..Run::new(size, seconds * progress, outcome) }
    }
}
