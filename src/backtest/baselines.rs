//! What people predict with when they have no model.

use crate::{domain::Run, models::statistics};

/// From a workload's successful runs, of which there is at least one, to a later run's seconds.
type Baseline = fn(&[&Run], &Run) -> f64;

pub const BASELINES: [(&str, Baseline); 3] = [("last run", last), ("nearest run", nearest), ("Amdahl's law", amdahl)];

fn last(past: &[&Run], _: &Run) -> f64 {
    past[past.len() - 1].runtime_s
}

/// The median of the runs that differ least in size, input and settings.
fn nearest(past: &[&Run], next: &Run) -> f64 {
    let distance = |run: &Run| {
        let (ours, theirs) = (&run.circumstances.settings, &next.circumstances.settings);
        let ratios = [run.size.total_cores() / next.size.total_cores(), run.size.total_gib() / next.size.total_gib()];
        let changed = ours.iter().filter(|(key, value)| theirs.get(*key) != Some(value)).count();
        ratios.into_iter().chain([growth(run, next)]).map(|ratio| ratio.ln().abs()).sum::<f64>() + 0.2 * changed as f64
    };
    let least = past.iter().map(|run| distance(run)).fold(f64::INFINITY, f64::min);
    let seconds = past.iter().filter(|run| distance(run) <= least).map(|run| run.runtime_s);
    statistics::median(seconds.collect()).unwrap_or_default()
}

/// A fixed time plus work that is shared by the cores and grows with the input, by least squares.
fn amdahl(past: &[&Run], next: &Run) -> f64 {
    let load = |run: &Run| 1.0 / (growth(run, next) * run.size.total_cores());
    let mean = |of: &dyn Fn(&Run) -> f64| statistics::mean(past.iter().map(|run| of(run))).unwrap_or_default();
    let (usual_load, usual_s) = (mean(&load), mean(&|run| run.runtime_s));
    let variance = mean(&|run| (load(run) / usual_load - 1.0).powi(2));
    let covariance = mean(&|run| (load(run) / usual_load - 1.0) * (run.runtime_s / usual_s - 1.0));
    let parallel_share = if variance > 1e-9 { (covariance / variance).clamp(0.0, 1.0) } else { 1.0 };
    usual_s * (1.0 - parallel_share + parallel_share * load(next) / usual_load)
}

fn growth(run: &Run, next: &Run) -> f64 {
    next.circumstances.input_over(&run.circumstances).unwrap_or(1.0)
}
