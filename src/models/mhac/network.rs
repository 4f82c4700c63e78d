//! The network: attention over past runs, a residual CNN along each point's features, mean pooling, a linear head.

use anyhow::Result;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::features;
use crate::models::{
    Quantiles,
    tensor::{Array, Ops, REST, Recorder, Weights},
};

pub const RUNS: &str = "runs";
pub const PADDING: &str = "padding";
pub const CANDIDATES: &str = "candidates";
pub const PREDICTIONS: &str = "predictions";
/// The median of log runtime over the trend, the log of each gap between neighbouring quantiles, and the log-odds of
/// failure.
pub const OUTPUTS: usize = Quantiles::COUNT + 1;

const HEADS: usize = 4;
const WIDTH: usize = 64;
const BLOCKS: usize = 3;
/// The CNN sees a point's `WIDTH` features as a sequence of this length.
const POSITIONS: usize = 4;
const CHANNELS: usize = WIDTH / POSITIONS;
const TAPS: usize = 3;

/// Each can be left out, to measure what it adds.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    /// Without it, a point sees the plain mean of the past runs.
    pub attention: bool,
    pub cnn: bool,
    pub residuals: bool,
}

impl Parts {
    pub const ALL: Self = Self { attention: true, cnn: true, residuals: true };

    fn changed<O: Ops>(self, ops: &mut O, x: &O::Tensor, change: O::Tensor) -> Result<O::Tensor> {
        if self.residuals { ops.add(x, &change) } else { Ok(change) }
    }
}

/// How a gap counts on the way from the median to a quantile.
pub fn gap_sign(gap: usize, level: usize) -> f64 {
    f64::from((Quantiles::MEDIAN..level).contains(&gap)) - f64::from((level..Quantiles::MEDIAN).contains(&gap))
}

/// A batch of workloads with equally many rows each, stacked.
pub struct Inputs<T> {
    pub workloads: usize,
    pub runs: T,
    /// One for each row of `runs` that only fills space, else zero.
    pub padding: T,
    pub candidates: T,
}

pub fn forward<O: Ops>(ops: &mut O, parts: Parts, inputs: &Inputs<O::Tensor>) -> Result<O::Tensor> {
    let workloads = inputs.workloads;
    let unreachable = ops.constant(Array::new([1], vec![-1e9]))?;
    let mask = ops.mul(&inputs.padding, &unreachable)?;
    let mask = ops.reshape(&mask, &[workloads, 1, 1, REST])?;

    let mut runs = ops.linear(&inputs.runs, "embed.runs")?;
    runs = gated(ops, parts, &runs, "embed")?;
    let mut candidates = ops.linear(&inputs.candidates, "embed.candidates")?;
    for block in 0..BLOCKS {
        let name = format!("block{block}");
        let memory = Memory::of(ops, &runs, &mask, workloads, &name)?;
        candidates = memory.consult(ops, parts, &candidates)?;
        if block + 1 < BLOCKS {
            runs = memory.consult(ops, parts, &runs)?;
        }
    }

    if parts.cnn {
        let convolved = convolve(ops, &candidates, "cnn.first")?;
        let convolved = batch_norm(ops, &convolved, "cnn.norm")?;
        let convolved = ops.relu(&convolved)?;
        let convolved = convolve(ops, &convolved, "cnn.second")?;
        candidates = parts.changed(ops, &candidates, convolved)?;
    }

    let mean = |row: usize, column: usize| if row % CHANNELS == column { 1.0 / POSITIONS as f32 } else { 0.0 };
    let mean = ops.constant(Array::matrix(WIDTH, CHANNELS, mean))?;
    let pooled = ops.matmul(&candidates, &mean)?;
    let head = ops.linear(&pooled, "head")?;
    let bias = ops.weight("head.bias")?;
    ops.add(&head, &bias)
}

/// The past runs, as one attention block sees them. Only they are ever attended to.
struct Memory<'a, T> {
    name: &'a str,
    workloads: usize,
    keys: T,
    values: T,
    mask: &'a T,
}

impl<'a, T> Memory<'a, T> {
    fn of<O: Ops<Tensor = T>>(ops: &mut O, runs: &T, mask: &'a T, workloads: usize, name: &'a str) -> Result<Self> {
        let keys = heads(ops, runs, workloads, &format!("{name}.key"), [0, 2, 3, 1])?;
        let values = heads(ops, runs, workloads, &format!("{name}.value"), [0, 2, 1, 3])?;
        Ok(Self { name, workloads, keys, values, mask })
    }

    fn consult<O: Ops<Tensor = T>>(&self, ops: &mut O, parts: Parts, points: &T) -> Result<T> {
        let queries = heads(ops, points, self.workloads, &format!("{}.query", self.name), [0, 2, 1, 3])?;
        let mut scores = ops.matmul(&queries, &self.keys)?;
        if !parts.attention {
            let zero = ops.constant(Array::new([1], vec![0.0]))?;
            scores = ops.mul(&scores, &zero)?;
        }
        let scores = ops.add(&scores, self.mask)?;
        let attention = ops.softmax(&scores)?;
        let found = ops.matmul(&attention, &self.values)?;
        let found = ops.permute(&found, &[0, 2, 1, 3])?;
        let found = ops.reshape(&found, &[REST, WIDTH])?;
        let found = ops.linear(&found, &format!("{}.merge", self.name))?;
        let informed = ops.add(points, &found)?;
        gated(ops, parts, &informed, self.name)
    }
}

fn heads<O: Ops>(ops: &mut O, x: &O::Tensor, workloads: usize, name: &str, axes: [usize; 4]) -> Result<O::Tensor> {
    let projected = ops.linear(x, name)?;
    let split = ops.reshape(&projected, &[workloads, REST, HEADS, WIDTH / HEADS])?;
    ops.permute(&split, &axes)
}

/// A residual feed-forward layer. Its gate lets it multiply, as a slope times a distance needs.
fn gated<O: Ops>(ops: &mut O, parts: Parts, x: &O::Tensor, name: &str) -> Result<O::Tensor> {
    let gate = ops.linear(x, &format!("{name}.gate"))?;
    let gate = ops.relu(&gate)?;
    let signal = ops.linear(x, &format!("{name}.signal"))?;
    let hidden = ops.mul(&gate, &signal)?;
    let change = ops.linear(&hidden, &format!("{name}.out"))?;
    parts.changed(ops, x, change)
}

/// A zero-padded convolution, written as a product with the kernel's banded matrix because candle's own gives a
/// wrong gradient.
fn convolve<O: Ops>(ops: &mut O, x: &O::Tensor, name: &str) -> Result<O::Tensor> {
    let uses_tap = |pair: usize, tap: usize| f32::from(pair / POSITIONS + TAPS / 2 == pair % POSITIONS + tap);
    let band = ops.constant(Array::matrix(POSITIONS * POSITIONS, TAPS, uses_tap))?;
    let banded = ops.linear(&band, name)?;
    let banded = ops.reshape(&banded, &[POSITIONS, POSITIONS, CHANNELS, CHANNELS])?;
    let banded = ops.permute(&banded, &[0, 2, 1, 3])?;
    let banded = ops.reshape(&banded, &[WIDTH, WIDTH])?;
    ops.matmul(x, &banded)
}

fn batch_norm<O: Ops>(ops: &mut O, x: &O::Tensor, name: &str) -> Result<O::Tensor> {
    let [shift, scale] = ops.standardiser(name, x)?;
    let (gain, bias) = (ops.weight(&format!("{name}.gain"))?, ops.weight(&format!("{name}.bias"))?);
    // Folded into one product and one sum over the batch.
    let slope = ops.mul(&scale, &gain)?;
    let offset = ops.mul(&shift, &slope)?;
    let offset = ops.add(&offset, &bias)?;
    let scaled = ops.mul(x, &slope)?;
    ops.add(&scaled, &offset)
}

pub fn initial_weights(rng: &mut impl Rng) -> Weights {
    let mut weights = Weights::new();
    let mut random = |name: &str, rows: usize, columns: usize, deviation: f32| {
        let array = Array::matrix(rows, columns, |_, _| deviation * rng.sample::<f32, _>(StandardNormal));
        weights.insert(name.into(), array);
    };
    let unit = (WIDTH as f32).sqrt().recip();
    random("embed.runs", features::WIDTH, WIDTH, 0.2);
    random("embed.candidates", features::WIDTH, WIDTH, 0.2);
    let blocks: Vec<_> = (0..BLOCKS).map(|block| format!("block{block}")).collect();
    // Residual branches start small, which keeps the network stable without a norm in each block.
    for name in &blocks {
        for (part, gain) in [("query", 0.5), ("key", 0.5), ("value", 1.0), ("merge", 0.3)] {
            random(&format!("{name}.{part}"), WIDTH, WIDTH, gain * unit);
        }
    }
    for name in blocks.iter().map(String::as_str).chain(["embed"]) {
        for (part, gain) in [("gate", 1.0), ("signal", 0.7), ("out", 0.3)] {
            random(&format!("{name}.{part}"), WIDTH, WIDTH, gain * unit);
        }
    }
    random("cnn.first", TAPS, CHANNELS * CHANNELS, unit);
    random("cnn.second", TAPS, CHANNELS * CHANNELS, 0.3 * unit);
    random("head", CHANNELS, OUTPUTS, 0.05);
    weights.insert(
        "head.bias".into(),
        Array::new([1, OUTPUTS], [vec![0.0], vec![-2.0; Quantiles::COUNT - 1], vec![-3.0]].concat()),
    );
    for (part, value) in [("shift", 0.0), ("scale", 1.0), ("gain", 1.0), ("bias", 0.0)] {
        weights.insert(format!("cnn.norm.{part}"), Array::matrix(1, WIDTH, |_, _| value));
    }
    weights
}

pub fn export(weights: &Weights, parts: Parts) -> Result<Vec<u8>> {
    let mut recorder = Recorder::new("mhac", weights);
    let inputs = Inputs {
        workloads: 1,
        runs: recorder.input(RUNS, "past", features::WIDTH),
        padding: recorder.input(PADDING, "past", 1),
        candidates: recorder.input(CANDIDATES, "asked", features::WIDTH),
    };
    let predictions = forward(&mut recorder, parts, &inputs)?;
    Ok(recorder.finish(predictions, PREDICTIONS, "asked", OUTPUTS))
}
