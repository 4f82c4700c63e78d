//! What one run's stages say of sizes that have not run, as Sparklens reads them: the driver's time stays the same,
//! and tasks run in waves over the slots that there are.

use super::{Question, needs};
use crate::{
    domain::{Run, Setup, Trouble, metric},
    models::{Quantiles, statistics::mean},
};

/// The doubt in a replay's log runtime: always; for each unit of log change in runtime, in slots and in an executor's
/// cores; and in total memory, if the run had none to spare.
const DOUBT: f64 = 0.02;
const RUNTIME_DOUBT: f64 = 0.25;
const SLOTS_DOUBT: f64 = 0.05;
const CORES_DOUBT: f64 = 0.1;
const MEMORY_DOUBT: f64 = 0.5;

#[derive(Clone, Copy)]
pub struct Replay<'a> {
    question: &'a Question,
    run: &'a Run,
    pub setup: Setup,
    /// By how much, in log runtime, it is wrong about the other sizes that have run.
    miss: f64,
}

impl<'a> Replay<'a> {
    /// Of the latest run that went smoothly and whose stages are known.
    pub fn of(question: &'a Question, history: &'a [Run]) -> Option<Self> {
        let is_smooth =
            |run: &Run| run.succeeded() && run.troubles.iter().all(|trouble| trouble == Trouble::Application);
        let run = history.iter().rfind(|run| is_smooth(run) && !run.stages.is_empty())?;
        let replay = Self { question, run, setup: question.setup_of(run), miss: 0.0 };
        let miss = |other: &Run| {
            let growth = other.circumstances.input_over(&run.circumstances).unwrap_or(1.0);
            (other.runtime_s / (run.runtime_s * growth * replay.slowdown(question.setup_of(other)).0)).ln().abs()
        };
        let others = history.iter().filter(|other| is_smooth(other) && other.size != run.size);
        Some(Self { miss: mean(others.map(miss)).unwrap_or(0.0), ..replay })
    }

    /// Weighs the model's prediction against the replay, each by how sure it is. `anchor` is the model's for the
    /// replayed run's size.
    pub fn blend(&self, setup: Setup, predicted: Quantiles, anchor: Quantiles) -> Quantiles {
        let (slowdown, doubt) = self.slowdown(setup);
        let models_doubt = (predicted.deviation().powi(2) - anchor.deviation().powi(2)).max(0.0);
        let weight = models_doubt / (models_doubt + doubt.powi(2));
        let shift = (1.0 - weight) * (predicted.median() - anchor.median()) + weight * slowdown.ln();
        anchor.shifted(shift).stretched(anchor.deviation().hypot(weight.sqrt() * doubt) / anchor.deviation())
    }

    /// The runtime of a setup as a multiple of the run's, and the doubt in its logarithm.
    fn slowdown(&self, setup: Setup) -> (f64, f64) {
        let (Self { question, run, .. }, size) = (*self, setup.size);
        let executors = run.metric(metric::PEAK_EXECUTORS).unwrap_or(run.size.executors.into()).max(1.0);
        // A ceiling that the run never met is no guide to how many it would have been given under a higher one.
        let is_unmet = executors < f64::from(run.size.executors) && size.total_cores() >= run.size.total_cores();
        let then = executors * question.slots_in(run);
        let now = if is_unmet { then } else { f64::from(size.executors) * question.slots_of(setup) };
        // A larger input has more tasks, which is as if there were fewer slots.
        let growth = question.input_growth(run).unwrap_or(1.0).max(1.0);
        let busy_s = run.runtime_s * (1.0 - run.metric(metric::SERIAL_SHARE).unwrap_or(0.0).clamp(0.0, 1.0));
        let scale = (busy_s / run.stages.seconds_on(then)).min(1.0);
        let rest_s = run.runtime_s - scale * run.stages.seconds_on(then);
        let [now_s, then_s] = [now, then].map(|slots| rest_s + scale * run.stages.seconds_on(slots / growth));
        let slowdown = (now_s / then_s).clamp(1e-3, 1e3);

        let caches = run.metric(metric::PEAK_STORAGE_MIB) > Some(0.1 * run.size.memory.0 as f64);
        let less_memory = (run.size.total_gib() / size.total_gib()).ln().max(0.0);
        let doubt = DOUBT.max(self.miss)
            + RUNTIME_DOUBT * slowdown.ln().abs()
            + SLOTS_DOUBT * (now / then).ln().abs()
            + CORES_DOUBT * (f64::from(size.cores) / f64::from(run.size.cores)).ln().abs()
            + if caches || needs::was_pressed(run) { MEMORY_DOUBT * less_memory } else { 0.0 };
        (slowdown, doubt)
    }
}
