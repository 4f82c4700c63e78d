//! Spark settings beyond size, which are tuned where a policy lists them.

use std::{borrow::Cow, fmt, num::NonZeroU32, ops::RangeInclusive, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{Invalid, Settings, Size, units};

/// A setting whose value is a whole number of its own unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum Knob {
    Parallelism,
    ShufflePartitions,
    /// In percent.
    MemoryFraction,
    TaskCpus,
    /// In KiB.
    ShuffleBuffer,
    /// In MiB, as is the next.
    FetchInFlight,
    FetchToMemory,
    DriverCores,
}

impl Knob {
    pub const ALL: [Self; 8] = [
        Self::Parallelism,
        Self::ShufflePartitions,
        Self::MemoryFraction,
        Self::TaskCpus,
        Self::ShuffleBuffer,
        Self::FetchInFlight,
        Self::FetchToMemory,
        Self::DriverCores,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Parallelism => "spark.default.parallelism",
            Self::ShufflePartitions => "spark.sql.shuffle.partitions",
            Self::MemoryFraction => "spark.memory.fraction",
            Self::TaskCpus => "spark.task.cpus",
            Self::ShuffleBuffer => "spark.shuffle.file.buffer",
            Self::FetchInFlight => "spark.reducer.maxSizeInFlight",
            Self::FetchToMemory => "spark.network.maxRemoteBlockSizeFetchToMem",
            Self::DriverCores => "spark.driver.cores",
        }
    }

    pub fn named(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|knob| knob.key() == key)
    }

    /// The value that Spark uses for a job of this size with these settings.
    pub fn value(self, settings: &Settings, size: Size) -> u32 {
        self.written(settings).unwrap_or(match self {
            Self::Parallelism => size.total_cores().max(2.0) as u32,
            Self::ShufflePartitions | Self::FetchToMemory => 200,
            Self::MemoryFraction => 60,
            Self::TaskCpus | Self::DriverCores => 1,
            Self::ShuffleBuffer => 32,
            Self::FetchInFlight => 48,
        })
    }

    pub fn written(self, settings: &Settings) -> Option<u32> {
        self.parse(settings.get(self.key())?)
    }

    /// The values that a job may be given, if its author's is `usual`.
    pub fn range(self, usual: u32) -> RangeInclusive<u32> {
        let (least, most) = match self {
            Self::Parallelism | Self::ShufflePartitions => (usual.div_ceil(8).max(2), usual.saturating_mul(8)),
            Self::MemoryFraction => (40, 80),
            // Fewer would crowd more tasks into the same heap.
            Self::TaskCpus => (usual, 4),
            Self::ShuffleBuffer => (32, 256),
            Self::FetchInFlight => (24, 96),
            Self::FetchToMemory => (50, 400),
            Self::DriverCores => (1, usual.saturating_mul(2)),
        };
        least.min(usual)..=most.max(usual)
    }

    /// One step down, and one up.
    pub fn neighbours(self, value: u32) -> [u32; 2] {
        match self {
            Self::MemoryFraction => [value.saturating_sub(10), value.saturating_add(10)],
            _ => [value.div_ceil(2), value.saturating_mul(2)],
        }
    }

    /// Whether a change leaves a task less room for what it holds.
    pub fn strains_memory(self, from: u32, to: u32) -> bool {
        match self {
            Self::Parallelism | Self::ShufflePartitions | Self::TaskCpus => to < from,
            Self::MemoryFraction => to != from,
            Self::ShuffleBuffer | Self::FetchInFlight | Self::FetchToMemory => to > from,
            Self::DriverCores => false,
        }
    }

    pub fn spelled(self, value: u32) -> String {
        match self {
            Self::MemoryFraction => (f64::from(value) / 100.0).to_string(),
            Self::ShuffleBuffer => format!("{value}k"),
            Self::FetchInFlight | Self::FetchToMemory => format!("{value}m"),
            _ => value.to_string(),
        }
    }

    fn parse(self, text: &str) -> Option<u32> {
        let bytes = |bare: u64, unit: u64| Some(units::spark_bytes(text, bare)? as f64 / unit as f64);
        let value = match self {
            Self::MemoryFraction => text.parse().ok().map(|fraction: f64| 100.0 * fraction),
            Self::ShuffleBuffer => bytes(1024, 1024),
            Self::FetchInFlight => bytes(units::MIB, units::MIB),
            Self::FetchToMemory => bytes(1, units::MIB),
            _ => text.parse().ok(),
        };
        value.filter(|value| *value > 0.0).map(|value| (value.round() as u32).max(1))
    }
}

impl FromStr for Knob {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::named(text).ok_or_else(|| Invalid::new(format!("one of {}", Self::ALL.map(Self::key).join(", ")), text))
    }
}

impl TryFrom<String> for Knob {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Knob> for &str {
    fn from(knob: Knob) -> Self {
        knob.key()
    }
}

impl JsonSchema for Knob {
    fn schema_name() -> Cow<'static, str> {
        "Knob".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": Self::ALL.map(Self::key)})
    }
}

/// The knobs that differ from what the author wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Settings", into = "Settings")]
pub struct Tuning([Option<NonZeroU32>; Knob::ALL.len()]);

impl Tuning {
    /// Every knob that these settings give a value.
    pub fn written(settings: &Settings) -> Self {
        Knob::ALL.into_iter().filter_map(|knob| Some((knob, knob.written(settings)?))).collect()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn get(self, knob: Knob) -> Option<u32> {
        self.0[knob as usize].map(NonZeroU32::get)
    }

    pub fn with(mut self, knob: Knob, value: u32) -> Self {
        self.0[knob as usize] = NonZeroU32::new(value);
        self
    }

    pub fn iter(self) -> impl Iterator<Item = (Knob, u32)> {
        Knob::ALL.into_iter().filter_map(move |knob| Some((knob, self.get(knob)?)))
    }
}

impl FromIterator<(Knob, u32)> for Tuning {
    fn from_iter<I: IntoIterator<Item = (Knob, u32)>>(values: I) -> Self {
        values.into_iter().fold(Self::default(), |tuning, (knob, value)| tuning.with(knob, value))
    }
}

impl From<Tuning> for Settings {
    fn from(tuning: Tuning) -> Self {
        tuning.iter().map(|(knob, value)| (knob.key().into(), knob.spelled(value))).collect()
    }
}

impl TryFrom<Settings> for Tuning {
    type Error = Invalid;

    fn try_from(settings: Settings) -> Result<Self, Invalid> {
        let value = |(key, text): (&String, &String)| {
            let knob: Knob = key.parse()?;
            Ok((knob, knob.parse(text).ok_or_else(|| Invalid::new("a value above zero", text))?))
        };
        settings.iter().map(value).collect()
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<_> =
            self.iter().map(|(knob, value)| format!("{}={}", knob.key(), knob.spelled(value))).collect();
        f.write_str(&settings.join(", "))
    }
}

/// All that foresize changes and a runtime depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setup {
    pub size: Size,
    pub tuning: Tuning,
}

impl From<Size> for Setup {
    fn from(size: Size) -> Self {
        Self { size, tuning: Tuning::default() }
    }
}
