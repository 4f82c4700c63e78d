//! Episodes as tensors, and the loss on them.

use anyhow::Result;
use candle_core::Tensor;

use super::{
    features::{self, Encoder},
    network::{self, Inputs, Parts},
};
use crate::models::{
    Quantiles,
    generator::Episode,
    tensor::{Array, Ops, Trainer},
};

pub const FUTURES: usize = 12;

pub struct Batch {
    pub inputs: Inputs<Array>,
    /// For each candidate: its log runtime over the trend, whether it succeeded, and whether it failed.
    targets: [Vec<f32>; 3],
}

impl Batch {
    /// Each episode must have [`FUTURES`] futures. One whose past holds no success is drawn again.
    pub fn of(workloads: usize, mut episode: impl FnMut() -> Episode) -> Self {
        let (mut pasts, mut candidates) = (Vec::new(), Vec::new());
        let mut targets: [Vec<f32>; 3] = Default::default();
        while pasts.len() < workloads {
            let episode = episode();
            let Some(encoder) = Encoder::fit(&episode.past) else { continue };
            pasts.push(encoder.past_rows());
            let asked: Vec<_> = episode.futures.iter().map(Into::into).collect();
            for (future, (row, trend)) in episode.futures.iter().zip(encoder.rows(&asked)) {
                candidates.push(row);
                targets[0].push((future.runtime_s.ln() - trend) as f32);
                targets[1].push(future.succeeded().into());
                targets[2].push(future.failed().into());
            }
        }
        let longest = pasts.iter().map(Vec::len).max().unwrap_or(0);
        let padding =
            Array::matrix(workloads * longest, 1, |row, _| f32::from(row % longest >= pasts[row / longest].len()));
        pasts.iter_mut().for_each(|rows| rows.resize(longest, [0.0; features::WIDTH]));
        let table = |rows: Vec<features::Row>| Array::new([rows.len(), features::WIDTH], rows.concat());
        Self {
            inputs: Inputs { workloads, runs: table(pasts.concat()), padding, candidates: table(candidates) },
            targets,
        }
    }

    pub fn forward(&self, trainer: &mut Trainer, parts: Parts) -> Result<Tensor> {
        let inputs = Inputs {
            workloads: self.inputs.workloads,
            runs: trainer.constant(self.inputs.runs.clone())?,
            padding: trainer.constant(self.inputs.padding.clone())?,
            candidates: trainer.constant(self.inputs.candidates.clone())?,
        };
        network::forward(trainer, parts, &inputs)
    }

    /// Pinball loss on the quantiles of the runs that succeeded, and cross-entropy on failure.
    pub fn loss(&self, trainer: &mut Trainer, parts: Parts) -> Result<Tensor> {
        const COUNT: usize = Quantiles::COUNT;
        let outputs = self.forward(trainer, parts)?;
        let [truth, succeeded, failed] =
            self.targets.clone().map(|values| trainer.constant(Array::new([values.len(), 1], values)));
        let (truth, succeeded, failed) = (truth?, succeeded?, failed?);

        let gaps = outputs.narrow(1, 1, COUNT - 1)?.clamp(-9.0, 2.0)?.exp()?;
        let sums =
            trainer.constant(Array::matrix(COUNT - 1, COUNT, |gap, level| network::gap_sign(gap, level) as f32))?;
        let misses = (truth - outputs.narrow(1, 0, 1)?)?.broadcast_sub(&gaps.matmul(&sums)?)?;
        let mut weights = |of: fn(f64) -> f64| {
            let weight = |level: f64| (of(level) * Quantiles::emphasis(level)) as f32;
            trainer.constant(Array::new([COUNT, 1], Quantiles::LEVELS.map(weight).into()))
        };
        let runtime = (misses.matmul(&weights(|level| level - 1.0)?)? + misses.relu()?.matmul(&weights(|_| 1.0)?)?)?;

        let odds = outputs.narrow(1, COUNT, 1)?.clamp(-20.0, 20.0)?;
        let failure = ((odds.exp()? + 1.0)?.log()? - (odds * failed)?)?;
        Ok((((runtime * succeeded)? * 6.0)? + (failure * 0.5)?)?.mean_all()?)
    }
}
