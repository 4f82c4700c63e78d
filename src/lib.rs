//! foresize learns from each run of a Spark job and sizes the next one as it is submitted.
//!
//! Imports point down this list only:
//!
//! - [`cli`]: arguments and output.
//! - [`operator`]: the webhook, and the controller that records runs.
//! - [`sizing`]: from a job and its namespace to a decision and a patched job.
//! - [`jobs`], [`evidence`], [`api`]: other projects' objects, history files, and our own resources.
//! - [`backtest`]: how the models and the advisor would have done on past runs.
//! - [`advisor`]: the choice of a size, as a pure function.
//! - [`models`]: training and inference.
//! - [`domain`]: sizes, runs, goals and units.

pub mod advisor;
pub mod api;
pub mod backtest;
pub mod cli;
pub mod domain;
pub mod evidence;
pub mod jobs;
pub mod models;
pub mod operator;
pub mod sizing;
