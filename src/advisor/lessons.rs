//! What a workload's runs have settled, whatever the model now predicts.

use std::{borrow::Cow, collections::BTreeMap};

use super::Question;
use crate::domain::{Outcome, Run, Setup, Size, Trouble, era};

/// A setup is judged by this many of its latest runs.
const RECENT: usize = 4;

/// The setups that failed or ran late.
pub struct Shunned {
    setups: Vec<Setup>,
    /// Their sizes, unless one that is no larger has been fine.
    too_small: Vec<Size>,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Fine,
    Late,
    Failed,
}

/// How many times each setup has succeeded.
pub fn successes(question: &Question, history: &[Run]) -> BTreeMap<Setup, usize> {
    let mut successes = BTreeMap::new();
    for run in history.iter().filter(|run| run.succeeded()) {
        *successes.entry(question.setup_of(run)).or_default() += 1;
    }
    successes
}

/// Why the next run should repeat an earlier one: only that can show whether the job has changed.
pub fn pause(question: &Question, history: &[Run]) -> Option<&'static str> {
    let [.., before, last] = history else { return None };
    // A job that is rebuilt for every run would otherwise never get a trial.
    let was_stable = !last.circumstances.is_rebuild_of(&before.circumstances);
    match question.circumstances.is_rebuild_of(&last.circumstances) && was_stable {
        true => Some("this is the first run of a new build"),
        false => era::ends_in_surprise(history).then_some("the last run was a surprise"),
    }
}

/// What went wrong in the latest run, if anything did.
pub fn setback(history: &[Run]) -> Option<&'static str> {
    let has_failed = history.iter().rfind(|run| run.outcome != Outcome::Unfinished).is_some_and(Run::failed);
    let was_starved = history.last().is_some_and(Run::was_starved);
    has_failed.then_some("the last run failed").or(was_starved.then_some("the last run lost work to a shortage"))
}

impl Shunned {
    /// `as_submitted` has the seconds that each run would have taken at the submitted size.
    pub fn new(question: &Question, history: &[Run], as_submitted: &[f64]) -> Self {
        let is_submitted = |run: &Run| question.setup_of(run) == question.shape.submitted.into();
        let mut verdicts: BTreeMap<Setup, Vec<Verdict>> = BTreeMap::new();
        let mut latest = Verdict::Fine;
        for (index, (run, &usual)) in history.iter().zip(as_submitted).enumerate() {
            // When even the submitted size misses the deadline, a faster size is not to blame for missing it too.
            let limit = question.goal.limit.seconds(usual).max(usual);
            latest = match run.outcome {
                Outcome::Failed | Outcome::Oom => Verdict::Failed,
                _ if run.troubles.iter().any(Trouble::is_interruption) => Verdict::Fine,
                _ if (run.runtime_s > limit || is_short_of_size(run)) && !is_submitted(run) => Verdict::Late,
                Outcome::Unfinished => continue,
                Outcome::Succeeded => Verdict::Fine,
            };
            if is_telling(run) && !is_excused(&history[index..], is_submitted) {
                verdicts.entry(question.setup_of(run)).or_default().push(latest);
            }
        }

        let mut shunned: Vec<Setup> =
            verdicts.iter().filter(|(_, verdicts)| condemn(verdicts)).map(|(setup, _)| *setup).collect();
        shunned.extend(history.last().filter(|_| latest == Verdict::Late).map(|run| question.setup_of(run)));
        let fine: Vec<Size> =
            verdicts.keys().filter(|setup| !shunned.contains(setup)).map(|setup| setup.size).collect();
        let too_small =
            shunned.iter().map(|setup| setup.size).filter(|size| !fine.iter().any(|fine| size.covers(*fine)));
        Self { too_small: too_small.collect(), setups: shunned }
    }

    /// Every untried setup that is no larger than a size that was too small is out too.
    pub fn rule_out(&self, setup: Setup, is_untried: bool) -> bool {
        self.setups.contains(&setup) || is_untried && self.too_small.iter().any(|small| small.covers(setup.size))
    }
}

/// The runs that say something about their size. A failure does not if it was due to a lost node, a bug, or memory
/// that is sized on its own.
pub fn telling(history: &[Run]) -> Cow<'_, [Run]> {
    match history.iter().all(is_telling) {
        true => history.into(),
        false => history.iter().filter(|run| is_telling(run)).cloned().collect(),
    }
}

pub fn is_telling(run: &Run) -> bool {
    !run.failed() || run.troubles.is_empty() || is_short_of_size(run)
}

fn is_short_of_size(run: &Run) -> bool {
    run.troubles.has(Trouble::ExecutorHeap) || run.troubles.has(Trouble::Disk)
}

fn condemn(verdicts: &[Verdict]) -> bool {
    let recent = &verdicts[verdicts.len().saturating_sub(RECENT)..];
    recent.last() == Some(&Verdict::Failed)
        || 2 * recent.iter().filter(|verdict| **verdict != Verdict::Fine).count() > recent.len()
}

/// A failure says nothing about its size if the job went on to fail at the submitted size too.
fn is_excused(from_run: &[Run], is_submitted: impl Fn(&Run) -> bool) -> bool {
    let mut streak = from_run.iter().take_while(|run| run.outcome == Outcome::Failed);
    streak.next().is_some() && streak.any(is_submitted)
}
