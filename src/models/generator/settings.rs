//! An imaginary job's settings and parameters, and what each does to its runtime.

use super::{Dice, space::Space};
use crate::domain::{Knob, Settings, Size};

pub struct Setting {
    key: String,
    /// Each with its effect on log runtime. The first is the usual one; `None` leaves the setting out.
    values: Vec<(Option<String>, f64)>,
    restlessness: f64,
}

impl Setting {
    pub fn draw_all(dice: &mut Dice, space: &Space) -> Vec<Self> {
        let parameters = if dice.chance(0.15) { dice.pick(&[1, 1, 2, 2, 3, 4, 6, 9]) } else { 0 };
        let share = if dice.chance(0.2) { dice.uniform(0.1, 0.7) } else { 0.0 };
        let mut settings: Vec<_> = (0..parameters).map(|index| Self::parameter(dice, index)).collect();
        let restlessness = dice.pick(&[0.05, 0.15, 0.3, 1.0]);
        for knob in Knob::ALL {
            settings.extend(dice.chance(share).then(|| Self::knob(dice, knob, space, restlessness)));
        }
        settings
    }

    /// Writes a value for one run, and returns its effect.
    pub fn choose(&self, dice: &mut Dice, size: Size, settings: &mut Settings) -> f64 {
        let index = if dice.chance(self.restlessness) { dice.whole(0, self.values.len() - 1) } else { 0 };
        let (value, effect) = &self.values[index];
        settings.extend(value.clone().map(|value| (self.key.clone(), value)));
        // Cores that have no task stand idle, in some of the stages.
        let tasks = Knob::Parallelism.written(settings).filter(|_| self.key == Knob::Parallelism.key());
        effect + tasks.map_or(0.0, |tasks| 0.3 * (size.total_cores() / f64::from(tasks)).ln().max(0.0))
    }

    fn parameter(dice: &mut Dice, index: usize) -> Self {
        let strength = dice.sometimes(0.7, 0.02, 0.5);
        let (slope, bend) = (dice.normal(0.0, strength), dice.normal(0.0, strength / 3.0));
        let numeric = dice.chance(0.65);
        let value = |choice: usize| {
            if numeric {
                let level = dice.uniform(-1.7, 1.7);
                (Some(format!("{:.1}", 100.0 * level.exp())), slope * level + bend * (level * level - 1.0))
            } else {
                (Some(format!("choice{choice}")), dice.normal(0.0, strength))
            }
        };
        let values = (0..if numeric { 6 } else { 2 + index % 2 }).map(value).collect();
        Self { key: format!("param.{index}"), values, restlessness: dice.pick(&[0.2, 1.0, 1.0]) }
    }

    /// Runtime is a rough parabola in the value's logarithm, whose best is seldom the author's.
    fn knob(dice: &mut Dice, knob: Knob, space: &Space, restlessness: f64) -> Self {
        let (lean, strength) = match knob {
            Knob::Parallelism | Knob::ShufflePartitions => (0.0, dice.sometimes(0.8, 0.04, 0.5)),
            Knob::MemoryFraction => (0.0, dice.sometimes(0.5, 0.05, 0.6)),
            // Half the tasks at once take longer, unless they had been spilling or have threads of their own.
            Knob::TaskCpus => (0.35, 0.3),
            _ => (0.0, dice.sometimes(0.5, 0.01, 0.1)),
        };
        let (slope, bend) = (dice.normal(lean, strength), dice.uniform(0.0, 0.3 * strength));
        let default = knob.value(&Settings::new(), space.size(dice));
        let (is_written, seed) = (dice.chance(0.5), dice.seed());
        let usual = if is_written && knob == Knob::Parallelism { default * dice.pick(&[1, 2, 4]) } else { default };
        let mut value = |steps: usize| {
            let (direction, range) = (dice.whole(0, 1), knob.range(usual));
            let value = (0..steps).fold(usual, |value, _| knob.neighbours(value)[direction]);
            let value = value.clamp(*range.start(), *range.end());
            let level = (f64::from(value) / f64::from(usual)).ln();
            (
                (is_written || value != usual).then(|| knob.spelled(value)),
                slope * level + bend * level * level + Dice::new(seed, value.into()).normal(0.0, 0.5 * strength),
            )
        };
        Self { key: knob.key().into(), values: [0, 1, 1, 1, 2, 3].map(&mut value).into(), restlessness }
    }
}
