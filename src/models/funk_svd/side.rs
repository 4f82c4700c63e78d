//! The biases and vectors of all rows, or of all columns, and one step of learning.

use std::mem;

use rand::{Rng, RngExt};

use super::{Optimiser, Recipe};

/// RMSProp's memory of earlier gradients.
const DECAY: f32 = 0.9;

/// Vectors are stored in pieces that the processor takes at once. What pads the last piece stays zero.
type Piece = [f32; 8];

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
            line.as_flattened_mut()[..rank].fill_with(|| rng.random_range(-0.05..0.05));
        }
        Self { rank, heads: counts.iter().map(head).collect(), pieces }
    }

    pub fn bias(&self, line: usize) -> f32 {
        self.heads[line].bias
    }

    pub fn vector(&self, line: usize) -> &[f32] {
        &self.pieces[line * self.rank.div_ceil(8)..].as_flattened()[..self.rank]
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
    let mut sums = [Piece::default(); 3];
    for (p, q) in ours.iter().zip(&*theirs) {
        for lane in 0..8 {
            sums[0][lane] += p[lane] * q[lane];
            sums[1][lane] += p[lane] * p[lane];
            sums[2][lane] += q[lane] * q[lane];
        }
    }
    let [pq, pp, qq] = sums.map(|s| ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7])));
    let error = value - row.bias - column.bias - pq;

    // Returns what to multiply the line's own vector by, and how much of the other to add.
    let step = |head: &mut Head, own: f32, other: f32| {
        let slope = error - head.pull * head.bias;
        let squared_length = error * error * other - 2.0 * error * head.pull * pq + head.pull * head.pull * own;
        let mut rates = [rate; 2];
        if optimiser == Optimiser::RmsProp {
            for ((rate, mean), square) in rates.iter_mut().zip(&mut head.squares).zip([slope * slope, squared_length]) {
                *mean = DECAY * *mean + (1.0 - DECAY) * square.max(1e-6);
                *rate /= mean.sqrt();
            }
        }
        head.bias += rates[0] * slope;
        ((1.0 - rates[1] * head.pull).max(0.0), rates[1] * error)
    };
    let ((p_kept, q_added), (q_kept, p_added)) = (step(row, pp, qq), step(column, qq, pp));
    for (p, q) in ours.iter_mut().zip(theirs) {
        for lane in 0..8 {
            (p[lane], q[lane]) = (p_kept * p[lane] + q_added * q[lane], q_kept * q[lane] + p_added * p[lane]);
        }
    }
}
