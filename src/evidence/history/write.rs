//! From runs to rows.

use std::collections::{BTreeMap, BTreeSet};

use super::{Owner, columns::KNOWN};
use crate::{domain::Run, evidence::table};

const REQUIRED: [&str; 4] = ["executors", "executor_cores", "executor_memory", "runtime_s"];

/// The header, then a row for each run. Columns that no run fills are left out.
pub fn rows<'a>(runs: impl IntoIterator<Item = (&'a Owner, &'a Run)>) -> Vec<Vec<String>> {
    table(runs.into_iter().map(|(owner, run)| cells(Some(owner), run)).collect(), Some("workload"))
}

/// One workload's runs, without the columns that would name it on every row.
pub fn to_csv(runs: &[Run]) -> String {
    let mut csv = Vec::new();
    table::write(&mut csv, table(runs.iter().map(|run| cells(None, run)).collect(), None))
        .expect("memory takes any write");
    String::from_utf8(csv).expect("the cells were text")
}

fn table(cells: Vec<BTreeMap<String, String>>, also_required: Option<&str>) -> Vec<Vec<String>> {
    let filled: BTreeSet<&str> =
        cells.iter().flat_map(BTreeMap::keys).map(String::as_str).chain(REQUIRED).chain(also_required).collect();
    let known = KNOWN.into_iter().filter(|name| filled.contains(name));
    let header: Vec<&str> = known.chain(filled.iter().copied().filter(|name| !KNOWN.contains(name))).collect();
    let row = |cells: &BTreeMap<String, String>| {
        header.iter().map(|name| cells.get(*name).cloned().unwrap_or_default()).collect()
    };
    [header.iter().copied().map(str::to_owned).collect()].into_iter().chain(cells.iter().map(row)).collect()
}

fn cells(owner: Option<&Owner>, run: &Run) -> BTreeMap<String, String> {
    fn shown(value: Option<impl ToString>) -> Option<String> {
        value.map(|value| value.to_string())
    }
    let known: [Option<String>; KNOWN.len()] = [
        owner.and_then(|owner| owner.namespace.clone()),
        owner.map(|owner| owner.workload.clone()),
        run.id.clone(),
        shown(run.finished_at),
        shown(Some(run.size.executors)),
        shown(Some(run.size.cores)),
        shown(Some(run.size.memory)),
        shown(run.circumstances.input_bytes),
        run.circumstances.build.clone(),
        shown(Some(run.runtime_s)),
        shown(Some(run.outcome)),
        shown(Some(run.troubles).filter(|troubles| !troubles.is_empty())),
        shown(Some(&run.stages).filter(|stages| !stages.is_empty())),
        shown(run.predicted.map(|predicted| predicted.runtime_s)),
        shown(run.predicted.map(|predicted| predicted.low_s)),
        shown(run.predicted.map(|predicted| predicted.high_s)),
        shown(run.saved_usd),
    ];
    (KNOWN.into_iter().zip(known).filter_map(|(name, cell)| Some((name.to_owned(), cell?))))
        .chain(run.circumstances.settings.clone())
        .chain(run.metrics.iter().map(|(name, value)| (format!("metric.{name}"), value.to_string())))
        .collect()
}
