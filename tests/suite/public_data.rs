//! Against pod sizes measured on Spark itself, and manifests that other projects publish.

use std::{env, fs, path::PathBuf};

use foresize::{
    api::Decision,
    domain::{Outcome, Run, Size},
    jobs::{self, adapter_for, fields},
    sizing::stamped,
};
use serde_json::{Map, Value, json};

use crate::support::{
    annotated, apache,
    cluster::Cluster,
    csv, kubeflow, merged,
    process::{Folder, Ran},
    size_of, yaml_documents,
};

fn data(path: &str) -> PathBuf {
    PathBuf::from(env::var_os("FORESIZE_DATA").expect("FORESIZE_DATA")).join("manifests").join(path)
}

#[test]
#[ignore = "needs FORESIZE_DATA"]
fn pods_are_the_size_that_spark_makes_them() {
    let table = fs::read_to_string(data("spark-pod-sizes.tsv")).unwrap();
    assert!(table.lines().count() > 100);
    for row in table.lines().skip(1) {
        let [version, language, conf, expected @ ..] = &row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let settings = conf.split_whitespace().filter_map(|setting| setting.split_once('='));
        let conf: Map<_, _> = settings.map(|(key, value)| (format!("spark.{key}"), json!(value))).collect();
        let main = [("Scala", "jars"), ("Python", "pyFiles"), ("R", "sparkRFiles")]
            .iter()
            .find(|(name, _)| name == language)
            .unwrap()
            .1;
        let apaches = merged(
            apache("job", json!({"sparkConf": null, "jars": null})),
            json!({"spec": {main: "main", "sparkConf": conf, "runtimeVersions": {"sparkVersion": version}}}),
        );
        let kubeflows = kubeflow(
            "job",
            json!({"type": language, "sparkVersion": version, "driver": null, "executor": null, "sparkConf": conf}),
        );
        for job in [apaches, kubeflows] {
            let pods = adapter_for(&job).unwrap().read(&job).map(|job| {
                let pod = job.shape.executor(job.shape.submitted);
                let limit = pod.cpu_limit.map_or("-".into(), |limit| limit.to_string());
                [
                    pod.memory.quantity(),
                    pod.memory_limit.quantity(),
                    pod.cpu.to_string(),
                    limit,
                    job.shape.driver(job.shape.submitted).memory.quantity(),
                ]
            });
            assert_eq!(pods.unwrap_or_else(|_| ["-"; 5].map(Into::into)), expected[..5], "{row}");
        }
    }
}

fn files() -> Vec<PathBuf> {
    let folders = ["upstream/kubeflow", "upstream/apache", "wild"].map(|folder| fs::read_dir(data(folder)).unwrap());
    folders.into_iter().flatten().map(|file| file.unwrap().path()).collect()
}

fn as_kubectl_reads(text: &str) -> Vec<Value> {
    let printed =
        Ran::of(&mut Folder::new().command("kubectl", "annotate --local -f - -o json foresize.dev/decision-"), text)
            .ok()
            .out;
    serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect()
}

fn spark_manifests() -> Vec<Value> {
    let documents = files().into_iter().flat_map(|file| as_kubectl_reads(&fs::read_to_string(file).unwrap()));
    documents.filter(|document| adapter_for(&as_run(document)).is_some()).collect()
}

#[test]
#[ignore = "needs FORESIZE_DATA"]
fn without_a_history_recommend_prints_what_kubectl_would_have_read() {
    let bare = |text: &str| -> Vec<_> {
        as_kubectl_reads(text).into_iter().map(|object| annotated(object, json!({}))).collect()
    };
    for file in files() {
        let text = fs::read_to_string(&file).unwrap();
        assert_eq!(
            bare(&Folder::new().foresize("recommend -f - -o yaml", &text).ok().out),
            bare(&text),
            "{}",
            file.display()
        );
    }
}

fn as_run(document: &Value) -> Value {
    if fields::is_a(document, &jobs::scheduled_resource()) { jobs::scheduled_run(document) } else { document.clone() }
}

/// The manifest in a workload of its own, with a history and a wish that call for every part of its size to change.
fn with_reason_to_change(index: usize, manifest: &Value) -> (Value, String, Value) {
    let workload = format!("workload-{index}");
    let wishes =
        json!({"foresize.dev/mode": "auto", "foresize.dev/workload": workload, "foresize.dev/objective": "runtime"});
    let job = merged(
        annotated(manifest.clone(), wishes),
        json!({"metadata": {"namespace": "default", "labels": {"workload": workload}}}),
    );
    let run = as_run(&job);
    let size = adapter_for(&run).unwrap().read(&run).map_or(Size::new(1, 1, 1024), |job| job.shape.submitted);
    let cores = if size.cores > 1 { size.cores - 1 } else { 2 };
    let better = [cores, size.cores].map(|cores| Size::new(size.executors + 1, cores, size.memory.0 + 512));
    let runs = [(size, 1000.0), (better[0], 400.0), (better[1], 600.0)]
        .map(|(size, seconds)| Run::new(size, seconds, Outcome::Succeeded));
    let policy = crate::support::policy(
        &workload,
        json!({"selector": {"matchLabels": {"workload": workload}}, "allowedSizes": better}),
    );
    (job, csv(&workload, &[runs.clone(), runs.clone(), runs].concat()), policy)
}

fn assert_only_its_size_changed(before: &Value, after: &Value) {
    let pointers = adapter_for(&as_run(before)).unwrap().size_fields();
    assert!(!fields::specs_differ(&as_run(before), &as_run(after), &pointers), "{after}");
    assert_eq!(stamped(after.clone(), None)["metadata"]["annotations"], before["metadata"]["annotations"]);
    assert_eq!(after["metadata"]["labels"], before["metadata"]["labels"]);
}

#[test]
#[ignore = "needs FORESIZE_DATA"]
fn recommend_sizes_or_declines_every_published_manifest() {
    let (folder, mut resized) = (Folder::new(), 0);
    let manifests = spark_manifests();
    for (index, manifest) in manifests.iter().enumerate() {
        let (job, history, policy) = with_reason_to_change(index, manifest);
        folder.write("history.csv", history);
        let ran =
            folder.foresize("recommend -f - --history history.csv -o yaml", &format!("{job}\n---\n{policy}")).ok();
        let printed = yaml_documents(&ran.out).remove(0);
        assert_only_its_size_changed(&job, &printed);
        match Decision::of(&printed) {
            None => assert!(ran.err.contains("not sized: ") && printed == job, "{}", ran.err),
            Some(decision) if decision.chosen == decision.submitted => {
                assert!(decision.reason.starts_with("advice only"), "{decision:?}")
            }
            Some(decision) => resized += usize::from(size_of(&as_run(&printed)) == decision.chosen.size),
        }
        eprintln!(
            "{}: {}{}",
            job["metadata"]["name"],
            Decision::of(&printed).map(|d| d.summary()).unwrap_or_default(),
            ran.err.trim()
        );
    }
    assert!(2 * resized > manifests.len(), "{resized} of {}", manifests.len());
}

#[test]
#[ignore = "needs FORESIZE_DATA"]
fn the_api_server_accepts_every_published_manifest_that_it_accepted_before() {
    let mut cluster = Cluster::bare();
    cluster.install_own_crds();
    cluster.install(data("crds").to_str().unwrap());
    let cases: Vec<_> =
        spark_manifests().iter().enumerate().map(|(index, manifest)| with_reason_to_change(index, manifest)).collect();
    let submit = |cluster: &Cluster, job: &Value| -> Ran {
        cluster.send(
            "create --dry-run=server --validate=false",
            &annotated(as_run(job), job["metadata"]["annotations"].clone()),
        )
    };
    let before: Vec<_> = cases.iter().map(|(job, ..)| submit(&cluster, job)).collect();
    for (_, history, policy) in &cases {
        cluster.folder.foresize("history import -n default -", history).ok();
        cluster.send("create", policy).ok();
    }
    cluster.start_operator();
    cluster.await_webhook();

    let mut resized = 0;
    for ((job, ..), before) in cases.iter().zip(before).filter(|(_, before)| before.code == Some(0)) {
        let after = submit(&cluster, job);
        let is_declined = after.err.contains("foresize: not sized: ");
        let (before, after) = (before.json(), after.json());
        assert_only_its_size_changed(&before, &after);
        assert_eq!(Decision::of(&after).is_none(), is_declined, "{after}");
        resized += usize::from(after["spec"] != before["spec"]);
    }
    eprintln!("{resized} of {} resized", cases.len());
    assert!(2 * resized > cases.len(), "{resized} of {}", cases.len());
}
