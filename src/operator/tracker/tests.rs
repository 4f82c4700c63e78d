use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn key() -> Key {
    Key::new("team", "etl")
}

fn attempt(id: &str, start: i64, end: Option<(i64, Outcome)>) -> Attempt {
    Attempt { id: id.into(), started_at: at(start), end: end.map(|(second, outcome)| End::new(at(second), outcome)) }
}

fn sighting(plan: &'static str, attempts: &[Attempt]) -> Sighting<&'static str> {
    Sighting {
        key: key(),
        uid: "uid".into(),
        created_at: at(0),
        plan: plan.into(),
        attempts: attempts.into(),
        superseded: None,
    }
}

fn driver(attempt: Option<&str>, start: i64, end: i64, outcome: Outcome) -> EndedDriver {
    EndedDriver {
        namespace: "team".into(),
        job_name: "etl".into(),
        job_uid: None,
        attempt: attempt.map(Into::into),
        started_at: at(start),
        end: End::new(at(end), outcome),
    }
}

fn told(ended: Vec<Ended<&'static str>>) -> Vec<(String, &'static str, i64, Outcome)> {
    let tell = |run: Ended<&'static str>| {
        (run.id, *run.plan, run.end.at.as_second() - run.started_at.as_second(), run.end.outcome)
    };
    ended.into_iter().map(tell).collect()
}

#[test]
fn an_attempt_belongs_to_the_plan_that_it_began_under() {
    let mut tracker = Tracker::default();
    tracker.see_job(sighting("small", &[attempt("a", 10, None)]), at(10));
    let edited = || Sighting {
        superseded: Some("a".into()),
        ..sighting("large", &[attempt("a", 10, Some((70, Outcome::Succeeded)))])
    };
    assert_eq!(told(tracker.see_job(edited(), at(70))), [("a".into(), "small", 60, Outcome::Succeeded)]);
    assert_eq!(told(Tracker::default().see_job(edited(), at(70))), [], "after a restart that plan is unknown");
}

#[test]
fn an_attempt_that_vanishes_is_unfinished_once_its_driver_has_had_time_to_speak() {
    let mut tracker = Tracker::default();
    tracker.see_job(sighting("plan", &[attempt("a", 10, None)]), at(10));
    tracker.see_deletion(&key(), "uid", at(50));
    assert_eq!(told(tracker.sweep(at(60))), []);
    assert_eq!(told(tracker.sweep(at(500))), [("a".into(), "plan", 40, Outcome::Unfinished)]);
    assert!(tracker.jobs.is_empty());
}

#[test]
fn a_job_deleted_before_it_had_a_status_is_told_by_its_driver() {
    let mut tracker = Tracker::default();
    tracker.see_job(sighting("plan", &[]), at(0));
    tracker.see_driver(driver(Some("a"), 5, 25, Outcome::Succeeded), at(25));
    tracker.sweep(at(900));
    assert_eq!(told(tracker.see_deletion(&key(), "uid", at(901))), [("a".into(), "plan", 20, Outcome::Succeeded)]);
}

#[test]
fn the_driver_of_an_earlier_job_of_the_same_name_is_not_heard() {
    let mut tracker = Tracker::default();
    tracker.see_driver(driver(None, 5, 25, Outcome::Succeeded), at(25));
    tracker.see_job(Sighting { created_at: at(30), ..sighting("plan", &[attempt("a", 31, None)]) }, at(31));
    assert_eq!(told(tracker.see_deletion(&key(), "uid", at(40))), []);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_retried_and_deleted_job_gives_each_run_once_however_the_watches_interleave(
        turns in Just(vec![true, true, true, true, true, true, false, false]).prop_shuffle(),
        labelled: bool,
        status_shows_success: bool,
    ) {
        let second = attempt("b", 100, status_shows_success.then_some((160, Outcome::Succeeded)));
        let failed = attempt("a", 10, Some((40, Outcome::Oom)));
        let mut statuses = [attempt("a", 10, None), failed.clone(), failed, attempt("b", 100, None), second].into_iter();
        let pod = |id, start, end, outcome| driver(labelled.then_some(id), start, end, outcome);
        let mut drivers = [pod("a", 15, 40, Outcome::Oom), pod("b", 105, 160, Outcome::Succeeded)].into_iter();

        let (mut tracker, mut ended) = (Tracker::default(), Vec::new());
        for is_job in turns {
            ended.extend(match is_job.then(|| statuses.next()) {
                Some(Some(status)) => tracker.see_job(sighting("plan", &[status]), at(200)),
                Some(None) => tracker.see_deletion(&key(), "uid", at(200)),
                None => tracker.see_driver(drivers.next().unwrap(), at(200)),
            });
        }
        ended.extend(tracker.sweep(at(900)));
        prop_assert_eq!(told(ended), [("a".into(), "plan", 30, Outcome::Oom), ("b".into(), "plan", 60, Outcome::Succeeded)]);
    }
}
