//! Summaries of a few numbers.

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

/// At most `most` indices below `count`, evenly spaced.
pub fn spread(count: usize, most: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..count.min(most)).map(move |index| index * count / count.min(most))
}

/// A mean, with its standard error.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    pub value: f64,
    pub error: f64,
    count: f64,
}

impl Mean {
    /// `None` for fewer than two values.
    pub fn of(values: &[f64]) -> Option<Self> {
        let (usual, count) = (mean(values.iter().copied()).filter(|_| values.len() > 1)?, values.len() as f64);
        let variance = values.iter().map(|value| (value - usual).powi(2)).sum::<f64>() / (count - 1.0);
        Some(Self { value: usual, error: (variance / count).sqrt(), count })
    }

    /// By more errors the fewer values there were, since the error itself is then unsure.
    pub fn is_surely_positive(self) -> bool {
        self.value > self.error * (1.0 + 8.0 / (self.count - 1.0))
    }
}
