//! How the models and the advisor would have done on runs that have already happened. Pure, like the advisor.

pub mod accuracy;
mod baselines;
pub mod contest;
pub mod tuning;

use crate::domain::Run;

/// The method that the baselines are compared with.
const OURS: &str = "foresize";

/// The runs of each workload of one pool, oldest first, by the workload's name.
pub type Workloads = [(String, Vec<Run>)];
