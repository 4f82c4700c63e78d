//! A Gaussian process over log runtime, with fixed hyperparameters. The network starts from its answer and learns
//! what a smooth curve misses: cliffs, plateaus, outliers and how sure to be.

use nalgebra::{DMatrix, DVector};

use crate::models::{
    gaussian::{Belief, Posterior, log_likelihood},
    point::Point,
};

const NOISE: f64 = 0.05 * 0.05;
/// The variances of a change at each run, and of a steady change for each run.
const WANDER: f64 = 0.05 * 0.05;
const CREEP: f64 = 0.05 * 0.05;
/// How much better, in log likelihood, time must explain the runs before it is believed to matter.
const DRIFT_EVIDENCE: f64 = 3.0;

pub struct Trend {
    points: Vec<Point>,
    pub is_drifting: bool,
    posterior: Posterior,
}

impl Trend {
    /// `ages` says how many runs before the next each one was.
    pub fn fit(points: Vec<Point>, ages: &[f64], observed: &[f64]) -> Option<Self> {
        let count = points.len();
        let lower = |i: usize, j: usize| if i >= j { covariance(&points[i], &points[j]) } else { 0.0 };
        let mut steady = DMatrix::from_fn(count, count, |i, j| lower(i, j) + NOISE * f64::from(i == j));
        steady.fill_upper_triangle_with_lower_triangle();
        let drifting =
            steady.map_with_location(|i, j, shared| shared + WANDER * ages[i].min(ages[j]) + CREEP * ages[i] * ages[j]);
        let residuals = DVector::from_fn(count, |row, _| observed[row] - points[row].prior());
        let evidence = log_likelihood(&drifting, &residuals)? - log_likelihood(&steady, &residuals)?;
        let is_drifting = evidence > DRIFT_EVIDENCE;
        let posterior = Posterior::new(if is_drifting { &drifting } else { &steady }, residuals)?;
        Some(Self { points, is_drifting, posterior })
    }

    /// For the next run, whose age is zero.
    pub fn at(&self, points: &[Point]) -> Vec<Belief> {
        let beliefs = self.posterior.at(&self.points, points, covariance, NOISE);
        beliefs
            .into_iter()
            .zip(points)
            .map(|(belief, point)| Belief { mean: point.prior() + belief.mean, ..belief })
            .collect()
    }

    /// What the other runs say about the run at `index`.
    pub fn left_out(&self, index: usize) -> Belief {
        let belief = self.posterior.left_out(index);
        Belief { mean: self.points[index].prior() + belief.mean, ..belief }
    }

    pub fn misfit(&self) -> f64 {
        self.posterior.misfit()
    }
}

fn covariance(one: &Point, other: &Point) -> f64 {
    let near = |distance: f64, reach: f64| (distance / reach).powi(2);
    let load = |point: &Point| point.total_cores - 0.5 * point.input;
    let settings = || one.settings.iter().zip(&other.settings);
    let knobs = || one.knobs.iter().zip(&other.knobs);

    let slopes = 0.08 * one.total_cores * other.total_cores
        + 0.01 * one.cores * other.cores
        + 0.02 * one.memory_per_core * other.memory_per_core
        + 0.08 * one.input * other.input
        + 0.01 * settings().chain(knobs()).map(|(ours, theirs)| ours * theirs).sum::<f64>();
    let bend = (-near(load(one) - load(other), 2.0)).exp();
    let memory = (-(one.room() - other.room()).abs()).exp();
    let distance = near(one.total_cores - other.total_cores, 1.0)
        + near(one.cores - other.cores, 1.0)
        + near(one.memory_per_core - other.memory_per_core, 1.0)
        + near(one.input - other.input, 1.0)
        + knobs().map(|(ours, theirs)| near(ours - theirs, 1.5)).sum::<f64>()
        + settings().map(|(ours, theirs)| near(ours - theirs, 3.0)).sum::<f64>();
    let tuned = if one.knobs == other.knobs {
        1.0
    } else {
        (-knobs().map(|(ours, theirs)| (ours - theirs).abs()).sum::<f64>()).exp()
    };
    1.0 + 0.03 * tuned + slopes + 0.09 * bend + 0.01 * memory + 0.005 * (-distance.sqrt()).exp()
}
