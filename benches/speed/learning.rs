//! How long learning takes.

use std::fs;

use foresize::models::{
    funk_svd::{Cell, Factors, Matrix, Optimiser, Recipe},
    generator::Dice,
};
use rayon::ThreadPoolBuilder;

use crate::{
    report,
    support::process::{Folder, Ran, in_repository},
    timed,
    workloads::histories,
};

const ROWS: usize = 200_000;
const COLUMNS: usize = 5_000;
const CELLS: usize = 20_000_000;
const EPOCHS: usize = 10;

pub fn training() {
    let folder = Folder::new();
    folder.write("history.csv", histories(0..200));
    let train = |_| timed(|| folder.foresize("train mhac --history history.csv --out models", "").ok());
    report("train mhac on 10,000 runs", (0..3).map(train).collect());
}

pub fn funk_svd() {
    let mut dice = Dice::new(1, 0);
    let mut side = |lines| (0..lines).map(|_| [0.5; 4].map(|by| dice.normal(0.0, by) as f32)).collect::<Vec<_>>();
    let (left, right) = (side(ROWS), side(COLUMNS));
    let cell = |index: usize| {
        let (row, column) = (index / (CELLS / ROWS), dice.whole(0, COLUMNS - 1));
        let value = left[row].iter().zip(right[column]).map(|(p, q)| p * q).sum();
        Cell { row: row as u32, column: column as u32, value }
    };
    let cells: Vec<Cell> = (0..CELLS).map(cell).collect();
    let folder = Folder::new();
    let bytes = |cell: &Cell| [cell.row.to_le_bytes(), cell.column.to_le_bytes(), cell.value.to_le_bytes()];
    fs::write(folder.0.path().join("cells"), cells.iter().flat_map(bytes).flatten().collect::<Vec<u8>>()).unwrap();

    let matrix = Matrix::new(ROWS, COLUMNS, &cells);
    let recipe = Recipe { rank: 30, regularisation: 0.1, rate: 0.03, epochs: EPOCHS, optimiser: Optimiser::RmsProp };
    let [one, two] = [1, 2].map(|threads| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let best = (0..3).map(|_| timed(|| pool.install(|| Factors::fit(&matrix, recipe)))).min().unwrap();
        best.as_secs_f64() / EPOCHS as f64
    });
    let mut peer = folder.command(in_repository(".tools/python/bin/python").to_str().unwrap(), "");
    peer.arg(in_repository("benches/speed/surprise_epoch.py")).args([
        "cells".into(),
        recipe.rank.to_string(),
        EPOCHS.to_string(),
    ]);
    let surprise: f64 = Ran::of(&mut peer, "").ok().out.trim().parse().unwrap();
    println!("an epoch of scikit-surprise: {surprise:.2} s");
    println!("of FunkSVD on one core: {one:.2} s, {:.1} times as fast", surprise / one);
    println!("on two: {two:.2} s, {:.2} times as fast again", one / two);
}
