//! MHAC, from "A Novel Multi-Task Performance Prediction Model for Spark": a job's runtime at any size.
//!
//! Candidate sizes attend to the workload's own past runs, so one trained network learns a new job in a single
//! forward pass.

mod batch;
mod features;
mod lessons;
mod network;
#[cfg(test)]
mod tests;
mod training;
mod trend;

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
pub use network::Parts;
pub use training::{Training, train};

use self::features::Encoder;
use super::{CHUNK, Candidate, Prediction, Quantiles, runtime, runtime::Network, tensor::Array};
use crate::domain::{Outcome, Run, Size, digest};

pub const FILE_NAME: &str = "mhac.onnx";
const EMBEDDED: &[u8] = include_bytes!("../../../models/mhac.onnx");
const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Mhac {
    network: Network,
    version: String,
}

impl Mhac {
    pub fn embedded() -> Result<Self> {
        Self::from_onnx(EMBEDDED)
    }

    /// Loads the model in `folder`, or the embedded one if the folder has none.
    pub fn in_folder(folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "{}: expected a folder of models", folder.display());
        let path = folder.join(FILE_NAME);
        if path.exists() { Ok(read(&path)?.1) } else { Self::embedded() }
    }

    /// Loads a model and tries it, so that a wrong one is refused before any job depends on it.
    pub fn from_onnx(onnx: &[u8]) -> Result<Self> {
        let version = format!("mhac-{:.8}", digest(onnx));
        let model = Self { network: Network::load(onnx)?, version };
        let run = Run::new(Size::new(2, 2, 4096), 60.0, Outcome::Succeeded);
        let repeat = model.predict(&vec![run.clone(); 3], &[(&run).into()])?.unwrap_or_default();
        let seconds = repeat.first().map_or(0.0, |prediction| prediction.runtime.estimate().runtime_s);
        ensure!((30.0..120.0).contains(&seconds), "it expects {seconds:.0} s of a job that has always taken 60 s");
        Ok(model)
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Predicts each candidate from `past`, oldest first. Without a successful run there is nothing to go on.
    pub fn predict(&self, past: &[Run], candidates: &[Candidate]) -> Result<Option<Vec<Prediction>>> {
        let Some(encoder) = Encoder::fit(past) else { return Ok(None) };
        let runs = Array::new([past.len(), features::WIDTH], encoder.past_rows().concat());
        let padding = Array::matrix(past.len(), 1, |_, _| 0.0);
        let mut predictions = Vec::with_capacity(candidates.len());
        for chunk in candidates.chunks(CHUNK) {
            let (rows, trends): (Vec<_>, Vec<_>) = encoder.rows(chunk).into_iter().unzip();
            let asked = Array::new([chunk.len(), features::WIDTH], rows.concat());
            let inputs =
                [(network::RUNS, runs.clone()), (network::PADDING, padding.clone()), (network::CANDIDATES, asked)];
            let output = self.network.run(inputs, network::PREDICTIONS)?;
            ensure!(output.shape == [chunk.len(), network::OUTPUTS], "the output has the shape {:?}", output.shape);
            predictions.extend(output.values.as_chunks().0.iter().zip(trends).map(decode));
        }
        Ok(Some(predictions))
    }
}

/// A file's bytes, and the model in them.
pub fn read(path: &Path) -> Result<(Vec<u8>, Mhac)> {
    runtime::backend()?;
    let load = || {
        let mut onnx = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut onnx)?;
        ensure!(onnx.len() as u64 <= MAX_FILE_BYTES, "larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        Mhac::from_onnx(&onnx).map(|model| (onnx, model))
    };
    load().with_context(|| format!("{}: expected an ONNX model as `foresize train mhac` writes it", path.display()))
}

fn decode((output, trend): (&[f32; network::OUTPUTS], f64)) -> Prediction {
    let [median, gaps @ .., failure] = output.map(|value| f64::from(value).clamp(-12.0, 12.0));
    let gaps = gaps.map(|gap| gap.clamp(-9.0, 2.0).exp());
    let offset = |level| gaps.iter().enumerate().map(|(gap, width)| network::gap_sign(gap, level) * width).sum::<f64>();
    let runtime = Quantiles(std::array::from_fn(offset)).shifted(trend + median);
    Prediction { runtime, failure: 1.0 / (1.0 + (-failure).exp()) }
}
