//! What became of a job, as a row or in words.

use serde_json::Value;

use crate::{
    api::Decision,
    domain::{Estimate, Grant, PodShape, units},
    jobs::fields,
    sizing::Key,
};

pub struct Verdict {
    pub job: Key,
    /// The decision and the pods as submitted, or why there is none.
    pub outcome: Result<(Decision, PodShape), String>,
    pub warnings: Vec<String>,
}

const COLUMNS: [&str; 20] = [
    "namespace",
    "name",
    "workload",
    "action",
    "submitted_executors",
    "submitted_cores",
    "submitted_memory",
    "submitted_pod_memory",
    "executors",
    "executor_cores",
    "executor_memory",
    "pod_memory",
    "predicted_s",
    "low_s",
    "high_s",
    "submitted_predicted_s",
    "cost_usd",
    "saving_usd",
    "settings",
    "reason",
];

impl Verdict {
    pub fn decided(job: &Value, decision: Decision, shape: PodShape) -> Self {
        Self { job: place(job), outcome: Ok((decision, shape)), warnings: Vec::new() }
    }

    pub fn declined(job: &Value, reason: &impl ToString) -> Self {
        Self { job: place(job), outcome: Err(reason.to_string()), warnings: Vec::new() }
    }

    pub fn decision(&self) -> Option<&Decision> {
        self.outcome.as_ref().ok().map(|(decision, _)| decision)
    }

    fn action(&self) -> &'static str {
        self.decision().map_or("declined", Decision::action)
    }

    fn reason(&self) -> String {
        self.outcome.as_ref().map_or_else(Clone::clone, |(decision, _)| decision.reason.clone())
    }

    /// Pairs of a label and its text.
    pub fn account(&self) -> Vec<[String; 2]> {
        let mut lines = vec![("Job", Some(self.job.to_string()))];
        if let Ok((decision, shape)) = &self.outcome {
            let with_pods = |grant: Grant| {
                let (pod, driver) = (shape.executor(grant), shape.driver(grant).memory.quantity());
                format!(
                    "{} heap, in pods of {} CPU and {}, with a driver of {driver}",
                    grant.size,
                    pod.cpu,
                    pod.memory.quantity()
                )
            };
            let is_changed = decision.best() != decision.submitted;
            let cost = decision
                .cost_usd
                .map(|cost| format!("{} a run, from pod requests and the predicted runtime", dollars(cost)));
            lines.extend([
                ("Workload", Some(decision.workload.clone())),
                ("Submitted", Some(with_pods(decision.submitted.into()))),
                (if decision.advised.is_some() { "Advised" } else { "Chosen" }, Some(with_pods(decision.best()))),
                (
                    "Settings",
                    Some(decision.best().tuning).filter(|tuning| !tuning.is_empty()).map(|tuning| tuning.to_string()),
                ),
                ("Runtime", decision.prediction.map(|prediction| format!("{prediction}, with a 90% interval"))),
                ("As submitted", decision.baseline.filter(|_| is_changed).map(|baseline| baseline.to_string())),
                ("Cost", cost),
                ("Saving", saving(decision).map(|saving| format!("{saving} a run, by estimate"))),
                ("Model", decision.model.clone()),
            ]);
        }
        lines.push((if self.outcome.is_ok() { "Why" } else { "Not sized" }, Some(self.reason())));
        lines.into_iter().filter_map(|(label, text)| Some([label.into(), text?])).collect()
    }
}

/// The header, then every figure of each job.
pub fn records(verdicts: &[Verdict]) -> Vec<Vec<String>> {
    let record = |verdict: &Verdict| {
        let workload = verdict.decision().map(|decision| decision.workload.clone()).unwrap_or_default();
        let mut cells =
            vec![verdict.job.namespace.clone(), verdict.job.name.clone(), workload, verdict.action().into()];
        if let Ok((decision, shape)) = &verdict.outcome {
            for grant in [decision.submitted.into(), decision.best()] {
                let (size, pod_memory) = (grant.size, shape.executor(grant).memory.quantity());
                cells.extend([size.executors.to_string(), size.cores.to_string(), size.memory.to_string(), pod_memory]);
            }
            let predicted = |part: fn(Estimate) -> f64| decision.prediction.map(part);
            let figures = [
                predicted(|estimate| estimate.runtime_s),
                predicted(|estimate| estimate.low_s),
                predicted(|estimate| estimate.high_s),
                decision.baseline.map(|estimate| estimate.runtime_s),
                decision.cost_usd,
                decision.saving_usd,
            ];
            cells.extend(figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default()));
            cells.push(decision.best().tuning.to_string());
        }
        cells.resize(COLUMNS.len() - 1, String::new());
        cells.push(verdict.reason());
        cells
    };
    [COLUMNS.map(Into::into).into()].into_iter().chain(verdicts.iter().map(record)).collect()
}

/// The header, then what fits a terminal.
pub fn overview(verdicts: &[Verdict]) -> Vec<Vec<String>> {
    let row = |verdict: &Verdict| {
        let figures = verdict.outcome.as_ref().map(|(decision, shape)| {
            let size = |grant: Grant| format!("{grant} ({})", shape.executor(grant).memory.quantity());
            let runtime = decision.prediction.map(|prediction| prediction.to_string());
            [
                size(decision.submitted.into()),
                size(decision.best()),
                runtime.unwrap_or_default(),
                saving(decision).unwrap_or_default(),
            ]
        });
        [verdict.job.name.clone(), verdict.action().into()]
            .into_iter()
            .chain(figures.unwrap_or_default())
            .chain([verdict.reason()])
            .collect()
    };
    let header = ["NAME", "ACTION", "SUBMITTED (POD)", "SIZE (POD)", "RUNTIME (90%)", "EST. SAVING", "WHY"];
    [header.map(Into::into).into()].into_iter().chain(verdicts.iter().map(row)).collect()
}

pub fn dollars(amount: f64) -> String {
    let places = if amount.abs() < 0.1 { 4 } else { 2 };
    format!("{}${:.*}", if units::rounded(amount, 4) < 0.0 { "-" } else { "" }, places, amount.abs())
}

fn saving(decision: &Decision) -> Option<String> {
    let share = decision.saving_share().filter(|_| decision.best() != decision.submitted)?;
    Some(format!("{} ({:.0}%)", dollars(decision.saving_usd?), 100.0 * share))
}

fn place(job: &Value) -> Key {
    let key = Key::of(job);
    let prefix = fields::text(job, "/metadata/generateName").filter(|_| key.name.is_empty());
    Key { name: prefix.map_or(key.name, Into::into), ..key }
}
