use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand, value_parser};
use indicatif::{ProgressBar, ProgressStyle};

use super::{
    inputs::{self, Pooling},
    output::notice,
    peers,
};
use crate::{
    domain::Run,
    models::{
        mhac::{self, Training},
        tensor,
    },
};

#[derive(Subcommand)]
pub enum Command {
    /// The runtime model for Spark jobs: the embedded one adapted to a history, or without one, rebuilt from nothing
    Mhac {
        /// Past runs, of one namespace or pool
        #[arg(long, value_name = "CSV")]
        history: Option<PathBuf>,
        /// The folder to write mhac.onnx into
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        pooling: Pooling,
        #[command(flatten)]
        effort: Effort,
    },
}

#[derive(Args)]
pub struct Effort {
    /// Decides every random draw
    #[arg(long, default_value_t = Training::FRESH.seed)]
    seed: u64,
    /// Gradient steps, of 64 workloads each [default: 25000 from nothing, and up to 600 on a history]
    #[arg(long, value_parser = value_parser!(u64).range(1..=10_000_000))]
    steps: Option<u64>,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let Self::Mhac { history, out, pooling, effort } = self;
        tensor::divide_threads()?;
        let histories = history.map(|path| histories(&path, &pooling)).transpose()?;
        let path = out.join(mhac::FILE_NAME);
        // An old model stays whole until the new one is, and a folder that cannot be written fails before training.
        let cannot_write = || format!("{}: cannot write", path.display());
        let partial = fs::create_dir_all(&out)
            .and_then(|()| tempfile::Builder::new().make_in(&out, |path| fs::File::create_new(path)));
        let partial = partial.with_context(cannot_write)?;
        let onnx = effort.train(histories.as_deref().map_or(Training::FRESH, Training::on))?;
        fs::write(&partial, onnx).and_then(|()| Ok(partial.persist(&path)?)).with_context(cannot_write)?;
        notice(format_args!("wrote {}", path.display()));
        Ok(())
    }
}

impl Effort {
    pub fn train(&self, usual: Training) -> Result<Vec<u8>> {
        let training = Training { seed: self.seed, steps: self.steps.unwrap_or(usual.steps), ..usual };
        let style = ProgressStyle::with_template("training MHAC {wide_bar} {pos}/{len}, loss {msg}, {eta} left")?;
        let bar = ProgressBar::new(training.steps).with_style(style);
        let mut smoothed = None;
        let onnx = mhac::train(training, |loss| {
            let loss = *smoothed.insert(smoothed.map_or(loss, |before: f32| 0.99 * before + 0.01 * loss));
            bar.set_message(format!("{loss:.3}"));
            bar.inc(1);
        });
        bar.finish_and_clear();
        onnx
    }
}

/// A model carries traces of what it was trained on, so namespaces are mixed only on request.
fn histories(path: &Path, pooling: &Pooling) -> Result<Vec<Vec<Run>>> {
    let (library, pools) = (inputs::read_history(path)?, pooling.pools()?);
    let mut namespaces = library.owners().filter_map(|owner| owner.namespace.as_deref());
    if let Some(first) = namespaces.next()
        && let Some(other) = namespaces.find(|other| pools.name(other) != pools.name(first))
    {
        let (first, other) = (first.min(other), first.max(other));
        bail!("{}: expected one namespace, or --pool {first},{other} to train on several together", path.display());
    }
    Ok(peers::all_pools(&library, &pools).into_iter().flatten().map(|(_, runs)| runs).collect())
}
