//! The sizes that a job may be given. The submitted size is always allowed, since leaving a job alone harms nothing.

use super::{
    Bounds, Question,
    needs::{self, Needs, Stance},
};
use crate::domain::{Goal, Grant, Knob, Memory, Objective, Pod, Run, Size, TimeLimit, Tuning, metric};

/// Spark refuses to start with less.
const MIN_HEAP: Memory = Memory(450);
/// Measurements alone never take a heap below this, since a JVM has needs that none of them shows.
const MIN_CUT_HEAP: Memory = Memory(1024);
/// Unless sizes are listed, a job gets at most this multiple of its submitted cores and memory.
pub const MAX_GROWTH: f64 = 2.0;

/// [`Bounds`], with the limits that follow from what has succeeded.
pub struct Guardrails<'a> {
    question: &'a Question,
    needs: &'a Needs<'a>,
    pub min_executors: u32,
    min_total_cores: f64,
    /// The least that is vouched for.
    pub min_heap_per_slot: f64,
    /// The most that a run has shuffled and spilled.
    disk_bytes: f64,
    /// More can be cheaper, where cached data comes to fit. But one smooth run is no reason to ask for more.
    may_grow: bool,
    /// The runs that vouch for settings which leave a task less memory.
    vouching: Vec<&'a Run>,
}

impl<'a> Guardrails<'a> {
    pub fn new(question: &'a Question, history: &'a [Run], needs: &'a Needs<'a>) -> Self {
        let shape = &question.shape;
        let succeeded = history.iter().filter(|run| run.succeeded()).map(|run| run.size);
        let fewest = succeeded.clone().map(|size| size.executors).min();
        let fewest_cores = succeeded.map(Size::total_cores).reduce(f64::min);
        let heap_per_slot = |run: &Run| run.size.memory.0 as f64 / question.slots_in(run);
        let as_submitted = shape.submitted.memory.0 as f64 / shape.slots(shape.submitted);
        let written = |run: &Run| {
            let bytes: f64 =
                [metric::SHUFFLE_BYTES, metric::SPILL_BYTES].iter().filter_map(|name| run.metric(name)).sum();
            bytes * question.input_growth(run).unwrap_or(1.0).max(1.0)
        };
        let wants_saving =
            matches!(question.goal, Goal { objective: Objective::Cost, limit: TimeLimit::Slowdown(_), .. });
        Self {
            question,
            needs,
            min_executors: fewest.unwrap_or(shape.submitted.executors).div_ceil(2),
            min_total_cores: fewest_cores.unwrap_or(shape.submitted.total_cores()) / 2.0,
            min_heap_per_slot: needs::vouching(question, history).map(heap_per_slot).fold(as_submitted, f64::min),
            vouching: needs::vouching(question, history)
                .filter(|_| needs::has_seen_largest(question, history))
                .collect(),
            may_grow: !wants_saving || history.len() > 1 || history.iter().any(needs::was_pressed),
            disk_bytes: history.iter().map(written).fold(0.0, f64::max),
        }
    }

    pub fn allow(&self, grant: Grant) -> bool {
        let is_listed = self.question.bounds.listed.is_some();
        let submitted = self.question.shape.submitted;
        let may_have = self.may_grow || !grant.size.exceeds(submitted);
        let is_enough = is_listed || grant.size == submitted || may_have && self.is_enough(grant.size);
        grant == submitted || self.have_room_for(grant) && is_enough && self.suits_knobs(grant)
    }

    fn suits_knobs(&self, grant: Grant) -> bool {
        grant.tuning.iter().all(|(knob, value)| {
            let usual = self.question.value(knob, grant.size.into());
            let is_vouched = |run: &&Run| {
                let then = knob.value(&run.circumstances.settings, run.size);
                !knob.strains_memory(then, value) || knob.neighbours(then).contains(&value)
            };
            let fits = match knob {
                Knob::TaskCpus => grant.size.cores.is_multiple_of(value),
                // The need was worked out for the author's share of the heap.
                Knob::MemoryFraction => {
                    let need = self.needs.heap(grant.size).unwrap_or_default();
                    value > usual || need.scaled(f64::from(usual) / f64::from(value)) <= grant.size.memory
                }
                _ => true,
            };
            fits && knob.range(usual).contains(&value)
                && (!knob.strains_memory(usual, value) || self.vouching.iter().any(is_vouched))
        })
    }

    /// The limits that hold even for a job that has run short.
    pub fn have_room_for(&self, grant: Grant) -> bool {
        let Question { shape, bounds: Bounds { pins, range, room, listed, .. }, .. } = self.question;
        let (size, submitted) = (grant.size, shape.submitted);
        let is_plain = Grant { tuning: Tuning::default(), ..grant } == size;
        let is_listed = |listed: &Vec<Size>| size == submitted || listed.contains(&size);
        (!pins.executors || size.executors == submitted.executors)
            && (!pins.cores || size.cores == submitted.cores)
            && (!pins.memory || size.memory == submitted.memory && is_plain)
            && !range.is_empty()
            && range.contains(size)
            && shape.slots(size) >= 1.0
            && (size.memory >= MIN_HEAP || size.memory == submitted.memory)
            && room.admits(shape.executor(grant))
            && (shape.driver(grant) == shape.driver(submitted) || room.admits(shape.driver(grant)))
            && room.affords(shape.footprint(grant), shape.footprint(submitted))
            && match listed {
                Some(listed) => is_listed(listed) && (grant == size || self.is_modest(grant, size)),
                None => self.is_modest(grant, submitted),
            }
    }

    /// No more than twice `usual`, in pods that fit a node or are no larger.
    fn is_modest(&self, grant: Grant, usual: Size) -> bool {
        let Question { shape, bounds, .. } = self.question;
        let fits = |pod: Pod, usual: Pod| {
            let mut places = bounds.room.nodes.iter().copied().chain([(usual.cpu, usual.memory)]);
            places.any(|(cpu, memory)| pod.cpu <= cpu && pod.memory <= memory)
        };
        let requested = |grant: Grant| f64::from(grant.size.executors) * shape.executor(grant).memory.gib();
        grant.size.total_cores() <= MAX_GROWTH * usual.total_cores()
            && grant.size.total_gib() <= MAX_GROWTH * usual.total_gib()
            && requested(grant) <= MAX_GROWTH * requested(usual.into())
            && shape.driver(grant).memory <= shape.driver(usual).memory.scaled(MAX_GROWTH)
            && fits(shape.executor(grant), shape.executor(usual))
            && fits(shape.driver(grant), shape.driver(usual))
    }

    fn is_enough(&self, size: Size) -> bool {
        let shape = &self.question.shape;
        size.memory >= self.least_heap(size)
            && size.executors >= self.min_executors
            && size.total_cores() >= self.min_total_cores
            && (size.executors >= shape.submitted.executors
                || shape.disk_bytes.is_none_or(|disk| self.disk_bytes / f64::from(size.executors) <= disk as f64))
    }

    /// Measurements may take a heap to half of what is vouched for. They never force it above what was submitted.
    pub fn least_heap(&self, size: Size) -> Memory {
        let (shape, vouched) = (&self.question.shape, self.vouched_heap(size));
        let Some(need) = self.needs.heap(size) else { return vouched };
        let step = vouched.scaled(0.5).max(MIN_CUT_HEAP.min(vouched));
        let least = if self.needs.stance == Stance::MayCut { step } else { vouched };
        least.max(need.min(shape.proportional_heap(size).max(shape.submitted.memory)))
    }

    /// Whether measurements show that a size has all the heap that it needs.
    pub fn is_ample(&self, size: Size) -> bool {
        self.needs.stance == Stance::MayCut && self.needs.heap(size).is_some_and(|need| need <= size.memory)
    }

    /// Whether they show that of the submitted size, even if they are too recent for a cut.
    pub fn has_spare_heap(&self) -> bool {
        let submitted = self.question.shape.submitted;
        self.needs.heap(submitted).is_some_and(|need| need < submitted.memory)
    }

    /// Whether they show a need that the submitted heap could not meet with even the least headroom.
    pub fn has_outgrown_heap(&self) -> bool {
        let submitted = self.question.shape.submitted;
        self.needs.heap(submitted) > Some(submitted.memory.scaled(needs::HELD_HEADROOM))
    }

    pub fn vouched_heap(&self, size: Size) -> Memory {
        Memory(1).scaled(self.min_heap_per_slot * self.question.shape.slots(size))
    }
}
