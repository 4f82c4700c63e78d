//! One binary for all integration tests, since each one more would link every dependency again.

mod adapters;
mod advisor;
mod chart;
mod cluster;
mod commands;
mod drift;
mod event_logs;
mod files;
mod knobs;
mod learning;
mod log_stores;
mod memory;
mod prometheus;
mod public_data;
mod stages;
mod support;
mod surroundings;
mod units;
