//! The models' predictions, corrected by what measurements say of sizes that have not run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{Question, guardrails::Guardrails, lessons, prospect::CUT_RISK, replay::Replay};
use crate::{
    domain::{Memory, Run, Setup, Size},
    models::{Candidate, Prediction, Predictor},
};

pub struct Predictions {
    pub setups: BTreeMap<Setup, Prediction>,
    /// The seconds that each past run would have taken as submitted.
    pub as_submitted: Vec<f64>,
}

/// In one pass, which needs a run that has succeeded.
///
/// Also predicts the submitted setup, and those that have succeeded: they show how much of an interval is noise.
pub fn predict(
    predictor: Predictor,
    question: &Question,
    history: &[Run],
    guardrails: &Guardrails,
    successes: &BTreeMap<Setup, usize>,
    setups: impl Iterator<Item = Setup>,
) -> Result<Predictions> {
    let submitted = question.shape.submitted;
    let setups: BTreeSet<Setup> = setups.chain(successes.keys().copied()).chain([submitted.into()]).collect();
    // The model expects less heap to be slower and likelier to fail. Where the heap is measured to be ample, it is
    // asked for the runtime with the least that has succeeded, and for the risk with as much as was submitted.
    let stand_ins = |setup: Setup| {
        let size = setup.size;
        let with = |memory: Memory| Setup { size: Size { memory, ..size }, ..setup };
        let (vouched, uncut) =
            (with(guardrails.vouched_heap(size)), with(question.shape.proportional_heap(size).max(size.memory)));
        if !guardrails.is_ample(size) {
            return [setup; 2];
        }
        let is_alike = size.memory < vouched.size.memory || guardrails.is_ample(vouched.size);
        [if is_alike && !successes.contains_key(&setup) { vouched } else { setup }, uncut]
    };
    let setups: BTreeMap<Setup, [Setup; 2]> = setups.into_iter().map(|setup| (setup, stand_ins(setup))).collect();
    let asked: BTreeSet<Setup> = setups.values().flatten().copied().collect();

    let tuned: Vec<_> = asked.iter().map(|setup| (setup.size, question.tuned(setup.tuning))).collect();
    let untuned: Vec<_> = history.iter().map(|run| (submitted, question.untuned(run))).collect();
    let candidates: Vec<_> =
        tuned.iter().chain(&untuned).map(|(size, circumstances)| Candidate { size: *size, circumstances }).collect();
    let answers = predictor.predict(&lessons::telling(history), &candidates)?.unwrap_or_default();
    let as_submitted = answers.iter().skip(asked.len()).map(|answer| answer.runtime.median().exp()).collect();
    let answers: BTreeMap<Setup, Prediction> = asked.into_iter().zip(answers).collect();

    let (replay, has_spare_heap) = (Replay::of(question, history), guardrails.has_spare_heap());
    let corrected = |(setup, [timed, uncut]): (Setup, [Setup; 2])| {
        let mut runtime = answers[&timed].runtime;
        let speaks = |replay: &&Replay| replay.setup.tuning == timed.tuning && !successes.contains_key(&timed);
        if let Some(replay) = replay.as_ref().filter(speaks) {
            runtime = replay.blend(timed, runtime, answers[&replay.setup].runtime);
        }
        // With memory to spare there is no cliff to get over, so a job gains no more than its cores would explain.
        if has_spare_heap && timed.size.exceeds(submitted) && timed.tuning.is_empty() && !successes.contains_key(&timed)
        {
            let speed_up = (timed.size.total_cores() / submitted.total_cores()).ln().max(0.0);
            runtime = runtime.at_least(answers[&submitted.into()].runtime.shifted(-speed_up));
        }
        let failure = answers[&uncut].failure.min(answers[&timed].failure)
            + if timed.size.memory > setup.size.memory { CUT_RISK } else { 0.0 };
        (setup, Prediction { runtime, failure })
    };
    Ok(Predictions { setups: setups.into_iter().map(corrected).collect(), as_submitted })
}
