use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invalid, Memory, Settings, Setup, Tuning, units};

/// The part of a job that its runtime depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    /// The number of executors, or their ceiling under dynamic allocation.
    #[schemars(range(min = 1, max = Size::MAX_EXECUTORS))]
    pub executors: u32,
    /// Cores of each executor.
    #[schemars(range(min = 1, max = Size::MAX_CORES))]
    pub cores: u32,
    /// Heap of each executor, such as `8g`. The pod is larger by its overhead.
    pub memory: Memory,
}

impl Size {
    pub const MAX_EXECUTORS: u32 = 100_000;
    pub const MAX_CORES: u32 = 1024;

    pub const fn new(executors: u32, cores: u32, memory_mib: u64) -> Self {
        Self { executors, cores, memory: Memory(memory_mib) }
    }

    pub fn parse_executors(text: &str) -> Result<u32, Invalid> {
        units::count(text, 1, Self::MAX_EXECUTORS)
    }

    pub fn parse_cores(text: &str) -> Result<u32, Invalid> {
        units::count(text, 1, Self::MAX_CORES)
    }

    pub fn parse_heap(text: &str) -> Result<Memory, Invalid> {
        match text.parse()? {
            Memory(0) => Err(Invalid::new("a heap of at least 1m", text)),
            heap => Ok(heap),
        }
    }

    pub fn total_cores(self) -> f64 {
        f64::from(self.executors) * f64::from(self.cores)
    }

    pub fn total_gib(self) -> f64 {
        f64::from(self.executors) * self.memory.gib()
    }

    pub fn gib_per_core(self) -> f64 {
        self.memory.gib() / f64::from(self.cores)
    }

    /// Whether this has more cores or more heap in all than `other`.
    pub fn exceeds(self, other: Self) -> bool {
        self.total_cores() > other.total_cores() || self.total_gib() > other.total_gib()
    }

    /// Whether this is no smaller than `other` in any respect.
    pub fn covers(self, other: Self) -> bool {
        self.executors >= other.executors && self.cores >= other.cores && self.gib_per_core() >= other.gib_per_core()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = if self.cores == 1 { "core" } else { "cores" };
        write!(f, "{} x {} {unit} x {}", self.executors, self.cores, self.memory)
    }
}

/// All that foresize gives a job. What is absent follows from the size, or stays as its author wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    #[serde(flatten)]
    pub size: Size,
    /// Memory of each executor beside its heap, if that is changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overhead: Option<Memory>,
    /// The driver's heap, if that is changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_memory: Option<Memory>,
    /// The driver's memory beside its heap, if that is changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_overhead: Option<Memory>,
    /// The Spark settings that are changed, of those that a policy lists.
    #[serde(default, rename = "settings", skip_serializing_if = "Tuning::is_empty")]
    #[schemars(with = "Settings")]
    pub tuning: Tuning,
}

impl Grant {
    pub const OVERHEAD: &str = "spark.executor.memoryOverhead";
    pub const DRIVER_MEMORY: &str = "spark.driver.memory";
    pub const DRIVER_OVERHEAD: &str = "spark.driver.memoryOverhead";

    pub fn setup(self) -> Setup {
        Setup { size: self.size, tuning: self.tuning }
    }
}

impl From<Size> for Grant {
    fn from(size: Size) -> Self {
        Self { size, overhead: None, driver_memory: None, driver_overhead: None, tuning: Tuning::default() }
    }
}

impl PartialEq<Size> for Grant {
    fn eq(&self, size: &Size) -> bool {
        *self == Self::from(*size)
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.size.fmt(f)?;
        [("overhead", self.overhead), ("driver", self.driver_memory), ("driver overhead", self.driver_overhead)]
            .into_iter()
            .try_for_each(|(part, memory)| memory.map_or(Ok(()), |memory| write!(f, ", {part} {memory}")))?;
        if self.tuning.is_empty() { Ok(()) } else { write!(f, ", {}", self.tuning) }
    }
}
