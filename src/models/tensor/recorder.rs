//! [`Ops`] that computes nothing and writes each operation into an ONNX graph.

use anyhow::{Context, Result};
use prost::Message;

use super::{Array, Ops, REST, Weights, onnx};

const UNNAMED: &str = "constant";

/// A tensor is the name of a value in the graph.
pub struct Recorder<'a> {
    weights: &'a Weights,
    graph: onnx::Graph,
}

impl<'a> Recorder<'a> {
    pub fn new(name: &str, weights: &'a Weights) -> Self {
        Self { weights, graph: onnx::Graph { name: name.into(), ..Default::default() } }
    }

    /// Declares a matrix whose number of rows, called `rows`, is free.
    pub fn input(&mut self, name: &str, rows: &str, columns: usize) -> String {
        self.graph.input.push(matrix(name, rows, columns));
        name.into()
    }

    /// Declares `value` as the one output and encodes the model.
    pub fn finish(mut self, value: String, name: &str, rows: &str, columns: usize) -> Vec<u8> {
        self.graph.node.push(onnx::Node {
            op_type: "Identity".into(),
            input: vec![value],
            output: vec![name.into()],
            attribute: vec![],
        });
        self.graph.output.push(matrix(name, rows, columns));
        let model = onnx::Model {
            ir_version: 8,
            producer_name: "foresize".into(),
            graph: Some(self.graph),
            opset_import: vec![onnx::OperatorSet { domain: String::new(), version: 17 }],
        };
        model.encode_to_vec()
    }

    fn node(&mut self, op_type: &str, input: &[&String], attribute: Option<onnx::Attribute>) -> String {
        let name = format!("{op_type}{}", self.graph.node.len());
        self.graph.node.push(onnx::Node {
            op_type: op_type.into(),
            input: input.iter().copied().cloned().collect(),
            output: vec![name.clone()],
            attribute: attribute.into_iter().collect(),
        });
        name
    }

    fn unnamed(&mut self, tensor: onnx::Tensor) -> String {
        let name = format!("{UNNAMED}{}", self.graph.initializer.len());
        self.graph.initializer.push(onnx::Tensor { name: name.clone(), ..tensor });
        name
    }
}

impl Ops for Recorder<'_> {
    type Tensor = String;

    fn weight(&mut self, name: &str) -> Result<String> {
        if !self.graph.initializer.iter().any(|tensor| tensor.name == name) {
            let array = self.weights.get(name).with_context(|| format!("no weight named {name}"))?;
            self.graph.initializer.push(onnx::Tensor { name: name.into(), ..floats(array.clone()) });
        }
        Ok(name.into())
    }

    fn constant(&mut self, array: Array) -> Result<String> {
        Ok(self.unnamed(floats(array)))
    }

    fn matmul(&mut self, left: &String, right: &String) -> Result<String> {
        Ok(self.node("MatMul", &[left, right], None))
    }

    fn add(&mut self, left: &String, right: &String) -> Result<String> {
        Ok(self.node("Add", &[left, right], None))
    }

    fn mul(&mut self, left: &String, right: &String) -> Result<String> {
        Ok(self.node("Mul", &[left, right], None))
    }

    fn relu(&mut self, x: &String) -> Result<String> {
        Ok(self.node("Relu", &[x], None))
    }

    fn softmax(&mut self, x: &String) -> Result<String> {
        Ok(self.node("Softmax", &[x], None))
    }

    fn reshape(&mut self, x: &String, shape: &[usize]) -> Result<String> {
        let shape = self.unnamed(onnx::Tensor {
            dims: integers(&[shape.len()]),
            data_type: onnx::INT64,
            int64_data: integers(shape),
            ..Default::default()
        });
        Ok(self.node("Reshape", &[x, &shape], None))
    }

    fn permute(&mut self, x: &String, axes: &[usize]) -> Result<String> {
        let perm = onnx::Attribute { name: "perm".into(), ints: integers(axes), kind: onnx::ATTRIBUTE_INTS };
        Ok(self.node("Transpose", &[x], Some(perm)))
    }
}

/// The float arrays of a model that a [`Recorder`] wrote.
pub fn weights_in(onnx: &[u8]) -> Result<Weights> {
    let tensors = onnx::Model::decode(onnx)?.graph.unwrap_or_default().initializer;
    let floats =
        tensors.into_iter().filter(|tensor| tensor.data_type == onnx::FLOAT && !tensor.name.starts_with(UNNAMED));
    let shape = |dims: Vec<i64>| dims.into_iter().map(|length| length as usize).collect::<Vec<_>>();
    Ok(floats.map(|tensor| (tensor.name, Array::new(shape(tensor.dims), tensor.float_data))).collect())
}

fn integers(lengths: &[usize]) -> Vec<i64> {
    lengths.iter().map(|&length| if length == REST { -1 } else { length as i64 }).collect()
}

fn floats(array: Array) -> onnx::Tensor {
    onnx::Tensor {
        dims: integers(&array.shape),
        data_type: onnx::FLOAT,
        float_data: array.values,
        ..Default::default()
    }
}

fn matrix(name: &str, rows: &str, columns: usize) -> onnx::ValueInfo {
    let dim = vec![
        onnx::Dimension { value: None, param: Some(rows.into()) },
        onnx::Dimension { value: Some(columns as i64), param: None },
    ];
    let tensor = onnx::TensorType { elem_type: onnx::FLOAT, shape: onnx::Shape { dim } };
    onnx::ValueInfo { name: name.into(), kind: onnx::Type { tensor } }
}
