//! The limits that authors, policies, quotas and nodes set.

use std::ops::RangeInclusive;

use jiff::SignedDuration;

use crate::domain::{Cpu, Footprint, Knob, Memory, Pins, Pod, Size};

#[derive(Clone, Debug)]
pub struct Bounds {
    pub pins: Pins,
    pub range: Range,
    /// The only sizes allowed. Listing them lifts the default guardrails.
    pub listed: Option<Vec<Size>>,
    /// The settings that may be tuned.
    pub knobs: Vec<Knob>,
    pub room: Room,
    /// How long measurements must span before the memory of a job that declares no input size is cut.
    pub memory_window: SignedDuration,
}

/// The least and the most of each part of a size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: Size,
    pub max: Size,
}

/// What the namespace and the nodes can take.
#[derive(Clone, Debug)]
pub struct Room {
    /// What quotas leave for the whole job.
    pub quota: Footprint,
    /// What limit ranges let one pod request or be limited to.
    pub pod_cpu: RangeInclusive<Cpu>,
    pub pod_memory: RangeInclusive<Memory>,
    /// What each kind of node that the job may use has for one pod.
    pub nodes: Vec<(Cpu, Memory)>,
}

impl Bounds {
    /// Long enough to hold a month-end.
    pub const MEMORY_WINDOW: SignedDuration = SignedDuration::from_hours(35 * 24);
}

impl Default for Bounds {
    fn default() -> Self {
        let (pins, range, room) = Default::default();
        Self { pins, range, listed: None, knobs: Vec::new(), room, memory_window: Self::MEMORY_WINDOW }
    }
}

impl Range {
    pub fn contains(self, size: Size) -> bool {
        self.clamp(size) == size
    }

    pub fn clamp(self, size: Size) -> Size {
        each(each(size, self.min, u64::max), self.max, u64::min)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self { min: each(self.min, other.min, u64::max), max: each(self.max, other.max, u64::min) }
    }

    pub fn is_empty(self) -> bool {
        each(self.min, self.max, u64::min) != self.min
    }
}

fn each(a: Size, b: Size, pick: fn(u64, u64) -> u64) -> Size {
    let count = |a: u32, b: u32| pick(a.into(), b.into()) as u32;
    Size::new(count(a.executors, b.executors), count(a.cores, b.cores), pick(a.memory.0, b.memory.0))
}

impl Default for Range {
    fn default() -> Self {
        Self { min: Size::new(1, 1, 1), max: Size::new(Size::MAX_EXECUTORS, Size::MAX_CORES, Memory::MAX.0) }
    }
}

impl Default for Room {
    fn default() -> Self {
        let all = f64::INFINITY;
        Self {
            quota: Footprint { pods: all, cpu: all, cpu_limit: all, gib: all, gib_limit: all },
            pod_cpu: Cpu(0)..=Cpu(u64::MAX),
            pod_memory: Memory(0)..=Memory(u64::MAX),
            nodes: Vec::new(),
        }
    }
}

impl Room {
    pub(super) fn admits(&self, pod: Pod) -> bool {
        [pod.cpu, pod.cpu_limit.unwrap_or(pod.cpu)].iter().all(|cpu| self.pod_cpu.contains(cpu))
            && [pod.memory, pod.memory_limit].iter().all(|memory| self.pod_memory.contains(memory))
    }

    /// A quota that is too tight for the submitted size still lets a job shrink.
    pub(super) fn affords(&self, wanted: Footprint, submitted: Footprint) -> bool {
        let parts = |of: Footprint| [of.pods, of.cpu, of.cpu_limit, of.gib, of.gib_limit];
        let (wanted, quota, submitted) = (parts(wanted), parts(self.quota), parts(submitted));
        (0..wanted.len()).all(|part| wanted[part] <= quota[part].max(submitted[part]) + 1e-9)
    }
}
