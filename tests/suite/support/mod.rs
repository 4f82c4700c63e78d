pub mod cluster;
pub mod event_log;
pub mod process;
pub mod servers;

use std::{fmt::Write, sync::LazyLock};

use foresize::{
    api::{Decision, Mode},
    domain::{Outcome, Run, Size},
    jobs::{Refusal, adapter_for},
    models::mhac::Mhac,
    sizing::{Case, Catalog},
};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub static MODEL: LazyLock<Mhac> = LazyLock::new(|| Mhac::embedded().unwrap());

pub const SUBMITTED: Size = Size::new(20, 4, 8192);

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn merged(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn annotated(job: Value, annotations: Value) -> Value {
    merged(job, json!({"metadata": {"annotations": annotations}}))
}

/// A job of the workload `etl` in auto mode, at [`SUBMITTED`] unless `spec` says otherwise.
pub fn kubeflow(name: &str, spec: Value) -> Value {
    let usual = json!({
        "type": "Scala",
        "mode": "cluster",
        "image": "spark:4.0.0",
        "sparkVersion": "4.0.0",
        "mainClass": "example.Main",
        "mainApplicationFile": "local:///job.jar",
        "driver": {"cores": 1, "memory": "1g"},
        "executor": {"instances": 20, "cores": 4, "memory": "8g"},
    });
    job("sparkoperator.k8s.io/v1beta2", name, merged(usual, spec))
}

pub fn apache(name: &str, spec: Value) -> Value {
    let usual = json!({
        "mainClass": "example.Main",
        "jars": "local:///job.jar",
        "runtimeVersions": {"sparkVersion": "4.0.0"},
        "sparkConf": {"spark.executor.instances": "20", "spark.executor.cores": "4", "spark.executor.memory": "8g"},
    });
    job("spark.apache.org/v1", name, merged(usual, spec))
}

pub fn schedule(name: &str) -> Value {
    let spec = json!({"schedule": "@daily", "template": kubeflow(name, json!({}))["spec"]});
    merged(job("sparkoperator.k8s.io/v1beta2", name, spec), json!({"kind": "ScheduledSparkApplication"}))
}

fn job(api_version: &str, name: &str, spec: Value) -> Value {
    let annotations = json!({"foresize.dev/mode": "auto", "foresize.dev/workload": "etl"});
    let metadata = json!({"name": name, "namespace": "default", "annotations": annotations});
    json!({"apiVersion": api_version, "kind": "SparkApplication", "metadata": metadata, "spec": spec})
}

pub fn policy(name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default"});
    json!({"apiVersion": "foresize.dev/v1alpha1", "kind": "SizingPolicy", "metadata": metadata, "spec": spec})
}

pub fn node(memory: &str) -> Value {
    let status = json!({"allocatable": {"cpu": "64", "memory": memory}});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "large"}, "status": status})
}

pub fn size_of(job: &Value) -> Size {
    adapter_for(job).unwrap().read(job).unwrap().shape.submitted
}

/// Runs of a job that cannot use more than 40 cores, so [`SUBMITTED`] is twice what it needs.
pub fn oversized() -> Vec<Run> {
    let run = |executors: u32| {
        let size = Size { executors, ..SUBMITTED };
        Run::new(size, 300.0 + 28_000.0 / size.total_cores().min(40.0), Outcome::Succeeded)
    };
    [20, 20, 16, 20, 12, 16, 12].map(run).into()
}

pub fn csv(workload: &str, runs: &[Run]) -> String {
    runs.iter().fold("workload,executors,executor_cores,executor_memory,runtime_s,outcome\n".into(), |mut csv, run| {
        let Size { executors, cores, memory } = run.size;
        writeln!(csv, "{workload},{executors},{cores},{memory},{},{}", run.runtime_s, run.outcome).unwrap();
        csv
    })
}

pub fn open(job: &Value, surroundings: &[Value]) -> Result<Case, Refusal> {
    let catalog = Catalog::default();
    surroundings.iter().for_each(|object| catalog.add(object));
    Case::open(&catalog, adapter_for(job).unwrap(), job, Mode::Auto)
}

/// The decision and the patched job.
pub fn sized(job: &Value, surroundings: &[Value], history: &[Run]) -> (Decision, Value) {
    let case = open(job, surroundings).unwrap();
    let decision = case.decide((&*MODEL).into(), history, |_| true).unwrap();
    let job = case.sized(&decision).unwrap();
    (decision, job)
}

pub fn yaml_documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}
