//! The workloads of a history file that may learn from each other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::{
    domain::{History, Run},
    evidence::{Library, history::Owner},
    models::{Predictor, mhac::Mhac, transfer::Pool},
    sizing::{Key, Pools},
};

/// A model, and what each pool that is asked about has taught.
pub struct Predictors<'a> {
    model: &'a Mhac,
    /// For each namespace, where its pool is in `pools`.
    places: BTreeMap<Option<String>, usize>,
    pools: Vec<Option<Pool>>,
}

impl<'a> Predictors<'a> {
    pub fn new(
        model: &'a Mhac,
        library: &Library<Run>,
        pools: &Pools,
        namespaces: BTreeSet<Option<String>>,
    ) -> Result<Self> {
        let shelves = Shelves::of(library);
        let (mut places, mut distinct, mut fitted) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for namespace in namespaces {
            let members = shelves.members(pools, namespace.as_deref());
            if !distinct.contains_key(&members) {
                distinct.insert(members.clone(), fitted.len());
                fitted.push(Pool::fit(model, shelves.workloads(&members))?);
            }
            places.insert(namespace, distinct[&members]);
        }
        Ok(Self { model, places, pools: fitted })
    }

    /// `names` are all that the workload's runs may be stored under.
    pub fn of(&self, namespace: Option<&str>, names: &[&str]) -> Predictor<'_> {
        let labels = names.iter().flat_map(|name| [label(namespace, name), label(None, name)]);
        let pool = self.places.get(&namespace.map(Into::into)).and_then(|place| self.pools[*place].as_ref());
        Predictor { model: self.model, peers: pool.map(|pool| pool.peers_of(labels)) }
    }
}

/// Every workload once, by pool. Those with no namespace make one of their own.
pub fn all_pools(library: &Library<Run>, pools: &Pools) -> Vec<Vec<(String, Vec<Run>)>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for (namespace, owners) in Shelves::of(library).owners {
        let workloads = owners.into_iter().map(|owner| workload(library, owner));
        grouped.entry(namespace.map(|namespace| pools.name(namespace))).or_default().extend(workloads);
    }
    grouped.into_values().collect()
}

/// The owners of a library's rows, by namespace.
struct Shelves<'a> {
    library: &'a Library<Run>,
    owners: BTreeMap<Option<&'a str>, Vec<&'a Owner>>,
}

impl<'a> Shelves<'a> {
    fn of(library: &'a Library<Run>) -> Self {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for owner in library.owners().filter(|owner| !is_shadowed(library, owner)) {
            owners.entry(owner.namespace.as_deref()).or_default().push(owner);
        }
        Self { library, owners }
    }

    /// Those of a namespace's pool that have rows. Rows with no namespace belong to every pool.
    fn members(&self, pools: &Pools, namespace: Option<&str>) -> Vec<Option<&'a str>> {
        let pooled = namespace.map(|namespace| pools.members(namespace)).unwrap_or_default();
        let known = |member: Option<&str>| self.owners.keys().copied().find(|known| *known == member);
        pooled.into_iter().map(Some).chain([None]).filter_map(known).collect()
    }

    fn workloads(&self, members: &[Option<&'a str>]) -> impl Iterator<Item = (String, Vec<Run>)> {
        members.iter().flat_map(|member| &self.owners[member]).map(|owner| workload(self.library, owner))
    }
}

/// Rows with no namespace count towards the workloads of that name that have one.
fn is_shadowed(library: &Library<Run>, owner: &Owner) -> bool {
    owner.namespace.is_none() && !library.namespaces(&owner.workload).is_empty()
}

fn workload(library: &Library<Run>, owner: &Owner) -> (String, Vec<Run>) {
    let namespace = owner.namespace.as_deref();
    (label(namespace, &owner.workload), History::unbounded(library.rows(namespace, &[&owner.workload])))
}

fn label(namespace: Option<&str>, workload: &str) -> String {
    Key::new(namespace.unwrap_or_default(), workload).to_string()
}
