//! The process that runs in a cluster. Watches fill memory, the webhook answers from it, and writers store what the
//! tracker has seen end.
//!
//! ```text
//! watch -> catalog, histories, learning -> admission <- webhook <- API server
//! watch -> observer -> tracker, ledger -> recorder -> WorkloadProfile -> watch -> status
//!                                          \-> enricher -> sources
//! ```

pub mod access;
mod admission;
pub mod certificate;
mod claims;
mod enricher;
mod events;
mod expiry;
mod leadership;
pub mod learning;
mod ledger;
mod metrics;
mod observer;
pub mod profiles;
mod queue;
mod recorder;
pub mod registration;
mod server;
mod status;
mod tracker;
mod watch;
mod webhook;

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use kube::{
    Api, Client,
    api::{ListParams, PostParams},
};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    access::Keeper,
    admission::Admission,
    enricher::Enricher,
    events::Events,
    leadership::Leadership,
    learning::{Learning, Loader},
    metrics::Metrics,
    observer::{Jobs, Observer, Pods},
    recorder::Recorder,
    server::Server,
    status::StatusWriter,
    watch::Watcher,
};
use crate::{
    api::WorkloadProfile,
    evidence::Source,
    jobs::ADAPTERS,
    models::mhac::Mhac,
    sizing::{Pools, Stock},
};

const FIELD_MANAGER: &str = "foresize";
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Time for every node to stop sending requests to a replica that is leaving.
const NOTICE: Duration = Duration::from_secs(5);

pub struct Settings {
    /// The name of the chart's objects, in the client's namespace. Without one, this is the only replica.
    pub release: Option<String>,
    /// A certificate and its key. Without them, the release issues its own.
    pub tls_files: Option<[PathBuf; 2]>,
    /// Empty for all of them.
    pub namespaces: Vec<String>,
    pub pools: Pools,
    pub sources: Vec<Source>,
    pub profile_lifetime: Duration,
    pub webhook_address: SocketAddr,
    pub monitoring_address: SocketAddr,
}

/// Runs until it is told to stop, or until a part of it fails.
pub async fn run(client: Client, model: Mhac, settings: Settings) -> Result<()> {
    require_crds(&client, settings.namespaces.first()).await?;
    let leadership = Leadership::contest(&client, settings.release.as_deref()).await?;
    let stopped = serve(&client, model, &settings, &leadership).await;
    leadership.resign().await;
    stopped
}

async fn serve(client: &Client, model: Mhac, settings: &Settings, leadership: &Leadership) -> Result<()> {
    let metrics = Arc::new(Metrics::new()?);
    let admission = Arc::new(Admission::new(Learning::new(model, settings.pools.clone())));
    let keeper = Keeper::new(client, settings, leadership)?;
    let server = Server::bind(settings, admission.clone(), metrics.clone())?;
    let events = Events::new(&metrics);
    let status = StatusWriter::new(&admission, &metrics);
    let recorder = Recorder::new(&admission.histories, settings.profile_lifetime, &status, &events, &metrics);
    let enricher = Enricher::new(&settings.sources, &metrics);
    let observer = Observer::new(&admission, &recorder, &events, &metrics);

    let (policies, profiles) = (status.policies(), status.profiles());
    let context: Vec<&dyn Stock> =
        admission.catalog.surroundings().into_iter().chain([&policies as _, &profiles as _]).collect();
    let (jobs, pods) = (ADAPTERS.map(|adapter| Jobs(&observer, adapter)), Pods(&observer));
    let runs: Vec<&dyn Stock> = jobs.iter().map(|jobs| jobs as _).chain([&pods as _]).collect();

    // Until jobs and pods have both been listed, a run could lack its pods.
    let settle = async {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            recorder.sweep(&enricher);
        }
    };
    let when_warm = async {
        tokio::select! {
            served = server.admit(keeper.access()) => served,
            never = recorder.run(client, leadership) => never,
            never = settle => never,
            never = learning::refresh(&admission, &metrics) => never,
            never = enricher.run(&recorder, leadership) => never,
            never = status.run(client, leadership) => never,
            never = expiry::run(client, &admission.histories, settings.profile_lifetime, leadership, &metrics) => never,
        }
    };
    let sweep = async {
        loop {
            metrics.leader.set(leadership.is_held().into());
            tokio::time::sleep(SWEEP_INTERVAL).await;
            observer.sweep();
            admission.claims.expire(Instant::now());
        }
    };
    let stop = async {
        stop_signal().await?;
        server.drain(if settings.release.is_some() { NOTICE } else { Duration::ZERO }).await;
        Ok(())
    };
    // Jobs are read in the light of policies and histories, so those are listed first.
    let watcher = Watcher { client, namespaces: &settings.namespaces, metrics: &metrics };
    let at_home = Watcher { namespaces: &[client.default_namespace().to_owned()], ..watcher };
    let loader = Loader {
        learning: &admission.learning,
        release: settings.release.as_deref().unwrap_or(FIELD_MANAGER),
        metrics: &metrics,
    };
    let models: [&dyn Stock; 1] = [&loader];
    tokio::select! {
        served = watch::then(at_home, &models, watch::then(watcher, &context, watch::then(watcher, &runs, when_warm))) => served,
        served = server.monitor() => served,
        never = keeper.run(&metrics) => never,
        never = events.run(client, leadership) => never,
        never = sweep => never,
        stopped = stop => stopped,
    }
}

async fn require_crds(client: &Client, namespace: Option<&String>) -> Result<()> {
    let profiles: Api<WorkloadProfile> =
        namespace.map_or_else(|| Api::all(client.clone()), |name| Api::namespaced(client.clone(), name));
    match profiles.list_metadata(&ListParams::default().limit(1)).await {
        Err(kube::Error::Api(status)) if status.code == 404 => {
            bail!("foresize's CRDs are not installed: run `foresize manifests crds | kubectl apply -f -`")
        }
        Err(kube::Error::Api(status)) if status.code == 403 && namespace.is_some() => Ok(()),
        listed => listed.map(drop).context("cannot list workload profiles"),
    }
}

fn as_foresize() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() }
}

async fn stop_signal() -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    tracing::info!("stopping");
    Ok(())
}
