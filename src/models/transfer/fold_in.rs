//! From a workload's few runs to its place among the others.
//!
//! It is taken for a blend of the workloads that it resembles, and a Gaussian process explains the rest. With the
//! factors in its covariance that is the usual ridge fold-in, with an honest doubt, and room for what the factors miss.

use std::collections::HashMap;

use super::atlas::Atlas;
use crate::{
    domain::Run,
    models::{
        Candidate, Quantiles,
        gaussian::{Belief, Kernel, Place, Sample},
        point::{AXES, KNOBS, Origin, Point},
        settings::COMPONENTS,
    },
};

pub const DIMENSIONS: usize = AXES + KNOBS + COMPONENTS;
/// The share of the variance over workloads that is a workload's own, rather than that of one it resembles.
const OWN_SHARE: f64 = 0.3;
/// More would slow each admission, and peers have little to add to a workload that has them.
const MAX_RUNS: usize = 16;

/// What the peers say of a candidate, and how near they have run to its size, from 0 to 1.
#[derive(Clone, Copy)]
pub struct Opinion {
    pub runtime: Quantiles,
    pub nearness: f64,
}

pub fn opinions(atlas: &Atlas, kernel: &Kernel, past: &[Run], candidates: &[Candidate]) -> Option<Vec<Opinion>> {
    let (origin, kernel) = (Origin::of(past)?, kernel.clone().narrowed(OWN_SHARE));
    let mut process = kernel.given(sample(atlas, &origin, most_varied(past)))?;
    let likeness = process.take_after(&(&atlas.examples * (1.0 - OWN_SHARE).sqrt()), &atlas.typicality);
    let expect = |&candidate: &Candidate| {
        let (point, (column, nearness)) = (origin.foresee(candidate), atlas.nearest(candidate.size));
        let inherited: f64 = column.factors.iter().zip(&likeness).map(|(factor, weight)| factor * weight).sum();
        (place(&point, &column.factors), (origin.runtime + point.prior() + column.bias + inherited, nearness))
    };
    let (places, expected): (Vec<_>, Vec<_>) = candidates.iter().map(expect).unzip();
    let opinion = |(belief, (mean, nearness)): (Belief, (f64, f64))| Opinion {
        runtime: Quantiles::normal(mean + belief.mean, belief.deviation),
        nearness,
    };
    Some(process.at(&places).into_iter().zip(expected).map(opinion).collect())
}

/// The latest success at each size, then the one before, and so on.
fn most_varied(past: &[Run]) -> impl Iterator<Item = &Run> {
    let mut successes: Vec<&Run> = past.iter().rev().filter(|run| run.succeeded()).collect();
    let mut repeats = HashMap::new();
    successes.sort_by_cached_key(|run| *repeats.entry(run.size).and_modify(|count| *count += 1).or_insert(0));
    successes.into_iter().take(MAX_RUNS)
}

/// Successful runs, less what the average workload does.
pub fn sample<'a>(atlas: &Atlas, origin: &Origin, runs: impl IntoIterator<Item = &'a Run>) -> Sample {
    let observe = |run: &Run| {
        let (point, (column, _)) = (origin.locate(run.into()), atlas.nearest(run.size));
        (place(&point, &column.factors), run.runtime_s.ln() - origin.runtime - point.prior() - column.bias)
    };
    let (places, values) = runs.into_iter().map(observe).unzip();
    Sample { places, values }
}

fn place(point: &Point, factors: &[f64]) -> Place {
    let coordinates = point.axes().into_iter().chain(point.knobs).chain(point.settings).collect();
    Place { coordinates, factors: factors.to_vec() }
}
