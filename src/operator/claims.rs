//! One trial at a time for each workload, so that a bad size can spoil only one run.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{
    domain::{Estimate, Run, Setup},
    sizing::Key,
};

/// A claim lasts for this long in a queue, and then this multiple of the trial's slowest likely runtime.
const QUEUEING: Duration = Duration::from_secs(600);
const PATIENCE: f64 = 3.0;

#[derive(Default)]
pub struct Claims(Mutex<HashMap<Key, Claim>>);

struct Claim {
    job: String,
    setup: Setup,
    /// The latest run of that setup when the claim was made. Once there is another, the trial is over.
    latest: Option<Mark>,
    expires: Instant,
}

/// What tells a run from the next, and does not change when more is learnt about it.
type Mark = (Option<String>, Option<Timestamp>);

pub struct Claimant<'a> {
    pub workload: Key,
    pub job: &'a str,
    pub dry_run: bool,
}

impl Claims {
    /// A dry run is told what a real one would get, and takes nothing.
    pub fn grant(&self, claimant: Claimant, setup: Setup, runtime: Option<Estimate>, history: &[Run]) -> bool {
        let latest = |Setup { size, tuning }| {
            let has_tuning =
                |run: &Run| tuning.iter().all(|(knob, value)| knob.value(&run.circumstances.settings, size) == value);
            history.iter().rfind(|run| run.size == size && has_tuning(run)).map(|run| (run.id.clone(), run.finished_at))
        };
        let mut claims = self.0.lock();
        let is_another = |claim: &Claim| claim.job != claimant.job && claim.latest == latest(claim.setup);
        let is_taken = claims.get(&claimant.workload).is_some_and(is_another);
        if !is_taken && !claimant.dry_run {
            let seconds = runtime.map_or(0.0, |runtime| runtime.high_s.clamp(0.0, 1e7));
            let expires = Instant::now() + QUEUEING + Duration::from_secs_f64(PATIENCE * seconds);
            let claim = Claim { job: claimant.job.into(), setup, latest: latest(setup), expires };
            claims.insert(claimant.workload, claim);
        }
        !is_taken
    }

    pub fn expire(&self, now: Instant) {
        self.0.lock().retain(|_, claim| claim.expires > now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Knob, Outcome, Size};

    const SIZE: Size = Size::new(4, 2, 4096);

    fn ask(claims: &Claims, namespace: &str, job: &str, dry_run: bool, history: &[Run]) -> bool {
        claims.grant(Claimant { workload: Key::new(namespace, "etl"), job, dry_run }, SIZE.into(), None, history)
    }

    #[test]
    fn a_trial_excludes_others_of_its_workload_until_it_is_recorded() {
        let claims = Claims::default();
        assert!(ask(&claims, "a", "dry", true, &[]));
        assert!(ask(&claims, "a", "first", false, &[]));
        assert!(ask(&claims, "a", "first", false, &[]));
        assert!(!ask(&claims, "a", "second", true, &[]));
        assert!(ask(&claims, "b", "second", false, &[]));
        assert!(ask(&claims, "a", "second", false, &[Run::new(SIZE, 60.0, Outcome::Failed)]));
    }

    #[test]
    fn a_trial_of_a_setting_is_not_ended_by_an_ordinary_run_at_its_size() {
        let (claims, setup) =
            (Claims::default(), Setup { size: SIZE, tuning: [(Knob::TaskCpus, 2)].into_iter().collect() });
        assert!(claims.grant(
            Claimant { workload: Key::new("a", "etl"), job: "first", dry_run: false },
            setup,
            None,
            &[]
        ));
        let mut run = Run::new(SIZE, 60.0, Outcome::Succeeded);
        assert!(!ask(&claims, "a", "second", false, &[run.clone()]));
        run.circumstances.settings = setup.tuning.into();
        assert!(ask(&claims, "a", "second", false, &[run]));
    }

    #[test]
    fn a_claim_whose_run_is_never_recorded_expires() {
        let claims = Claims::default();
        assert!(ask(&claims, "a", "lost", false, &[]));
        claims.expire(Instant::now() + QUEUEING / 2);
        assert!(!ask(&claims, "a", "next", false, &[]));
        claims.expire(Instant::now() + QUEUEING);
        assert!(ask(&claims, "a", "next", false, &[]));
    }
}
