//! What each pool of namespaces has learned across its workloads: a retrained model, and FunkSVD's factors.

pub mod store;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::ApiResource;
use parking_lot::RwLock;
use rayon::ThreadPoolBuilder;
use serde::Deserialize;
use serde_json::Value;

use self::store::Record;
use super::{Admission, metrics::Metrics};
use crate::{
    models::{Predictor, mhac::Mhac, transfer::Pool},
    sizing::{Key, Listing, Pools, Stock},
};

const INTERVAL: Duration = Duration::from_secs(10);
/// After a fit, a replica rests this many times as long as the fit took.
const REST: u32 = 30;

pub struct Learning {
    pools: Pools,
    shipped: Arc<Mhac>,
    /// By the name of the pool, as is the next.
    retrained: RwLock<HashMap<String, Arc<Mhac>>>,
    factors: RwLock<HashMap<String, Arc<Pool>>>,
}

impl Learning {
    pub fn new(shipped: Mhac, pools: Pools) -> Self {
        Self { pools, shipped: Arc::new(shipped), retrained: RwLock::default(), factors: RwLock::default() }
    }

    /// `names` are all that the workload's runs may be stored under.
    pub fn with_predictor<T>(&self, namespace: &str, names: &[&str], work: impl FnOnce(Predictor) -> T) -> T {
        let pool = self.pools.name(namespace);
        let (model, factors) = (self.model(&pool), self.factors.read().get(&pool).cloned());
        work(Predictor {
            model: &model,
            peers: factors
                .as_ref()
                .map(|pool| pool.peers_of(names.iter().map(|name| Key::new(namespace, name).to_string()))),
        })
    }

    fn model(&self, pool: &str) -> Arc<Mhac> {
        self.retrained.read().get(pool).unwrap_or(&self.shipped).clone()
    }
}

/// Fits each pool's factors again once its histories or its model have changed.
pub async fn refresh(admission: &Arc<Admission>, metrics: &Metrics) -> ! {
    let mut fitted = BTreeMap::new();
    loop {
        let mut states = BTreeMap::<String, (u64, String)>::new();
        let learning = &admission.learning;
        admission.histories.0.for_each(|key, stored| {
            states.entry(learning.pools.name(&key.namespace)).or_default().0 += stored.digest;
        });
        learning.factors.write().retain(|pool, _| states.contains_key(pool));
        for (pool, state) in &mut states {
            state.1 = learning.model(pool).version().into();
            if fitted.get(pool) != Some(state) {
                let (admission, name, started) = (admission.clone(), pool.clone(), Instant::now());
                let outcome = tokio::task::spawn_blocking(move || fit(&admission, &name)).await;
                outcome
                    .unwrap_or_else(|panic| Err(panic.into()))
                    .unwrap_or_else(|error| metrics.fail("transfer", pool, &error));
                tokio::time::sleep(started.elapsed() * REST).await;
            }
        }
        fitted = states;
        tokio::time::sleep(INTERVAL).await;
    }
}

fn fit(Admission { learning, histories, .. }: &Admission, pool: &str) -> Result<()> {
    let stored = pool.split(',').flat_map(|namespace| {
        histories
            .0
            .gather(namespace, |_, stored| Some((Key::new(namespace, &stored.workload).to_string(), stored.clone())))
    });
    let workloads = stored.filter_map(|(name, stored)| Some((name, stored.runs().ok()?)));
    // On one thread, to leave the others to admissions.
    let fitted =
        ThreadPoolBuilder::new().num_threads(1).build()?.install(|| Pool::fit(&learning.model(pool), workloads))?;
    tracing::debug!(pool, helps = fitted.is_some(), "learned across workloads");
    match fitted {
        Some(factors) => learning.factors.write().insert(pool.into(), Arc::new(factors)),
        None => learning.factors.write().remove(pool),
    };
    Ok(())
}

/// Loads the release's retrained models as they change. One that is refused leaves its pool with what it had.
pub struct Loader<'a> {
    pub learning: &'a Learning,
    pub release: &'a str,
    pub metrics: &'a Metrics,
}

impl Loader<'_> {
    /// `None` unless it is for one of this release's pools.
    fn record(&self, object: &Value) -> Option<Record> {
        let record = Record::read(self.release, &ConfigMap::deserialize(object).ok()?)?;
        self.learning.pools.has(&record.pool).then_some(record)
    }

    fn change(&self, edit: impl FnOnce(&mut HashMap<String, Arc<Mhac>>)) {
        let mut retrained = self.learning.retrained.write();
        edit(&mut retrained);
        self.metrics.retrained_models.set(retrained.len() as f64);
    }
}

impl Stock for Loader<'_> {
    fn resource(&self) -> ApiResource {
        ApiResource::erase::<ConfigMap>(&())
    }

    fn selector(&self) -> Option<&'static str> {
        Some(store::LABEL)
    }

    fn put(&self, object: &Value) {
        let Some(record) = self.record(object) else { return };
        match record.current.as_ref().map(store::Saved::load) {
            Some(Ok(model)) => {
                tracing::info!(pool = record.pool, model = model.version(), "loaded a model");
                self.change(|retrained| drop(retrained.insert(record.pool, Arc::new(model))));
            }
            Some(Err(error)) => self.metrics.fail("model", &record.pool, &error),
            None => self.remove(object),
        }
    }

    fn remove(&self, object: &Value) {
        let name = Key::of(object).name;
        self.change(|retrained| retrained.retain(|pool, _| store::name(self.release, pool) != name));
    }

    fn retain(&self, listing: &Listing) {
        let exists = |pool: &str| listing.keys.iter().any(|key| key.name == store::name(self.release, pool));
        self.change(|retrained| retrained.retain(|pool, _| exists(pool)));
    }
}
