//! The retrained models of a cluster.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use kube::{Api, Client, ResourceExt};

use super::{
    cluster::{Cluster, for_each},
    inputs::Pooling,
    output::{self, Output, notice},
    train::Effort,
};
use crate::{
    api::WorkloadProfile,
    backtest::contest::{self, Contest},
    domain::Run,
    evidence::history,
    models::{
        mhac::{self, Mhac, Training},
        runtime, tensor,
    },
    operator::learning::store::{Record, Saved, Store},
    sizing::Pools,
};

/// Each replica holds every model in memory.
const MAX_MODELS: usize = 64;
/// More workloads of a pool would add memory, and nothing to a model.
const MAX_WORKLOADS: usize = 1000;

#[derive(Args)]
pub struct Model {
    /// The operator's namespace [default: the context's]
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// The name of the operator's Deployment
    #[arg(long, value_name = "NAME", default_value = "foresize", global = true)]
    release: String,
    #[command(flatten)]
    cluster: Cluster,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show which pools have a model of their own
    List(Output),
    /// Train on each pool's profiles, and promote each model that wins a backtest on the latest runs
    Retrain(Retrain),
    /// Put your own ONNX model in use, if it wins the same backtest; that means little if it was trained on those runs
    Promote {
        /// A namespace, or all of a pool's with commas between
        pool: String,
        /// The model
        file: PathBuf,
        /// Skip the backtest
        #[arg(long)]
        force: bool,
    },
    /// Go back to the model before, and keep retraining from replacing it
    Rollback {
        /// A namespace, or all of a pool's with commas between
        pool: String,
    },
    /// Let retraining replace a model again after a rollback
    Resume {
        /// A namespace, or all of a pool's with commas between
        pool: String,
    },
}

#[derive(Args)]
struct Retrain {
    /// Read only these [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Leave a pool alone until it has this many runs
    #[arg(long, value_name = "COUNT", default_value_t = 200)]
    min_runs: usize,
    #[command(flatten)]
    pooling: Pooling,
    #[command(flatten)]
    effort: Effort,
}

impl Model {
    pub fn run(self) -> Result<()> {
        runtime::backend()?;
        tensor::divide_threads()?;
        self.cluster.with(async |client| {
            let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
            let store = Store { maps: Api::namespaced(client.clone(), namespace), release: self.release.clone() };
            let get = async |pool: &String| store.get(&whole(pool)?).await.context("cannot read the stored model");
            let record = match &self.command {
                Command::List(output) => return list(&store, output).await,
                Command::Retrain(retrain) => return retrain.run(&client, &store).await,
                Command::Promote { pool, file, force } => {
                    let mut record = get(pool).await?;
                    let (onnx, contender) = mhac::read(file)?;
                    if !force {
                        let contest =
                            Contest::between(&current(&record)?, &contender, &histories(&client, &record.pool).await?)?;
                        ensure!(contest.is_won(), "{}: not promoted, as {contest}", file.display());
                    }
                    record.promote(Saved::new(onnx)?);
                    record
                }
                Command::Rollback { pool } => {
                    let mut record = get(pool).await?;
                    record.roll_back()?;
                    record
                }
                Command::Resume { pool } => {
                    let mut record = get(pool).await?;
                    ensure!(record.is_held, "{} is not held", record.pool);
                    record.is_held = false;
                    record
                }
            };
            let done =
                format!("{} in {namespace} now uses {} for {}", self.release, version(&record.current), record.pool);
            store.put(record).await.context("cannot store the model")?;
            notice(done);
            Ok(())
        })
    }
}

impl Retrain {
    async fn run(&self, client: &Client, store: &Store) -> Result<()> {
        let (pools, mut counts) = (self.pooling.pools()?, BTreeMap::<String, usize>::new());
        let some = self.namespaces.iter().map(|namespace| Api::namespaced(client.clone(), namespace));
        for profiles in some.chain(self.namespaces.is_empty().then(|| Api::all(client.clone()))) {
            let count = |profile: WorkloadProfile| {
                let runs = profile.spec.history.lines().skip(1).count();
                *counts.entry(pools.name(&profile.namespace().unwrap_or_default())).or_default() += runs;
            };
            for_each(&profiles, count).await.context("cannot list workload profiles")?;
        }
        let mut ready: Vec<_> = counts.into_iter().filter(|(_, runs)| *runs >= self.min_runs).collect();
        ready.sort_by_key(|(_, runs)| std::cmp::Reverse(*runs));
        if ready.is_empty() {
            notice(format_args!("no pool has {} runs yet", self.min_runs));
        }
        // One pool's trouble must not keep the others from their turn.
        let mut failures = 0;
        for (pool, _) in ready.into_iter().take(MAX_MODELS) {
            let outcome = self.retrain(client, store, &pool).await;
            failures += usize::from(outcome.is_err());
            notice(format_args!("{pool}: {}", outcome.unwrap_or_else(|error| format!("{error:#}"))));
        }
        ensure!(failures == 0, "{failures} of the pools could not be retrained");
        Ok(())
    }

    async fn retrain(&self, client: &Client, store: &Store, pool: &str) -> Result<String> {
        let mut record = store.get(pool).await?;
        if record.is_held {
            return Ok(format!("held since a rollback, until `foresize model resume {pool}`"));
        }
        let histories = histories(client, pool).await?;
        let earlier: Vec<Vec<Run>> = histories.iter().map(|runs| contest::earlier(runs).to_vec()).collect();
        if !Training::can_learn_from(&earlier) {
            return Ok("no workload has enough runs to learn from".into());
        }
        let contender = Saved::new(self.effort.train(Training::on(&earlier))?)?;
        let contest = Contest::between(&current(&record)?, &contender.load()?, &histories)?;
        if !contest.is_won() {
            return Ok(format!("the new model is not promoted, as {contest}"));
        }
        record.promote(contender);
        let done = format!("promoted {}, as {contest}", version(&record.current));
        store.put(record).await?;
        Ok(done)
    }
}

/// A pool's name, however its namespaces were ordered.
fn whole(list: &String) -> Result<String> {
    let first = list.split(',').map(str::trim).find(|name| !name.is_empty()).context("expected a namespace")?;
    Ok(Pools::parse(std::slice::from_ref(list))?.name(first))
}

/// What a newly started replica would use.
fn current(record: &Record) -> Result<Mhac> {
    record.current.as_ref().and_then(|saved| saved.load().ok()).map_or_else(Mhac::embedded, Ok)
}

fn version(saved: &Option<Saved>) -> String {
    let name = |saved: &Saved| saved.load().map_or("a damaged model".into(), |model| model.version().into());
    saved.as_ref().map_or("the built-in model".into(), name)
}

async fn histories(client: &Client, pool: &str) -> Result<Vec<Vec<Run>>> {
    let mut histories = Vec::new();
    for namespace in pool.split(',') {
        let keep = |profile: WorkloadProfile| {
            let runs =
                (histories.len() < MAX_WORKLOADS).then(|| history::runs_in(&profile.spec.history).ok()).flatten();
            histories.extend(runs.filter(|runs| runs.len() > 1).map(|runs| runs.iter().map(Run::bare).collect()));
        };
        let profiles = Api::namespaced(client.clone(), namespace);
        for_each(&profiles, keep).await.with_context(|| format!("cannot list the workload profiles of {namespace}"))?;
    }
    Ok(histories)
}

async fn list(store: &Store, output: &Output) -> Result<()> {
    let row = |record: Record| {
        vec![record.pool, version(&record.current), version(&record.previous), record.is_held.to_string()]
    };
    let header = ["pool", "current", "previous", "held"].map(Into::into).into();
    let records = store.list().await.context("cannot list the stored models")?;
    output::print_rows(output.format(), [header].into_iter().chain(records.into_iter().map(row)).collect())
}
