//! Settings and parameters as a few numbers: one-hot, standardisation and PCA, fitted to one workload's past runs.
//! Knobs are left out, since each is a feature of its own.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{DMatrix, DVector};

use crate::domain::{Knob, Settings, units};

pub const COMPONENTS: usize = 4;
const MAX_CATEGORIES: usize = 25;

/// These decide whether a pod survives, not how long it runs.
const OVERHEADS: &str = ".memoryOverhead";

pub struct Projection<'a> {
    columns: Vec<Column<'a>>,
    /// A row for each principal component, the strongest first.
    axes: DMatrix<f64>,
    /// The values of each setting whose other values the columns cannot express.
    closed: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

struct Column<'a> {
    key: &'a str,
    /// The value that a one-hot column stands for; a numeric column has none.
    category: Option<&'a str>,
    mean: f64,
    deviation: f64,
}

impl<'a> Projection<'a> {
    pub fn fit(past: &[&'a Settings]) -> Self {
        let mut seen: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        let is_projected = |(key, _): &(&String, _)| !key.ends_with(OVERHEADS) && Knob::named(key).is_none();
        for (key, value) in past.iter().copied().flatten().filter(is_projected) {
            seen.entry(key).or_default().insert(value);
        }
        let mut columns = Vec::new();
        let mut closed = BTreeMap::new();
        for (key, values) in seen {
            let numeric = values.iter().all(|value| number(value).is_some());
            if let Some(column) = numeric.then(|| Column::fit(key, None, past)).flatten() {
                columns.push(column);
            } else if values.len() <= (past.len() / 2).clamp(3, MAX_CATEGORIES) {
                // More values than that name runs, as a date does, and say nothing about the next one.
                columns.extend(values.iter().filter_map(|value| Column::fit(key, Some(value), past)));
                closed.insert(key, values);
            }
        }
        let table = DMatrix::from_fn(past.len(), columns.len(), |row, column| columns[column].standardised(past[row]));
        Self { axes: principal_axes(&table), columns, closed }
    }

    pub fn standardised(&self, settings: &Settings) -> Vec<f64> {
        self.columns.iter().map(|column| column.standardised(settings)).collect()
    }

    pub fn components(&self, settings: &Settings) -> [f64; COMPONENTS] {
        let point = DVector::from_vec(self.standardised(settings));
        let projected = &self.axes * point;
        std::array::from_fn(|component| projected[component])
    }

    /// How many settings have a value whose effect the past cannot show.
    pub fn novelty(&self, settings: &Settings) -> usize {
        let is_new = |(key, value): &(&String, &String)| {
            self.closed.get(key.as_str()).is_some_and(|values| !values.contains(value.as_str()))
        };
        settings.iter().filter(is_new).count()
    }
}

impl<'a> Column<'a> {
    /// `None` if the column does not vary.
    fn fit(key: &'a str, category: Option<&'a str>, past: &[&Settings]) -> Option<Self> {
        let unscaled = Self { key, category, mean: 0.0, deviation: 1.0 };
        let values = DVector::from_vec(past.iter().filter_map(|settings| unscaled.raw(settings)).collect());
        let (mean, deviation) = (values.mean(), values.variance().sqrt());
        (deviation > 1e-6).then_some(Self { mean, deviation, ..unscaled })
    }

    fn raw(&self, settings: &Settings) -> Option<f64> {
        let value = settings.get(self.key)?;
        self.category.map_or_else(|| number(value), |category| Some(f64::from(value == category)))
    }

    fn standardised(&self, settings: &Settings) -> f64 {
        self.raw(settings).map_or(0.0, |raw| ((raw - self.mean) / self.deviation).clamp(-4.0, 4.0))
    }
}

/// A number or a Spark size, on a scale that is logarithmic away from zero.
fn number(text: &str) -> Option<f64> {
    let value = text.parse().ok().or_else(|| units::spark_bytes(text, 1).map(|bytes| bytes as f64))?;
    Some((value * 1e3).asinh()).filter(|scaled| scaled.is_finite())
}

fn principal_axes(table: &DMatrix<f64>) -> DMatrix<f64> {
    let mut axes = DMatrix::zeros(COMPONENTS, table.ncols());
    if table.is_empty() {
        return axes;
    }
    let decomposition = table.clone().svd(false, true);
    let directions = decomposition.v_t.expect("asked for");
    let strong = decomposition.singular_values.iter().take_while(|strength| **strength > 1e-6).take(COMPONENTS);
    for (index, _) in strong.enumerate() {
        // An axis has no sign of its own; fix one, so that it does not depend on the order of runs.
        let direction = directions.row(index);
        let sign = direction.iter().find(|loading| loading.abs() > 1e-6).map_or(1.0, |loading| loading.signum());
        axes.set_row(index, &(direction * sign));
    }
    axes
}
