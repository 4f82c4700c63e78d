//! The workload-by-size matrix, and what its factors say of each size.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{
    domain::{Run, Size},
    models::{
        funk_svd::{Cell, Factors, Matrix, Recipe, Side},
        point::Origin,
        statistics::{median, spread},
    },
};

const MAX_EXAMPLES: usize = 128;
/// Sizes share a column if their logarithms round alike in steps of this.
const BUCKET: f64 = 0.12;
/// The distance, in logarithms, over which a column stops speaking for a size.
const REACH: f64 = 0.3;

type Position = [f64; 3];

/// A cell holds the median log runtime, less what most jobs do.
pub struct Table {
    pub rows: usize,
    positions: Vec<Position>,
    cells: Vec<Cell>,
}

pub struct Atlas {
    /// Those that at least two workloads have filled.
    columns: Vec<Column>,
    /// A column for each workload: its factors, on the same scale.
    pub examples: DMatrix<f64>,
    /// The log of each one's weight before any run is seen. It falls with the distance from the usual curve, so that
    /// their average is near a median, which one odd workload cannot move.
    pub typicality: DVector<f64>,
}

pub struct Column {
    position: Position,
    pub bias: f64,
    /// Scaled so that the product of two columns' is their covariance over workloads.
    pub factors: Vec<f64>,
}

impl Table {
    pub fn of(histories: &[Vec<Run>]) -> Self {
        let (mut columns, mut positions, mut cells) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (row, (runs, origin)) in histories.iter().filter_map(|runs| Some((runs, Origin::of(runs)?))).enumerate() {
            let mut values = BTreeMap::<u32, Vec<f64>>::new();
            for run in runs {
                let bucket = position(run.size).map(|along| (along / BUCKET).round() as i32);
                let column = *columns.entry(bucket).or_insert_with(|| {
                    positions.push(position(run.size));
                    positions.len() as u32 - 1
                });
                let value = run.runtime_s.ln() - origin.runtime - origin.locate(run.into()).prior();
                values.entry(column).or_default().push(value);
            }
            let cell = |(column, values)| Some(Cell { row: row as u32, column, value: median(values)? as f32 });
            cells.extend(values.into_iter().filter_map(cell));
        }
        Self { rows: histories.len(), positions, cells }
    }

    /// Each row's kind, of so many equal ones, by how much it gains from more cores.
    pub fn kinds(&self, kinds: usize) -> Vec<usize> {
        let cores = |cell: &Cell| self.positions[cell.column as usize][..2].iter().sum::<f64>();
        let slope = |cells: &[Cell]| {
            let centre = cells.iter().map(cores).sum::<f64>() / cells.len() as f64;
            let moment =
                |of: &dyn Fn(&Cell) -> f64| cells.iter().map(|cell| (cores(cell) - centre) * of(cell)).sum::<f64>();
            (moment(&|cell| cell.value.into()) / (moment(&cores) + 0.01), cells[0].row as usize)
        };
        let mut slopes: Vec<_> = self.cells.chunk_by(|a, b| a.row == b.row).map(slope).collect();
        slopes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut kind_of = vec![0; self.rows];
        slopes.into_iter().enumerate().for_each(|(place, (_, row))| kind_of[row] = place * kinds / self.rows);
        kind_of
    }

    /// For each group of rows, an atlas of all the others.
    pub fn atlases(&self, recipe: Recipe, group_of: &[usize]) -> Vec<Atlas> {
        let groups = group_of.iter().max().map_or(0, |last| last + 1);
        (0..groups).into_par_iter().map(|group| self.atlas(recipe, |row| group_of[row] != group)).collect()
    }

    pub fn atlas(&self, recipe: Recipe, is_used: impl Fn(usize) -> bool) -> Atlas {
        let cells: Vec<Cell> = self.cells.iter().filter(|cell| is_used(cell.row as usize)).copied().collect();
        let mut support = vec![0; self.positions.len()];
        cells.iter().for_each(|cell| support[cell.column as usize] += 1);
        let Factors { rows, columns, .. } = Factors::fit(&Matrix::new(self.rows, self.positions.len(), &cells), recipe);

        let vector = |side: &Side, line: usize| DVector::from_iterator(recipe.rank, side.vector(line).map(f64::from));
        let used: Vec<_> = (0..self.rows).filter(|row| is_used(*row)).map(|row| vector(&rows, row)).collect();
        let usual = used.iter().sum::<DVector<f64>>() / used.len() as f64;
        let scatter = used.iter().map(|row| (row - &usual) * (row - &usual).transpose()).sum::<DMatrix<f64>>();
        let padded = scatter / used.len() as f64 + DMatrix::identity(usual.len(), usual.len()) * 1e-9;
        let root = padded.cholesky().map_or(DMatrix::identity(recipe.rank, recipe.rank), |cholesky| cholesky.unpack());
        let examples: Vec<_> = spread(used.len(), MAX_EXAMPLES).map(|row| &used[row] - &usual).collect();
        let column = |index: usize| {
            let factors = vector(&columns, index);
            Column {
                position: self.positions[index],
                bias: f64::from(columns.bias(index)) + usual.dot(&factors),
                factors: root.tr_mul(&factors).data.into(),
            }
        };
        let columns: Vec<_> = (0..support.len()).filter(|index| support[*index] >= 2).map(column).collect();
        let examples = root.solve_lower_triangular_unchecked(&DMatrix::from_columns(&examples));
        let curves =
            DMatrix::from_fn(columns.len(), recipe.rank, |row, factor| columns[row].factors[factor]) * &examples;
        let distances = curves.row_variance_tr();
        let usual = median(distances.as_slice().into()).unwrap_or_default().max(1e-12);
        Atlas { columns, examples, typicality: distances.map(|distance| -(distance / usual).ln_1p()) }
    }
}

impl Atlas {
    /// The column that speaks for a size, and how well, from 0 to 1.
    pub fn nearest(&self, size: Size) -> (&Column, f64) {
        static BLANK: Column = Column { position: [0.0; 3], bias: 0.0, factors: Vec::new() };
        let wanted = position(size);
        let squared_distance =
            |column: &Column| column.position.iter().zip(wanted).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        let nearest =
            self.columns.iter().map(|column| (column, squared_distance(column))).min_by(|a, b| a.1.total_cmp(&b.1));
        nearest.map_or((&BLANK, 0.0), |(column, squared)| (column, (-squared / (REACH * REACH)).exp()))
    }
}

fn position(size: Size) -> Position {
    [size.executors.into(), size.cores.into(), size.gib_per_core()].map(f64::ln)
}
