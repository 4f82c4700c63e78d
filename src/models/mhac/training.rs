//! Trains the network. The same seed gives the same model on any number of threads.

use anyhow::{Result, ensure};
use candle_core::backprop::GradStore;
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{
    EMBEDDED,
    batch::{Batch, FUTURES},
    lessons::Lessons,
    network::{self, Parts},
};
use crate::{
    domain::Run,
    models::{
        generator::{self, Dice},
        tensor::{Trainer, Variables, Weights, weights_in},
    },
};

#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub seed: u64,
    pub steps: u64,
    pub parts: Parts,
    /// Real workloads, which the embedded model is adapted to. Without any, training starts from nothing.
    pub histories: Option<&'a [Vec<Run>]>,
}

impl<'a> Training<'a> {
    /// What makes the embedded model.
    pub const FRESH: Self = Self { seed: 1, steps: 25_000, parts: Parts::ALL, histories: None };

    pub fn can_learn_from(histories: &[Vec<Run>]) -> bool {
        !Lessons::of(histories).is_empty()
    }

    /// Few runs get few steps, so that they are not learned by heart.
    pub fn on(histories: &'a [Vec<Run>]) -> Self {
        let runs: usize = histories.iter().map(Vec::len).sum();
        Self { steps: (runs as u64 / 8).clamp(10, 600), histories: Some(histories), ..Self::FRESH }
    }
}

/// A step's gradient is the sum over this many batches, worked out in parallel.
const BATCHES: u64 = 4;
const WORKLOADS: usize = 16;
const FRESH_RATE: f64 = 3e-3;
const ADAPTING_RATE: f64 = 1e-3;
/// The share of training in which the rate rises and a fresh network's batch norm measures each batch. After it the
/// statistics are fixed, so that the network trains as it will run.
const WARM_UP: f64 = 0.04;
/// The shortest and longest histories of a batch. Short ones are the hard and the common case.
const LENGTHS: [[usize; 2]; 12] =
    [[1, 1], [1, 2], [2, 3], [3, 3], [3, 4], [3, 5], [4, 5], [5, 6], [5, 8], [8, 12], [12, 24], [24, 50]];

/// Returns the ONNX model. `progress` gets each step's loss.
pub fn train(training: Training, mut progress: impl FnMut(f32)) -> Result<Vec<u8>> {
    network::export(&fit(training, &mut progress)?, training.parts)
}

pub fn fit(training: Training, progress: &mut impl FnMut(f32)) -> Result<Weights> {
    let lessons = training.histories.map(Lessons::of);
    ensure!(
        training.histories.is_none_or(Training::can_learn_from),
        "no workload has a run that follows a successful one"
    );
    let (start, rate) = match lessons {
        Some(_) => (weights_in(EMBEDDED)?, ADAPTING_RATE),
        None => (network::initial_weights(&mut ChaCha8Rng::seed_from_u64(training.seed)), FRESH_RATE),
    };
    let variables = Variables::new(&start)?;
    let settings = ParamsAdamW { beta2: 0.99, weight_decay: 0.02, ..Default::default() };
    let mut optimiser = AdamW::new(variables.0.values().cloned().collect(), settings)?;
    for step in 0..training.steps {
        let done = (step as f64 + 0.5) / training.steps as f64;
        let learn = |batch: u64| {
            // Half of the batches stay generated, so that the model keeps what the history has no example of.
            let real = lessons.as_ref().filter(|_| batch.is_multiple_of(2));
            let batch = draw(&mut Dice::new(training.seed, 1 + step * BATCHES + batch), real);
            let mut trainer = Trainer::new(&variables, lessons.is_none() && done < WARM_UP);
            let loss = batch.loss(&mut trainer, training.parts)?;
            anyhow::Ok((loss.to_scalar::<f32>()?, (loss.backward()?, trainer.into_measured())))
        };
        let results: Vec<_> = (0..BATCHES).into_par_iter().map(learn).collect::<Result<_>>()?;
        let (losses, (gradients, statistics)): (Vec<_>, (Vec<_>, Vec<_>)) = results.into_iter().unzip();
        let loss = losses.iter().sum::<f32>() / BATCHES as f32;
        ensure!(loss.is_finite(), "training diverged at step {step}");

        optimiser.set_learning_rate(rate * (done / WARM_UP).min((1.0 - done) / (1.0 - WARM_UP)));
        optimiser.step(&clipped_sum(&variables, gradients)?)?;
        for (name, measured) in statistics.concat() {
            let stored = &variables.0[&name];
            stored.set(&((stored.as_tensor() * 0.95)? + (measured * 0.05)?)?)?;
        }
        progress(loss);
    }
    variables.weights()
}

fn draw(dice: &mut Dice, lessons: Option<&Lessons>) -> Batch {
    let [shortest, longest] = dice.pick(&LENGTHS);
    Batch::of(WORKLOADS, || {
        let length = dice.whole(shortest, longest);
        match lessons {
            Some(lessons) => lessons.episode(dice, length),
            None => generator::episode(dice, length, FUTURES),
        }
    })
}

/// Each batch's gradient is cut to unit length first, so that one wild workload cannot throw the weights.
fn clipped_sum(variables: &Variables, mut gradients: Vec<GradStore>) -> Result<GradStore> {
    let shrinkage = |store: &GradStore| {
        let squares = variables.0.values().filter_map(|variable| store.get(variable));
        let length = squares.map(|part| part.sqr()?.sum_all()?.to_scalar::<f32>()).sum::<Result<f32, _>>()?.sqrt();
        anyhow::Ok(f64::from(length.max(1.0).recip()))
    };
    let shrinkages: Vec<f64> = gradients.iter().map(shrinkage).collect::<Result<_>>()?;
    for variable in variables.0.values() {
        let mut parts = gradients.iter().zip(&shrinkages).filter_map(|(store, by)| Some(store.get(variable)? * *by));
        if let Some(first) = parts.next() {
            let sum = parts.try_fold(first?, |sum, part| sum + part?)?;
            gradients[0].insert(variable, sum);
        }
    }
    Ok(gradients.swap_remove(0))
}
