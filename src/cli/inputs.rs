//! The models and history files that several commands take.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::output::notice;
use crate::{
    domain::Run,
    evidence::{
        Library,
        history::{self, Columns},
        table::Row,
    },
    models::mhac::Mhac,
    sizing::Pools,
};

#[derive(Args)]
pub struct Models {
    /// A folder of ONNX models; what it lacks comes from the embedded ones
    #[arg(long, value_name = "DIR", env = "FORESIZE_MODELS")]
    models: Option<PathBuf>,
    #[command(flatten)]
    pub pooling: Pooling,
}

#[derive(Args)]
pub struct Pooling {
    /// Namespaces that may learn from each other, with commas between; repeat it for another pool
    #[arg(long, value_name = "NAMES")]
    pool: Vec<String>,
}

impl Pooling {
    pub fn pools(&self) -> Result<Pools> {
        Pools::parse(&self.pool)
    }
}

impl Models {
    pub fn mhac(&self) -> Result<Mhac> {
        self.models.as_deref().map_or_else(Mhac::embedded, Mhac::in_folder)
    }
}

/// Visits each row of a file in the history format, and returns its header.
pub fn read_rows(path: &Path, visit: impl FnMut(&Columns, &Row) -> Result<()>) -> Result<Vec<String>> {
    let header = history::read(path, visit)?;
    if !header.ignored.is_empty() {
        notice(format_args!("{}: ignoring the columns {}", path.display(), header.ignored.join(", ")));
    }
    Ok(header.columns)
}

pub fn read_history(path: &Path) -> Result<Library<Run>> {
    let (mut library, mut ids) = (Library::default(), history::Ids::default());
    read_rows(path, |columns, row| {
        let (owner, run) = (columns.owner(row)?, columns.run(row)?);
        ids.check(&owner, &run)?;
        library.push(owner, run);
        Ok(())
    })?;
    Ok(library)
}
