//! A covariance that learns how much each coordinate matters, by climbing the likelihood.
//!
//! It is the sum of a level, slopes, a smooth part (Matérn 5/2), a rough part (exponential in the city-block distance,
//! which suits cliffs), and a part along given factors. Noise has Student's tails, so a straggler bends nothing.

use nalgebra::{DMatrix, DVector};

use super::{Belief, Posterior};

const STEPS: usize = 30;
const RATE: f64 = 0.3;
/// How far, as a variance, each logarithm is expected to end from where it starts.
const LEEWAY: f64 = 4.0;
/// Student's degrees of freedom.
const TAILS: f64 = 4.0;
const REWEIGHINGS: usize = 3;
const MIN_NOISE: f64 = 1e-5;

const NOISE: usize = 0;
const SLOPES: usize = 1;
const FACTORS: usize = 2;
const SMOOTH: usize = 3;
const ROUGH: usize = 4;
/// From here on, how near each coordinate reaches in the smooth part, and then in the rough one.
const REACHES: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub coordinates: Vec<f64>,
    pub factors: Vec<f64>,
}

/// Observations of one function.
#[derive(Clone, Default)]
pub struct Sample {
    pub places: Vec<Place>,
    pub values: Vec<f64>,
}

/// Variances, then inverse lengths, indexed by the constants above.
#[derive(Clone, Debug)]
pub struct Kernel(Vec<f64>);

/// The parts of one covariance.
#[derive(Clone, Copy, Default)]
struct Parts {
    slopes: f64,
    factors: f64,
    smooth: f64,
    /// The smooth part's derivative by half the squared distance.
    decline: f64,
    rough: f64,
}

impl Parts {
    fn sum(self) -> f64 {
        1.0 + self.slopes + self.factors + self.smooth + self.rough
    }
}

/// A kernel that has seen a sample.
pub struct Process<'a> {
    kernel: &'a Kernel,
    places: Vec<Place>,
    posterior: Posterior,
    /// The variance of each observation's noise.
    noises: Vec<f64>,
}

impl Kernel {
    /// A first guess, for so many coordinates, of which so many vary.
    pub fn usual(dimensions: usize, varied: usize) -> Self {
        let reach = (varied.max(1) as f64).sqrt().recip();
        let reaches = [0.35 * reach, reach * reach].into_iter().flat_map(|reach| vec![reach; dimensions]);
        Self([0.003, 0.01, 0.5, 0.05, 0.02].into_iter().chain(reaches).collect())
    }

    /// The kernel under which all of `samples` are likeliest.
    pub fn fit(samples: &[Sample], dimensions: usize) -> Self {
        let places = || samples.iter().flat_map(|sample| &sample.places);
        let varied = (0..dimensions).filter(|&axis| places().any(|place| place.coordinates[axis].abs() > 1e-6));
        let mut kernel = Self::usual(dimensions, varied.count());
        let start = kernel.0.clone();
        let mut strays: Vec<_> = samples.iter().map(|sample| vec![1.0; sample.values.len()]).collect();
        let mut moments = vec![[0.0; 2]; start.len()];
        for step in 1..=STEPS {
            let mut gradient: Vec<f64> =
                start.iter().zip(&kernel.0).map(|(start, now)| (start / now).ln() / LEEWAY).collect();
            for (sample, strays) in samples.iter().zip(&mut strays) {
                let parts = kernel.pairs(&sample.places);
                let Some(posterior) = kernel.posterior(sample, &parts, strays) else { continue };
                kernel.add_gradient(&mut gradient, sample, &parts, strays, &posterior);
                if 2 * step > STEPS {
                    kernel.reweigh(strays, &posterior);
                }
            }
            // Adam, on the logarithms.
            let rate = RATE * (1.0 - 0.8 * step as f64 / STEPS as f64);
            for ((parameter, slope), [first, second]) in kernel.0.iter_mut().zip(gradient).zip(&mut moments) {
                (*first, *second) = (0.7 * *first + 0.3 * slope, 0.9 * *second + 0.1 * slope * slope);
                let unbiased = |moment: f64, decay: f64| moment / (1.0 - decay.powi(step as i32));
                *parameter *= (rate * unbiased(*first, 0.7) / (unbiased(*second, 0.9).sqrt() + 1e-9)).exp();
            }
            kernel.0[NOISE] = kernel.0[NOISE].max(MIN_NOISE);
        }
        kernel
    }

    /// With only this share of the variance along the factors.
    pub fn narrowed(mut self, share: f64) -> Self {
        self.0[FACTORS] *= share;
        self
    }

    pub fn given(&self, sample: Sample) -> Option<Process<'_>> {
        let (parts, mut strays) = (self.pairs(&sample.places), vec![1.0; sample.values.len()]);
        for _ in 0..REWEIGHINGS {
            let posterior = self.posterior(&sample, &parts, &strays)?;
            self.reweigh(&mut strays, &posterior);
        }
        let posterior = self.posterior(&sample, &parts, &strays)?;
        let noises = strays.iter().map(|stray| stray * self.0[NOISE]).collect();
        Some(Process { kernel: self, places: sample.places, posterior, noises })
    }

    fn reaches(&self) -> (&[f64], &[f64]) {
        self.0[REACHES..].split_at((self.0.len() - REACHES) / 2)
    }

    fn between(&self, one: &Place, other: &Place) -> Parts {
        let (smooth, rough) = self.reaches();
        let (mut along, mut squared, mut blocks) = (0.0, 0.0, 0.0);
        for ((a, b), (smooth, rough)) in one.coordinates.iter().zip(&other.coordinates).zip(smooth.iter().zip(rough)) {
            along += a * b;
            squared += ((a - b) * smooth).powi(2);
            blocks += (a - b).abs() * rough;
        }
        let distance = (5.0 * squared).sqrt();
        let fading = self.0[SMOOTH] * (-distance).exp();
        Parts {
            slopes: self.0[SLOPES] * along,
            factors: self.0[FACTORS] * one.factors.iter().zip(&other.factors).map(|(a, b)| a * b).sum::<f64>(),
            smooth: fading * (1.0 + distance + distance * distance / 3.0),
            decline: -fading * (1.0 + distance) * 5.0 / 3.0,
            rough: self.0[ROUGH] * (-blocks).exp(),
        }
    }

    /// The lower triangle, by rows.
    fn pairs(&self, places: &[Place]) -> Vec<Vec<Parts>> {
        let row = |(index, one)| places[..=index].iter().map(|other| self.between(one, other)).collect();
        places.iter().enumerate().map(row).collect()
    }

    /// `strays` multiplies each observation's noise.
    fn posterior(&self, sample: &Sample, parts: &[Vec<Parts>], strays: &[f64]) -> Option<Posterior> {
        let noise = |i: usize, j: usize| if i == j { self.0[NOISE] * strays[i] } else { 0.0 };
        let covariance =
            DMatrix::from_fn(parts.len(), parts.len(), |i, j| parts[i.max(j)][i.min(j)].sum() + noise(i, j));
        Posterior::new(&covariance, DVector::from_column_slice(&sample.values))
    }

    /// One step of expectation-maximisation for Student's noise.
    fn reweigh(&self, strays: &mut [f64], posterior: &Posterior) {
        for (index, stray) in strays.iter_mut().enumerate() {
            let noise = self.0[NOISE] * *stray;
            let doubt = noise - noise * noise * posterior.precision[(index, index)];
            let squared_miss = (noise * posterior.weights[index]).powi(2) + doubt.max(0.0);
            *stray = (TAILS + squared_miss / self.0[NOISE]) / (TAILS + 1.0);
        }
    }

    /// Of the log likelihood, by the logarithm of each parameter.
    fn add_gradient(
        &self,
        gradient: &mut [f64],
        sample: &Sample,
        parts: &[Vec<Parts>],
        strays: &[f64],
        posterior: &Posterior,
    ) {
        let dimensions = self.reaches().0.len();
        let (mut squared, mut blocks) = (vec![0.0; dimensions], vec![0.0; dimensions]);
        for (i, (one, row)) in sample.places.iter().zip(parts).enumerate() {
            let surprise = |j: usize| posterior.weights[i] * posterior.weights[j] - posterior.precision[(j, i)];
            gradient[NOISE] += 0.5 * surprise(i) * self.0[NOISE] * strays[i];
            for (j, (other, parts)) in sample.places.iter().zip(row).enumerate() {
                let pull = if i == j { 0.5 } else { 1.0 } * surprise(j);
                gradient[SLOPES] += pull * parts.slopes;
                gradient[FACTORS] += pull * parts.factors;
                gradient[SMOOTH] += pull * parts.smooth;
                gradient[ROUGH] += pull * parts.rough;
                let gaps = one.coordinates.iter().zip(&other.coordinates).map(|(a, b)| (a - b).abs());
                for (gap, (squared, blocks)) in gaps.zip(squared.iter_mut().zip(&mut blocks)) {
                    *squared += pull * parts.decline * gap * gap;
                    *blocks -= pull * parts.rough * gap;
                }
            }
        }
        let (smooth, rough) = self.reaches();
        for axis in 0..dimensions {
            gradient[REACHES + axis] += squared[axis] * smooth[axis].powi(2);
            gradient[REACHES + dimensions + axis] += blocks[axis] * rough[axis];
        }
    }
}

impl Process<'_> {
    pub fn at(&self, places: &[Place]) -> Vec<Belief> {
        self.posterior.at(
            &self.places,
            places,
            |one, other| self.kernel.between(one, other).sum(),
            self.kernel.0[NOISE],
        )
    }

    /// Each column of `examples` weighs the factors as another function does. Averages them by how likely each makes
    /// this sample, and leaves the process to explain only what that average does not.
    pub fn take_after(&mut self, examples: &DMatrix<f64>, log_weights: &DVector<f64>) -> DVector<f64> {
        let factor = |row: usize, column: usize| self.places[row].factors.get(column).copied().unwrap_or(0.0);
        let factors = DMatrix::from_fn(self.places.len(), examples.nrows(), factor);
        let Posterior { observed, precision, weights } = &mut self.posterior;
        let (pull, stiffness) = (factors.tr_mul(weights), factors.tr_mul(&(&*precision * &factors)));
        let scores =
            log_weights + examples.tr_mul(&pull) - 0.5 * (stiffness * examples).component_mul(examples).row_sum_tr();
        let likelihoods = scores.add_scalar(-scores.max()).map(f64::exp);
        let average = examples * &likelihoods / likelihoods.sum();
        *observed -= factors * &average;
        *weights = &*precision * &*observed;
        average
    }

    /// What [`Self::at`] would have said of an observation, had it not been seen.
    pub fn left_out(&self, index: usize) -> Belief {
        let Belief { mean, deviation } = self.posterior.left_out(index);
        let doubt = (deviation * deviation - self.noises[index]).max(0.0);
        Belief { mean, deviation: (doubt + self.kernel.0[NOISE]).sqrt() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::generator::Dice;

    fn sample(count: usize, mut value: impl FnMut(&[f64]) -> f64) -> Sample {
        let mut dice = Dice::new(1, count as u64);
        let mut draws = |count: usize| (0..count).map(|_| dice.normal(0.0, 1.0)).collect::<Vec<_>>();
        let places: Vec<_> = (0..count).map(|_| Place { coordinates: draws(3), factors: draws(2) }).collect();
        Sample { values: places.iter().map(|place| value(&place.coordinates)).collect(), places }
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let (sample, strays) = (sample(9, |at| at[0].sin() + 0.2 * at[1]), [1.5; 9]);
        let kernel = Kernel(vec![0.02, 0.1, 0.3, 0.4, 0.2, 0.5, 0.8, 1.1, 0.3, 0.6, 0.2]);
        let posterior = |kernel: &Kernel| kernel.posterior(&sample, &kernel.pairs(&sample.places), &strays).unwrap();
        let mut gradient = vec![0.0; kernel.0.len()];
        kernel.add_gradient(&mut gradient, &sample, &kernel.pairs(&sample.places), &strays, &posterior(&kernel));
        for (index, slope) in gradient.into_iter().enumerate() {
            let likelihood = |step: f64| {
                let mut moved = kernel.clone();
                moved.0[index] *= step.exp();
                let Posterior { observed, precision, weights } = posterior(&moved);
                0.5 * (precision.determinant().ln() - observed.dot(&weights))
            };
            assert!(((likelihood(1e-5) - likelihood(-1e-5)) / 2e-5 - slope).abs() < 1e-5, "{index}");
        }
    }

    #[test]
    fn it_finds_the_one_coordinate_that_matters_despite_a_straggler() {
        let truth = |at: &[f64]| 0.5 * (2.0 * at[1]).sin();
        let mut seen = sample(40, truth);
        seen.values[7] += 0.5;
        let kernel = Kernel::fit(std::slice::from_ref(&seen), 3);
        let (process, unseen) = (kernel.given(seen).unwrap(), sample(20, truth));
        let misses = process
            .at(&unseen.places)
            .into_iter()
            .zip(&unseen.values)
            .map(|(belief, value)| (belief.mean - value).abs());
        assert!(misses.sum::<f64>() / 20.0 < 0.04);
    }
}
