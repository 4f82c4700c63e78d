//! A pool's model and the one before it, in one ConfigMap, so that a promotion or a rollback is one write.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::{Api, ResourceExt, api::ListParams, core::ObjectMeta};

use crate::{domain::digest, models::mhac::Mhac, operator::as_foresize};

pub const LABEL: &str = "foresize.dev/model=mhac";
/// Two must fit in a ConfigMap's MiB.
pub const MAX_KIB: usize = 500;
const ROLES: [&str; 2] = ["current", "previous"];

#[derive(Clone, Default)]
pub struct Record {
    pub pool: String,
    /// `None` stands for the operator's own model, here and in the next.
    pub current: Option<Saved>,
    pub previous: Option<Saved>,
    /// Retraining leaves the pool alone after a rollback, or it would promote the same model again.
    pub is_held: bool,
    /// What was read, so that a write fails if another came first.
    resource_version: Option<String>,
}

#[derive(Clone)]
pub struct Saved {
    onnx: Vec<u8>,
    digest: String,
}

impl Saved {
    pub fn new(onnx: Vec<u8>) -> Result<Self> {
        ensure!(onnx.len() <= MAX_KIB << 10, "the model is larger than the limit of {MAX_KIB} KiB");
        Ok(Self { digest: digest(&onnx), onnx })
    }

    /// A flipped weight still loads and answers, so only the digest shows it.
    pub fn load(&self) -> Result<Mhac> {
        ensure!(digest(&self.onnx) == self.digest, "the stored model does not match its digest");
        Mhac::from_onnx(&self.onnx)
    }
}

pub fn name(release: &str, pool: &str) -> String {
    format!("{release}-mhac-{}-{:.12}", pool.split(',').next().unwrap_or_default(), digest(pool))
}

impl Record {
    /// `None` if it is not one of this release's.
    pub fn read(release: &str, map: &ConfigMap) -> Option<Self> {
        let text = |key: &str| map.data.as_ref()?.get(key).cloned();
        let saved = |role: &str| {
            let onnx = map.binary_data.as_ref().and_then(|data| Some(data.get(&format!("{role}.onnx"))?.0.clone()));
            let digest = text(&format!("{role}.sha256"));
            (onnx.is_some() || digest.is_some())
                .then(|| Saved { onnx: onnx.unwrap_or_default(), digest: digest.unwrap_or_default() })
        };
        let [current, previous] = ROLES.map(saved);
        let pool = text("pool").filter(|pool| name(release, pool) == map.name_any())?;
        let is_held = text("held").is_some_and(|held| held == "true");
        Some(Self { pool, current, previous, is_held, resource_version: map.resource_version() })
    }

    pub fn promote(&mut self, model: Saved) {
        // A damaged model is nothing to roll back to.
        match self.current.replace(model) {
            Some(replaced) if replaced.load().is_err() => {}
            replaced => self.previous = replaced,
        }
        self.is_held = false;
    }

    pub fn roll_back(&mut self) -> Result<()> {
        ensure!(self.current.is_some() || self.previous.is_some(), "{} has never had a model of its own", self.pool);
        self.previous.as_ref().map(Saved::load).transpose()?;
        (self.current, self.previous, self.is_held) = (self.previous.take(), self.current.take(), true);
        Ok(())
    }
}

/// The models of one release, in its namespace.
pub struct Store {
    pub maps: Api<ConfigMap>,
    pub release: String,
}

impl Store {
    pub async fn list(&self) -> Result<Vec<Record>> {
        let maps = self.maps.list(&ListParams::default().labels(LABEL)).await?;
        Ok(maps.iter().filter_map(|map| Record::read(&self.release, map)).collect())
    }

    pub async fn get(&self, pool: &str) -> Result<Record> {
        let map = self.maps.get_opt(&name(&self.release, pool)).await?;
        let resource_version = map.as_ref().and_then(ResourceExt::resource_version);
        let record = map.and_then(|map| Record::read(&self.release, &map));
        Ok(record.unwrap_or(Record { pool: pool.into(), resource_version, ..Default::default() }))
    }

    pub async fn put(&self, record: Record) -> Result<()> {
        let Record { pool, current, previous, is_held, resource_version } = record;
        let name = name(&self.release, &pool);
        let mut data = BTreeMap::from([("pool".into(), pool), ("held".into(), is_held.to_string())]);
        let mut files = BTreeMap::new();
        for (role, saved) in ROLES.into_iter().zip([current, previous]).filter_map(|(role, saved)| Some((role, saved?)))
        {
            data.insert(format!("{role}.sha256"), saved.digest);
            files.insert(format!("{role}.onnx"), ByteString(saved.onnx));
        }
        let labels = LABEL.split_once('=').map(|(key, value)| [(key.into(), value.into())].into());
        let metadata = ObjectMeta { name: Some(name.clone()), labels, resource_version, ..Default::default() };
        let map = ConfigMap { metadata, data: Some(data), binary_data: Some(files), immutable: None };
        match map.metadata.resource_version {
            Some(_) => self.maps.replace(&name, &as_foresize(), &map).await?,
            None => self.maps.create(&as_foresize(), &map).await?,
        };
        Ok(())
    }
}
