//! Generated workloads that change while they are being sized.

use foresize::{
    api::Decision,
    domain::{Outcome, Run, Size, Trouble, metric},
    models::{generator::Dice, statistics::mean},
};
use serde_json::json;

use crate::support::{SUBMITTED, annotated, kubeflow, node, open, sized};

/// The job as it is for one run.
#[derive(Clone, Copy)]
struct State {
    input: f64,
    work: f64,
    useful_cores: f64,
    gib_per_task: f64,
    image: &'static str,
}

const USUAL: State = State { input: 1.0, work: 1.0, useful_cores: 40.0, gib_per_task: 0.3, image: "job:1" };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Input {
    Declared,
    /// Known afterwards, as from an event log.
    Measured,
    Unknown,
}

fn play(seed: u64, input: Input, state_at: impl Fn(usize) -> State) -> Vec<(Decision, Run)> {
    let (mut dice, mut played) = (Dice::new(seed, 0), Vec::<(Decision, Run)>::new());
    for index in 0..30 {
        let state = state_at(index);
        let bytes = (state.input * 1e10) as u64;
        let declared = json!({"foresize.dev/input-size": (input == Input::Declared).then(|| bytes.to_string())});
        let job = annotated(kubeflow("job", json!({"image": state.image})), declared);
        let history: Vec<Run> = played.iter().map(|(_, run)| run.clone()).collect();
        let (decision, job) = sized(&job, &[node("256Gi")], &history);

        let size: Size = decision.chosen.size;
        let seconds = 100.0 + 20_000.0 * state.work * state.input / size.total_cores().min(state.useful_cores);
        let needed_gib = state.gib_per_task * state.input;
        let mut run = Run::new(size, seconds * dice.normal(0.0, 0.03).exp(), Outcome::Succeeded);
        run.circumstances =
            open(&annotated(job, json!({"foresize.dev/decision": null})), &[]).unwrap().question.circumstances;
        run.circumstances.input_bytes = (input != Input::Unknown).then_some(bytes);
        run.predicted = decision.prediction;
        if size.gib_per_core() < needed_gib {
            run = Run { outcome: Outcome::Oom, runtime_s: seconds / 3.0, ..run };
            run.suffer([Trouble::ExecutorHeap].into_iter().collect());
        } else {
            run.metrics.insert(metric::PEAK_UNIFIED_MIB.into(), 512.0 * needed_gib * f64::from(size.cores));
        }
        played.push((decision, run));
    }
    played
}

/// No three runs in a row miss their intervals, and from three runs after `change` the mean error is under 10%.
#[track_caller]
fn assert_recovers(played: &[(Decision, Run)], change: usize) {
    let story: Vec<_> = played.iter().map(|(_, run)| run.to_string()).collect();
    let has_missed = |(_, run): &(Decision, Run)| run.score().is_none_or(|(_, held)| !held);
    assert!(!played.windows(3).any(|three| three.iter().all(has_missed)), "{story:#?}");
    let errors = played[change + 3..].iter().filter_map(|(_, run)| Some(run.score()?.0));
    assert!(mean(errors).unwrap() < 0.1, "{story:#?}");
    assert!(!played.windows(2).any(|two| two.iter().all(|(_, run)| run.outcome == Outcome::Oom)), "{story:#?}");
}

#[test]
fn an_input_that_grows_tenfold_is_followed_and_never_kills_two_runs_in_a_row() {
    for (seed, input) in (0..).zip([Input::Declared, Input::Measured, Input::Unknown]) {
        let played = play(seed, input, |run| State { input: 10f64.powf(run as f64 / 29.0), ..USUAL });
        assert_recovers(&played, 0);
        assert!(played[29].1.size.gib_per_core() >= 3.0, "it has outgrown the submitted heap");
    }
}

#[test]
fn a_change_of_code_is_learned_within_three_runs_with_or_without_a_new_image() {
    let slower = State { work: 2.5, ..USUAL };
    let faster = State { work: 0.3, image: "job:2", ..USUAL };
    let hungrier = State { work: 1.8, gib_per_task: 2.5, image: "job:2", ..USUAL };
    for (seed, changed) in (0..).zip([slower, faster, hungrier]) {
        let played = play(seed, Input::Declared, |run| if run < 15 { USUAL } else { changed });
        assert!(played[14].1.size.gib_per_core() < SUBMITTED.gib_per_core(), "its memory had been cut");
        assert_recovers(&played, 15);
    }
}

#[test]
fn trials_stop_when_there_is_nothing_to_gain_and_start_again_when_the_job_changes() {
    let narrower = State { work: 0.6, useful_cores: 12.0, image: "job:2", ..USUAL };
    let played = play(0, Input::Unknown, |run| if run < 15 { USUAL } else { narrower });
    let trials = |runs: &[(Decision, Run)]| runs.iter().filter(|(decision, _)| decision.trial).count();
    assert!(trials(&played[..10]) > 0 && trials(&played[11..16]) == 0 && trials(&played[16..]) > 0);
    assert!(played[29].1.size.total_cores() < 0.6 * played[14].1.size.total_cores());
}

#[test]
fn intervals_widen_for_a_workload_that_keeps_missing_them() {
    let steady = Run::new(SUBMITTED, 1000.0, Outcome::Succeeded);
    let width = |predicted_s: f64| {
        let predicted =
            foresize::domain::Estimate { runtime_s: predicted_s, low_s: 0.9 * predicted_s, high_s: 1.1 * predicted_s };
        let history = vec![Run { predicted: Some(predicted), ..steady.clone() }; 8];
        let baseline = sized(&kubeflow("job", json!({})), &[], &history).0.baseline.unwrap();
        baseline.high_s - baseline.low_s
    };
    assert!(width(500.0) > 1.5 * width(1000.0));
}

#[test]
fn one_odd_run_moves_no_prediction_and_is_followed_by_no_trial() {
    for odd_s in [300.0, 5000.0] {
        let seconds = (0..20).map(|run| 990.0 + f64::from(run)).chain([odd_s]);
        let history: Vec<_> = seconds.map(|seconds| Run::new(SUBMITTED, seconds, Outcome::Succeeded)).collect();
        let decision = sized(&kubeflow("job", json!({})), &[], &history).0;
        assert!(!decision.trial && (950.0..1050.0).contains(&decision.baseline.unwrap().runtime_s), "{decision:?}");
    }
}
