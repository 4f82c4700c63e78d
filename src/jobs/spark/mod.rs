//! What the two Spark operators have in common: Spark.

pub mod conf;
mod hazards;
mod resize;
mod shape;

use std::collections::BTreeMap;

pub use hazards::FIXED_GANG;
use serde_json::Value;

use self::conf::Conf;
use super::{AirflowTask, Job, Placement, Refusal, fields};
use crate::domain::{Circumstances, Memory, Overhead, digest, recorded_setting};

/// A Spark application, as an adapter has located its parts.
pub struct Application<'a> {
    pub conf: Conf<'a>,
    pub language: Language,
    pub main_class: Option<&'a str>,
    pub main_file: Option<&'a str>,
    pub default_executors: u32,
    pub driver_memory_limit: Option<Memory>,
    pub executor_memory_limit: Option<Memory>,
    /// Everything shaped like a pod's spec that applies to executors.
    pub executor_specs: Vec<&'a Value>,
    pub driver_spec: Option<&'a Value>,
    /// Pointers to everything shaped like metadata that reaches the job or its pods.
    pub pod_metadata: &'static [&'static str],
    pub has_gpu: bool,
    pub restarts_always: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Jvm,
    Python,
    R,
}

impl Application<'_> {
    pub fn job(&self) -> Result<Job, Refusal> {
        self.check()?;
        let shape = self.shape()?;
        let keys = self.conf.entries().map(|(key, _)| key).chain(self.conf.typed.iter().map(|(key, _)| *key));
        let settings = (keys.filter(|key| recorded_setting(key).as_deref() == Some(key)))
            .filter_map(|key| Some((key.to_owned(), Circumstances::canonical(self.conf.text(key)?.trim()).to_owned())))
            .filter(|(_, value)| (1..=Circumstances::MAX_VALUE_BYTES).contains(&value.len()));
        let mut settings: BTreeMap<_, _> = settings.collect();
        // Either key may have set it, and a run's record must tell what it had.
        if let Overhead::Explicit(overhead) = shape.overhead {
            settings.entry(conf::OVERHEAD.into()).or_insert(overhead.to_string());
        }
        Ok(Job {
            settings,
            program: self.program(),
            build: self.build(),
            airflow: self.airflow(),
            placement: self.placement(),
            advice_only: self.advice_only().map(str::to_owned),
            // Off-heap and PySpark memory are shared by an executor's tasks, so more tasks would each get less.
            cores_capped: shape.fixed_memory > Memory(0) || self.has_hidden_cpu_limit(),
            driver_capped: self.has_fixed_driver_cpu(),
            warnings: self.warnings(),
            shape,
        })
    }

    /// A file's folder and query are left out: they hold versions, and sometimes credentials.
    fn program(&self) -> Option<String> {
        let file = self.main_file.and_then(|file| file.split([',', '?']).next()?.rsplit('/').next());
        self.main_class.filter(|_| self.language == Language::Jvm).or(file).map(str::to_owned)
    }

    /// It starts with a letter, so that no spreadsheet takes it for a number.
    fn build(&self) -> String {
        let file = self.main_file.and_then(|file| file.split('?').next());
        let images = conf::IMAGES.map(|key| self.conf.text(key).unwrap_or_default());
        let parts = [&images[0], &images[1], file.unwrap_or_default(), self.conf.version.unwrap_or_default()];
        format!("b{:.7}", digest(parts.join("\n")))
    }

    fn airflow(&self) -> Option<AirflowTask> {
        let label = |key: &str| {
            let in_metadata =
                |at: &&str| fields::get(self.conf.object, &format!("{at}/labels/{key}")).map(fields::spelled);
            self.pod_metadata.iter().find_map(in_metadata)
        };
        let is_retry =
            label("try_number").and_then(|number| number.parse::<u32>().ok()).is_some_and(|number| number > 1);
        let is_backfill = label("run_id").is_some_and(|id| id.starts_with("backfill"));
        Some(AirflowTask { dag: label("dag_id")?, task: label("task_id")?, is_repeat: is_retry || is_backfill })
    }

    fn placement(&self) -> Option<Placement> {
        let mut placement =
            self.executor_specs.iter().try_fold(Placement::default(), |so_far, spec| so_far.and(spec))?;
        placement.labels.extend(self.conf.entries().filter_map(|(key, value)| {
            let prefixes = ["spark.kubernetes.node.selector.", "spark.kubernetes.executor.node.selector."];
            Some((prefixes.iter().find_map(|prefix| key.strip_prefix(prefix))?.to_owned(), value))
        }));
        (!self.has_template_file()).then_some(placement)
    }
}
