//! Runs as points, relative to the workload's own successes. That is what lets one model serve jobs of any scale.

use super::{
    Candidate,
    settings::{COMPONENTS, Projection},
    statistics::{mean, median},
};
use crate::domain::{Circumstances, Knob, Run};

pub const AXES: usize = 7;
pub const KNOBS: usize = Knob::ALL.len();

/// Each figure is a logarithm, less the mean of the successful runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub total_cores: f64,
    pub cores: f64,
    pub memory_per_core: f64,
    pub input: f64,
    pub knobs: [f64; KNOBS],
    /// All other settings, and the parameters.
    pub settings: [f64; COMPONENTS],
}

impl Point {
    /// What most jobs do, before any run says otherwise.
    pub fn prior(&self) -> f64 {
        -0.65 * self.total_cores - 0.1 * self.memory_per_core + 0.75 * self.input
    }

    /// Total memory for each byte of input.
    pub fn room(&self) -> f64 {
        self.total_cores + self.memory_per_core - self.input
    }

    /// Every view of the size and the input along which runtime may bend.
    pub fn axes(&self) -> [f64; AXES] {
        let (executors, heap) = (self.total_cores - self.cores, self.cores + self.memory_per_core);
        [self.total_cores, executors, self.cores, heap, self.memory_per_core, self.room(), self.input]
    }
}

/// The centre of the successful runs, in logarithms.
pub struct Origin<'a> {
    total_cores: f64,
    cores: f64,
    memory_per_core: f64,
    knobs: [f64; KNOBS],
    input: Option<f64>,
    next_input: Option<f64>,
    pub runtime: f64,
    pub settings: Projection<'a>,
}

impl<'a> Origin<'a> {
    /// `None` if no run has succeeded.
    pub fn of(past: &'a [Run]) -> Option<Self> {
        let successes: Vec<&Run> = past.iter().filter(|run| run.succeeded()).collect();
        let centre = |of: &dyn Fn(&Run) -> Option<f64>| mean(successes.iter().filter_map(|run| of(run)));
        Some(Self {
            runtime: centre(&|run| Some(run.runtime_s.ln()))?,
            total_cores: centre(&|run| Some(run.size.total_cores().ln()))?,
            cores: centre(&|run| Some(f64::from(run.size.cores).ln()))?,
            memory_per_core: centre(&|run| Some(run.size.gib_per_core().ln()))?,
            knobs: Knob::ALL.map(|knob| centre(&|run| Some(level(knob, run.into()))).unwrap_or_default()),
            input: centre(&|run| input(&run.circumstances)),
            next_input: next_input(past),
            settings: Projection::fit(&successes.iter().map(|run| &run.circumstances.settings).collect::<Vec<_>>()),
        })
    }

    pub fn locate(&self, candidate: Candidate) -> Point {
        let Candidate { size, circumstances } = candidate;
        Point {
            total_cores: size.total_cores().ln() - self.total_cores,
            cores: f64::from(size.cores).ln() - self.cores,
            memory_per_core: size.gib_per_core().ln() - self.memory_per_core,
            input: input(circumstances).zip(self.input).map_or(0.0, |(input, centre)| input - centre),
            knobs: Knob::ALL.map(|knob| level(knob, candidate) - self.knobs[knob as usize]),
            settings: self.settings.components(&circumstances.settings),
        }
    }

    /// The same for a run to come, whose input is estimated if it is not declared.
    pub fn foresee(&self, candidate: Candidate) -> Point {
        let point = self.locate(candidate);
        let estimated = self.next_input.zip(self.input).filter(|_| candidate.circumstances.input_bytes.is_none());
        Point { input: estimated.map_or(point.input, |(next, centre)| next - centre), ..point }
    }

    pub fn knows_inputs(&self) -> bool {
        self.input.is_some()
    }
}

/// Parallelism is counted for each core, as its default is.
pub fn level(knob: Knob, Candidate { size, circumstances }: Candidate) -> f64 {
    match knob {
        Knob::Parallelism => {
            knob.written(&circumstances.settings).map_or(0.0, |tasks| (f64::from(tasks) / size.total_cores()).ln())
        }
        _ => f64::from(knob.value(&circumstances.settings, size)).ln(),
    }
}

/// One more step if the last five known inputs each grew, and else the median of the last three.
fn next_input(past: &[Run]) -> Option<f64> {
    let recent: Vec<f64> = past.iter().rev().filter_map(|run| input(&run.circumstances)).take(5).collect();
    let steps: Vec<f64> = recent.windows(2).map(|pair| pair[0] - pair[1]).collect();
    match steps.len() == 4 && steps.iter().all(|step| *step > 0.0) {
        true => Some(recent[0] + median(steps)?),
        false => median(recent.into_iter().take(3).collect()),
    }
}

fn input(circumstances: &Circumstances) -> Option<f64> {
    circumstances.input_bytes.map(|bytes| (bytes.max(1) as f64).ln())
}
