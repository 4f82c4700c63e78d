//! Which namespaces learn from each other. Each is on its own unless the administrator says otherwise.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

#[derive(Clone, Debug, Default)]
pub struct Pools(Vec<BTreeSet<String>>);

impl Pools {
    /// Each list has namespaces with commas between.
    pub fn parse(lists: &[String]) -> Result<Self> {
        let members =
            |list: &String| list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect();
        let pools: Vec<BTreeSet<String>> = lists.iter().map(members).collect();
        let mut seen = BTreeSet::new();
        for namespace in pools.iter().flatten() {
            ensure!(seen.insert(namespace), "--pool: expected {namespace} in one pool at most");
        }
        Ok(Self(pools))
    }

    /// A namespace and all that are pooled with it, in order.
    pub fn members<'a>(&'a self, namespace: &'a str) -> Vec<&'a str> {
        let pool = self.0.iter().find(|pool| pool.contains(namespace));
        pool.map_or(vec![namespace], |pool| pool.iter().map(String::as_str).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        name.split(',').all(|namespace| self.name(namespace) == name)
    }

    /// The name lists every member, so a namespace that leaves takes with it all that was learned together.
    pub fn name(&self, namespace: &str) -> String {
        self.members(namespace).join(",")
    }
}
