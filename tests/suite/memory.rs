use foresize::{
    api::Decision,
    domain::{Grant, Memory, Outcome, Run, Size, Trouble, metric},
    jobs::adapter_for,
};
use jiff::Timestamp;
use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use crate::{
    adapters::any_job,
    support::{SUBMITTED, annotated, kubeflow, merged, node, open, oversized, policy, seeded, sized},
};

/// A job that says that it reads 100 GiB.
pub fn declared(annotations: Value) -> Value {
    annotated(kubeflow("job", json!({})), merged(json!({"foresize.dev/input-size": "100Gi"}), annotations))
}

/// A job of which only the memory may change.
fn pinned(input: Option<&str>) -> Value {
    declared(json!({"foresize.dev/pin": "executors,cores", "foresize.dev/input-size": input}))
}

pub fn decide(job: &Value, history: &[Run]) -> Decision {
    sized(job, &[node("256Gi")], history).0
}

pub fn with_input(mut run: Run, gib: u64) -> Run {
    run.circumstances.input_bytes = Some(gib << 30);
    run
}

pub fn with_metrics(mut run: Run, metrics: &[(&str, f64)]) -> Run {
    run.metrics.extend(metrics.iter().map(|(name, value)| ((*name).into(), *value)));
    run
}

/// A run of 100 GiB, as the operator would record a job that was given this.
fn ran(grant: Grant, troubles: &[Trouble]) -> Run {
    let outcome = if troubles.is_empty() { Outcome::Succeeded } else { Outcome::Failed };
    let mut run = with_input(Run::new(grant.size, 1000.0, outcome), 100);
    let job = kubeflow("job", json!({}));
    let adapter = adapter_for(&job).unwrap();
    run.circumstances.settings = adapter.read(&adapter.resized(&job, grant).unwrap()).unwrap().settings;
    run.suffer(troubles.iter().copied().collect());
    run
}

fn measured(grant: Grant, unified_mib: f64, day: i64) -> Run {
    let run = Run { finished_at: Timestamp::from_second(86_400 * day).ok(), ..ran(grant, &[]) };
    with_metrics(
        run,
        &[(metric::HEAP_SAMPLES, 50.0), (metric::PEAK_UNIFIED_MIB, unified_mib), (metric::GC_SHARE, 0.01)],
    )
}

/// What a job is given on each of its runs.
fn grants(job: &Value, runs: i64, run: impl Fn(Grant, i64) -> Run) -> Vec<Grant> {
    let mut history = Vec::new();
    let next = |day| {
        let grant = decide(job, &history).chosen;
        history.push(run(grant, day));
        grant
    };
    (0..runs).map(next).collect()
}

#[test]
fn an_idle_heap_is_halved_at_most_on_each_run_and_keeps_its_headroom_and_its_overhead() {
    let given = grants(&pinned(Some("100Gi")), 8, |grant, day| measured(grant, 600.0, day));
    let heaps: Vec<_> = given.iter().map(|grant| grant.size.memory.0).collect();
    assert_eq!(heaps, [8192, 4096, 2048, 2048, 2048, 2048, 2048, 2048]);
    assert!(given[1..].iter().all(|grant| grant.overhead == Some(Memory(819))), "{given:?}");
}

#[test]
fn a_spill_or_busy_collector_or_a_heap_that_stays_full_forbids_a_cut() {
    for sign in [
        (metric::SPILL_BYTES, 1e6),
        (metric::GC_SHARE, 0.15),
        (metric::HELD_HEAP_MIB, 6000.0),
        (metric::PEAK_TASK_MIB, 700.0),
    ] {
        let history = [with_metrics(measured(SUBMITTED.into(), 100.0, 0), &[sign])];
        assert!(decide(&pinned(Some("100Gi")), &history).chosen.size.memory >= SUBMITTED.memory, "{sign:?}");
    }
    let thrashing = [with_metrics(measured(SUBMITTED.into(), 100.0, 0), &[(metric::GC_SHARE, 0.5)])];
    assert!(decide(&pinned(Some("100Gi")), &thrashing).chosen.size.memory >= Memory(12_288));
}

#[test]
fn a_run_that_spilled_or_was_unlike_the_rest_forbids_a_cut_though_its_peaks_are_unknown() {
    let unmeasured = || ran(SUBMITTED.into(), &[]);
    for (odd, is_cut) in [
        (unmeasured(), true),
        (with_metrics(unmeasured(), &[(metric::SPILL_BYTES, 5e11)]), false),
        (with_input(unmeasured(), 1000), false),
        (Run { runtime_s: 9000.0, ..unmeasured() }, false),
    ] {
        let history: Vec<_> =
            [odd].into_iter().chain((0..40).map(|day| measured(SUBMITTED.into(), 100.0, day))).collect();
        assert_eq!(decide(&pinned(None), &history).chosen.size.memory < SUBMITTED.memory, is_cut, "{:?}", history[0]);
    }
}

#[test]
fn a_cut_that_gets_the_container_killed_is_taken_back_for_good() {
    let run = |grant: Grant, day| match grant.size.memory + grant.overhead.unwrap_or(Memory(819)) >= Memory(7500) {
        true => measured(grant, 100.0, day),
        false => ran(grant, &[Trouble::ExecutorOverhead]),
    };
    let given = grants(&pinned(Some("100Gi")), 10, run);
    assert!(given[1] != SUBMITTED && given[2..].iter().all(|grant| *grant == SUBMITTED), "{given:?}");
}

#[test]
fn python_workers_keep_the_memory_that_their_container_shows_them_to_use() {
    let job = merged(pinned(Some("100Gi")), json!({"spec": {"type": "Python"}}));
    let unscraped = measured(SUBMITTED.into(), 100.0, 0);
    assert_eq!(decide(&job, std::slice::from_ref(&unscraped)).chosen, SUBMITTED);
    let scraped = with_metrics(unscraped, &[(metric::WORKING_SET_MIB, 3000.0), (metric::PEAK_HEAP_MIB, 440.0)]);
    let chosen = decide(&job, &[scraped]).chosen;
    assert_eq!((chosen.size.memory, chosen.overhead), (Memory(4096), Some(Memory(5120))));
}

#[test]
fn an_old_oom_is_forgiven_once_the_same_size_has_got_through_a_month() {
    let mut history: Vec<_> = (0..40)
        .map(|day| Run {
            finished_at: Timestamp::from_second(86_400 * day).ok(),
            ..Run::new(SUBMITTED, 1000.0, Outcome::Succeeded)
        })
        .collect();
    history[0].outcome = Outcome::Oom;
    assert!(decide(&pinned(None), &history[..20]).chosen.size.memory > SUBMITTED.memory);
    assert_eq!(decide(&pinned(None), &history).chosen, SUBMITTED);
}

#[test]
fn the_heap_follows_the_declared_input() {
    let history = [measured(SUBMITTED.into(), 1000.0, 0)];
    let heap = |input| decide(&pinned(Some(input)), &history).chosen.size.memory.0;
    assert_eq!(["10Gi", "100Gi", "180Gi", "1Ti"].map(heap), [4096, 4096, 5824, 8192]);
}

#[test]
fn without_a_declared_input_memory_is_cut_only_after_35_days_and_a_month_end_still_runs() {
    let month_end = |day: i64| if day % 30 == 3 { 1400.0 } else { 100.0 };
    let history: Vec<_> = (0..40).map(|day| measured(SUBMITTED.into(), month_end(day), day)).collect();
    let early = decide(&pinned(None), &history[..35]);
    assert!(early.chosen == SUBMITTED && early.reason.contains("35 days"), "{early:?}");
    let heaps = grants(&pinned(None), 45, |grant, day| measured(grant, month_end(day), day));
    assert!(heaps[36..].iter().all(|grant| grant.size.memory == Memory(4096)), "{heaps:?}");

    let weekly = policy("weekly", json!({"memoryWindow": "8d"}));
    assert_eq!(sized(&pinned(None), &[weekly], &history[..9]).0.chosen.size.memory, Memory(4096));
}

#[test]
fn an_idle_overhead_and_an_idle_driver_are_cut_and_restored_after_a_failure() {
    let spec = json!({"driver": {"memory": "32g"}, "executor": {"memoryOverhead": "8g"}});
    let job = merged(pinned(Some("100Gi")), json!({"spec": spec}));
    let usual = Grant { overhead: Some(Memory(8192)), driver_memory: Some(Memory(32_768)), ..SUBMITTED.into() };
    let peaks = [(metric::WORKING_SET_MIB, 8600.0), (metric::PEAK_HEAP_MIB, 8000.0), (metric::DRIVER_HEAP_MIB, 900.0)];
    let mut history = vec![with_metrics(measured(usual, 100.0, 0), &peaks)];

    let (decision, stored) = sized(&job, &[], &history);
    assert!(decision.trial);
    assert_eq!(stored["spec"]["executor"]["memoryOverhead"], "4096m");
    assert_eq!(stored["spec"]["driver"], json!({"cores": 1, "memory": "16384m", "memoryOverhead": "3276m"}));

    history.push(Run { outcome: Outcome::Failed, ..ran(decision.chosen, &[]) });
    assert_eq!(decide(&job, &history).chosen, SUBMITTED);
    history.push(history[0].clone());
    assert_eq!(decide(&job, &history).chosen.driver_memory, None, "the cut that failed is not tried again");
}

#[test]
fn each_shortage_raises_its_own_part_and_shrinks_nothing() {
    let usual = Grant::from(SUBMITTED);
    for (trouble, expected) in [
        (Trouble::ExecutorHeap, Size::new(20, 4, 12_288).into()),
        (Trouble::ExecutorOverhead, Grant { overhead: Some(Memory(1638)), ..usual }),
        (Trouble::DriverHeap, Grant { driver_memory: Some(Memory(1536)), ..usual }),
        (Trouble::DriverOverhead, Grant { driver_overhead: Some(Memory(768)), ..usual }),
        (Trouble::Disk, Size::new(30, 4, 8192).into()),
        (Trouble::NodeLost, usual),
        (Trouble::Application, usual),
    ] {
        for mut history in [Vec::new(), oversized()] {
            history.push(ran(usual, &[trouble]));
            assert_eq!(decide(&declared(json!({})), &history).chosen, expected, "{trouble:?}");
        }
    }
}

#[test]
fn a_raise_that_worked_stays_while_the_rest_is_tuned() {
    let run = |grant: Grant, _| match grant.overhead >= Some(Memory(3000)) {
        true => Run { runtime_s: 300.0 + 28_000.0 / grant.size.total_cores().min(40.0), ..ran(grant, &[]) },
        false => ran(grant, &[Trouble::ExecutorOverhead]),
    };
    let given = grants(&declared(json!({})), 14, run);
    assert!(given[2..].iter().all(|grant| grant.overhead >= Some(Memory(3276))), "{given:?}");
    assert!(given[13].size.total_cores() < 60.0, "{given:?}");
}

#[test]
fn a_lost_node_or_a_bug_costs_one_cautious_run_and_condemns_no_size() {
    let job = declared(json!({}));
    let mut history = oversized();
    let settled = Size { executors: 12, ..SUBMITTED };
    for (trouble, is_condemned) in [(Trouble::NodeLost, false), (Trouble::Application, false), (Trouble::Disk, true)] {
        history.push(ran(settled.into(), &[trouble]));
        assert!(decide(&job, &history).chosen.size.covers(SUBMITTED));
        history.push(oversized().remove(0));
        let next = sized(&job, &[], &history).0.chosen.size;
        assert!(
            if is_condemned { next.executors >= 18 } else { next.total_cores() <= settled.total_cores() },
            "{trouble:?}: {next}"
        );
    }
}

#[test]
fn a_heap_that_cannot_grow_is_shared_by_fewer_tasks() {
    let decision = sized(&declared(json!({})), &[], &[ran(SUBMITTED.into(), &[Trouble::ExecutorHeap])]).0;
    assert_eq!(decision.chosen, Size::new(40, 2, 8192));
}

#[test]
fn hundreds_of_ooms_stop_at_the_policy_and_at_the_node() {
    for (surroundings, most) in [
        (vec![node("256Gi")], 2 * 9011),
        (vec![node("256Gi"), policy("cap", json!({"bounds": {"maxPodMemory": "12g"}}))], 12_288),
        (vec![node("12000Mi")], 10_800),
    ] {
        for trouble in [Trouble::ExecutorHeap, Trouble::ExecutorOverhead] {
            let (job, mut history) = (pinned(None), Vec::new());
            let shape = open(&job, &[]).unwrap().question.shape;
            let mut next = || {
                let decision = sized(&job, &surroundings, &history).0;
                history.push(ran(decision.chosen, &[trouble]));
                decision
            };
            let last = (0..250)
                .map(|_| next())
                .inspect(|it| assert!(shape.executor(it.chosen).memory.0 <= most))
                .last()
                .unwrap();
            assert!(
                shape.executor(last.chosen).memory.0 >= most - 1 && last.reason.contains("allow no more"),
                "{last:?}"
            );
        }
    }
}

fn any_run() -> impl Strategy<Value = (Vec<f64>, Vec<Trouble>)> {
    let troubles = [
        Trouble::ExecutorHeap,
        Trouble::ExecutorOverhead,
        Trouble::DriverHeap,
        Trouble::DriverOverhead,
        Trouble::Disk,
        Trouble::Evicted,
    ];
    (vec(prop_oneof![0.0..500.0, 0.0..1e5], 5), proptest::sample::subsequence(troubles.to_vec(), 0..2))
}

#[test]
fn more_heap_after_a_failed_trial_lasts_until_a_success_shows_that_it_is_not_needed() {
    let killed = ran(Size { executors: 14, ..SUBMITTED }.into(), &[Trouble::ExecutorHeap]);
    let raised = Grant::from(Size { memory: Memory(12288), ..SUBMITTED });
    let heap_after = |last: Run| {
        let history = [ran(SUBMITTED.into(), &[]), killed.clone(), last];
        sized(&pinned(Some("100Gi")), &[node("256Gi")], &history).0.chosen.size.memory
    };
    let holding =
        |mib: f64| with_metrics(ran(raised, &[]), &[(metric::PEAK_UNIFIED_MIB, 100.0), (metric::HELD_HEAP_MIB, mib)]);
    assert!(heap_after(ran(raised, &[Trouble::NodeLost])) >= raised.size.memory);
    assert!(heap_after(holding(8500.0)) >= raised.size.memory && heap_after(holding(3000.0)) <= SUBMITTED.memory);
}

#[test]
fn more_heap_as_a_precaution_leaves_room_for_an_overhead_that_is_known_to_be_needed() {
    let killed = ran(SUBMITTED.into(), &[Trouble::ExecutorOverhead]);
    let roomier = decide(&pinned(None), std::slice::from_ref(&killed)).chosen;
    let trial = Grant { size: Size { executors: 14, ..SUBMITTED }, ..roomier };
    let history = [killed, ran(roomier, &[]), ran(trial, &[Trouble::ExecutorHeap])];
    let next = sized(&pinned(None), &[node("12Gi")], &history).0.chosen;
    assert!(
        roomier.overhead.is_some() && next.overhead >= roomier.overhead && next.size.memory > SUBMITTED.memory,
        "{next}"
    );
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn whatever_is_measured_the_pods_stay_in_bounds_and_are_as_decided(job in any_job(), runs in vec(any_run(), 1..6)) {
        let job = annotated(job, json!({"foresize.dev/input-size": "100Gi"}));
        let (adapter, surroundings) = (adapter_for(&job).unwrap(), [node("64Gi")]);
        let shape = open(&job, &[]).unwrap().question.shape;
        let mut history: Vec<Run> = Vec::new();
        for (peaks, troubles) in runs {
            let (decision, stored) = sized(&job, &surroundings, &history);
            let (grant, read) = (decision.chosen, adapter.read(&stored).unwrap());
            let pods = |shape: foresize::domain::PodShape, grant: Grant| [shape.executor(grant), shape.driver(grant)];
            prop_assert_eq!(pods(read.shape, grant.size.into()), pods(shape, grant));
            let (total, usual) = (shape.footprint(grant), shape.footprint(shape.submitted));
            prop_assert!(total.gib <= 2.0 * usual.gib + 1e-6);
            for (pod, usual) in pods(shape, grant).into_iter().zip(pods(shape, shape.submitted.into())) {
                prop_assert!(pod.memory <= usual.memory.max(Memory(58_982)));
                prop_assert!(!history.last().is_some_and(Run::failed) || pod.memory >= usual.memory, "{:?}", decision);
            }
            let names = [metric::PEAK_UNIFIED_MIB, metric::PEAK_HEAP_MIB, metric::WORKING_SET_MIB, metric::DRIVER_HEAP_MIB, metric::PEAK_TASK_MIB];
            let mut run = with_metrics(Run { size: grant.size, ..ran(SUBMITTED.into(), &troubles) }, &names.into_iter().zip(peaks).collect::<Vec<_>>());
            run.circumstances.settings = read.settings;
            history.push(run);
        }
    }
}
