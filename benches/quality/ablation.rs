//! The error without each part.

use std::collections::BTreeMap;

use foresize::{
    backtest::accuracy::{Folds, Test},
    domain::{History, Knob, Run},
    models::{
        Candidate, Predictor,
        funk_svd::{Cell, Factors, Matrix, Optimiser, Recipe},
        generator::Dice,
        mhac::{self, Mhac, Parts, Training},
    },
};

use crate::{data, scores};

/// Every variant is trained from nothing, so for less long than the embedded model.
const STEPS: u64 = 3000;

#[derive(Clone, Copy, PartialEq)]
enum Without {
    Nothing,
    Pca,
    FunkSvd,
    Study,
}

pub fn parts() {
    let train = |parts| {
        Mhac::from_onnx(&mhac::train(Training { steps: STEPS, parts, ..Training::FRESH }, drop).unwrap()).unwrap()
    };
    println!("MAPE after 3 runs of {:?}; from 32 runs of c3o, and from all", data::SIZES);
    let whole = train(Parts::ALL);
    for (name, without) in [
        ("nothing", Without::Nothing),
        ("PCA", Without::Pca),
        ("FunkSVD", Without::FunkSvd),
        ("the study", Without::Study),
    ] {
        report(name, &whole, without);
    }
    report("attention", &train(Parts { attention: false, ..Parts::ALL }), Without::Nothing);
    report("the CNN", &train(Parts { cnn: false, ..Parts::ALL }), Without::Nothing);
    report("residuals", &train(Parts { residuals: false, ..Parts::ALL }), Without::Nothing);
}

fn report(name: &str, model: &Mhac, without: Without) {
    let alone = |_, past: &[Run], asked: &[Candidate]| match without {
        Without::Study => Predictor::from(model).predict(&History::new(past.to_vec()), asked),
        // Settings that no past run has cannot be projected.
        Without::Pca if past.len() <= History::CAPACITY => {
            let mut past = past.to_vec();
            past.iter_mut().for_each(|run| run.circumstances.settings.retain(|key, _| Knob::named(key).is_some()));
            Predictor::from(model).predict(&past, asked)
        }
        _ => Predictor::from(model).predict(past, asked),
    };
    let few = data::SIZES.map(|set| {
        let (jobs, applications) = data::jobs(set);
        if without == Without::FunkSvd {
            return scores(Test::After(3), &jobs, alone);
        }
        let folds = Folds::fit(model, &jobs, applications).unwrap();
        scores(Test::After(3), &jobs, |job, past, asked| folds.predictor(job).predict(past, asked))
    });
    let (applications, mut short) = (data::applications("c3o"), Vec::new());
    for (name, runs) in &applications {
        let shuffled: Vec<Run> = Dice::new(0, 0).shuffled(runs).into_iter().cloned().collect();
        short.extend(shuffled.as_chunks::<40>().0.iter().map(|runs| (name.clone(), runs.to_vec())));
    }
    let all = few.into_iter().chain([&short, &applications].map(|workloads| scores(Test::Unseen, workloads, alone)));
    println!("without {name}: {:.1?}", all.map(|[(_, ours), _]| 100.0 * ours.mape).collect::<Vec<_>>());
}

/// The mean error in log runtime on a fifth of the job-by-size matrix, at each of several learning rates.
pub fn optimisers() {
    const RATES: [f32; 5] = [0.003, 0.01, 0.03, 0.1, 0.3];
    println!("at the rates {RATES:?}");
    for set in data::SIZES {
        let (jobs, mut columns, mut cells) = (data::jobs(set).0, BTreeMap::new(), BTreeMap::new());
        for (row, (_, runs)) in (0..).zip(&jobs) {
            for run in runs.iter().filter(|run| run.succeeded()) {
                let next = columns.len() as u32;
                let column = *columns.entry(run.size).or_insert(next);
                cells.insert((row, column), Cell { row, column, value: run.runtime_s.ln() as f32 });
            }
        }
        let cells: Vec<Cell> =
            Dice::new(0, 0).shuffled(&cells.into_values().collect::<Vec<_>>()).into_iter().copied().collect();
        let (held, seen) = cells.split_at(cells.len() / 5);
        let matrix = Matrix::new(jobs.len(), columns.len(), seen);
        for optimiser in [Optimiser::RmsProp, Optimiser::Sgd] {
            let errors = RATES.map(|rate| {
                let factors =
                    Factors::fit(&matrix, Recipe { rank: 8, regularisation: 0.1, rate, epochs: 40, optimiser });
                let misses =
                    held.iter().map(|cell| (factors.at(cell.row as usize, cell.column as usize) - cell.value).abs());
                misses.sum::<f32>() / held.len() as f32
            });
            println!("{set}, {optimiser:?}: {errors:.3?}");
        }
    }
}
