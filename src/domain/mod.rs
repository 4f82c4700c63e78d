//! The vocabulary that every other layer shares: sizes, runs, goals and units.

mod digest;
pub mod era;
mod goal;
mod history;
pub mod metric;
mod pod;
mod run;
mod size;
mod stages;
mod trouble;
mod tuning;
pub mod units;

pub use digest::digest;
pub use goal::{Goal, Objective, Pins, Prices, TimeLimit};
pub use history::History;
pub use metric::Metrics;
pub use pod::{Driver, Footprint, Overhead, Pod, PodShape};
pub use run::{Circumstances, Estimate, Outcome, Run, Settings, recorded_setting};
pub use size::{Grant, Size};
pub use stages::{Stage, Stages};
pub use trouble::{Trouble, Troubles};
pub use tuning::{Knob, Setup, Tuning};
pub use units::{Cpu, Invalid, Memory};
