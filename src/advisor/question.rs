use std::borrow::Cow;

use super::Bounds;
use crate::domain::{Circumstances, Goal, Knob, Memory, PodShape, Run, Settings, Setup, Size, Tuning};

/// A job that is about to run.
#[derive(Clone, Debug)]
pub struct Question {
    pub shape: PodShape,
    pub circumstances: Circumstances,
    pub goal: Goal,
    pub bounds: Bounds,
    /// A retry or a backfill, whose input the past may not resemble.
    pub is_repeat: bool,
}

impl Question {
    /// A job with Spark's default pods, and foresize's default goal and bounds.
    pub fn plain(submitted: Size, circumstances: Circumstances) -> Self {
        Self {
            shape: PodShape::plain(submitted),
            circumstances,
            goal: Goal::default(),
            bounds: Bounds::default(),
            is_repeat: false,
        }
    }

    /// A knob's value in a setup of this job.
    pub(super) fn value(&self, knob: Knob, setup: Setup) -> u32 {
        setup.tuning.get(knob).unwrap_or_else(|| knob.value(&self.circumstances.settings, setup.size))
    }

    /// Leaves out of the tuning what the job would have anyway, so that each setup has one form.
    pub(super) fn setup(&self, size: Size, tuning: Tuning) -> Setup {
        let changes = tuning.iter().filter(|&(knob, value)| value != self.value(knob, size.into()));
        Setup { size, tuning: changes.collect() }
    }

    /// The setup that would repeat a past run, as far as this job's may be changed.
    pub(super) fn setup_of(&self, run: &Run) -> Setup {
        let values = self.bounds.knobs.iter().map(|&knob| (knob, knob.value(&run.circumstances.settings, run.size)));
        self.setup(run.size, values.collect())
    }

    /// Whether a past run had a knob tuned so as to leave its tasks less memory.
    pub(super) fn was_strained(&self, run: &Run) -> bool {
        self.setup_of(run)
            .tuning
            .iter()
            .any(|(knob, value)| knob.strains_memory(self.value(knob, run.size.into()), value))
    }

    pub(super) fn tuned(&self, tuning: Tuning) -> Cow<'_, Circumstances> {
        let mut circumstances = Cow::Borrowed(&self.circumstances);
        if !tuning.is_empty() {
            circumstances.to_mut().settings.extend(Settings::from(tuning));
        }
        circumstances
    }

    /// A past run's circumstances, with the author's value for each knob that may be tuned.
    pub(super) fn untuned<'a>(&self, run: &'a Run) -> Cow<'a, Circumstances> {
        let mut circumstances = Cow::Borrowed(&run.circumstances);
        for key in self.bounds.knobs.iter().map(|knob| knob.key()) {
            let settings = &mut circumstances.to_mut().settings;
            settings.remove(key);
            settings.extend(self.circumstances.settings.get(key).map(|value| (key.into(), value.clone())));
        }
        circumstances
    }

    /// The tasks that each executor of a setup runs at once.
    pub(super) fn slots_of(&self, setup: Setup) -> f64 {
        let task_cpus = setup.tuning.get(Knob::TaskCpus).map_or(self.shape.task_cpus, f64::from);
        PodShape { task_cpus, ..self.shape }.slots(setup.size)
    }

    /// This job's declared input as a multiple of a past run's.
    pub(super) fn input_growth(&self, run: &Run) -> Option<f64> {
        self.circumstances.input_over(&run.circumstances)
    }

    /// The slots that each executor of a past run had.
    pub(super) fn slots_in(&self, run: &Run) -> f64 {
        let recorded = run.circumstances.settings.get(Knob::TaskCpus.key()).and_then(|cpus| cpus.parse().ok());
        let task_cpus = recorded.filter(|cpus| *cpus > 0.0).unwrap_or(self.shape.task_cpus.max(1.0));
        PodShape { task_cpus, ..self.shape }.slots(run.size).max(1.0)
    }

    /// The heap that would give the submitted slots as much each as a past run's had.
    pub(super) fn usual_heap_in(&self, run: &Run) -> Memory {
        run.size.memory.scaled(self.shape.slots(self.shape.submitted) / self.slots_in(run))
    }

    /// The same for a size of this job.
    pub(super) fn usual_heap_of(&self, size: Size) -> Memory {
        size.memory.scaled(self.shape.slots(self.shape.submitted) / self.shape.slots(size).max(1.0))
    }
}
