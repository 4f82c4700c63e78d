//! Reaching a cluster, as kubectl does.

use std::{fmt::Debug, path::PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use kube::{
    Api, Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::de::DeserializeOwned;

const PAGE: u32 = 500;

#[derive(Args)]
pub struct Cluster {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", global = true)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, value_name = "NAME", global = true)]
    context: Option<String>,
}

impl Cluster {
    /// Connects, and runs `work` to its end.
    pub fn with<T>(&self, work: impl AsyncFnOnce(Client) -> Result<T>) -> Result<T> {
        // These threads only move bytes, so a large node needs no more of them.
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?.block_on(async {
            let client = async { anyhow::Ok(Client::try_from(self.config().await?)?) };
            work(client.await.context("cannot find a cluster to connect to")?).await
        })
    }

    async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Ok(match &self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        })
    }
}

/// Visits every object, a page at a time.
pub async fn for_each<K: Clone + Debug + DeserializeOwned>(api: &Api<K>, mut visit: impl FnMut(K)) -> Result<()> {
    let mut page = ListParams::default().limit(PAGE);
    loop {
        let listed = api.list(&page).await?;
        listed.items.into_iter().for_each(&mut visit);
        page.continue_token = listed.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(());
        }
    }
}
