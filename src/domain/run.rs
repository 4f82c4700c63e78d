use std::{collections::BTreeMap, fmt, str::FromStr};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invalid, Memory, Metrics, Setup, Size, Stages, Trouble, Troubles, Tuning};

/// One attempt of a job, after it has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: Option<String>,
    pub finished_at: Option<Timestamp>,
    pub size: Size,
    pub circumstances: Circumstances,
    /// Time until the end, whatever the outcome.
    pub runtime_s: f64,
    pub outcome: Outcome,
    /// What went wrong along the way, even if the run survived it.
    pub troubles: Troubles,
    /// What was measured during the run, by name. [`super::metric`] has the names that foresize gives.
    pub metrics: Metrics,
    pub stages: Stages,
    /// What was predicted before it.
    pub predicted: Option<Estimate>,
    /// Dollars saved against the submitted size, by estimate. Negative for a loss.
    pub saved_usd: Option<f64>,
}

impl Run {
    pub const MAX_RUNTIME_S: f64 = 1e9;

    pub fn new(size: Size, runtime_s: f64, outcome: Outcome) -> Self {
        Self {
            id: None,
            finished_at: None,
            size,
            circumstances: Circumstances::default(),
            runtime_s,
            outcome,
            troubles: Troubles::default(),
            metrics: BTreeMap::new(),
            stages: Stages::default(),
            predicted: None,
            saved_usd: None,
        }
    }

    /// A copy with only what the models read.
    pub fn bare(&self) -> Self {
        Self { circumstances: self.circumstances.clone(), ..Self::new(self.size, self.runtime_s, self.outcome) }
    }

    /// Its size, with every knob that had a value written for it.
    pub(super) fn written_setup(&self) -> Setup {
        Setup { size: self.size, tuning: Tuning::written(&self.circumstances.settings) }
    }

    pub fn succeeded(&self) -> bool {
        self.outcome == Outcome::Succeeded
    }

    pub fn failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Oom)
    }

    /// Whether the run is known to have wanted more memory or disk than it had.
    pub fn was_starved(&self) -> bool {
        self.outcome == Outcome::Oom || self.troubles.iter().any(Trouble::is_shortage)
    }

    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.get(name).copied()
    }

    /// A recorded setting that is an amount of memory.
    pub fn memory(&self, key: &str) -> Option<Memory> {
        self.circumstances.settings.get(key)?.parse().ok()
    }

    /// Adds troubles, which may show that a failure was for lack of memory.
    pub fn suffer(&mut self, troubles: Troubles) {
        self.troubles = self.troubles.iter().chain(troubles.iter()).collect();
        if self.failed() && self.troubles.iter().any(Trouble::is_oom) {
            self.outcome = Outcome::Oom;
        }
    }

    /// Whether two accounts are of one run. A log of Apache's operator does not hold the id that its run is recorded
    /// under, so there they need only agree in size, and nearly in time.
    pub fn is_same(&self, other: &Self) -> bool {
        const LAG_S: f64 = 30.0;
        let lag =
            self.finished_at.zip(other.finished_at).map(|(ours, theirs)| ours.duration_since(theirs).as_secs_f64());
        let is_near = lag.is_some_and(|lag| lag.abs().max((self.runtime_s - other.runtime_s).abs()) <= LAG_S);
        self.id.is_some() && self.id == other.id
            || is_near && self.size == other.size && self.has_numbered_uid() != other.has_numbered_uid()
    }

    /// Whether its id is a job's uid and an attempt's number.
    pub(super) fn has_numbered_uid(&self) -> bool {
        let parts: Vec<_> = self.id.as_deref().unwrap_or_default().split('-').map(str::len).collect();
        matches!(parts[..], [8, 4, 4, 4, 12, 1..=4])
    }

    /// Takes from another account of this run whatever this one lacks. Of two measurements the higher stands, since a
    /// source errs by missing something.
    pub fn absorb(&mut self, other: &Self) {
        // A log that was read too early is completed. A job that was stopped stays so, though its log closed cleanly.
        let second = |run: &Self| run.finished_at.map(Timestamp::as_second);
        if self.outcome == Outcome::Unfinished && other.outcome != Outcome::Unfinished && second(other) > second(self) {
            (self.outcome, self.runtime_s, self.finished_at, self.size) =
                (other.outcome, other.runtime_s, other.finished_at, other.size);
        }
        self.suffer(other.troubles);
        self.circumstances.input_bytes = self.circumstances.input_bytes.or(other.circumstances.input_bytes);
        self.circumstances.build = self.circumstances.build.take().or_else(|| other.circumstances.build.clone());
        for (name, value) in &other.metrics {
            self.metrics.entry(name.clone()).and_modify(|known| *known = known.max(*value)).or_insert(*value);
        }
        if self.stages.is_empty() {
            self.stages = other.stages.clone();
        }
    }

    /// The prediction's error as a share of the runtime, and whether its interval held.
    pub fn score(&self) -> Option<(f64, bool)> {
        let predicted = self.predicted.filter(|_| self.succeeded())?;
        Some(((predicted.runtime_s / self.runtime_s - 1.0).abs(), predicted.holds(self.runtime_s)))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} after {} at {}", self.outcome, super::units::spoken(self.runtime_s), self.size)?;
        if !self.troubles.is_empty() {
            write!(f, " ({})", self.troubles)?;
        }
        self.predicted.map_or(Ok(()), |predicted| write!(f, "; predicted {predicted}"))
    }
}

/// What is known before a run, besides its size, that bears on its runtime.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Circumstances {
    pub input_bytes: Option<u64>,
    pub settings: Settings,
    /// Anything that changes when the job's code does, such as a digest of its image's name.
    pub build: Option<String>,
}

/// Spark settings and the author's parameters, keyed `spark.*` and `param.*`.
pub type Settings = BTreeMap<String, String>;

impl Circumstances {
    pub const MAX_PARAMETERS: usize = 64;
    pub const MAX_VALUE_BYTES: usize = 128;

    /// This input as a multiple of another's, if both are known.
    pub fn input_over(&self, other: &Self) -> Option<f64> {
        Some(self.input_bytes?.max(1) as f64 / other.input_bytes?.max(1) as f64)
    }

    /// Whether the job's code is known to differ.
    pub fn is_rebuild_of(&self, other: &Self) -> bool {
        self.build.is_some() && other.build.is_some() && self.build != other.build
    }

    /// A setting's value in the one spelling that is recorded. Spreadsheets and Python capitalise flags.
    pub fn canonical(value: &str) -> &str {
        ["true", "false"].into_iter().find(|flag| flag.eq_ignore_ascii_case(value)).unwrap_or(value)
    }
}

/// The proper spelling of a Spark setting that may enter a run record. Configurations carry secrets, so this is an
/// allow-list.
pub fn recorded_setting(key: &str) -> Option<String> {
    const RECORDED: [&str; 29] = [
        "broadcast.compress",
        "default.parallelism",
        "driver.cores",
        "driver.memory",
        "driver.memoryOverhead",
        "executor.memoryOverhead",
        "io.compression.codec",
        "locality.wait",
        "memory.fraction",
        "memory.offHeap.enabled",
        "memory.offHeap.size",
        "memory.storageFraction",
        "network.maxRemoteBlockSizeFetchToMem",
        "rdd.compress",
        "reducer.maxSizeInFlight",
        "serializer",
        "shuffle.compress",
        "shuffle.file.buffer",
        "shuffle.sort.bypassMergeThreshold",
        "shuffle.spill.compress",
        "speculation",
        "sql.adaptive.advisoryPartitionSizeInBytes",
        "sql.adaptive.coalescePartitions.enabled",
        "sql.adaptive.enabled",
        "sql.autoBroadcastJoinThreshold",
        "sql.files.maxPartitionBytes",
        "sql.inMemoryColumnarStorage.batchSize",
        "sql.shuffle.partitions",
        "task.cpus",
    ];
    let (_, name) = key.split_once('.').filter(|(prefix, _)| prefix.eq_ignore_ascii_case("spark"))?;
    RECORDED.iter().find(|known| known.eq_ignore_ascii_case(name)).map(|known| format!("spark.{known}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Oom,
    /// Stopped from outside, so its runtime is only a lower bound.
    Unfinished,
}

impl Outcome {
    pub const ALL: [Self; 4] = [Self::Succeeded, Self::Failed, Self::Oom, Self::Unfinished];

    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Oom => "oom",
            Self::Unfinished => "unfinished",
        }
    }
}

impl FromStr for Outcome {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::ALL
            .into_iter()
            .find(|outcome| text.eq_ignore_ascii_case(outcome.name()))
            .ok_or_else(|| Invalid::new("succeeded, failed, oom or unfinished", text))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A predicted runtime with its 90% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    /// The median, in seconds.
    #[serde(rename = "runtimeSeconds")]
    pub runtime_s: f64,
    /// One run in twenty is faster than this.
    #[serde(rename = "lowSeconds")]
    pub low_s: f64,
    /// One run in twenty is slower than this.
    #[serde(rename = "highSeconds")]
    pub high_s: f64,
}

impl Estimate {
    pub fn holds(self, runtime_s: f64) -> bool {
        (self.low_s..=self.high_s).contains(&runtime_s)
    }

    pub fn rounded(self) -> Self {
        let [runtime_s, low_s, high_s] = [self.runtime_s, self.low_s, self.high_s].map(|s| super::units::rounded(s, 3));
        Self { runtime_s, low_s, high_s }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [runtime, low, high] = [self.runtime_s, self.low_s, self.high_s].map(super::units::spoken);
        write!(f, "{runtime} ({low} to {high})")
    }
}
