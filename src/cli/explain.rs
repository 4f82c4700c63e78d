use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use kube::{Api, Client, core::DynamicObject};
use serde_json::Value;

use super::{
    cluster::Cluster,
    output::{self, Format},
    recommend::Evidence,
    verdict::{self, Verdict},
};
use crate::{
    api::{Decision, WorkloadProfile},
    evidence::history,
    jobs::{ADAPTERS, Adapter, fields},
};

/// The runs that the account of a workload shows.
const LATEST: usize = 5;

#[derive(Args)]
pub struct Explain {
    /// A job or a workload in the cluster
    #[arg(required_unless_present = "files", conflicts_with = "files")]
    name: Option<String>,
    /// Explain what `recommend` does with these manifests instead; this needs no cluster
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    evidence: Evidence,
    #[command(flatten)]
    cluster: Cluster,
}

type Lines = Vec<[String; 2]>;

impl Explain {
    pub fn run(self) -> Result<()> {
        let (verdicts, profile) = match &self.name {
            Some(name) => self.cluster.with(async |client| {
                let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
                look_up(&client, namespace, name).await
            })?,
            None => (self.evidence.size(&self.files, self.namespace.as_deref().unwrap_or("default"))?.1, None),
        };
        match (self.output, profile) {
            (Format::Table, profile) => {
                let accounts = verdicts.iter().map(Verdict::account).chain(profile.as_ref().map(account));
                let lines = accounts.collect::<Vec<_>>().join(&<[String; 2]>::default());
                output::print_rows(Format::Table, lines.into_iter().map(Into::into).collect())
            }
            (format @ (Format::Json | Format::Yaml), Some(profile)) if verdicts.is_empty() => {
                output::print_value(format, &serde_json::to_value(profile.status)?)
            }
            (format, _) => {
                ensure!(
                    self.name.is_none() || !verdicts.is_empty(),
                    "for a workload's runs as CSV, use `history export`"
                );
                output::print_rows(format, verdict::records(&verdicts))
            }
        }
    }
}

/// The jobs with this name and their workload's profile, or else the profile of the workload with this name.
async fn look_up(client: &Client, namespace: &str, name: &str) -> Result<(Vec<Verdict>, Option<WorkloadProfile>)> {
    let mut verdicts = Vec::new();
    for adapter in ADAPTERS {
        let jobs = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &adapter.resource());
        match jobs.get(name).await {
            Ok(job) => verdicts.push(stored_verdict(adapter, &serde_json::to_value(job)?)),
            // The kind is not installed, or not this user's to read, or the name is not one that a job can have.
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 404) => {}
            Err(error) => return Err(error).context("cannot read jobs"),
        }
    }
    let profiles = Api::<WorkloadProfile>::namespaced(client.clone(), namespace);
    let workload = verdicts.iter().find_map(Verdict::decision).map_or(name, |decision| &decision.workload);
    let profile =
        profiles.get_opt(&WorkloadProfile::name_for(workload)).await.context("cannot read workload profiles")?;
    let profile = match profile {
        None if verdicts.is_empty() => profiles.get(name).await.ok(),
        profile => profile,
    };
    ensure!(
        profile.is_some() || !verdicts.is_empty(),
        "found no job or workload called {name} in the namespace {namespace}"
    );
    Ok((verdicts, profile))
}

fn stored_verdict(adapter: &'static dyn Adapter, job: &Value) -> Verdict {
    let decision = Decision::of(job);
    let submitted =
        decision.as_ref().map(|decision| fields::with(job, &adapter.fields_of([decision.chosen]), &decision.fields));
    match (adapter.read(submitted.as_ref().unwrap_or(job)), decision) {
        (Ok(read), Some(decision)) => Verdict::decided(job, decision, read.shape),
        (Ok(_), None) => {
            Verdict::declined(job, &"its mode is off, or its events say why (`kubectl describe` shows them)")
        }
        (Err(refusal), _) => Verdict::declined(job, &refusal),
    }
}

fn account(profile: &WorkloadProfile) -> Lines {
    let status = profile.status.clone().unwrap_or_default();
    let runs = history::runs_in(&profile.spec.history).unwrap_or_default();
    let score = status.error_percent.zip(status.coverage_percent);
    let saved = Some(profile.spec.saved_usd).filter(|saved| *saved != 0.0).map(verdict::dollars);
    let mut lines = vec![
        ("History", Some(format!("{} runs of {}", runs.len(), profile.spec.workload))),
        ("Problem", status.conditions.iter().rfind(|condition| condition.status != "True").map(|c| c.message.clone())),
        (
            "Predictions",
            score.map(|(error, held)| format!("{error}% off on average; {held}% of runs ended inside the interval")),
        ),
        ("Saved so far", saved.map(|saved| format!("{saved}, against the predicted cost of the submitted size"))),
        ("Next run", status.advice.map(|advice| format!("{}: {}", advice.size, advice.reason))),
    ];
    for (index, run) in runs.iter().rev().take(LATEST).enumerate() {
        lines.push((if index == 0 { "Latest runs" } else { "" }, Some(run.to_string())));
    }
    lines.into_iter().filter_map(|(label, text)| Some([label.into(), text?])).collect()
}
