//! What the models are asked, and what they answer.

use crate::domain::{Circumstances, Estimate, Run, Size};

/// A run that has not happened.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub size: Size,
    pub circumstances: &'a Circumstances,
}

impl<'a> From<&'a Run> for Candidate<'a> {
    fn from(run: &'a Run) -> Self {
        Self { size: run.size, circumstances: &run.circumstances }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The runtime, if the run succeeds.
    pub runtime: Quantiles,
    /// The probability that it does not.
    pub failure: f64,
}

/// The logarithm of a runtime at each of [`Self::LEVELS`]. A memory cliff that may or may not be there makes for a
/// lopsided belief, which a mean and a deviation cannot hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantiles(pub [f64; Self::COUNT]);

impl Quantiles {
    pub const COUNT: usize = 9;
    pub const LEVELS: [f64; Self::COUNT] = [0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99];
    /// The standard normal at those levels.
    const SCORES: [f64; Self::COUNT] = [-2.326, -1.645, -1.036, -0.524, 0.0, 0.524, 1.036, 1.645, 2.326];
    const LOW: usize = 1;
    pub const MEDIAN: usize = 4;
    const HIGH: usize = 7;

    pub fn normal(mean: f64, deviation: f64) -> Self {
        Self(Self::SCORES.map(|score| mean + score * deviation))
    }

    pub fn median(self) -> f64 {
        self.0[Self::MEDIAN]
    }

    /// The deviation of a normal distribution with the same 90% interval.
    pub fn deviation(self) -> f64 {
        (self.0[Self::HIGH] - self.0[Self::LOW]) / (2.0 * Self::SCORES[Self::HIGH])
    }

    /// The quantile at which the standard normal is `score`.
    pub fn at(self, score: f64) -> f64 {
        let upper = Self::SCORES.partition_point(|known| *known < score).clamp(1, Self::COUNT - 1);
        let share = (score - Self::SCORES[upper - 1]) / (Self::SCORES[upper] - Self::SCORES[upper - 1]);
        self.0[upper - 1] + share * (self.0[upper] - self.0[upper - 1])
    }

    pub fn shifted(self, by: f64) -> Self {
        Self(self.0.map(|quantile| quantile + by))
    }

    pub fn stretched(self, by: f64) -> Self {
        Self(self.0.map(|quantile| self.median() + by * (quantile - self.median())))
    }

    /// The least stretch at which the 90% interval holds a runtime.
    pub fn stretch_to_hold(self, runtime_s: f64) -> f64 {
        let miss = runtime_s.ln() - self.median();
        miss / (self.0[if miss < 0.0 { Self::LOW } else { Self::HIGH }] - self.median())
    }

    pub fn at_least(self, other: Self) -> Self {
        Self(std::array::from_fn(|level| self.0[level].max(other.0[level])))
    }

    /// `weight` of the way to `other`, level by level.
    pub fn towards(self, other: Self, weight: f64) -> Self {
        Self(std::array::from_fn(|level| self.0[level] + weight * (other.0[level] - self.0[level])))
    }

    /// The pinball loss, which is least for the true quantiles.
    pub fn loss(self, runtime_s: f64) -> f64 {
        let misses = self.0.map(|quantile| runtime_s.ln() - quantile);
        let pinball = |(miss, level): (&f64, f64)| (miss * level).max(miss * (level - 1.0)) * Self::emphasis(level);
        misses.iter().zip(Self::LEVELS).map(pinball).sum()
    }

    /// What makes each level count about as much in the loss.
    pub fn emphasis(level: f64) -> f64 {
        (level * (1.0 - level)).sqrt().recip() / Self::COUNT as f64
    }

    pub fn estimate(self) -> Estimate {
        let [runtime_s, low_s, high_s] =
            [Self::MEDIAN, Self::LOW, Self::HIGH].map(|level| self.0[level].clamp(-7.0, 25.0).exp());
        Estimate { runtime_s, low_s, high_s }
    }
}
