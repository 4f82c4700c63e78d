//! Where a job's code or data changed so much that earlier runtimes mislead.
//!
//! It takes a repeat to show that: a surprise at a new size may be due to the size.

use std::borrow::Cow;

use super::{History, Run};

/// A run is a surprise if its log runtime lies this far outside what was to be expected.
const SURPRISE: f64 = 0.2;
/// Inputs within this ratio count as the same.
const SAME_INPUT: f64 = 1.15;

/// The runs since the last change, and the setups that only ever failed before it: those are cheaper to believe than
/// to repeat.
pub fn current(runs: &[Run]) -> Cow<'_, [Run]> {
    // So many runs with no date are a study, whose order means nothing.
    if runs.len() > History::CAPACITY && runs.iter().any(|run| run.finished_at.is_none()) {
        return runs.into();
    }
    let (older, recent) = runs.split_at(runs.len().saturating_sub(History::CAPACITY));
    let Some(start) = (1..recent.len()).rev().find(|&start| is_change(&recent[..start], &recent[start..])) else {
        return runs.into();
    };
    let (before, since) = runs.split_at(older.len() + start);
    let stands = |run: &&Run| {
        run.failed() && !recent.iter().any(|other| other.succeeded() && other.written_setup() == run.written_setup())
    };
    before[older.len()..].iter().filter(stands).chain(since).cloned().collect()
}

pub fn ends_in_surprise(runs: &[Run]) -> bool {
    runs.split_last().is_some_and(|(last, before)| direction(before, last) != 0)
}

/// Whether the last run is a surprise at a setup that is well known, so that it says little until it is repeated.
pub fn ends_in_straggler(runs: &[Run]) -> bool {
    let Some((last, before)) = runs.split_last() else { return false };
    direction(before, last) != 0 && before.iter().filter(|earlier| is_repeat(earlier, last)).count() > 1
}

/// Whether every repeat since has been a surprise in one direction. One could be a straggler, and so could the one run
/// that it is compared with, unless the job is known to have been rebuilt.
fn is_change(before: &[Run], since: &[Run]) -> bool {
    let (first, direction) = (&since[0], direction(before, &since[0]));
    let repeats = |runs: &[Run]| runs.iter().filter_map(|run| surprise(before, run)).collect::<Vec<_>>();
    if direction == 0 || repeats(since).iter().any(|other| *other != direction) {
        return false;
    }
    let witnesses = before.iter().filter(|earlier| since.iter().any(|run| is_repeat(earlier, run))).count();
    let was_rebuilt = before.iter().rfind(|run| run.succeeded()).is_some_and(|old| {
        let was_stable = before.iter().filter(|run| run.circumstances.build == old.circumstances.build).count() > 1;
        first.circumstances.is_rebuild_of(&old.circumstances) && (was_stable || witnesses > 0)
    });
    was_rebuilt || witnesses > 1 && !repeats(&since[1..]).is_empty()
}

/// 1 if a run was surprisingly slow, -1 if surprisingly fast, and else 0.
fn direction(before: &[Run], run: &Run) -> i8 {
    // A slow drift that the models have followed is no surprise.
    let was_foreseen = run.score().is_some_and(|(error, _)| error < SURPRISE);
    if was_foreseen { 0 } else { surprise(before, run).unwrap_or_else(|| astonishment(run)) }
}

/// The same against the interval that was predicted for it.
fn astonishment(run: &Run) -> i8 {
    let predicted = run.predicted.filter(|_| run.succeeded());
    predicted.map_or(0, |predicted| outside(run.runtime_s, predicted.low_s, predicted.high_s))
}

/// The same against the runs that it repeats, if there are any.
fn surprise(before: &[Run], run: &Run) -> Option<i8> {
    let seconds = || before.iter().filter(|earlier| is_repeat(earlier, run)).map(|earlier| earlier.runtime_s);
    Some(outside(run.runtime_s, seconds().reduce(f64::min)?, seconds().reduce(f64::max)?))
}

fn outside(seconds: f64, low: f64, high: f64) -> i8 {
    i8::from((seconds / high).ln() > SURPRISE) - i8::from((low / seconds).ln() > SURPRISE)
}

fn is_repeat(earlier: &Run, run: &Run) -> bool {
    let (then, now) = (&earlier.circumstances, &run.circumstances);
    let has_same_input = || now.input_over(then).is_none_or(|ratio| ratio.max(ratio.recip()) <= SAME_INPUT);
    let is_smooth = |run: &Run| run.succeeded() && run.troubles.is_empty();
    earlier.size == run.size
        && is_smooth(earlier)
        && is_smooth(run)
        && has_same_input()
        && then.settings == now.settings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Outcome, Size};

    fn runs(seconds: &[u32]) -> Vec<Run> {
        seconds.iter().map(|&seconds| Run::new(Size::new(4, 2, 4096), seconds.into(), Outcome::Succeeded)).collect()
    }

    #[test]
    fn two_surprises_start_an_era_and_one_does_not() {
        assert_eq!(*current(&runs(&[100, 104, 98, 200, 205, 199])), runs(&[200, 205, 199]));
        assert_eq!(*current(&runs(&[100, 104, 200, 205, 60, 62])), runs(&[60, 62]));
        for steady in [&[100, 104, 200][..], &[100, 104, 200, 205, 101], &[200, 100, 104, 98], &[100, 104, 200, 50]] {
            assert_eq!(*current(&runs(steady)), runs(steady));
        }
    }

    #[test]
    fn a_setting_that_failed_is_remembered_across_a_change() {
        let mut history = runs(&[100, 104, 50, 200, 205]);
        history[2].outcome = Outcome::Oom;
        assert_eq!(current(&history).len(), 2);
        history[2].circumstances.settings.insert("spark.sql.shuffle.partitions".into(), "100".into());
        assert_eq!(*current(&history), history[2..]);
    }

    #[test]
    fn a_weekend_that_has_been_seen_is_no_surprise() {
        let weeks = runs(&[100, 101, 99, 100, 102, 40, 41].repeat(2));
        assert_eq!(*current(&weeks), weeks);
    }

    #[test]
    fn a_new_build_needs_only_one_and_a_larger_input_explains_them() {
        let mut history = runs(&[100, 104, 200]);
        history.iter_mut().zip(["a", "a", "b"]).for_each(|(run, build)| run.circumstances.build = Some(build.into()));
        assert_eq!(current(&history).len(), 1);
        let mut history = runs(&[100, 104, 200, 205]);
        history.iter_mut().for_each(|run| run.circumstances.input_bytes = Some(run.runtime_s as u64));
        assert_eq!(current(&history).len(), 4);
    }
}
