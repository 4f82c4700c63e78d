//! FunkSVD with RMSProp, from "Parallel Algorithm of Improved FunkSVD Based on Spark": a sparse matrix as biases plus
//! a product of short vectors.
//!
//! The matrix is cut into a grid of blocks. Those on one diagonal share no row and no column, so they are worked on
//! in parallel with no locks, and the result is the same on any number of threads.

mod side;
mod step;
#[cfg(test)]
mod tests;

use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

pub use self::side::Side;
use self::side::Slice;

/// The cells of a block that are worth a thread's while.
const BLOCK_CELLS: usize = 20_000;
const MAX_BANDS: usize = 12;
/// A large block is taken this many rows at a time, so that the processor can fetch their vectors ahead.
const STRIP: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub row: u32,
    pub column: u32,
    pub value: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    pub rank: usize,
    /// The pull towards zero on each bias and vector as a whole, so that one with few cells stays small.
    pub regularisation: f32,
    /// The first learning rate, which falls evenly to nothing.
    pub rate: f32,
    pub epochs: usize,
    pub optimiser: Optimiser,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimiser {
    RmsProp,
    /// Plain stochastic gradient descent, to compare with.
    Sgd,
}

/// A sparse matrix, in blocks.
pub struct Matrix {
    /// The cells in each row, and in each column.
    counts: [Vec<u32>; 2],
    bands: usize,
    blocks: Vec<Vec<Cell>>,
    mean: f32,
}

impl Matrix {
    pub fn new(rows: usize, columns: usize, cells: &[Cell]) -> Self {
        let mean = (cells.iter().map(|cell| f64::from(cell.value)).sum::<f64>() / cells.len().max(1) as f64) as f32;
        let bands = (cells.len() / BLOCK_CELLS).isqrt().clamp(1, MAX_BANDS);
        let [height, width] = [rows, columns].map(|length| length.div_ceil(bands).max(1) as u32);
        let (mut counts, mut blocks) = ([vec![0; rows], vec![0; columns]], vec![Vec::new(); bands * bands]);
        for &Cell { row, column, value } in cells {
            counts[0][row as usize] += 1;
            counts[1][column as usize] += 1;
            let block = (row / height) as usize * bands + (column / width) as usize;
            blocks[block].push(Cell { row: row % height, column: column % width, value: value - mean });
        }
        blocks.par_iter_mut().for_each(|block| {
            block.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
            block.sort_by_key(|cell| if bands > 1 { cell.row / STRIP } else { 0 });
        });
        Self { counts, bands, blocks, mean }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Factors {
    mean: f32,
    pub rows: Side,
    pub columns: Side,
}

impl Factors {
    pub fn fit(matrix: &Matrix, recipe: Recipe) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let [rows, columns] = matrix.counts.each_ref().map(|counts| Side::random(counts, recipe, &mut rng));
        let mut factors = Self { mean: matrix.mean, rows, columns };
        for epoch in 0..recipe.epochs {
            let rate = recipe.rate * (1.0 - epoch as f32 / recipe.epochs as f32);
            (0..matrix.bands).for_each(|diagonal| factors.sweep(matrix, diagonal, recipe.optimiser, rate));
        }
        factors
    }

    pub fn at(&self, row: usize, column: usize) -> f32 {
        let product: f32 = self.rows.vector(row).zip(self.columns.vector(column)).map(|(a, b)| a * b).sum();
        self.mean + self.rows.bias(row) + self.columns.bias(column) + product
    }

    fn sweep(&mut self, matrix: &Matrix, diagonal: usize, optimiser: Optimiser, rate: f32) {
        let bands = matrix.bands;
        let mut columns = self.columns.bands(bands);
        columns.rotate_left(diagonal);
        let work = |(band, (mut rows, mut columns)): (usize, (Slice, Slice))| {
            for cells in matrix.blocks[band * bands + (band + diagonal) % bands].chunks(step::BATCH) {
                step::learn(&mut rows, &mut columns, cells, optimiser, rate);
            }
        };
        self.rows.bands(bands).into_par_iter().zip(columns).enumerate().with_max_len(1).for_each(work);
    }
}
