//! These run on whichever back end the process has; `make test` runs them on both.

use candle_core::Tensor;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{batch::Batch, *};
use crate::models::{
    generator::{self, Dice},
    tensor::{Trainer, Variables, weights_in},
};

fn briefly_trained() -> crate::models::tensor::Weights {
    training::fit(Training { seed: 7, steps: 2, ..Training::FRESH }, &mut |_| {}).unwrap()
}

fn batch(mut dice: Dice, workloads: usize, shortest: usize, longest: usize) -> Batch {
    Batch::of(workloads, || {
        let length = dice.whole(shortest, longest);
        generator::episode(&mut dice, length, batch::FUTURES)
    })
}

fn run(network: &Network, batch: &Batch) -> Vec<f32> {
    let network::Inputs { runs, padding, candidates, .. } = &batch.inputs;
    let inputs = [(network::RUNS, runs), (network::PADDING, padding), (network::CANDIDATES, candidates)];
    network.run(inputs.map(|(name, array)| (name, array.clone())), network::PREDICTIONS).unwrap().values
}

fn largest_gap(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[test]
fn the_back_end_is_native_exactly_when_a_library_is_named() {
    let is_named = std::env::var_os(runtime::LIBRARY_VARIABLE).is_some_and(|path| !path.is_empty());
    assert_eq!(runtime::backend().unwrap() == runtime::Backend::Native, is_named);
}

#[test]
fn onnx_gives_what_the_trainer_gives() {
    let weights = briefly_trained();
    let onnx = network::export(&weights, Parts::ALL).unwrap();
    assert_eq!(weights_in(&onnx).unwrap(), weights);
    let network = Network::load(&onnx).unwrap();
    let variables = Variables::new(&weights).unwrap();
    for (stream, [shortest, longest]) in (0..).zip([[1, 1], [2, 9], [50, 50]]) {
        let batch = batch(Dice::new(3, stream), 1, shortest, longest);
        let trained = batch.forward(&mut Trainer::new(&variables, false), Parts::ALL).unwrap().flatten_all().unwrap();
        assert!(largest_gap(&run(&network, &batch), &trained.to_vec1().unwrap()) < 1e-4);
    }
}

#[test]
fn padding_changes_nothing_whatever_it_holds() {
    let network = Network::load(EMBEDDED).unwrap();
    let mut batch = batch(Dice::new(4, 0), 1, 6, 6);
    let bare = run(&network, &batch);
    let inputs = &mut batch.inputs;
    let runs = inputs.runs.values.clone();
    inputs.runs =
        Array::matrix(10, features::WIDTH, |row, column| *runs.get(row * features::WIDTH + column).unwrap_or(&1.5));
    inputs.padding = Array::matrix(10, 1, |row, _| f32::from(row >= 6));
    assert!(largest_gap(&run(&network, &batch), &bare) < 1e-4);
    batch.inputs.padding = Array::matrix(10, 1, |_, _| 0.0);
    assert!(largest_gap(&run(&network, &batch), &bare) > 1e-2, "unmasked, the same rows do matter");
}

#[test]
fn a_prediction_does_not_depend_on_the_other_candidates() {
    let model = Mhac::embedded().unwrap();
    let episode = generator::episode(&mut Dice::new(5, 0), 12, 8);
    let candidates: Vec<_> =
        episode.futures.iter().map(|run| Candidate { size: run.size, circumstances: &run.circumstances }).collect();
    let together = model.predict(&episode.past, &candidates).unwrap().unwrap();
    for (candidate, together) in candidates.iter().zip(together) {
        let alone = model.predict(&episode.past, &[*candidate]).unwrap().unwrap()[0];
        let figures = |p: Prediction| p.runtime.0.into_iter().chain([p.failure]).map(|x| x as f32).collect::<Vec<_>>();
        assert!(largest_gap(&figures(alone), &figures(together)) < 1e-4);
    }
}

#[test]
fn every_gradient_matches_finite_differences() {
    // The loss has a kink at each quantile, so the runs are moved well above or below them all.
    let mut dice = Dice::new(6, 0);
    let batch = Batch::of(2, || {
        let length = dice.whole(2, 4);
        let mut episode = generator::episode(&mut dice, length, batch::FUTURES);
        episode
            .futures
            .iter_mut()
            .zip([20.0, 20.0, 0.05].into_iter().cycle())
            .for_each(|(run, by)| run.runtime_s *= by);
        episode
    });
    let variables = Variables::new(&network::initial_weights(&mut ChaCha8Rng::seed_from_u64(6))).unwrap();
    for measure_batch in [true, false] {
        let loss = || batch.loss(&mut Trainer::new(&variables, measure_batch), Parts::ALL).unwrap();
        let gradients = loss().backward().unwrap();
        let scalar = |tensor: Tensor| f64::from(tensor.to_scalar::<f32>().unwrap());
        for (name, variable) in
            variables.0.iter().filter(|(name, _)| !name.ends_with(".shift") && !name.ends_with(".scale"))
        {
            // Along the gradient the slope is its length; a wrong direction would show a smaller one.
            let gradient = gradients.get(variable).unwrap_or_else(|| panic!("{name} has no gradient"));
            let length = scalar(gradient.sqr().unwrap().sum_all().unwrap()).sqrt();
            let start = variable.as_tensor().copy().unwrap();
            let loss_at = |step: f64| {
                variable.set(&(&start + (gradient * (step / length)).unwrap()).unwrap()).unwrap();
                scalar(loss())
            };
            let step = (2e-4 / length).clamp(1e-3, 5e-2);
            let slope = (loss_at(step) - loss_at(-step)) / (2.0 * step);
            variable.set(&start).unwrap();
            assert!((slope / length - 1.0).abs() < 0.03, "{name}: the slope is {slope}, the gradient {length}");
        }
    }
}

#[test]
fn training_is_decided_by_its_seed() {
    assert_eq!(briefly_trained(), briefly_trained());
}

#[test]
fn intervals_hold_nine_generated_runs_in_ten() {
    let model = Mhac::embedded().unwrap();
    let mut held = Vec::new();
    for stream in 0..300 {
        let generator::Episode { past, futures } =
            generator::episode(&mut Dice::new(99, stream), 1 + stream as usize % 8, 4);
        let futures: Vec<_> = futures.iter().filter(|run| run.succeeded()).collect();
        let candidates: Vec<_> =
            futures.iter().map(|run| Candidate { size: run.size, circumstances: &run.circumstances }).collect();
        let predictions = model.predict(&past, &candidates).unwrap().unwrap_or_default();
        held.extend(
            predictions
                .iter()
                .zip(futures)
                .map(|(prediction, run)| f64::from(prediction.runtime.estimate().holds(run.runtime_s))),
        );
    }
    let coverage = held.iter().sum::<f64>() / held.len() as f64;
    assert!((0.85..0.95).contains(&coverage), "{coverage}");
}
