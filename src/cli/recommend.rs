use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{
    documents,
    inputs::{self, Models},
    output::{self, Format, Output, notice},
    peers::Predictors,
    verdict::{self, Verdict},
};
use crate::{
    api::{Decision, Mode},
    domain::{History, Run, Size},
    evidence::Library,
    jobs::{self, Adapter, Refusal, fields},
    sizing::{Case, Catalog, Key, stamped},
};

#[derive(Args)]
pub struct Recommend {
    /// Manifests, or - for standard input; policies, quotas, limit ranges and nodes among them bind the jobs
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The namespace of manifests that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    evidence: Evidence,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct Evidence {
    /// Past runs
    #[arg(long, value_name = "CSV", requires = "files")]
    history: Option<PathBuf>,
    /// The only sizes allowed for each workload, in place of the default bounds
    #[arg(long, value_name = "CSV", requires = "files")]
    candidates: Option<PathBuf>,
    #[command(flatten)]
    models: Models,
}

impl Recommend {
    pub fn run(self) -> Result<()> {
        let (documents, verdicts) = self.evidence.size(&self.files, &self.namespace)?;
        match self.output.format() {
            Format::Yaml => output::print_yaml(&documents),
            Format::Json => {
                output::print_value(Format::Json, &json!({"apiVersion": "v1", "kind": "List", "items": documents}))
            }
            Format::Csv => output::print_rows(Format::Csv, verdict::records(&verdicts)),
            Format::Table => output::print_rows(Format::Table, verdict::overview(&verdicts)),
        }
    }
}

impl Evidence {
    /// Every document, patched if it is a job, and a verdict on each job.
    pub fn size(&self, files: &[PathBuf], namespace: &str) -> Result<(Vec<Value>, Vec<Verdict>)> {
        let model = self.models.mhac()?;
        let history = self.history.as_deref().map(inputs::read_history).transpose()?.unwrap_or_default();
        let candidates = self.candidates.as_deref().map(read_candidates).transpose()?;
        let mut documents = Vec::new();
        for file in files {
            documents.extend(documents::read(file)?.into_iter().map(|document| (file, document)));
        }
        let place = |(_, document): &(_, Value)| {
            Some(fields::text(document, "/metadata/namespace").unwrap_or(namespace).into())
        };
        let predictors =
            Predictors::new(&model, &history, &self.models.pooling.pools()?, documents.iter().map(place).collect())?;
        let desk = Desk { predictors, catalog: Catalog::default(), history: &history, candidates, namespace };
        documents.iter().for_each(|(_, document)| desk.catalog.add(&desk.placed(document)));

        let verdicts: Vec<_> =
            documents.par_iter_mut().filter_map(|(file, document)| Some((&**file, desk.size(document)?))).collect();
        for (file, verdict) in &verdicts {
            let refusal = verdict.outcome.as_ref().err().map(|refusal| format!("not sized: {refusal}"));
            for warning in refusal.iter().chain(&verdict.warnings) {
                notice(format_args!("{}: {}: {warning}", file.display(), verdict.job.name));
            }
        }
        if verdicts.is_empty() {
            notice("no document is a SparkApplication of Kubeflow or Apache, or a ScheduledSparkApplication");
        }
        let verdicts = verdicts.into_iter().map(|(_, verdict)| verdict).collect();
        Ok((documents.into_iter().map(|(_, document)| document).collect(), verdicts))
    }
}

fn read_candidates(path: &Path) -> Result<Library<Size>> {
    let mut library = Library::default();
    inputs::read_rows(path, |columns, row| {
        library.push(columns.owner(row)?, columns.subject(row)?.size);
        Ok(())
    })?;
    Ok(library)
}

/// What stands in for a cluster.
struct Desk<'a> {
    predictors: Predictors<'a>,
    catalog: Catalog,
    history: &'a Library<Run>,
    candidates: Option<Library<Size>>,
    namespace: &'a str,
}

impl Desk<'_> {
    fn placed(&self, document: &Value) -> Value {
        let mut placed = document.clone();
        if document["kind"] != "Node" && fields::text(document, "/metadata/namespace").is_none() {
            fields::set(&mut placed, "/metadata/namespace", Some(self.namespace.into()));
        }
        placed
    }

    /// `None` if the document is not a job.
    fn size(&self, document: &mut Value) -> Option<Verdict> {
        let is_schedule = fields::is_a(document, &jobs::scheduled_resource());
        let job = if is_schedule { jobs::scheduled_run(&self.placed(document)) } else { self.placed(document) };
        let adapter = jobs::adapter_for(&job)?;
        let (verdict, sized) = match self.decide(adapter, &job) {
            Ok(decided) => decided,
            Err(refusal) => return Some(Verdict::declined(&job, &refusal)),
        };
        fields::set(
            document,
            if is_schedule { "/spec/template" } else { "/spec" },
            fields::get(&sized, "/spec").cloned(),
        );
        *document = stamped(document.take(), verdict.decision().map(Decision::annotation));
        Some(verdict)
    }

    fn decide(&self, adapter: &'static dyn Adapter, job: &Value) -> Result<(Verdict, Value), Refusal> {
        let namespace = Key::of(job).namespace;
        let mut case = Case::open(&self.catalog, adapter, job, Mode::Auto)?;
        if let Some(candidates) = &self.candidates {
            case.allow_only(candidates.rows(Some(&namespace), &case.workload.names()));
        }
        let history = History::new(self.history.rows(Some(&namespace), &case.workload.names()));
        let predictor = self.predictors.of(Some(&namespace), &case.workload.names());
        let decision = case.decide(predictor, &history, |_| true)?;
        let sized = case.sized(&decision)?;
        Ok((Verdict { warnings: case.warnings, ..Verdict::decided(job, decision, case.question.shape) }, sized))
    }
}
