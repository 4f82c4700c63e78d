//! History files with one more column, `job`, which names an application on one input.

use std::{collections::BTreeMap, env, path::Path};

use foresize::{
    domain::{Circumstances, Run},
    evidence::history,
};

pub const VARIABLE: &str = "FORESIZE_DATA";
pub const SIZES: [&str; 3] = ["scout", "c3o", "tpcxbb-sizes"];
pub const SETTINGS: [&str; 4] = ["scout", "c3o", "tpcxbb-settings", "tuneful"];

/// The runs of each job of each application.
fn read(set: &str) -> BTreeMap<String, BTreeMap<String, Vec<Run>>> {
    let path = Path::new(&env::var_os(VARIABLE).unwrap()).join(format!("spark/{set}.csv"));
    let mut rows = Vec::new();
    let header = history::read(&path, |columns, row| {
        rows.push((columns.owner(row)?.workload, row.cells(), columns.run(row)?));
        Ok(())
    });
    let job = header.unwrap().columns.iter().position(|name| name == "job").unwrap();
    let mut applications = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (application, cells, run) in rows {
        applications.entry(application).or_default().entry(cells[job].clone()).or_default().push(run);
    }
    applications
}

/// Each job as a workload that declares nothing, and the number of its application.
pub fn jobs(set: &str) -> (Vec<(String, Vec<Run>)>, Vec<usize>) {
    let plain =
        |runs: Vec<Run>| runs.into_iter().map(|run| Run { circumstances: Circumstances::default(), ..run }).collect();
    let numbered = read(set).into_values().enumerate();
    numbered.flat_map(|(number, jobs)| jobs.into_iter().map(move |(name, runs)| ((name, plain(runs)), number))).unzip()
}

/// Each application as one workload, with its inputs, parameters and settings.
pub fn applications(set: &str) -> Vec<(String, Vec<Run>)> {
    read(set).into_iter().map(|(name, jobs)| (name, jobs.into_values().flatten().collect())).collect()
}
