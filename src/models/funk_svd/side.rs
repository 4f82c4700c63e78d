//! The biases and vectors of all rows, or of all columns.

use std::mem;

use rand::{Rng, RngExt};

use wide::f32x8;

use super::Recipe;

/// Vectors are stored in pieces that the processor takes at once. What pads the last piece stays zero.
pub type Piece = f32x8;

#[derive(Clone, Debug, PartialEq)]
pub struct Side {
    rank: usize,
    heads: Vec<Head>,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub bias: f32,
    /// Each cell's share of the regularisation.
    pub pull: f32,
    /// The running mean of squared gradients: the bias's, and the vector's. One for a whole vector costs a fraction of
    /// one for each element, and does not depend on how the factors happen to be rotated.
    pub squares: [f32; 2],
}

/// The lines of one band.
pub struct Slice<'a> {
    length: usize,
    heads: &'a mut [Head],
    pieces: &'a mut [Piece],
}

impl Head {
    pub const BLANK: Self = Self { bias: 0.0, pull: 0.0, squares: [0.01; 2] };
}

impl Side {
    pub(super) fn random(counts: &[u32], Recipe { rank, regularisation, .. }: Recipe, rng: &mut impl Rng) -> Self {
        let head = |&count: &u32| Head { pull: regularisation / count.max(1) as f32, ..Head::BLANK };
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
    pub fn line(&mut self, index: u32) -> (&mut Head, &mut [Piece]) {
        (&mut self.heads[index as usize], &mut self.pieces[index as usize * self.length..][..self.length])
    }
}
