//! Gradient steps on the cells of one block.

use wide::f32x8;

use super::{
    Cell, Optimiser,
    side::{Head, Piece, Slice},
};

/// RMSProp's memory of earlier gradients.
const DECAY: f32 = 0.9;
/// One step is a long chain of operations that each wait for the last. So this many are worked out side by side, all
/// from the same state, and then applied in turn.
pub const BATCH: usize = 8;

/// Moves each cell's row and column so that their product comes nearer to its value. At most [`BATCH`] cells.
pub fn learn(rows: &mut Slice, columns: &mut Slice, cells: &[Cell], optimiser: Optimiser, rate: f32) {
    let (mut sums, mut values) = ([[Piece::ZERO; BATCH]; 3], [0.0; BATCH]);
    let (mut row_heads, mut column_heads) = ([Head::BLANK; BATCH], [Head::BLANK; BATCH]);
    for (lane, cell) in cells.iter().enumerate().take(BATCH) {
        let ((row, ours), (column, theirs)) = (rows.line(cell.row), columns.line(cell.column));
        let (mut pq, mut pp, mut qq) = (Piece::ZERO, Piece::ZERO, Piece::ZERO);
        for (&p, &q) in ours.iter().zip(&*theirs) {
            (pq, pp, qq) = (pq + p * q, pp + p * p, qq + q * q);
        }
        (sums[0][lane], sums[1][lane], sums[2][lane]) = (pq, pp, qq);
        (row_heads[lane], column_heads[lane], values[lane]) = (*row, *column, cell.value - row.bias - column.bias);
    }
    let [pq, pp, qq] = sums.map(|sums| f32x8::from_array(sums.map(Piece::reduce_add)));
    let error = f32x8::from_array(values) - pq;

    let step = |heads: [Head; BATCH], own: f32x8, other: f32x8| {
        let each = |of: fn(&Head) -> f32| f32x8::from_array(heads.each_ref().map(of));
        let pull = each(|head| head.pull);
        let slope = error - pull * each(|head| head.bias);
        let squared_length = error * (error * other - pull * pq * 2.0) + pull * pull * own;
        let running = |mean: f32x8, square: f32x8| mean * DECAY + square.fast_max(f32x8::splat(1e-6)) * (1.0 - DECAY);
        let squares = [
            running(each(|head| head.squares[0]), slope * slope),
            running(each(|head| head.squares[1]), squared_length),
        ];
        let [bias_rate, rate] = squares.map(|mean| match optimiser {
            Optimiser::RmsProp => rate / mean.sqrt(),
            Optimiser::Sgd => f32x8::splat(rate),
        });
        Step {
            squares: squares.map(f32x8::to_array),
            bias: (bias_rate * slope).to_array(),
            kept: (1.0 - rate * pull).fast_max(f32x8::ZERO).to_array(),
            added: (rate * error).to_array(),
        }
    };
    let (of_rows, of_columns) = (step(row_heads, pp, qq), step(column_heads, qq, pp));

    for (lane, cell) in cells.iter().enumerate().take(BATCH) {
        let ((row, ours), (column, theirs)) = (rows.line(cell.row), columns.line(cell.column));
        let ([p_kept, q_added], [q_kept, p_added]) = (of_rows.apply(lane, row), of_columns.apply(lane, column));
        for (p, q) in ours.iter_mut().zip(theirs) {
            (*p, *q) = (*p * p_kept + *q * q_added, *q * q_kept + *p * p_added);
        }
    }
}

/// For the row, or the column, of each cell of a batch.
struct Step {
    squares: [[f32; BATCH]; 2],
    bias: [f32; BATCH],
    kept: [f32; BATCH],
    added: [f32; BATCH],
}

impl Step {
    /// Returns what the line's own vector is multiplied by, and how much of the other is added.
    fn apply(&self, lane: usize, head: &mut Head) -> [f32; 2] {
        head.bias += self.bias[lane];
        head.squares = [self.squares[0][lane], self.squares[1][lane]];
        [self.kept[lane], self.added[lane]]
    }
}
