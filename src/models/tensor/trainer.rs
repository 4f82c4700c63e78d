//! [`Ops`] on candle, which keeps gradients.

use std::{collections::BTreeMap, env, thread};

use anyhow::{Context, Result};
use candle_core::{D, Device, Tensor, Var};

use super::{Array, Ops, REST, Weights, stored_standardiser};

/// Gives rayon every core and candle one. Batches already run in parallel, and candle would otherwise read the
/// processor's description for each matrix product. Call it before any thread has started.
#[expect(unsafe_code, reason = "candle takes this from the environment alone")]
pub fn divide_threads() -> Result<()> {
    const VARIABLE: &str = "RAYON_NUM_THREADS";
    let wanted = env::var(VARIABLE).ok().and_then(|count| count.parse().ok()).filter(|count| *count > 0);
    let threads = wanted.unwrap_or(thread::available_parallelism()?.get());
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var(VARIABLE, "1") };
    Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?)
}

/// Weights while they are being trained.
pub struct Variables(pub BTreeMap<String, Var>);

impl Variables {
    pub fn new(weights: &Weights) -> Result<Self> {
        let variable = |array: &Array| Var::from_slice(&array.values, array.shape.as_slice(), &Device::Cpu);
        weights.iter().map(|(name, array)| Ok((name.clone(), variable(array)?))).collect::<Result<_>>().map(Self)
    }

    pub fn weights(&self) -> Result<Weights> {
        let array =
            |variable: &Var| variable.flatten_all()?.to_vec1().map(|values| Array::new(variable.dims(), values));
        self.0.iter().map(|(name, variable)| Ok((name.clone(), array(variable)?))).collect()
    }
}

/// One forward pass.
pub struct Trainer<'a> {
    variables: &'a Variables,
    /// The batch's own statistics, by the name of the weight that stores them; `None` uses the stored ones.
    measured: Option<Vec<(String, Tensor)>>,
}

impl<'a> Trainer<'a> {
    pub fn new(variables: &'a Variables, measure_batch: bool) -> Self {
        Self { variables, measured: measure_batch.then(Vec::new) }
    }

    pub fn into_measured(self) -> Vec<(String, Tensor)> {
        self.measured.unwrap_or_default()
    }
}

impl Ops for Trainer<'_> {
    type Tensor = Tensor;

    fn weight(&mut self, name: &str) -> Result<Tensor> {
        Ok(self.variables.0.get(name).with_context(|| format!("no weight named {name}"))?.as_tensor().clone())
    }

    fn constant(&mut self, array: Array) -> Result<Tensor> {
        Ok(Tensor::from_vec(array.values, array.shape, &Device::Cpu)?)
    }

    fn matmul(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        Ok(left.matmul(right)?)
    }

    fn add(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        Ok(left.broadcast_add(right)?)
    }

    fn mul(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        Ok(left.broadcast_mul(right)?)
    }

    fn relu(&mut self, x: &Tensor) -> Result<Tensor> {
        Ok(x.relu()?)
    }

    // candle's fused softmax has no gradient, and its plain one differentiates through the maximum for nothing.
    fn softmax(&mut self, x: &Tensor) -> Result<Tensor> {
        let weights = x.broadcast_sub(&x.detach().max_keepdim(D::Minus1)?)?.exp()?;
        Ok(weights.broadcast_mul(&weights.sum_keepdim(D::Minus1)?.recip()?)?)
    }

    fn reshape(&mut self, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let rest = x.elem_count() / shape.iter().filter(|length| **length != REST).product::<usize>();
        Ok(x.reshape(shape.iter().map(|&length| if length == REST { rest } else { length }).collect::<Vec<_>>())?)
    }

    fn permute(&mut self, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
        Ok(x.permute(axes)?.contiguous()?)
    }

    fn standardiser(&mut self, name: &str, x: &Tensor) -> Result<[Tensor; 2]> {
        let Some(measured) = &mut self.measured else {
            return Ok(stored_standardiser(self, name)?.map(|stored| stored.detach()));
        };
        let shift = x.mean_keepdim(0)?.neg()?;
        let scale = (x.broadcast_add(&shift)?.sqr()?.mean_keepdim(0)? + 1e-5)?.sqrt()?.recip()?;
        measured.extend([(format!("{name}.shift"), shift.detach()), (format!("{name}.scale"), scale.detach())]);
        Ok([shift, scale])
    }
}
