//! The memory that measured runs have shown a need for, with headroom.
//!
//! A container's working set never sizes the heap: a JVM fills whatever it is given.

use std::fmt;

use jiff::SignedDuration;

use super::Question;
use crate::domain::{Knob, Memory, Run, Size, metric};

/// The part of every heap that Spark keeps from tasks.
pub const RESERVED_MIB: f64 = 300.0;
/// Fewer samples than this may have missed a peak.
const ENOUGH_SAMPLES: f64 = 3.0;
/// Headroom over unified memory; over heap in use, which already includes garbage; and over the rest.
const UNIFIED_HEADROOM: f64 = 1.5;
pub const HELD_HEADROOM: f64 = 1.3;
const SIDE_HEADROOM: f64 = 2.0;
/// A heap that costs more of the tasks' time than this has nothing to spare.
const BUSY_GC: f64 = 0.1;
/// Runs whose inputs are within this factor speak for one another.
const SIMILAR: f64 = 2.0;

pub struct Needs<'a> {
    question: &'a Question,
    /// Empty unless some run has a peak of unified memory.
    heaps: Vec<HeapDemand>,
    /// In MiB: in all, and for each core.
    overhead: Option<[f64; 2]>,
    pub driver_heap: Option<Memory>,
    pub stance: Stance,
}

/// What one run asked of the heap, in MiB, for this job's input and with headroom.
struct HeapDemand {
    reserved: f64,
    unified_per_slot: f64,
    /// Cached data is spread over the executors, while tasks take memory slot by slot.
    cached: f64,
    per_task: f64,
    held: f64,
    least_per_slot: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stance {
    Unmeasured,
    TooFewSamples,
    /// The history must first span this long.
    TooRecent(SignedDuration),
    MayCut,
}

impl<'a> Needs<'a> {
    pub fn new(question: &'a Question, history: &'a [Run]) -> Self {
        let growth = |run: &Run| question.input_growth(run);
        let is_similar = |run: &Run| growth(run).is_some_and(|by| (1.0 / SIMILAR..=SIMILAR).contains(&by));
        let is_sampled = |run: &&Run| {
            run.succeeded() && run.metric(metric::PEAK_UNIFIED_MIB).is_some() && has_enough(run, metric::HEAP_SAMPLES)
        };
        let sampled = || history.iter().filter(is_sampled);
        let is_measured =
            |run: &Run| [metric::HEAP_SAMPLES, metric::POD_SAMPLES].iter().any(|name| run.metric(name).is_some());
        let window = question.bounds.memory_window;
        let stance = match sampled().next() {
            None if history.iter().any(is_measured) => Stance::TooFewSamples,
            None => Stance::Unmeasured,
            // Workers may be living on heap that the JVM has left untouched, which only the container shows.
            Some(_) if question.shape.has_workers && !sampled().any(is_scraped) => Stance::TooFewSamples,
            Some(_) if sampled().any(|run| growth(run).is_some()) => Stance::MayCut,
            Some(_) if span(sampled()) >= window => Stance::MayCut,
            Some(_) => Stance::TooRecent(window),
        };
        let has_similar = sampled().any(is_similar);
        let runs = history.iter().filter(|run| !has_similar || growth(run).is_none() || is_similar(run));
        // Peaks are scaled up for a larger input, but not down for a smaller one.
        let runs: Vec<_> = runs.map(|run| (run, growth(run).unwrap_or(1.0).max(1.0))).collect();
        let largest = |mib: &dyn Fn(&Run) -> Option<f64>| {
            runs.iter().filter_map(|(run, growth)| Some(mib(run)? * growth)).reduce(f64::max)
        };
        // What a container holds beyond the heap that was ever in use, off-heap and PySpark memory included.
        let beside = |run: &Run| {
            Some(
                SIDE_HEADROOM
                    * (run.metric(metric::WORKING_SET_MIB)? - run.metric(metric::PEAK_HEAP_MIB).unwrap_or(0.0)),
            )
        };
        let overhead = largest(&beside).zip(largest(&|run| Some(beside(run)? / f64::from(run.size.cores))));
        Self {
            question,
            heaps: heap_demands(question, &runs).unwrap_or_default(),
            overhead: overhead.filter(|_| runs.iter().any(|(run, _)| is_scraped(run))).map(Into::into),
            driver_heap: largest(&|run| Some(RESERVED_MIB + SIDE_HEADROOM * run.metric(metric::DRIVER_HEAP_MIB)?))
                .map(memory),
            stance,
        }
    }

    pub fn heap(&self, size: Size) -> Option<Memory> {
        let (slots, executors) = (self.question.shape.slots(size), f64::from(size.executors));
        let need = |demand: &HeapDemand| {
            let unified = (slots * demand.unified_per_slot).max(demand.cached / executors + slots * demand.per_task);
            (demand.reserved + unified).max(demand.held).max(slots * demand.least_per_slot)
        };
        self.heaps.iter().map(need).reduce(f64::max).map(memory)
    }

    pub fn overhead(&self, size: Size) -> Option<Memory> {
        self.overhead.map(|[in_all, per_core]| memory(in_all.max(per_core * f64::from(size.cores))))
    }
}

fn heap_demands(question: &Question, runs: &[(&Run, f64)]) -> Option<Vec<HeapDemand>> {
    let has_peak = |run: &Run| run.metric(metric::PEAK_UNIFIED_MIB).is_some();
    let most =
        |of: fn(&Run) -> f64| runs.iter().filter(|(run, _)| has_peak(run)).map(|(run, _)| of(run)).reduce(f64::max);
    let (most_input, longest) = (most(input)?, most(|run| run.runtime_s)?);
    let percent = question.value(Knob::MemoryFraction, question.shape.submitted.into());
    let heap_per_unified = UNIFIED_HEADROOM * 100.0 / f64::from(percent);
    let demand = |&(run, growth): &(&Run, f64)| {
        let (slots, measured) = (question.slots_in(run), |name| Some(growth * run.metric(name)?));
        let unified = |name| heap_per_unified * measured(name).unwrap_or(0.0);
        let held = HELD_HEADROOM * measured(metric::HELD_HEAP_MIB).or(measured(metric::PEAK_HEAP_MIB)).unwrap_or(0.0);
        // A month-end whose measurements were missed still shows, as a run unlike any that has them.
        let is_unlike = input(run) > 1.25 * most_input || run.runtime_s > 1.5 * longest;
        let needs_it_all = was_pressed(run) || run.succeeded() && !has_peak(run) && is_unlike;
        HeapDemand {
            reserved: growth * RESERVED_MIB,
            unified_per_slot: unified(metric::PEAK_UNIFIED_MIB) / slots,
            cached: unified(metric::PEAK_STORAGE_MIB) * f64::from(run.size.executors),
            per_task: unified(metric::PEAK_TASK_MIB),
            held,
            least_per_slot: held.max(if needs_it_all { growth * run.size.memory.0 as f64 } else { 0.0 }) / slots,
        }
    };
    Some(runs.iter().map(demand).collect())
}

fn memory(mib: f64) -> Memory {
    Memory(1).scaled(mib).min(Memory::MAX)
}

fn input(run: &Run) -> f64 {
    run.circumstances.input_bytes.unwrap_or(0) as f64
}

fn is_scraped(run: &Run) -> bool {
    run.metric(metric::WORKING_SET_MIB).is_some() && has_enough(run, metric::POD_SAMPLES)
}

/// Whether a run would have used more heap than it had.
pub fn was_pressed(run: &Run) -> bool {
    run.metric(metric::SPILL_BYTES) > Some(0.0) || run.metric(metric::GC_SHARE) > Some(BUSY_GC)
}

/// A history that gives no count is taken at its word.
pub fn has_enough(run: &Run, samples: &str) -> bool {
    run.metric(samples).is_none_or(|count| count >= ENOUGH_SAMPLES)
}

/// Whether a larger input than any so far would be announced, or a month-end has passed.
pub fn has_seen_largest(question: &Question, history: &[Run]) -> bool {
    question.circumstances.input_bytes.is_some() || span(history.iter()) >= question.bounds.memory_window
}

fn span<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> SignedDuration {
    let ends = runs.filter_map(|run| run.finished_at);
    ends.clone().max().zip(ends.min()).map(|(last, first)| last.duration_since(first)).unwrap_or_default()
}

/// The successes that vouch for their memory: nothing has gone wrong since, and their input was about as large.
pub fn vouching<'a>(question: &Question, history: &'a [Run]) -> impl Iterator<Item = &'a Run> + use<'a> {
    let largest = history.iter().filter_map(|run| run.circumstances.input_bytes).max();
    let input = question.circumstances.input_bytes.or(largest);
    let since = history.iter().rev().take_while(|run| !run.failed() && !run.was_starved());
    since.filter(move |run| {
        let covers = |now: u64| run.circumstances.input_bytes.is_some_and(|then| then as f64 >= 0.8 * now as f64);
        run.succeeded() && input.is_none_or(covers)
    })
}

impl fmt::Display for Stance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmeasured | Self::MayCut => Ok(()),
            Self::TooFewSamples => f.write_str("memory is not cut: not enough data"),
            Self::TooRecent(window) => {
                let days = crate::domain::units::rounded(window.as_secs_f64() / 86_400.0, 2);
                write!(f, "memory is not cut until the job declares its input size or its history spans {days} days")
            }
        }
    }
}
