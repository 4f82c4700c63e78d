//! How well foresize predicts and tunes on public measurements, and what each part adds. An argument picks one by name.

mod ablation;
mod data;

use std::env;

use foresize::{
    backtest::{
        Workloads,
        accuracy::{Folds, Guesses, Predict, Score, Test},
        tuning::{Replays, Tuner},
    },
    models::{Predictor, mhac::Mhac, tensor},
};

/// Ours, then the best baseline's.
fn scores(test: Test, workloads: &Workloads, predict: impl Predict) -> [(&'static str, Score); 2] {
    let mut guesses = Guesses::default();
    guesses.add(test, workloads, predict).unwrap();
    let scores = guesses.scores();
    [scores[0], *scores[1..].iter().min_by(|a, b| a.1.mape.total_cmp(&b.1.mape)).unwrap()]
}

fn accuracy(model: &Mhac) {
    let show = |what: String, [(_, ours), (name, best)]: [(&str, Score); 2]| {
        let [mape, held, theirs] = [ours.mape, ours.coverage.unwrap(), best.mape].map(|share| 100.0 * share);
        println!("{what}: {mape:.1}% off, {held:.0}% inside; {name} {theirs:.1}% off");
    };
    for set in data::SIZES {
        let (jobs, applications) = data::jobs(set);
        let folds = Folds::fit(model, &jobs, applications).unwrap();
        for shots in [1, 3, 5] {
            let ours = scores(Test::After(shots), &jobs, |job, past, asked| folds.predictor(job).predict(past, asked));
            show(format!("{set} after {shots}"), ours);
        }
    }
    for set in data::SETTINGS {
        let ours = scores(Test::Unseen, &data::applications(set), |_, past, asked| {
            Predictor::from(model).predict(past, asked)
        });
        show(format!("{set} at unseen configurations"), ours);
    }
}

fn tuning(model: &Mhac) {
    for (set, is_bounded) in [("scout", true), ("scout", false), ("tpcxbb-sizes", false), ("c3o", false)] {
        for (name, tuner) in Tuner::ALL.into_iter().chain([("without FunkSVD", Tuner::Ours { has_peers: false })]) {
            let mut replays = Replays::default();
            replays.add(tuner, model, &data::jobs(set).0, is_bounded).unwrap();
            let score = replays.score().unwrap();
            let [waste, late, failed] = [score.waste, score.late, score.failed].map(|share| 100.0 * share);
            let bounds = if is_bounded { ", bounded" } else { "" };
            println!("{set}{bounds}, {name}: {waste:.1}% waste, {late:.1}% late, {failed:.1}% failed");
        }
    }
}

fn main() {
    if env::var_os(data::VARIABLE).is_none() {
        return println!("skipped, as {} is not set", data::VARIABLE);
    }
    let model = Mhac::embedded().unwrap();
    tensor::divide_threads().unwrap();
    let only = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let is_picked = |name: &str| only.as_ref().is_none_or(|only| only == name);
    let ran = [
        is_picked("accuracy").then(|| accuracy(&model)),
        is_picked("tuning").then(|| tuning(&model)),
        is_picked("ablation").then(ablation::parts),
        is_picked("optimisers").then(ablation::optimisers),
    ];
    assert!(ran.iter().any(Option::is_some), "expected accuracy, tuning, ablation or optimisers");
}
