use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use rayon::prelude::*;

use super::{
    inputs::{self, Models},
    output::{self, Output, notice},
    peers::Predictors,
};
use crate::{
    domain::{Estimate, History, Run},
    evidence::{
        Library,
        history::{Owner, Subject},
    },
    models::{Candidate, Predictor},
};

const RESULTS: [&str; 3] = ["predicted_s", "low_s", "high_s"];

#[derive(Args)]
pub struct Predict {
    /// Past runs
    #[arg(long, value_name = "CSV")]
    history: PathBuf,
    /// The runs to predict: the history's columns, without the results
    #[arg(long, value_name = "CSV")]
    input: PathBuf,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    output: Output,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        let model = self.models.mhac()?;
        let library = inputs::read_history(&self.history)?;
        let (mut rows, mut asked) = (Vec::new(), BTreeMap::<Owner, Vec<(usize, Subject)>>::new());
        let header = inputs::read_rows(&self.input, |columns, row| {
            let subject = columns.subject(row)?;
            asked.entry(located(&library, &columns.owner(row)?)?).or_default().push((rows.len(), subject));
            rows.push(row.cells());
            Ok(())
        })?;

        let namespaces = asked.keys().map(|owner| owner.namespace.clone()).collect();
        let predictors = Predictors::new(&model, &library, &self.models.pooling.pools()?, namespaces)?;
        let predict = |(owner, subjects): (&Owner, &Vec<_>)| {
            predict(predictors.of(owner.namespace.as_deref(), &[&owner.workload]), &library, owner, subjects)
        };
        let estimates: BTreeMap<_, _> =
            asked.par_iter().map(predict).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();

        let echoed: Vec<bool> =
            header.iter().map(|name| !name.is_empty() && !RESULTS.contains(&&*name.to_lowercase())).collect();
        let join = |cells: Vec<String>, results: [String; 3]| {
            cells.into_iter().zip(&echoed).filter_map(|(cell, echoed)| echoed.then_some(cell)).chain(results).collect()
        };
        let seconds =
            |estimate: &Estimate| [estimate.runtime_s, estimate.low_s, estimate.high_s].map(|s| s.to_string());
        let rows = rows
            .into_iter()
            .enumerate()
            .map(|(index, row)| join(row, estimates.get(&index).map(seconds).unwrap_or_default()));
        output::print_rows(
            self.output.format(),
            [join(header, RESULTS.map(Into::into))].into_iter().chain(rows).collect(),
        )
    }
}

/// A row without a namespace means the only one that has its workload.
fn located(library: &Library<Run>, owner: &Owner) -> Result<Owner> {
    match library.namespaces(&owner.workload)[..] {
        _ if owner.namespace.is_some() => Ok(owner.clone()),
        [first, second, ..] => {
            bail!("namespace: expected one, as {} has runs in both {first} and {second}", owner.workload)
        }
        ref only => Ok(Owner { namespace: only.first().map(|&namespace| namespace.into()), ..owner.clone() }),
    }
}

fn predict(
    predictor: Predictor,
    library: &Library<Run>,
    owner: &Owner,
    subjects: &[(usize, Subject)],
) -> Result<Vec<(usize, Estimate)>> {
    let history = History::unbounded(library.rows(owner.namespace.as_deref(), &[&owner.workload]));
    let candidates: Vec<_> = subjects
        .iter()
        .map(|(_, subject)| Candidate { size: subject.size, circumstances: &subject.circumstances })
        .collect();
    let predictions = predictor.predict(&history, &candidates)?.unwrap_or_else(|| {
        notice(format_args!("{} has no successful run in the history, so it has no prediction", owner.workload));
        Vec::new()
    });
    Ok(subjects
        .iter()
        .zip(predictions)
        .map(|((index, _), prediction)| (*index, prediction.runtime.estimate().rounded()))
        .collect())
}
