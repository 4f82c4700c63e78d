//! The biases and vectors of all rows, or of all columns, and one step of learning.

use std::mem;

use rand::{Rng, RngExt};

use wide::{f32x4, f32x8};

use super::{Optimiser, Recipe};

/// RMSProp's memory of earlier gradients.
const DECAY: f32 = 0.9;

/// Vectors are stored in pieces that the processor takes at once. What pads the last piece stays zero.
type Piece = f32x8;

#[derive(Clone, Debug, PartialEq)]
pub struct Side {
    rank: usize,
    heads: Vec<Head>,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    bias: f32,
    /// Each cell's share of the regularisation.
    pull: f32,
    /// The running mean of squared gradients: the bias's, and the vector's. One for a whole vector costs a fraction of
    /// one for each element, and does not depend on how the factors happen to be rotated.
    squares: [f32; 2],
}

/// The lines of one band.
pub struct Slice<'a> {
    length: usize,
    heads: &'a mut [Head],
    pieces: &'a mut [Piece],
}

type Line<'a> = (&'a mut Head, &'a mut [Piece]);

impl Side {
    pub(super) fn random(counts: &[u32], Recipe { rank, regularisation, .. }: Recipe, rng: &mut impl Rng) -> Self {
        let head = |&count: &u32| Head { bias: 0.0, pull: regularisation / count.max(1) as f32, squares: [0.01; 2] };
        let mut pieces = vec![Piece::default(); counts.len() * rank.div_ceil(8)];
        for (line, _) in pieces.chunks_mut(rank.div_ceil(8)).zip(counts).filter(|(_, count)| **count > 0) {
            let elements = line.iter_mut().flat_map(Piece::as_mut_array).take(rank);
            elements.for_each(|element| *element = rng.random_range(-0.05..0.05));
        }
        Self { rank, heads: counts.iter().map(head).collect(), pieces }
    }

    pub fn bias(&self, line: usize) -> f32 {
        self.heads[line].bias
    }

    pub fn vector(&self, line: usize) -> impl Iterator<Item = f32> {
        self.pieces[line * self.rank.div_ceil(8)..].iter().flat_map(|piece| piece.to_array()).take(self.rank)
    }

    pub(super) fn bands(&mut self, bands: usize) -> Vec<Slice<'_>> {
        let (lines, length) = (self.heads.len().div_ceil(bands), self.rank.div_ceil(8));
        let (mut heads, mut pieces) = (self.heads.as_mut_slice(), self.pieces.as_mut_slice());
        let band = |_| {
            let lines = lines.min(heads.len());
            let band = (mem::take(&mut heads).split_at_mut(lines), mem::take(&mut pieces).split_at_mut(lines * length));
            (heads, pieces) = (band.0.1, band.1.1);
            Slice { length, heads: band.0.0, pieces: band.1.0 }
        };
        (0..bands).map(band).collect()
    }
}

impl Slice<'_> {
    pub fn line(&mut self, index: u32) -> Line<'_> {
        (&mut self.heads[index as usize], &mut self.pieces[index as usize * self.length..][..self.length])
    }
}

/// Moves a row and a column so that their product comes nearer to `value`.
#[inline]
pub fn learn((row, ours): Line, (column, theirs): Line, value: f32, optimiser: Optimiser, rate: f32) {
    let mut sums = [Piece::ZERO; 3];
    for (&p, &q) in ours.iter().zip(&*theirs) {
        sums = [sums[0] + p * q, sums[1] + p * p, sums[2] + q * q];
    }
    let [pq, pp, qq] = [sums[0].reduce_add(), sums[1].reduce_add(), sums[2].reduce_add()];
    let error = value - row.bias - column.bias - pq;

    let slopes = [error - row.pull * row.bias, error - column.pull * column.bias];
    // The row's bias and vector, then the column's.
    let mut rates = f32x4::splat(rate);
    if optimiser == Optimiser::RmsProp {
        let squared_length =
            |pull: f32, own: f32, other: f32| error * (error * other - 2.0 * pull * pq) + pull * pull * own;
        let squares = [
            slopes[0].powi(2),
            squared_length(row.pull, pp, qq),
            slopes[1].powi(2),
            squared_length(column.pull, qq, pp),
        ];
        let means = f32x4::from_array([row.squares[0], row.squares[1], column.squares[0], column.squares[1]]);
        let means = means * DECAY + f32x4::from_array(squares).fast_max(f32x4::splat(1e-6)) * (1.0 - DECAY);
        [row.squares[0], row.squares[1], column.squares[0], column.squares[1]] = means.to_array();
        rates /= means.sqrt();
    }
    let [row_bias, row_vector, column_bias, column_vector] = rates.to_array();
    row.bias += row_bias * slopes[0];
    column.bias += column_bias * slopes[1];
    let [p_kept, q_kept] = [(1.0 - row_vector * row.pull).max(0.0), (1.0 - column_vector * column.pull).max(0.0)];
    for (p, q) in ours.iter_mut().zip(theirs) {
        (*p, *q) = (*p * p_kept + *q * (row_vector * error), *q * q_kept + *p * (column_vector * error));
    }
}
