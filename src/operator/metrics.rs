//! Prometheus metrics. Every label has a small, fixed set of values: none holds a job's name or a message.

use anyhow::Result;
use prometheus::{
    Gauge, Histogram, IntCounterVec, IntGaugeVec, Registry, TextEncoder, register_gauge_with_registry,
    register_histogram_with_registry, register_int_counter_vec_with_registry, register_int_gauge_vec_with_registry,
};

use super::admission::Request;
use crate::{domain::Run, jobs::ADAPTERS};

pub struct Metrics {
    registry: Registry,
    admissions: IntCounterVec,
    pub admission_seconds: Histogram,
    pub unsized_jobs: IntCounterVec,
    runs: IntCounterVec,
    predictions: IntCounterVec,
    prediction_error: Histogram,
    saved_usd: Gauge,
    pub leader: Gauge,
    pub retrained_models: Gauge,
    pub certificate_expiry: Gauge,
    pub source_up: IntGaugeVec,
    errors: IntCounterVec,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("foresize".into()), None)?;
        let counters = |name: &str, help: &str, labels: &[&str]| {
            register_int_counter_vec_with_registry!(name, help, labels, registry)
        };
        let histogram = |name: &str, help: &str, buckets: &[f64]| {
            register_histogram_with_registry!(name, help, buckets.to_vec(), registry)
        };
        let gauge = |name: &str, help: &str| register_gauge_with_registry!(name, help, registry);
        let metrics = Self {
            admissions: counters(
                "admissions_total",
                "Admission requests answered.",
                &["kind", "operation", "verdict"],
            )?,
            admission_seconds: histogram(
                "admission_duration_seconds",
                "Time to answer an admission request.",
                &[0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1.0],
            )?,
            unsized_jobs: counters(
                "unsized_jobs_total",
                "Jobs that should have been sized but missed the webhook.",
                &["kind"],
            )?,
            runs: counters("runs_recorded_total", "Runs added to a profile.", &["outcome"])?,
            predictions: counters(
                "predictions_total",
                "Successful runs, by where they ended against their 90% interval.",
                &["interval"],
            )?,
            prediction_error: histogram(
                "prediction_error_ratio",
                "A prediction's distance from the runtime, as a share of the runtime.",
                &[0.02, 0.05, 0.1, 0.2, 0.5, 1.0],
            )?,
            saved_usd: gauge("estimated_savings_dollars", "Estimated savings since this process started.")?,
            leader: gauge("leader", "One for the replica that writes.")?,
            retrained_models: gauge("retrained_models", "Pools for which a model of their own is loaded.")?,
            certificate_expiry: gauge("certificate_expiry_timestamp_seconds", "When the served certificate expires.")?,
            source_up: register_int_gauge_vec_with_registry!(
                "source_up",
                "One for each source that answers.",
                &["source"],
                registry
            )?,
            errors: counters(
                "errors_total",
                "Failed calls to the API server or a source, by what they were for.",
                &["task"],
            )?,
            registry,
        };
        // A counter that appears only at its first rise hides that rise from `increase`.
        for adapter in ADAPTERS {
            metrics.unsized_jobs.with_label_values(&[adapter.name()]);
        }
        Ok(metrics)
    }

    pub fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }

    pub fn admitted(&self, request: &Request, verdict: &'static str) {
        let operation = match request {
            Request { dry_run: true, .. } => "dry-run",
            Request { old: None, .. } => "create",
            Request { .. } => "update",
        };
        self.admissions.with_label_values(&[request.adapter.name(), operation, verdict]).inc();
    }

    pub fn recorded(&self, run: &Run) {
        self.runs.with_label_values(&[run.outcome.name()]).inc();
        self.saved_usd.add(run.saved_usd.unwrap_or(0.0));
        if let Some((error, held)) = run.score() {
            self.prediction_error.observe(error);
            self.predictions.with_label_values(&[if held { "inside" } else { "outside" }]).inc();
        }
    }

    /// Counts a failure, and logs what it was about.
    pub fn fail(&self, task: &'static str, subject: &str, error: &anyhow::Error) {
        self.errors.with_label_values(&[task]).inc();
        tracing::warn!(task, subject, "{error:#}");
    }
}
