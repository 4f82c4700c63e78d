//! From a row's cells to a run.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use jiff::{Timestamp, civil, tz::TimeZone};

use super::{Owner, workload_name};
use crate::{
    domain::{Circumstances, Estimate, Invalid, Memory, Outcome, Run, Size, recorded_setting, units},
    evidence::table::Row,
};

/// Where each known column is.
pub struct Columns {
    executors: usize,
    cores: usize,
    memory: usize,
    optional: BTreeMap<&'static str, usize>,
    settings: Vec<(String, usize)>,
    metrics: Vec<(Arc<str>, usize)>,
    pub ignored: Vec<String>,
}

/// A row's size and circumstances.
pub struct Subject {
    pub size: Size,
    pub circumstances: Circumstances,
}

pub const KNOWN: [&str; 17] = [
    "namespace",
    "workload",
    "run_id",
    "finished_at",
    "executors",
    "executor_cores",
    "executor_memory",
    "input_bytes",
    "build",
    "runtime_s",
    "outcome",
    "troubles",
    "stages",
    "predicted_s",
    "low_s",
    "high_s",
    "saved_usd",
];

impl Columns {
    pub fn locate(header: &[String]) -> Result<Self> {
        let (mut optional, mut settings, mut metrics, mut ignored) =
            (BTreeMap::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, name) in header.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            ensure!(name.len() <= Circumstances::MAX_VALUE_BYTES, "a column's name is longer than 128 bytes");
            let lowered = name.to_lowercase();
            let joined = lowered.replace([' ', '-'], "_");
            if let Some(known) = KNOWN.iter().find(|known| **known == joined) {
                ensure!(optional.insert(*known, index).is_none(), "the column {known} appears twice");
            } else if lowered.starts_with("param.") {
                settings.push((lowered, index));
            } else if let Some(key) = recorded_setting(name) {
                settings.push((key, index));
            } else if let Some(metric) = lowered.strip_prefix("metric.") {
                metrics.push((metric.into(), index));
            } else {
                ignored.push(name.clone());
            }
        }
        let required =
            |name: &str| optional.get(name).copied().with_context(|| format!("expected a column called {name}"));
        Ok(Self {
            executors: required("executors")?,
            cores: required("executor_cores")?,
            memory: required("executor_memory")?,
            optional,
            settings,
            metrics,
            ignored,
        })
    }

    pub fn owner(&self, row: &Row) -> Result<Owner> {
        Ok(Owner {
            workload: row.require(self.at("workload").context("expected a column called workload")?, workload_name)?,
            namespace: row.parse(self.at("namespace"), short_text)?,
        })
    }

    pub fn subject(&self, row: &Row) -> Result<Subject> {
        let size = Size {
            executors: row.require(self.executors, |text| Size::parse_executors(&whole(text)))?,
            cores: row.require(self.cores, |text| Size::parse_cores(&whole(text)))?,
            memory: row.require(self.memory, heap)?,
        };
        let input_bytes = row.parse(self.at("input_bytes"), |text| units::data_bytes(&row.with_point(text)?))?;
        let settings = named_cells(row, &self.settings, |text| setting(row, text))?;
        let build = row.parse(self.at("build"), short_text)?;
        Ok(Subject { size, circumstances: Circumstances { input_bytes, settings, build } })
    }

    pub fn run(&self, row: &Row) -> Result<Run> {
        let Subject { size, circumstances } = self.subject(row)?;
        let seconds = |text: &str| match row.number(text)? {
            seconds if seconds > 0.0 && seconds <= Run::MAX_RUNTIME_S => Ok(seconds),
            _ => Err(Invalid::new("a number of seconds above 0 and up to 1e9", text)),
        };
        let number = |name: &str| row.parse(self.at(name), |text| row.number(text));
        let predicted = number("predicted_s")?.zip(number("low_s")?).zip(number("high_s")?);
        Ok(Run {
            id: row.parse(self.at("run_id"), short_text)?,
            finished_at: row.parse(self.at("finished_at"), instant)?,
            size,
            circumstances,
            runtime_s: row.require(self.at("runtime_s").context("expected a column called runtime_s")?, seconds)?,
            outcome: row.parse(self.at("outcome"), str::parse)?.unwrap_or(Outcome::Succeeded),
            troubles: row.parse(self.at("troubles"), str::parse)?.unwrap_or_default(),
            stages: row.parse(self.at("stages"), str::parse)?.unwrap_or_default(),
            metrics: named_cells(row, &self.metrics, |text| row.number(text))?,
            predicted: predicted.map(|((runtime_s, low_s), high_s)| Estimate { runtime_s, low_s, high_s }),
            saved_usd: number("saved_usd")?,
        })
    }

    fn at(&self, name: &str) -> Option<usize> {
        self.optional.get(name).copied()
    }
}

fn named_cells<K: Clone + Ord, T>(
    row: &Row,
    columns: &[(K, usize)],
    parse: impl Fn(&str) -> Result<T, Invalid>,
) -> Result<BTreeMap<K, T>> {
    const MAX: usize = 2 * Circumstances::MAX_PARAMETERS;
    let mut cells = Vec::with_capacity(columns.len().min(MAX));
    for (name, column) in columns {
        cells.extend(row.parse(Some(*column), &parse)?.map(|value| (name.clone(), value)));
    }
    ensure!(cells.len() <= MAX, "more than the limit of {MAX} settings or metrics");
    Ok(cells.into_iter().collect())
}

/// pandas and spreadsheets may write four as `4.0` or `4.0E+00`.
fn whole(text: &str) -> String {
    text.parse::<f64>().map_or_else(|_| text.into(), |number| number.to_string())
}

/// A bare number is MiB, as it is to Spark. A small one is more likely GiB, so it is refused.
fn heap(text: &str) -> Result<Memory, Invalid> {
    if text.parse::<u64>().is_ok_and(|bare| bare < 450) {
        return Err(Invalid::new("a size with its unit, such as 4g or 4096m", text));
    }
    Size::parse_heap(text)
}

fn setting(row: &Row, text: &str) -> Result<String, Invalid> {
    short_text(Circumstances::canonical(&row.with_point(text).unwrap_or(text.into())))
}

fn short_text(text: &str) -> Result<String, Invalid> {
    const MAX: usize = Circumstances::MAX_VALUE_BYTES;
    (text.len() <= MAX).then(|| text.into()).ok_or_else(|| Invalid::new(format!("at most {MAX} bytes"), text))
}

/// A time without an offset is taken as UTC.
fn instant(text: &str) -> Result<Timestamp, Invalid> {
    let civil = |_| text.parse::<civil::DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    text.parse()
        .or_else(civil)
        .map_err(|_| Invalid::new("a time that starts with its year, such as 2026-01-31T09:30:00Z", text))
}
