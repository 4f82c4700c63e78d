//! How long a job waits for its size, and what the operator costs. An argument picks one benchmark by name.

mod learning;
mod load;
mod logs;
#[path = "../../tests/suite/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;
mod workloads;

use std::{
    env,
    time::{Duration, Instant},
};

use foresize::models::{Predictor, transfer::Pool};
use support::{open, process::Folder};
use workloads::{histories, history, job, node};

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let at = |share: f64| times[((times.len() - 1) as f64 * share) as usize].as_secs_f64() * 1e3;
    println!("{what}: median {:.2} ms, p99 {:.2} ms, most {:.2} ms, of {}", at(0.5), at(0.99), at(1.0), times.len());
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    std::hint::black_box(work());
    started.elapsed()
}

fn decision() {
    let model = &*support::MODEL;
    let mut pool = None;
    let fit = timed(|| pool = Pool::fit(model, (0..512).map(|seed| (seed.to_string(), history(seed)))).unwrap());
    println!("learning from a pool of 512 workloads: {fit:.2?}");
    for (what, peers) in [("alone", None), ("with that pool", pool.as_ref().map(Pool::peers_of_stranger))] {
        let decide = |seed| {
            let (job, history, node) = (job(seed), history(seed), [node()]);
            timed(|| open(&job, &node).unwrap().decide(Predictor { model, peers }, &history, |_| true).unwrap())
        };
        decide(0);
        report(&format!("a fresh decision from 50 runs, {what}"), (1000..2000).map(decide).collect());
    }
}

fn commands() {
    let folder = Folder::new();
    for workloads in [1, 1000] {
        folder.write("history.csv", histories(0..workloads));
        folder.write("jobs.yaml", (0..workloads).map(|index| format!("---\n{}\n", job(index))).collect::<String>());
        for command in ["recommend -f jobs.yaml -o yaml", "predict --input history.csv"] {
            let run = |_| timed(|| folder.foresize(&format!("{command} --history history.csv"), "").ok());
            report(&format!("{command}, {workloads} x 50 runs"), (0..5).map(run).collect());
        }
    }
}

fn main() {
    let only = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let benchmarks: [(&str, fn()); 6] = [
        ("decision", decision),
        ("commands", commands),
        ("load", load::run),
        ("logs", logs::run),
        ("training", learning::training),
        ("funksvd", learning::funk_svd),
    ];
    let picked: Vec<_> = benchmarks.iter().filter(|(name, _)| only.as_ref().is_none_or(|only| only == name)).collect();
    assert!(!picked.is_empty(), "expected one of {:?}", benchmarks.map(|(name, _)| name));
    picked.iter().for_each(|(_, run)| run());
}
