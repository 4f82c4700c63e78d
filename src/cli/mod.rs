//! The command line. Data goes to standard output; progress and notices go to standard error.

mod cluster;
mod doctor;
mod documents;
mod evaluate;
mod explain;
mod history;
mod inputs;
mod logs;
mod manifests;
mod model;
mod operator;
mod output;
mod peers;
mod predict;
mod recommend;
mod train;
mod verdict;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Learns from each run of a Spark job on Kubernetes, and sizes the next one.
#[derive(Parser)]
#[command(name = "foresize", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Size the jobs in manifests, as the webhook would in auto mode
    Recommend(recommend::Recommend),
    /// Predict runtimes, with 90% intervals
    Predict(predict::Predict),
    /// Say why a job has its size, or what a workload has taught
    Explain(explain::Explain),
    /// Read event logs, and move past runs into and out of a cluster
    #[command(subcommand)]
    History(history::Command),
    /// Train a model, and export it as ONNX
    #[command(subcommand)]
    Train(train::Command),
    /// Backtest predictions and tuning on a history, beside simple baselines
    Evaluate(evaluate::Evaluate),
    /// Retrain, replace or roll back the models in a cluster
    Model(model::Model),
    /// Check an installation, and say how to fix what is wrong
    Doctor(doctor::Doctor),
    /// Run the webhook and the controller
    Operator(operator::Operator),
    /// Print what the operator needs in a cluster
    #[command(subcommand)]
    Manifests(manifests::Command),
}

pub fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen all that it wants.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::notice(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Recommend(command) => command.run(),
        Command::Predict(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::History(command) => command.run(),
        Command::Train(command) => command.run(),
        Command::Evaluate(command) => command.run(),
        Command::Model(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Operator(command) => command.run(),
        Command::Manifests(command) => command.run(),
    }
}
