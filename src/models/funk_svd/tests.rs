use super::*;
use crate::models::generator::Dice;

const RECIPE: Recipe = Recipe { rank: 3, regularisation: 0.02, rate: 0.05, epochs: 30, optimiser: Optimiser::RmsProp };

/// Cells of a matrix of rank two with biases, whose deviation is about 0.6.
fn cells(rows: usize, columns: usize, count: usize) -> Vec<Cell> {
    let mut dice = Dice::new(2, 0);
    let mut side = |lines| (0..lines).map(|_| [0.3, 0.5, 0.5].map(|by| dice.normal(0.0, by))).collect::<Vec<_>>();
    let (left, right) = (side(rows), side(columns));
    let cell = |_| {
        let (row, column) = (dice.whole(0, rows - 1), dice.whole(0, columns - 1));
        let (p, q) = (left[row], right[column]);
        Cell { row: row as u32, column: column as u32, value: (5.0 + p[0] + q[0] + p[1] * q[1] + p[2] * q[2]) as f32 }
    };
    (0..count).map(cell).collect()
}

fn error(factors: &Factors, cells: &[Cell]) -> f32 {
    let misses = cells.iter().map(|cell| (factors.at(cell.row as usize, cell.column as usize) - cell.value).abs());
    misses.sum::<f32>() / cells.len() as f32
}

#[test]
fn cells_that_were_not_seen_are_filled_in() {
    let cells = cells(80, 60, 1800);
    let factors = Factors::fit(&Matrix::new(80, 60, &cells[200..]), RECIPE);
    assert!(error(&factors, &cells[..200]) < 0.04, "{}", error(&factors, &cells[..200]));
}

#[test]
fn blocks_give_the_same_result_on_any_number_of_threads() {
    let cells = cells(301, 299, 9 * BLOCK_CELLS);
    let matrix = Matrix::new(301, 299, &cells);
    assert_eq!(matrix.bands, 3);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Factors::fit(&matrix, Recipe { epochs: 2, rate: 0.01, ..RECIPE }))
    });
    assert_eq!(one, three);
    assert!(error(&one, &cells[..500]) < 0.04, "{}", error(&one, &cells[..500]));
}
