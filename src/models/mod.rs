//! The learned models: a folder for each method, over shared tensor operations and one inference runtime.
//!
//! [`Predictor`] puts them together. [`mhac`] answers from a workload's own runs, [`transfer`] adds what [`funk_svd`]
//! finds in those of its peers, and `study` takes over where there are more runs than the network reads.

pub mod funk_svd;
mod gaussian;
pub mod generator;
pub mod mhac;
mod point;
mod prediction;
mod predictor;
pub mod runtime;
mod settings;
pub mod statistics;
mod study;
pub mod tensor;
pub mod transfer;

pub use prediction::{Candidate, Prediction, Quantiles};
pub use predictor::Predictor;

/// Candidates that are predicted at once, which bounds the memory that it takes.
const CHUNK: usize = 1024;
