//! Workload profiles: adding runs to the stored ones, and reading their histories from memory.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use kube::{Api, Client, core::ApiResource};
use serde_json::Value;
use twox_hash::XxHash32;

use super::{as_foresize, status::is_behind};
use crate::{
    api::{WorkloadProfile, WorkloadProfileSpec},
    domain::{History, Run, units},
    evidence::history,
    jobs::{Refusal, fields},
    sizing::{Entry, Key, Shelf, Workload},
};

const MAX_CONFLICTS: usize = 20;

/// Histories stay as their CSV, compressed, which is a small fraction of the size of parsed runs.
#[derive(Default)]
pub struct Histories(pub Shelf<Stored>);

#[derive(Clone)]
pub struct Stored {
    pub workload: Arc<str>,
    packed: Arc<[u8]>,
    /// Changes when the history does.
    pub digest: u64,
    forgotten_until: Option<Timestamp>,
    /// When the history last changed, and the version of the object that says so.
    pub changed: Option<(Timestamp, String)>,
}

impl Entry for Stored {
    fn resource() -> ApiResource {
        ApiResource::erase::<WorkloadProfile>(&())
    }

    fn read(object: &Value) -> Option<Self> {
        let workload = fields::text(object, "/spec/workload")?;
        let changed_at = fields::time(object, "/status/changedAt").filter(|_| !is_behind(object));
        let history = fields::text(object, "/spec/history").unwrap_or_default();
        let stored = Self {
            workload: workload.into(),
            packed: zstd::bulk::compress(history.as_bytes(), 1).ok()?.into(),
            digest: XxHash32::oneshot(0, history.as_bytes()).into(),
            forgotten_until: fields::time(object, "/spec/forgottenUntil"),
            changed: changed_at.zip(fields::text(object, "/metadata/resourceVersion").map(Into::into)),
        };
        (WorkloadProfile::name_for(workload) == object["metadata"]["name"]).then_some(stored)
    }
}

impl Stored {
    pub fn runs(&self) -> Result<Vec<Run>> {
        history::runs_in(str::from_utf8(&zstd::decode_all(&*self.packed)?)?)
    }
}

impl Histories {
    pub fn of(&self, namespace: &str, workload: &Workload) -> Result<History, Refusal> {
        let mut runs = Vec::new();
        for name in workload.names().into_iter().map(WorkloadProfile::name_for) {
            let Some(stored) = self.0.get(namespace, &name) else { continue };
            let unreadable = |error| Refusal::new(format!("WorkloadProfile {name}"), format!("{error:#}"));
            runs.extend(stored.runs().map_err(unreadable)?);
        }
        Ok(History::new(runs))
    }

    /// Whether all that is told of a run has been stored, or would be forgotten at once.
    pub fn knows(&self, workload: &Key, run: &Run) -> bool {
        self.0.get(&workload.namespace, &WorkloadProfile::name_for(&workload.name)).is_some_and(|stored| {
            let runs = stored.runs().unwrap_or_default();
            match runs.iter().find(|known| known.is_same(run)) {
                Some(known) => absorbed(known, run) == *known,
                None => run.finished_at <= stored.forgotten_until,
            }
        })
    }
}

fn absorbed(known: &Run, told: &Run) -> Run {
    let mut run = known.clone();
    run.absorb(told);
    run
}

/// Adds runs to a workload's profile, and returns those that it did not have. The others gain what they lacked.
pub async fn add(client: &Client, namespace: &str, workload: &str, runs: &[Run]) -> Result<Vec<Run>> {
    let profiles = Api::<WorkloadProfile>::namespaced(client.clone(), namespace);
    let name = WorkloadProfile::name_for(workload);
    let mut conflicts = 0;
    loop {
        let stored = profiles.get_opt(&name).await?;
        let exists = stored.is_some();
        let blank = WorkloadProfileSpec { workload: workload.into(), ..Default::default() };
        let mut profile = stored.unwrap_or_else(|| WorkloadProfile::new(&name, blank));
        ensure!(profile.spec.workload == workload, "the profile {name} belongs to another workload");
        let before = profile.spec.clone();
        let added = merge(&mut profile.spec, runs).with_context(|| format!("the profile {name}"))?;
        let written = match exists {
            _ if profile.spec == before => return Ok(added),
            true => profiles.replace(&name, &as_foresize(), &profile).await,
            false => profiles.create(&as_foresize(), &profile).await,
        };
        match written {
            Err(kube::Error::Api(status)) if status.code == 409 && conflicts < MAX_CONFLICTS => conflicts += 1,
            written => return Ok(written.map(|_| added)?),
        }
    }
}

fn merge(profile: &mut WorkloadProfileSpec, runs: &[Run]) -> Result<Vec<Run>> {
    let stored = history::runs_in(&profile.history)?;
    let ids = |runs: &[Run]| runs.iter().filter_map(|run| run.id.clone()).collect::<BTreeSet<_>>();
    let is_among = |ids: &BTreeSet<String>, run: &Run| run.id.as_ref().is_some_and(|id| ids.contains(id));

    // One account of each run that is offered, in the order of the offer, since that is the order of undated runs.
    let (mut offered, mut places) = (Vec::<Run>::new(), HashMap::new());
    for run in runs {
        let known = stored.iter().find(|known| known.id == run.id && run.id.is_some());
        let first = known.or_else(|| stored.iter().find(|known| known.is_same(run))).unwrap_or(run);
        let place = first.id.clone().map_or(offered.len(), |id| *places.entry(id).or_insert(offered.len()));
        offered.extend((place == offered.len()).then(|| first.clone()));
        offered[place] = absorbed(&offered[place], run);
    }
    let (known, is_offered) = (ids(&stored), ids(&offered));
    let history = History::new(stored.iter().filter(|run| !is_among(&is_offered, run)).chain(&offered).cloned());
    let kept = ids(&history);
    let is_unseen =
        |run: &Run| run.finished_at.map_or_else(|| is_among(&kept, run), |end| Some(end) > profile.forgotten_until);
    let (again, new): (Vec<_>, Vec<_>) = offered.into_iter().partition(|run| is_among(&known, run));
    let added: Vec<Run> = new.into_iter().filter(|run| is_unseen(run) || is_among(&kept, run)).collect();
    if added.is_empty() && again.iter().all(|run| stored.contains(run)) {
        return Ok(added);
    }
    let saved: f64 = added.iter().filter(|run| is_unseen(run)).filter_map(|run| run.saved_usd).sum();

    let csv = history::to_csv(&history);
    history::runs_in(&csv).context("its history would become unreadable")?;
    profile.history = csv;
    profile.forgotten_until = profile.forgotten_until.max(history.forgotten_until());
    profile.saved_usd = units::rounded(profile.saved_usd + saved, 6);
    Ok(added)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Outcome, Size};

    fn runs(count: i64, dated: bool) -> Vec<Run> {
        let run = |index: i64| Run {
            id: Some(format!("run-{index}")),
            finished_at: Timestamp::from_second(index).ok().filter(|_| dated),
            saved_usd: Some(1.0),
            ..Run::new(Size::new(1 + (index % 7) as u32, 2, 4096), 60.0, Outcome::Succeeded)
        };
        (0..count).map(run).collect()
    }

    fn profile() -> WorkloadProfileSpec {
        WorkloadProfileSpec { workload: "etl".into(), ..Default::default() }
    }

    #[test]
    fn a_run_counts_once_even_after_it_has_left_the_history() {
        let mut profile = profile();
        for run in runs(80, true).chunks(1).chain(runs(80, true).chunks(3)) {
            merge(&mut profile, run).unwrap();
        }
        assert_eq!(profile.saved_usd, 80.0);
        assert_eq!(history::runs_in(&profile.history).unwrap().len(), History::CAPACITY);
    }

    #[test]
    fn importing_twice_changes_nothing() {
        for dated in [true, false] {
            let mut profile = profile();
            merge(&mut profile, &runs(120, dated)).unwrap();
            let once = profile.clone();
            assert_eq!(merge(&mut profile, &runs(120, dated)).unwrap(), []);
            assert_eq!(profile, once);
        }
    }

    #[test]
    fn an_unreadable_history_is_not_overwritten() {
        let mut profile = WorkloadProfileSpec { history: "notes".into(), ..profile() };
        assert!(merge(&mut profile, &runs(1, true)).is_err());
        assert_eq!(profile.history, "notes");
    }
}
