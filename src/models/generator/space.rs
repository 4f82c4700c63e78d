//! The sizes that one imaginary team would run its job at.

use super::Dice;
use crate::domain::Size;

pub struct Space {
    /// The least and the most total cores.
    pub total_cores: [f64; 2],
    cores: Vec<u32>,
    mib_per_core: Vec<f64>,
    /// Whether executor counts are spread evenly, as in 2, 4, 6, rather than by ratio, as in 2, 4, 8.
    even: bool,
    step: u32,
}

impl Space {
    pub fn draw(dice: &mut Dice) -> Self {
        let cores: &[u32] = match dice.uniform(0.0, 1.0) {
            ..0.35 => dice.pick(&[&[1][..], &[2], &[4], &[4], &[5], &[8], &[8], &[16]]),
            _ => dice.pick(&[
                &[1, 2][..],
                &[1, 2, 4],
                &[2, 3, 4],
                &[2, 4],
                &[2, 4, 8],
                &[2, 4, 8],
                &[3, 4, 5, 6],
                &[4, 8, 16],
            ]),
        };
        let usual = dice.log_uniform(1000.0, 8000.0);
        let ratios: &[f64] = if dice.chance(if cores.len() == 1 { 0.75 } else { 0.4 }) {
            &[1.0]
        } else {
            dice.pick(&[&[0.5, 1.0, 2.0][..], &[0.5, 1.0, 2.0], &[0.7, 1.4], &[0.6, 0.8, 1.0, 1.25, 1.6]])
        };
        let fewest = if dice.chance(0.75) {
            dice.pick(&[1.0, 2.0, 2.0, 2.0, 3.0, 4.0, 4.0])
        } else {
            dice.log_uniform(4.0, 80.0)
        };
        let least = fewest * f64::from(cores[0]);
        let span = if cores.len() == 1 { dice.log_uniform(3.0, 14.0) } else { dice.log_uniform(5.0, 40.0) };
        Self {
            total_cores: [least, least * span],
            cores: cores.to_vec(),
            mib_per_core: ratios.iter().map(|ratio| ratio * usual).collect(),
            even: dice.chance(0.5),
            step: if dice.chance(0.5) { fewest as u32 } else { 1 },
        }
    }

    pub fn size(&self, dice: &mut Dice) -> Size {
        let [least, most] = self.total_cores;
        let total = if self.even {
            dice.uniform(0.8 * least.sqrt(), most.sqrt()).powi(2)
        } else {
            dice.log_uniform(least, most)
        };
        let cores = dice.pick(&self.cores);
        let steps = (total / f64::from(cores * self.step)).round().max(1.0) as u32;
        let fewest = least as u32 / self.cores[0];
        Size::new((steps * self.step).max(fewest), cores, (dice.pick(&self.mib_per_core) * f64::from(cores)) as u64)
    }

    /// A size that a tuner might try after `size`.
    pub fn near(&self, dice: &mut Dice, size: Size) -> Size {
        let distance = |other: &Size| {
            (other.total_cores() / size.total_cores()).ln().abs() + (other.total_gib() / size.total_gib()).ln().abs()
        };
        let others = (0..5).map(|_| self.size(dice)).filter(|other| *other != size);
        others.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(size)
    }

    /// The typical cores and GiB of one executor.
    pub fn usual_executor(&self) -> (f64, f64) {
        let cores = f64::from(self.cores[self.cores.len() / 2]);
        (cores, cores * self.mib_per_core[self.mib_per_core.len() / 2] / 1024.0)
    }

    /// The least and the most GiB a core.
    pub fn gib_per_core(&self) -> [f64; 2] {
        [self.mib_per_core[0], self.mib_per_core[self.mib_per_core.len() - 1]].map(|mib| mib / 1024.0)
    }
}
