use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use jiff::Timestamp;

use super::{Run, metric};

/// A workload's runs, oldest first and bounded.
///
/// A settled workload repeats one size, which would soon push out everything that its trials taught. So beyond the
/// newest runs, the history forgets repeats first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    runs: Vec<Run>,
    forgotten_until: Option<Timestamp>,
}

impl History {
    pub const CAPACITY: usize = 50;
    const ALWAYS_KEPT: usize = 20;

    pub fn new(runs: impl IntoIterator<Item = Run>) -> Self {
        let runs = Self::unbounded(runs);
        let kept = most_telling(&runs);
        let (runs, forgotten): (Vec<_>, Vec<_>) = runs.into_iter().zip(kept).partition(|(_, kept)| *kept);
        Self {
            runs: runs.into_iter().map(|(run, _)| run).collect(),
            forgotten_until: forgotten.iter().filter_map(|(run, _)| run.finished_at).max(),
        }
    }

    /// Orders `runs` by their end, with undated ones first, and merges the accounts of each run. Of those with
    /// one id, the last has the say.
    pub fn unbounded(runs: impl IntoIterator<Item = Run>) -> Vec<Run> {
        let (mut places, mut merged) = (BTreeMap::new(), Vec::<Run>::new());
        for mut run in runs {
            let place = run.id.clone().map_or(merged.len(), |id| *places.entry(id).or_insert(merged.len()));
            match merged.get_mut(place) {
                Some(earlier) => {
                    run.absorb(earlier);
                    *earlier = run;
                }
                None => merged.push(run),
            }
        }
        let mut runs = merged;
        runs.sort_by_key(|run| run.finished_at);
        runs.dedup_by(|later, earlier| {
            let is_same = later.is_same(earlier);
            if is_same && later.has_numbered_uid() {
                std::mem::swap(later, earlier);
            }
            is_same.then(|| earlier.absorb(later)).is_some()
        });
        runs
    }

    /// The end of the newest run that did not fit.
    pub fn forgotten_until(&self) -> Option<Timestamp> {
        self.forgotten_until
    }
}

impl Deref for History {
    type Target = [Run];

    fn deref(&self) -> &[Run] {
        &self.runs
    }
}

/// Marks the runs to keep: the newest and the extremes, then the latest of each setup and result with shortages first,
/// then their second latest, and so on.
fn most_telling(runs: &[Run]) -> Vec<bool> {
    if runs.len() <= History::CAPACITY {
        return vec![true; runs.len()];
    }
    let extremes = extremes(runs);
    let mut repeats = BTreeMap::new();
    let mut ranked = Vec::new();
    for (age, (index, run)) in runs.iter().enumerate().rev().enumerate() {
        let repeat = repeats.entry((run.written_setup(), run.succeeded(), run.troubles)).or_insert(0);
        *repeat += 1;
        let is_essential = age < History::ALWAYS_KEPT || extremes.contains(&index);
        ranked.push(((!is_essential).then_some((*repeat, !run.was_starved())), Reverse(index)));
    }
    ranked.sort_unstable();
    let mut kept = vec![false; runs.len()];
    for (_, Reverse(index)) in ranked.into_iter().take(History::CAPACITY) {
        kept[index] = true;
    }
    kept
}

/// The runs that set a record for their demands, and the first that was measured. Memory is cut by these, so a
/// month-end must not be forgotten among the days that follow it.
fn extremes(runs: &[Run]) -> BTreeSet<usize> {
    let demands: [fn(&Run) -> Option<f64>; 12] = [
        |run| Some(run.metric(metric::PEAK_UNIFIED_MIB)? / f64::from(run.size.cores)),
        |run| Some(run.metric(metric::PEAK_STORAGE_MIB)? * f64::from(run.size.executors)),
        |run| run.metric(metric::PEAK_TASK_MIB),
        |run| run.metric(metric::HELD_HEAP_MIB).or(run.metric(metric::PEAK_HEAP_MIB)),
        |run| Some(run.metric(metric::WORKING_SET_MIB)? - run.metric(metric::PEAK_HEAP_MIB)?),
        |run| run.metric(metric::DRIVER_HEAP_MIB),
        |run| run.metric(metric::SHUFFLE_BYTES),
        |run| run.metric(metric::SPILL_BYTES),
        |run| run.metric(metric::GC_SHARE),
        |run| Some(run.circumstances.input_bytes? as f64),
        |run| (run.succeeded() && run.metric(metric::PEAK_UNIFIED_MIB).is_none()).then_some(run.runtime_s),
        |run| run.metric(metric::PEAK_UNIFIED_MIB).and(Some(-run.finished_at?.as_second() as f64)),
    ];
    let record = |demand: fn(&Run) -> Option<f64>| {
        let known = runs.iter().enumerate().filter_map(|(index, run)| Some((index, demand(run)?)));
        known.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    };
    demands.into_iter().filter_map(record).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Outcome, Size};

    fn run(second: i64, executors: u32) -> Run {
        Run {
            id: Some(second.to_string()),
            finished_at: Timestamp::from_second(second).ok(),
            ..Run::new(Size::new(executors, 2, 4096), 60.0, Outcome::Succeeded)
        }
    }

    #[test]
    fn early_trials_outlive_a_long_streak_at_one_size() {
        let history = History::new((0..500).map(|second| run(second, if second < 5 { 10 + second as u32 } else { 4 })));
        assert_eq!(history.len(), History::CAPACITY);
        assert_eq!(history[..6].iter().map(|run| run.size.executors).collect::<Vec<_>>(), [10, 11, 12, 13, 14, 4]);
        assert_eq!(history.last(), Some(&run(499, 4)));
        assert_eq!(history.forgotten_until(), Timestamp::from_second(454).ok());
    }

    #[test]
    fn the_largest_peak_and_the_first_measurement_are_never_forgotten() {
        let measured = |second| {
            let peak = if second == 7 { 3000.0 } else { 100.0 };
            Run { metrics: [(metric::PEAK_UNIFIED_MIB.into(), peak)].into(), ..run(second, 4) }
        };
        let history = (0..300)
            .fold(History::default(), |so_far, second| History::new(so_far.iter().cloned().chain([measured(second)])));
        assert_eq!(history[..2], [measured(0), measured(7)]);
    }

    #[test]
    fn runs_are_ordered_by_their_end_and_counted_once() {
        assert_eq!(*History::new([run(2, 4), run(1, 4), run(2, 8)]), [run(1, 4), run(2, 8)]);
    }

    #[test]
    fn the_operators_account_of_a_run_outweighs_its_logs() {
        let logged = |outcome| Run { outcome, metrics: [(metric::TASK_S.into(), 5.0)].into(), ..run(100, 4) };
        for id in ["100", "0f8fad5b-d9cb-469f-a165-70867728950e-0"] {
            for (log, outcome) in [(Outcome::Unfinished, Outcome::Oom), (Outcome::Succeeded, Outcome::Unfinished)] {
                let recorded = Run { id: Some(id.into()), outcome, ..run(103, 4) };
                let expected = Run { metrics: logged(log).metrics, ..recorded.clone() };
                assert_eq!(*History::new([logged(log), recorded]), [expected]);
            }
        }
    }
}
