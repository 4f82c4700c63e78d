//! Settings beyond size.

use foresize::{
    domain::{Circumstances, Grant, History, Knob, Outcome, Run, Size, Trouble},
    jobs::{adapter_for, fields},
};
use proptest::{prelude::*, sample::subsequence};
use serde_json::{Value, json};

use crate::{
    adapters::any_job,
    support::{SUBMITTED, annotated, kubeflow, node, open, policy, seeded, size_of, sized},
};

fn pinned(spec: Value) -> Value {
    annotated(
        kubeflow("job", spec),
        json!({"foresize.dev/pin": "executors,cores,memory", "foresize.dev/input-size": "10Gi"}),
    )
}

/// What each run is given, where `seconds` is `None` for a failure.
fn tune(job: &Value, knobs: &[Knob], runs: usize, seconds: impl Fn(Grant) -> Option<f64>) -> Vec<(Grant, Value)> {
    let surroundings = [policy("knobs", json!({"tunableKeys": knobs})), node("64Gi")];
    let mut history = Vec::new();
    let run = |_| {
        let (decision, patched) = sized(job, &surroundings, &history);
        let outcome = seconds(decision.chosen).map_or((10.0, Outcome::Failed), |seconds| (seconds, Outcome::Succeeded));
        let as_run = annotated(patched.clone(), json!({"foresize.dev/decision": null}));
        let circumstances = open(&as_run, &[]).unwrap().question.circumstances;
        history.push(Run { circumstances, ..Run::new(decision.chosen.size, outcome.0, outcome.1) });
        (decision.chosen, patched)
    };
    (0..runs).map(run).collect()
}

fn by_partitions(best: f64) -> impl Fn(Grant) -> Option<f64> {
    move |grant| {
        let partitions = f64::from(grant.tuning.get(Knob::ShufflePartitions).unwrap_or(200));
        Some(400.0 + 150.0 * (partitions / best + best / partitions))
    }
}

#[test]
fn a_listed_setting_moves_to_its_best_value_in_either_direction() {
    for best in [50, 800] {
        let runs = tune(&pinned(json!({})), &[Knob::ShufflePartitions], 9, by_partitions(best.into()));
        let values: Vec<_> =
            runs.iter().map(|(_, job)| &job["spec"]["sparkConf"]["spark.sql.shuffle.partitions"]).collect();
        assert!(values[0].is_null() && values[8].as_str() == Some(&best.to_string()), "{values:?}");
    }
}

#[test]
fn a_value_that_failed_is_followed_by_the_authors_and_is_not_tried_again() {
    let runs = tune(&pinned(json!({})), &[Knob::ShufflePartitions], 8, |grant| (grant == SUBMITTED).then_some(900.0));
    let tried: Vec<_> = runs.iter().map(|(grant, _)| grant.tuning.get(Knob::ShufflePartitions)).collect();
    assert!(tried.iter().any(Option::is_some) && tried.windows(2).all(|pair| pair.contains(&None)), "{tried:?}");
    assert!(tried.iter().flatten().all(|value| tried.iter().filter(|other| **other == Some(*value)).count() == 1));
}

fn with_partitions(partitions: u32, seconds: f64, outcome: Outcome) -> Run {
    let settings = [(Knob::ShufflePartitions.key().into(), partitions.to_string())].into();
    let circumstances = Circumstances { input_bytes: Some(10 << 30), settings, build: None };
    Run { circumstances, ..Run::new(SUBMITTED, seconds, outcome) }
}

fn choose(annotations: Value, history: &[Run]) -> Grant {
    let surroundings = [policy("knobs", json!({"tunableKeys": [Knob::ShufflePartitions]})), node("64Gi")];
    sized(&annotated(pinned(json!({})), annotations), &surroundings, history).0.chosen
}

#[test]
fn larger_tasks_are_vouched_for_only_on_as_much_input() {
    let runs = [(200, 900.0), (100, 700.0), (50, 600.0), (25, 700.0)].repeat(3);
    let history: Vec<_> =
        runs.into_iter().map(|(count, seconds)| with_partitions(count, seconds, Outcome::Succeeded)).collect();
    let partitions = |input: Option<&str>| {
        choose(json!({"foresize.dev/input-size": input}), &history).tuning.get(Knob::ShufflePartitions).unwrap_or(200)
    };
    assert_eq!(partitions(Some("10Gi")), 50);
    assert!(partitions(Some("200Gi")) >= 200 && partitions(None) >= 200);
}

#[test]
fn running_out_of_memory_in_a_trial_of_a_setting_does_not_raise_the_heap_for_good() {
    let usual = with_partitions(200, 900.0, Outcome::Succeeded);
    let mut killed = with_partitions(100, 50.0, Outcome::Oom);
    killed.suffer([Trouble::ExecutorHeap].into_iter().collect());
    let history = [vec![usual.clone(), killed], vec![usual; 12]].concat();
    assert_eq!(choose(json!({"foresize.dev/pin": "executors,cores"}), &history).size, SUBMITTED);
}

#[test]
fn a_slow_value_is_remembered_however_many_runs_follow() {
    let slow = with_partitions(100, 1400.0, Outcome::Succeeded);
    let usual = with_partitions(200, 900.0, Outcome::Succeeded);
    assert!(History::new([slow.clone()].into_iter().chain(vec![usual; 80])).contains(&slow));
}

#[test]
fn the_drivers_cores_are_tuned_only_where_its_pod_follows_them() {
    let knobs = |driver: Value| {
        let listed = policy("knobs", json!({"tunableKeys": ["spark.driver.cores"]}));
        open(&kubeflow("job", json!({"driver": driver})), &[listed]).unwrap().question.bounds.knobs
    };
    let limited = json!({"template": {"spec": {"containers": [{"resources": {"limits": {"cpu": "1"}}}]}}});
    assert_eq!(knobs(json!({})), [Knob::DriverCores]);
    for driver in [json!({"coreLimit": "1200m"}), json!({"coreRequest": "500m"}), limited] {
        assert_eq!(knobs(driver), []);
    }
}

#[test]
fn a_key_that_cannot_be_tuned_is_named() {
    let listed = policy("knobs", json!({"tunableKeys": ["spark.shuffle.memoryFraction"]}));
    let refusal = open(&kubeflow("job", json!({})), &[listed]).err().unwrap().to_string();
    assert!(refusal.contains("spark.shuffle.memoryFraction") && refusal.contains("spark.memory.fraction"), "{refusal}");
}

#[test]
fn values_are_read_in_sparks_own_units() {
    for (knob, text, value) in [
        (Knob::ShuffleBuffer, "64", 64),
        (Knob::ShuffleBuffer, "1m", 1024),
        (Knob::FetchInFlight, "96", 96),
        (Knob::FetchToMemory, "104857600", 100),
        (Knob::MemoryFraction, "0.75", 75),
    ] {
        let read = |text: &str| knob.value(&[(knob.key().into(), text.into())].into(), Size::new(1, 1, 1024));
        assert_eq!((read(text), read(&knob.spelled(value))), (value, value));
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn only_listed_keys_are_written_and_a_tuned_job_is_priced_right_and_stays_as_it_is(job in any_job(), knobs in subsequence(&Knob::ALL[..], 0..4)) {
        let job = annotated(job, json!({"foresize.dev/pin": "executors,cores,memory"}));
        let (adapter, shape) = (adapter_for(&job).unwrap(), open(&job, &[]).unwrap().question.shape);
        let allowed: Vec<String> = knobs.iter().flat_map(|knob| adapter.knob_fields(*knob)).collect();
        for (grant, patched) in tune(&job, &knobs, 4, |grant| Some(900.0 - 100.0 * grant.tuning.iter().count() as f64)) {
            prop_assert!(!fields::specs_differ(&job, &patched, &allowed) && size_of(&patched) == size_of(&job));
            prop_assert_eq!(adapter.read(&patched).unwrap().shape.driver(grant.size), shape.driver(grant));
            prop_assert_eq!(open(&patched, &[]).unwrap().question.circumstances, open(&job, &[]).unwrap().question.circumstances);
        }
    }
}
