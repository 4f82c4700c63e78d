//! Spark's configuration as `spark-submit` would see it, and where in the object each value comes from.

use serde_json::Value;

use crate::{
    domain::{Grant, Invalid, Memory, units},
    jobs::{Refusal, fields},
};

pub const MAP: &str = "/spec/sparkConf";

pub const INSTANCES: &str = "spark.executor.instances";
pub const CORES: &str = "spark.executor.cores";
pub const CORE_REQUEST: &str = "spark.kubernetes.executor.request.cores";
pub const CORE_LIMIT: &str = "spark.kubernetes.executor.limit.cores";
pub const MEMORY: &str = "spark.executor.memory";
pub const OVERHEAD: &str = Grant::OVERHEAD;
/// Despite its name, this still takes effect on Kubernetes.
pub const OLD_OVERHEAD: &str = "spark.yarn.executor.memoryOverhead";
pub const DYNAMIC: &str = "spark.dynamicAllocation.enabled";
pub const MIN_EXECUTORS: &str = "spark.dynamicAllocation.minExecutors";
pub const INITIAL_EXECUTORS: &str = "spark.dynamicAllocation.initialExecutors";
pub const MAX_EXECUTORS: &str = "spark.dynamicAllocation.maxExecutors";
pub const IMAGES: [&str; 2] = ["spark.kubernetes.container.image", "spark.kubernetes.executor.container.image"];

/// The keys that a resize may write.
pub const SIZE_KEYS: [&str; 12] = [
    INSTANCES,
    CORES,
    CORE_REQUEST,
    CORE_LIMIT,
    MEMORY,
    OVERHEAD,
    OLD_OVERHEAD,
    MIN_EXECUTORS,
    INITIAL_EXECUTORS,
    MAX_EXECUTORS,
    Grant::DRIVER_MEMORY,
    Grant::DRIVER_OVERHEAD,
];

pub struct Conf<'a> {
    pub object: &'a Value,
    /// Keys that also have a field of their own, which wins over `sparkConf`.
    pub typed: Vec<(&'static str, &'static str)>,
    /// Whether a new value must go into the key's own field even if the author used `sparkConf`.
    pub insist_on_typed: bool,
    pub version: Option<&'a str>,
}

impl Conf<'_> {
    /// Where the key's value is, or else where it would best be written.
    pub fn pointer(&self, key: &str) -> String {
        let in_map = fields::child(MAP, key);
        let is_set = |pointer: &str| fields::get(self.object, pointer).is_some();
        self.typed_pointer(key).filter(|typed| is_set(typed) || !is_set(&in_map)).map_or(in_map, str::to_owned)
    }

    pub fn pointer_to_write(&self, key: &str) -> String {
        self.typed_pointer(key).filter(|_| self.insist_on_typed).map_or_else(|| self.pointer(key), str::to_owned)
    }

    fn typed_pointer(&self, key: &str) -> Option<&'static str> {
        self.typed.iter().find(|(known, _)| *known == key).map(|(_, pointer)| *pointer)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        fields::get(self.object, &self.pointer(key)).map(fields::spelled)
    }

    pub fn parse<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T, Invalid>) -> Result<Option<T>, Refusal> {
        self.text(key).map(|text| parse(&text).map_err(|invalid| self.refuse(key, invalid))).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<bool, Refusal> {
        let parse =
            |text: &str| text.trim().to_ascii_lowercase().parse().map_err(|_| Invalid::new("true or false", text));
        Ok(self.parse(key, parse)?.unwrap_or(false))
    }

    pub fn number(&self, key: &str, max: f64) -> Result<Option<f64>, Refusal> {
        self.parse(key, |text| {
            let number = text.trim().parse().ok().filter(|number| (0.0..=max).contains(number));
            number.ok_or_else(|| Invalid::new(format!("a number from 0 to {max}"), text))
        })
    }

    pub fn memory(&self, key: &str) -> Result<Option<Memory>, Refusal> {
        self.memory_in(key, units::MIB)
    }

    /// A bare number counts in units of `bare` bytes.
    pub fn memory_in(&self, key: &str, bare: u64) -> Result<Option<Memory>, Refusal> {
        self.parse(key, |text| {
            if !self.is_spark_4() && text.contains(['i', 'I']) {
                return Err(Invalid::new("a size that Spark 3 reads, such as 4g", text));
            }
            Memory::from_spark(text, bare)
        })
    }

    /// An unknown version is taken for a current one.
    pub fn is_spark_4(&self) -> bool {
        let major =
            self.version.and_then(|version| version.trim_start_matches('v').split('.').next()?.parse::<u32>().ok());
        major.is_none_or(|major| major >= 4)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, String)> {
        fields::entries(self.object, MAP).map(|(key, value)| (key, fields::spelled(value)))
    }

    pub fn refuse(&self, key: &str, problem: impl std::fmt::Display) -> Refusal {
        Refusal::at(&self.pointer(key), problem)
    }
}
