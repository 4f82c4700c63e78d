use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use clap::Args;
use tracing_subscriber::EnvFilter;

use super::{cluster::Cluster, inputs::Models};
use crate::{domain::units, evidence::Source, models::runtime, operator};

#[derive(Args)]
pub struct Operator {
    /// Run as a replica of the chart, whose Service, Secret, Lease and webhook configurations have this name
    #[arg(long, value_name = "NAME", required_unless_present = "tls_cert")]
    release: Option<String>,
    /// The webhook's certificate chain, as PEM, read again when it changes [default: the release issues its own]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Watch only these [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// A YAML file that names a Prometheus and places of event logs
    #[arg(long, value_name = "FILE")]
    sources: Option<PathBuf>,
    /// Delete a profile whose history has not changed for this long
    #[arg(long, value_name = "DURATION", default_value = "100d", value_parser = duration)]
    profile_lifetime: Duration,
    /// Where the webhook listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443")]
    webhook_address: SocketAddr,
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    monitoring_address: SocketAddr,
    /// What to log, such as `foresize=debug`: text on a terminal, else JSON
    #[arg(long, value_name = "FILTER", env = "FORESIZE_LOG", default_value = "info,kube=error,ort=warn")]
    log: String,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    cluster: Cluster,
}

fn duration(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(units::seconds(text)?)?)
}

impl Operator {
    pub fn run(self) -> Result<()> {
        let Self { release, namespaces, profile_lifetime, webhook_address, monitoring_address, .. } = self;
        let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::try_new(self.log)?).with_writer(io::stderr);
        if io::stderr().is_terminal() {
            log.init()
        } else {
            log.json().flatten_event(true).init()
        }
        let model = self.models.mhac()?;
        tracing::info!(model = model.version(), runtime = ?runtime::backend()?, "starting");
        let tls_files = self.tls_cert.zip(self.tls_key).map(Into::into);
        let settings = operator::Settings {
            release,
            tls_files,
            namespaces,
            pools: self.models.pooling.pools()?,
            sources: self.sources.as_deref().map(Source::all_in).transpose()?.unwrap_or_default(),
            profile_lifetime,
            webhook_address,
            monitoring_address,
        };
        self.cluster.with(async |client| operator::run(client, model, settings).await)
    }
}
