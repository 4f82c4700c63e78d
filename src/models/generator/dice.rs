//! The seeded draws that the generator is written in.

use rand::{RngExt, SeedableRng, seq::index};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

pub struct Dice(ChaCha8Rng);

impl Dice {
    /// Independent draws for each `stream` of one seed.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(stream);
        Self(rng)
    }

    pub fn seed(&mut self) -> u64 {
        self.0.random()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random::<f64>() < probability
    }

    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    pub fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        self.uniform(low.ln(), high.ln()).exp()
    }

    pub fn normal(&mut self, mean: f64, deviation: f64) -> f64 {
        mean + deviation * self.0.sample::<f64, _>(StandardNormal)
    }

    /// A whole number from `low` to `high`, both included.
    pub fn whole(&mut self, low: usize, high: usize) -> usize {
        self.0.random_range(low..=high)
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.whole(0, options.len() - 1)]
    }

    /// `count` different indices below `length`, in any order.
    pub fn distinct(&mut self, length: usize, count: usize) -> Vec<usize> {
        index::sample(&mut self.0, length, count).into_vec()
    }

    pub fn shuffled<'a, T>(&mut self, items: &'a [T]) -> Vec<&'a T> {
        self.distinct(items.len(), items.len()).into_iter().map(|index| &items[index]).collect()
    }

    /// With the given probability a log-uniform draw, else zero.
    pub fn sometimes(&mut self, probability: f64, low: f64, high: f64) -> f64 {
        if self.chance(probability) { self.log_uniform(low, high) } else { 0.0 }
    }
}
