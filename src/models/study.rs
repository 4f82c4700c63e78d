//! A Gaussian process that is fitted to one workload, for a history that is longer than the network reads.

use std::collections::{HashMap, hash_map::Entry};

use super::{
    CHUNK, Candidate, Quantiles,
    gaussian::{Belief, Kernel, Place, Sample},
    point::{Origin, Point},
    statistics::{mean, median, spread},
};
use crate::domain::Run;

/// The work grows with the cube of the distinct places, so the newest are kept, and the kernel is fitted to fewer.
const MAX_RUNS: usize = 4096;
const MAX_PLACES: usize = 512;
const MAX_FITTED: usize = 256;
/// Fewer say too little of how far a prediction may miss.
const MIN_PLACES: usize = 20;
const MAX_COORDINATES: usize = 48;
/// A dated history is cut into this many periods, so that a slow drift can be told from noise.
const PERIODS: usize = 8;
/// The kernel has seen the places that are then left out, which makes their misses too small by about this factor.
const OPTIMISM: f64 = 1.15;
const MIN_SCATTER: f64 = 0.005;

/// `None` for a candidate that differs in something that the past never varied.
pub fn predict(past: &[Run], candidates: &[Candidate]) -> Option<Vec<Option<Quantiles>>> {
    let past = &past[past.len().saturating_sub(MAX_RUNS)..];
    let origin = Origin::of(past)?;
    let periods = if past.iter().all(|run| run.finished_at.is_some()) { PERIODS } else { 0 };
    let raw = |point: &Point, candidate: Candidate, index: usize| -> Vec<f64> {
        let period = (index * periods / past.len()) as f64;
        let settings = origin.settings.standardised(&candidate.circumstances.settings);
        point.axes().into_iter().chain(point.knobs).chain([period]).chain(settings).collect()
    };
    let successes = past.iter().enumerate().rev().filter(|(_, run)| run.succeeded());
    let (rows, residuals): (Vec<_>, Vec<_>) = successes
        .map(|(index, run)| {
            let point = origin.locate(run.into());
            (raw(&point, run.into(), index), run.runtime_s.ln() - origin.runtime - point.prior())
        })
        .unzip();
    let columns = Columns::of(&rows);
    let unit = mean(residuals.iter().map(|residual| residual * residual))?.sqrt().max(0.01) * 2.0;
    let residuals = residuals.into_iter().map(|residual| residual / unit);
    let (places, repeats) = merged(rows.iter().map(|row| columns.place(row)).zip(residuals));
    if places.len() < MIN_PLACES {
        return None;
    }
    let sample = Sample { places, values: repeats.iter().cloned().filter_map(median).collect() };

    // The process sees one median for each place, and so not how runs scatter around it.
    let strays = repeats.iter().zip(&sample.values).filter(|(runs, _)| runs.len() > 1);
    let strays = strays.flat_map(|(runs, usual)| runs.iter().map(move |run| (run - usual).abs()));
    let scatter = (1.25 * mean(strays).unwrap_or(0.0)).max(MIN_SCATTER / unit);

    let kernel = Kernel::fit(&[thinned(&sample)], columns.varied.len());
    let process = kernel.given(sample)?;
    // The interval is what it would have taken to hold each run, had its place not been seen.
    let mut scores = Vec::new();
    for (index, repeats) in repeats.iter().enumerate() {
        let belief = process.left_out(index);
        scores.extend(repeats.iter().map(|value| (value - belief.mean) / belief.deviation.hypot(scatter)));
    }
    scores.sort_by(f64::total_cmp);
    let shape = Quantiles(Quantiles::LEVELS.map(|level| scores[(level * scores.len() as f64) as usize]));
    let shape = shape
        .shifted(-shape.median())
        .stretched(OPTIMISM)
        .towards(Quantiles::normal(0.0, 1.0), MIN_PLACES as f64 / (MIN_PLACES + 2 * repeats.len()) as f64);

    let answer = |candidates: &[Candidate]| {
        let points: Vec<Point> = candidates.iter().map(|&candidate| origin.foresee(candidate)).collect();
        let rows: Vec<_> =
            points.iter().zip(candidates).map(|(point, &candidate)| raw(point, candidate, past.len() - 1)).collect();
        let beliefs = process.at(&rows.iter().map(|row| columns.place(row)).collect::<Vec<_>>());
        let quantiles = |(index, belief): (usize, Belief)| {
            let is_known =
                columns.covers(&rows[index]) && origin.settings.novelty(&candidates[index].circumstances.settings) == 0;
            let median = origin.runtime + points[index].prior() + unit * belief.mean;
            is_known.then(|| shape.stretched(unit * belief.deviation.hypot(scatter)).shifted(median))
        };
        beliefs.into_iter().enumerate().map(quantiles).collect::<Vec<_>>()
    };
    Some(candidates.chunks(CHUNK).flat_map(answer).collect())
}

/// The distinct places, and the values at each.
fn merged(observations: impl Iterator<Item = (Place, f64)>) -> (Vec<Place>, Vec<Vec<f64>>) {
    let (mut places, mut values, mut known) = (Vec::new(), Vec::<Vec<f64>>::new(), HashMap::<Vec<u64>, usize>::new());
    for (place, value) in observations {
        match known.entry(place.coordinates.iter().map(|coordinate| coordinate.to_bits()).collect()) {
            Entry::Occupied(index) => values[*index.get()].push(value),
            Entry::Vacant(_) if places.len() == MAX_PLACES => {}
            Entry::Vacant(index) => {
                index.insert(places.len());
                places.push(place);
                values.push(vec![value]);
            }
        }
    }
    (places, values)
}

fn thinned(sample: &Sample) -> Sample {
    let picked = spread(sample.values.len(), MAX_FITTED);
    let (places, values) = picked.map(|index| (sample.places[index].clone(), sample.values[index])).unzip();
    Sample { places, values }
}

/// The mean and the deviation of each column, and the columns that vary.
struct Columns {
    moments: Vec<[f64; 2]>,
    varied: Vec<usize>,
}

impl Columns {
    const STILL: f64 = 1e-6;

    fn of(rows: &[Vec<f64>]) -> Self {
        let moments = |column: usize| {
            let centre = mean(rows.iter().map(|row| row[column])).unwrap_or_default();
            [centre, mean(rows.iter().map(|row| (row[column] - centre).powi(2))).unwrap_or_default().sqrt()]
        };
        let moments: Vec<_> = (0..rows[0].len()).map(moments).collect();
        let varied = (0..moments.len()).filter(|&column| moments[column][1] > Self::STILL).take(MAX_COORDINATES);
        Self { varied: varied.collect(), moments }
    }

    fn place(&self, row: &[f64]) -> Place {
        let standardised = |&column: &usize| (row[column] - self.moments[column][0]) / self.moments[column][1];
        Place { coordinates: self.varied.iter().map(standardised).collect(), factors: Vec::new() }
    }

    fn covers(&self, row: &[f64]) -> bool {
        let is_near =
            |value: f64, [centre, deviation]: [f64; 2]| (value - centre).abs() <= 20.0 * deviation + Self::STILL;
        row.iter().zip(&self.moments).all(|(value, moments)| is_near(*value, *moments))
    }
}
