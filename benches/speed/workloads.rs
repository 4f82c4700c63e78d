//! Generated workloads that are as costly to size and to store as real ones get.

use std::ops::Range;

use foresize::{
    domain::{Estimate, History, Outcome, Run, Size, metric, units},
    evidence::{history, history::Owner, table},
};
use jiff::Timestamp;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::{SUBMITTED, annotated, kubeflow};

const MEASURED: [(&str, f64); 20] = [
    (metric::EXECUTOR_S, 20_000.0),
    (metric::PEAK_EXECUTORS, 20.0),
    (metric::TASK_S, 30_000.0),
    (metric::SERIAL_SHARE, 0.2),
    (metric::SHUFFLE_BYTES, 5e10),
    (metric::SPILL_BYTES, 0.0),
    (metric::GC_SHARE, 0.03),
    (metric::HEAP_SAMPLES, 90.0),
    (metric::PEAK_UNIFIED_MIB, 1100.0),
    (metric::PEAK_STORAGE_MIB, 30.0),
    (metric::PEAK_TASK_MIB, 200.0),
    (metric::PEAK_HEAP_MIB, 5000.0),
    (metric::HELD_HEAP_MIB, 2000.0),
    (metric::DRIVER_HEAP_MIB, 500.0),
    (metric::POD_SAMPLES, 60.0),
    (metric::WORKING_SET_MIB, 7000.0),
    (metric::CPU_S, 25_000.0),
    (metric::THROTTLED_SHARE, 0.05),
    (metric::NETWORK_MIB, 200_000.0),
    (metric::DISK_MIB, 60_000.0),
];

/// A full history as the operator records it from every source, with a failure and many sizes, since those lengthen the shortlist.
pub fn history(seed: u64) -> Vec<Run> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let run = |index: usize| {
        let size = Size { executors: rng.random_range(4..=30), ..SUBMITTED };
        let usual = 200.0 + 30_000.0 / size.total_cores().min(50.0);
        let outcome = if index == 3 { Outcome::Failed } else { Outcome::Succeeded };
        let mut run = Run {
            id: Some(format!("{:036x}", rng.random::<u128>())),
            finished_at: Timestamp::from_second(1_767_225_600 + 86_400 * index as i64).ok(),
            predicted: Some(Estimate { runtime_s: usual, low_s: 0.93 * usual, high_s: 1.07 * usual }.rounded()),
            saved_usd: Some(f64::from(rng.random_range(1..999_999)) / 1e6),
            ..Run::new(size, (usual * rng.random_range(0.95..1.05)).round(), outcome)
        };
        let settings = [("spark.driver.cores", "1"), ("spark.driver.memory", "1g")];
        run.circumstances.settings.extend(settings.map(|(key, value)| (key.into(), value.into())));
        run.circumstances.input_bytes = Some(rng.random_range(90 << 30..110 << 30));
        let [few, many] = [20.0, 90.0].map(|seconds: f64| rng.random_range(seconds..2.0 * seconds).round());
        run.stages =
            format!("1x2.31/2.31+12x{few}/{many}+48x{few}/{many}+200x{few}/{many}+413x4.72/{few}").parse().unwrap();
        for (name, usual) in MEASURED {
            let value = usual * rng.random_range(0.8..1.2);
            run.metrics.insert(name.into(), units::rounded(value, if usual < 1.0 { 3 } else { 0 }));
        }
        run
    };
    (0..History::CAPACITY).map(run).collect()
}

pub fn histories(workloads: Range<u64>) -> String {
    let owned: Vec<_> = workloads
        .map(|index| (Owner { workload: format!("workload-{index}"), namespace: None }, history(index)))
        .collect();
    let mut csv = Vec::new();
    table::write(
        &mut csv,
        history::rows(owned.iter().flat_map(|(owner, runs)| runs.iter().map(move |run| (owner, run)))),
    )
    .unwrap();
    String::from_utf8(csv).unwrap()
}

pub fn job(index: u64) -> Value {
    annotated(kubeflow("job", json!({})), json!({"foresize.dev/workload": format!("workload-{index}")}))
}

/// A node with room for larger pods, which lengthens the shortlist too.
pub fn node() -> Value {
    crate::support::node("256Gi")
}
