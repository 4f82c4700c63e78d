//! Telling runs apart, so that none is counted twice and none is lost.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::{Owner, to_csv};
use crate::domain::{Outcome, Run, Size, digest};

/// The ids in one file.
#[derive(Default)]
pub struct Ids {
    given: HashMap<(Owner, String), (Size, f64, Outcome)>,
    repeats: HashMap<(Owner, String), usize>,
}

impl Ids {
    /// Only one row with an id is kept, so rows that share one must agree.
    pub fn check(&mut self, owner: &Owner, run: &Run) -> Result<()> {
        let Some(id) = &run.id else { return Ok(()) };
        let facts = (run.size, run.runtime_s, run.outcome);
        let first = self.given.entry((owner.clone(), id.clone())).or_insert(facts);
        ensure!(*first == facts, "run_id: an earlier row gives {id:?} to a different run of this workload");
        Ok(())
    }

    /// An id that follows from the row, and is the same whenever the file is read.
    pub fn invent(&mut self, owner: &Owner, run: &Run) -> String {
        let digest = format!("{:.12}", digest(to_csv(std::slice::from_ref(run))));
        let repeats = self.repeats.entry((owner.clone(), digest.clone())).or_default();
        *repeats += 1;
        format!("{digest}-{repeats}")
    }
}
