//! Gaussian processes: the belief that follows from a covariance, and a covariance that is learned.

mod kernel;

pub use kernel::{Kernel, Place, Sample};
use nalgebra::{DMatrix, DMatrixView, DVector};

/// A belief about one value.
#[derive(Clone, Copy, Debug)]
pub struct Belief {
    pub mean: f64,
    pub deviation: f64,
}

pub struct Posterior {
    observed: DVector<f64>,
    precision: DMatrix<f64>,
    weights: DVector<f64>,
}

impl Posterior {
    /// The covariance includes noise. `None` if it is not positive definite.
    pub fn new(covariance: &DMatrix<f64>, observed: DVector<f64>) -> Option<Self> {
        let precision = inverse(covariance.as_view())?;
        Some(Self { weights: &precision * &observed, observed, precision })
    }

    /// `seen` says where each observation was made.
    pub fn at<P>(&self, seen: &[P], asked: &[P], covariance: impl Fn(&P, &P) -> f64, noise: f64) -> Vec<Belief> {
        let shared = DMatrix::from_fn(seen.len(), asked.len(), |row, column| covariance(&seen[row], &asked[column]));
        let explained = &self.precision * &shared;
        let belief = |point: usize| {
            let variance =
                covariance(&asked[point], &asked[point]) - shared.column(point).dot(&explained.column(point));
            Belief { mean: shared.column(point).dot(&self.weights), deviation: (variance.max(0.0) + noise).sqrt() }
        };
        (0..asked.len()).map(belief).collect()
    }

    /// What the other observations say about the one at `index`.
    pub fn left_out(&self, index: usize) -> Belief {
        let variance = self.precision[(index, index)].recip();
        Belief { mean: self.observed[index] - self.weights[index] * variance, deviation: variance.sqrt() }
    }

    /// How far the observations stray from what the others say, in units of what is expected.
    pub fn misfit(&self) -> f64 {
        let count = self.observed.len();
        (0..count).map(|index| (self.weights[index] * self.left_out(index).deviation).abs()).sum::<f64>() / count as f64
    }
}

/// But for a constant.
pub fn log_likelihood(covariance: &DMatrix<f64>, observed: &DVector<f64>) -> Option<f64> {
    let root = covariance.clone().cholesky()?;
    Some(-0.5 * (observed.dot(&root.solve(observed)) + root.ln_determinant()))
}

/// By halves, which turns nearly all of the work into matrix products. Those are many times faster than nalgebra's
/// Cholesky inverse.
fn inverse(matrix: DMatrixView<f64>) -> Option<DMatrix<f64>> {
    let (whole, half) = (matrix.nrows(), matrix.nrows() / 2);
    if whole <= 16 {
        return Some(matrix.into_owned().cholesky()?.inverse());
    }
    let first = inverse(matrix.view_range(..half, ..half))?;
    let carried = matrix.view_range(half.., ..half) * &first;
    let last = inverse((matrix.view_range(half.., half..) - &carried * matrix.view_range(..half, half..)).as_view())?;
    let corner = -(&last * &carried);
    let mut inverse = DMatrix::zeros(whole, whole);
    inverse.view_range_mut(..half, ..half).copy_from(&(first - carried.transpose() * &corner));
    inverse.view_range_mut(..half, half..).copy_from(&corner.transpose());
    inverse.view_range_mut(half.., ..half).copy_from(&corner);
    inverse.view_range_mut(half.., half..).copy_from(&last);
    Some(inverse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_by_halves_is_the_inverse() {
        let near = |i: usize, j: usize| (-(i.abs_diff(j) as f64) / 9.0).exp() + 0.01 * f64::from(i == j);
        let matrix = DMatrix::from_fn(67, 67, near);
        assert!((inverse(matrix.as_view()).unwrap() * matrix).is_identity(1e-9));
    }
}
