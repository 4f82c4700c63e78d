use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::{
    inputs::{self, Models},
    output::{self, Format, Output, notice},
    peers,
};
use crate::{
    backtest::{
        Workloads,
        accuracy::{Folds, Guesses, Test},
        tuning::{Replays, Tuner},
    },
    domain::units,
    models::mhac::Mhac,
};

const ACCURACY: [&str; 5] = ["mape_percent", "rmse_s", "mae_s", "r2", "coverage_percent"];
const TUNING: [&str; 3] = ["waste_percent", "late_percent", "failed_percent"];

#[derive(Args)]
pub struct Evaluate {
    /// Past runs
    #[arg(long, value_name = "CSV")]
    history: PathBuf,
    /// Run only one kind of backtest
    #[arg(long, value_name = "KIND")]
    only: Option<Kind>,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// How well hidden runs are predicted
    Accuracy,
    /// What a job's first 20 runs would have cost
    Tuning,
}

type Rows = Vec<Vec<String>>;

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let model = self.models.mhac()?;
        let pools = peers::all_pools(&inputs::read_history(&self.history)?, &self.models.pooling.pools()?);
        let pools: Vec<&Workloads> = pools.iter().map(Vec::as_slice).collect();
        let accuracy = if self.only == Some(Kind::Tuning) { Rows::new() } else { accuracy(&model, &pools)? };
        let tuning = if self.only == Some(Kind::Accuracy) { Rows::new() } else { tuning(&model, &pools)? };
        if tuning.is_empty() && self.only != Some(Kind::Accuracy) {
            notice("tuning is not replayed: no workload has succeeded at four sizes with the same input and settings");
        }
        ensure!(accuracy.len() + tuning.len() > 0, "{}: too few runs for a backtest", self.history.display());

        let header =
            |figures: &[&str]| ["test", "method", "runs"].iter().chain(figures).map(|&name| name.into()).collect();
        match self.output.format() {
            Format::Table => {
                let tables =
                    [(&ACCURACY[..], accuracy), (&TUNING, tuning)].into_iter().filter(|(_, rows)| !rows.is_empty());
                let tables: Vec<Rows> = tables.map(|(figures, rows)| [vec![header(figures)], rows].concat()).collect();
                output::print_rows(Format::Table, tables.join(&Vec::new()))
            }
            format => {
                let blank = |figures: &[&str]| vec![String::new(); figures.len()];
                let accuracy = accuracy.into_iter().map(|row| [row, blank(&TUNING)].concat());
                let tuning = tuning.into_iter().map(|row| [&row[..3], &blank(&ACCURACY), &row[3..]].concat());
                let header = header(&[&ACCURACY[..], &TUNING].concat());
                output::print_rows(format, [header].into_iter().chain(accuracy).chain(tuning).collect())
            }
        }
    }
}

fn accuracy(model: &Mhac, pools: &[&Workloads]) -> Result<Rows> {
    let mut guesses = Test::ALL.map(|test| (test, Guesses::default()));
    for workloads in pools {
        let folds = Folds::fit(model, workloads, (0..workloads.len()).collect())?;
        for (test, guesses) in &mut guesses {
            guesses.add(*test, workloads, |workload, past, asked| folds.predictor(workload).predict(past, asked))?;
        }
    }
    let mut rows = Rows::new();
    for (test, guesses) in guesses {
        let test = match test {
            Test::Next => "next run".into(),
            Test::Unseen => "unseen configuration".into(),
            Test::After(1) => "after 1 run".into(),
            Test::After(shots) => format!("after {shots} runs"),
        };
        for (method, score) in guesses.scores() {
            let figures = [
                Some(100.0 * score.mape),
                Some(score.rmse_s),
                Some(score.mae_s),
                score.r2,
                score.coverage.map(|share| 100.0 * share),
            ];
            rows.push(row(&test, method, score.runs, &figures));
        }
    }
    Ok(rows)
}

fn tuning(model: &Mhac, pools: &[&Workloads]) -> Result<Rows> {
    let mut rows = Rows::new();
    for (test, is_bounded) in [("tuning up to twice the size", true), ("tuning over all sizes", false)] {
        for (method, tuner) in Tuner::ALL {
            let mut replays = Replays::default();
            pools.iter().try_for_each(|workloads| replays.add(tuner, model, workloads, is_bounded))?;
            let Some(score) = replays.score() else { continue };
            rows.push(row(
                test,
                method,
                score.runs,
                &[score.waste, score.late, score.failed].map(|share| Some(100.0 * share)),
            ));
        }
    }
    Ok(rows)
}

fn row(test: &str, method: &str, runs: usize, figures: &[Option<f64>]) -> Vec<String> {
    let figures =
        figures.iter().map(|figure| figure.map(|figure| units::rounded(figure, 2).to_string()).unwrap_or_default());
    [test.into(), method.into(), runs.to_string()].into_iter().chain(figures).collect()
}
