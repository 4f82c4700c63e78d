//! Where a job's code or data changed so much that earlier runtimes mislead.
//!
//! Only a repeat can show that: a surprise at a new size may be due to the size.

use std::borrow::Cow;

use super::{History, Run};

/// A repeat is a surprise if its log runtime lies this far outside all that came before.
const SURPRISE: f64 = 0.2;
/// Inputs within this ratio count as the same.
const SAME_INPUT: f64 = 1.15;

/// The runs since the last change, and the failures before it: those are cheaper to believe than to repeat.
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
    before[older.len()..].iter().filter(|run| run.failed()).chain(since).cloned().collect()
}

/// Whether every repeat since has been a surprise in one direction. One could be a straggler, and so could the one run
/// that it is compared with, unless the job is known to have been rebuilt.
fn is_change(before: &[Run], since: &[Run]) -> bool {
    let Some(direction) = surprise(before, &since[0]).filter(|direction| *direction != 0) else { return false };
    let repeats = || since.iter().filter_map(|run| surprise(before, run));
    let witnesses = || before.iter().filter(|earlier| since.iter().any(|run| is_repeat(earlier, run)));
    let was_rebuilt = witnesses().all(|earlier| since[0].circumstances.is_rebuild_of(&earlier.circumstances));
    repeats().all(|other| other == direction) && witnesses().count() >= 2 && (was_rebuilt || repeats().count() >= 2)
}

/// 1 for slower, -1 for faster, and `None` if the run repeats nothing.
fn surprise(before: &[Run], run: &Run) -> Option<i8> {
    let ratios =
        before.iter().filter(|earlier| is_repeat(earlier, run)).map(|earlier| run.runtime_s / earlier.runtime_s);
    ratios
        .map(|ratio| i8::from(ratio.ln() > SURPRISE) - i8::from(ratio.ln() < -SURPRISE))
        .reduce(|a, b| if a == b { a } else { 0 })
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
