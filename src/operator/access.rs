//! How the API server and the webhook know each other: by a certificate one way, and by a secret path the other.
//!
//! The leader keeps the certificate in a Secret, and writes it and the paths into the webhook configurations. Each
//! replica serves a new certificate only after the API server has had time to trust it, so rotation drops no request.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use axum::http::Uri;
use jiff::Timestamp;
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration},
        core::v1::Secret,
    },
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    FIELD_MANAGER, Settings, as_foresize,
    certificate::{self, Certificate, Identity},
    leadership::Leadership,
    metrics::Metrics,
    registration,
    webhook::SIZING_PATH,
};
use crate::domain::digest;

const INTERVAL: Duration = Duration::from_secs(5);
const HURRIED: Duration = Duration::from_secs(1);
pub const SECRET_KEYS: [&str; 2] = ["tls.crt", "tls.key"];

#[derive(Clone, Default)]
pub struct Access {
    pub identity: Option<Identity>,
    paths: Vec<String>,
}

impl Access {
    /// Digests are compared, so that the time taken says nothing about a path.
    pub fn opens(&self, path: &str) -> bool {
        self.paths.iter().any(|known| digest(known) == digest(path))
    }
}

pub struct Keeper<'a> {
    client: &'a Client,
    settings: &'a Settings,
    leadership: &'a Leadership,
    access: watch::Sender<Access>,
}

impl<'a> Keeper<'a> {
    pub fn new(client: &'a Client, settings: &'a Settings, leadership: &'a Leadership) -> Result<Self> {
        let access = match (&settings.release, settings.tls_files.as_ref().map(read_files).transpose()?) {
            (None, identity) => Access { identity, paths: vec![SIZING_PATH.into()] },
            (Some(_), _) => Access::default(),
        };
        Ok(Self { client, settings, leadership, access: watch::Sender::new(access) })
    }

    pub fn access(&self) -> watch::Receiver<Access> {
        self.access.subscribe()
    }

    pub async fn run(&self, metrics: &Metrics) -> ! {
        let mut seen_before = None;
        loop {
            let found = self.look().await.unwrap_or_else(|error| {
                metrics.fail("certificate", self.settings.release.as_deref().unwrap_or_default(), &error);
                None
            });
            let certificate = found.as_ref().map(|identity| identity.certificate.clone());
            let served = self.access.borrow().identity.as_ref().map(|identity| identity.certificate.clone());
            if let Some(new) = certificate.as_ref().filter(|_| certificate == seen_before && certificate != served) {
                tracing::info!(expires_at = %new.expires_at, "serving a new certificate");
                self.access.send_modify(|access| access.identity = found);
            }
            seen_before = certificate;
            tokio::time::sleep(if served.is_some() { INTERVAL } else { HURRIED }).await;
        }
    }

    /// The identity to serve, if the API server is set up to call it.
    async fn look(&self) -> Result<Option<Identity>> {
        let supplied = self.settings.tls_files.as_ref().map(read_files).transpose()?;
        let Some(release) = &self.settings.release else { return Ok(supplied) };
        let issued = if supplied.is_none() { self.read_secret(release).await? } else { None };
        let certificate = issued.as_ref().map(|identity| &identity.certificate);

        let mut webhooks = Vec::new();
        for name in registration::names(release) {
            webhooks.extend(self.read_configuration(&name, certificate).await.with_context(|| name.clone())?);
        }
        let paths: Vec<_> = webhooks.iter().map(path).collect();
        let is_trusted = |webhook| certificate.is_none_or(|certificate| certificate.is_in(bundle(webhook)));
        let is_set_up = paths.iter().all(Option::is_some) && webhooks.iter().all(is_trusted);
        self.access.send_modify(|access| access.paths = paths.into_iter().flatten().collect());
        Ok(supplied.or(issued).filter(|_| is_set_up))
    }

    /// A replica with nothing to serve cannot wait for the leader: a rollout keeps an old one, whose certificate may
    /// come from elsewhere, until this one is ready.
    fn may_write(&self) -> bool {
        self.leadership.is_held() || self.access.borrow().identity.is_none()
    }

    /// The leader replaces a certificate that is missing, damaged or old.
    async fn read_secret(&self, name: &str) -> Result<Option<Identity>> {
        let secrets = Api::<Secret>::default_namespaced(self.client.clone());
        let stored = secrets.get_opt(name).await?;
        let part = |key| Some(&stored.as_ref()?.data.as_ref()?.get(key)?.0);
        let identity =
            part(SECRET_KEYS[0]).zip(part(SECRET_KEYS[1])).and_then(|(chain, key)| Identity::parse(chain, key).ok());
        let (host, now) = (format!("{name}.{}.svc", self.client.default_namespace()), Timestamp::now());
        if !self.may_write() || identity.as_ref().is_some_and(|known| known.certificate.is_fit_for(&host, now)) {
            return Ok(identity);
        }

        let pems = certificate::issue(&host, now)?.map(String::into_bytes);
        let identity = Identity::parse(&pems[0], &pems[1])?;
        let mut secret = stored.clone().unwrap_or_default();
        secret.metadata.name = Some(name.into());
        secret.data = Some(SECRET_KEYS.map(Into::into).into_iter().zip(pems.map(ByteString)).collect());
        match stored {
            Some(_) => secrets.replace(name, &as_foresize(), &secret).await?,
            None => secrets.create(&as_foresize(), &secret).await?,
        };
        Ok(Some(identity))
    }

    /// The leader fills in what the chart leaves out.
    async fn read_configuration(&self, name: &str, certificate: Option<&Certificate>) -> Result<Vec<MutatingWebhook>> {
        let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        let stored = configurations.get(name).await?;
        let mut patch = Vec::new();
        for (index, webhook) in stored.webhooks.iter().flatten().enumerate() {
            let mut add = |field: &str, value: Value| {
                patch.push(
                    json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/{field}"), "value": value}),
                )
            };
            if path(webhook).is_none() {
                add("service/path", format!("{SIZING_PATH}/{:032x}", rand::random::<u128>()).into());
            }
            let wanted = certificate.map(|certificate| certificate.bundle_after(bundle(webhook), Timestamp::now()));
            if let Some(wanted) = wanted.filter(|wanted| wanted != bundle(webhook)) {
                add("caBundle", json!(ByteString(wanted)));
            }
        }
        if patch.is_empty() || !self.may_write() {
            return Ok(stored.webhooks.unwrap_or_default());
        }
        // A patch keeps the fields of newer API servers, which a typed update would drop.
        patch.push(
            json!({"op": "replace", "path": "/metadata/resourceVersion", "value": stored.metadata.resource_version}),
        );
        let patch = Patch::<()>::Json(serde_json::from_value(patch.into())?);
        Ok(configurations.patch(name, &PatchParams::apply(FIELD_MANAGER), &patch).await?.webhooks.unwrap_or_default())
    }
}

pub fn path(webhook: &MutatingWebhook) -> Option<String> {
    match &webhook.client_config.url {
        Some(url) => Some(url.parse::<Uri>().ok()?.path().into()),
        None => webhook.client_config.service.as_ref()?.path.clone(),
    }
}

pub fn bundle(webhook: &MutatingWebhook) -> &[u8] {
    webhook.client_config.ca_bundle.as_ref().map_or(&[], |bundle| &bundle.0)
}

fn read_files([chain, key]: &[PathBuf; 2]) -> Result<Identity> {
    let read = || Identity::parse(&fs::read(chain)?, &fs::read(key)?);
    read().with_context(|| format!("{} and {}", chain.display(), key.display()))
}
