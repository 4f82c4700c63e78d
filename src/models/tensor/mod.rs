//! A network is written once, against [`Ops`]. [`Trainer`] runs it with gradients; [`Recorder`] writes it as ONNX.

mod onnx;
mod recorder;
mod trainer;

use std::collections::BTreeMap;

use anyhow::Result;
pub use recorder::{Recorder, weights_in};
pub use trainer::{Trainer, Variables, divide_threads};

/// A dense array in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Array {
    pub fn new(shape: impl Into<Vec<usize>>, values: Vec<f32>) -> Self {
        let shape = shape.into();
        assert_eq!(shape.iter().product::<usize>(), values.len(), "the values fill the shape");
        Self { shape, values }
    }

    pub fn matrix(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> f32) -> Self {
        Self::new([rows, columns], (0..rows * columns).map(|index| cell(index / columns, index % columns)).collect())
    }
}

/// A network's learned arrays, by name.
pub type Weights = BTreeMap<String, Array>;

/// Stands in a shape for the one length that follows from the others.
pub const REST: usize = usize::MAX;

pub trait Ops {
    type Tensor: Clone;

    fn weight(&mut self, name: &str) -> Result<Self::Tensor>;
    fn constant(&mut self, array: Array) -> Result<Self::Tensor>;
    fn matmul(&mut self, left: &Self::Tensor, right: &Self::Tensor) -> Result<Self::Tensor>;
    /// Element by element, with broadcasting; so is `mul`.
    fn add(&mut self, left: &Self::Tensor, right: &Self::Tensor) -> Result<Self::Tensor>;
    fn mul(&mut self, left: &Self::Tensor, right: &Self::Tensor) -> Result<Self::Tensor>;
    fn relu(&mut self, x: &Self::Tensor) -> Result<Self::Tensor>;
    /// Along the last axis.
    fn softmax(&mut self, x: &Self::Tensor) -> Result<Self::Tensor>;
    fn reshape(&mut self, x: &Self::Tensor, shape: &[usize]) -> Result<Self::Tensor>;
    fn permute(&mut self, x: &Self::Tensor, axes: &[usize]) -> Result<Self::Tensor>;

    /// The shift and the scale that standardise each column of a matrix, for batch norm. Unless a trainer is
    /// measuring them, they are the stored weights `NAME.shift` and `NAME.scale`.
    fn standardiser(&mut self, name: &str, _x: &Self::Tensor) -> Result<[Self::Tensor; 2]> {
        stored_standardiser(self, name)
    }

    fn linear(&mut self, x: &Self::Tensor, name: &str) -> Result<Self::Tensor> {
        let weight = self.weight(name)?;
        self.matmul(x, &weight)
    }
}

fn stored_standardiser<O: Ops + ?Sized>(ops: &mut O, name: &str) -> Result<[O::Tensor; 2]> {
    Ok([ops.weight(&format!("{name}.shift"))?, ops.weight(&format!("{name}.scale"))?])
}
