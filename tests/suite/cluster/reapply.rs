//! Kubeflow reruns a job whenever its generation rises, so that is what these watch.

use std::fs;

use foresize::{
    api::Decision,
    domain::{Outcome, Run, Size},
    jobs::{ADAPTERS, fields},
};
use serde_json::{Value, json};

use crate::support::{
    SUBMITTED, annotated, apache,
    cluster::Cluster,
    kubeflow, merged, policy,
    process::{Ran, in_repository},
    size_of, yaml_documents,
};

const WRITTEN: Size = Size::new(20, 1, 8192);
const CHOSEN: Size = Size::new(3, 2, 4096);

/// foresize will change two fields of [`job`], and add the one that it leaves out.
fn cluster() -> Cluster {
    let cluster = Cluster::with_history(&[WRITTEN, CHOSEN].map(|size| Run::new(size, 1000.0, Outcome::Succeeded)));
    allow(&cluster, &[CHOSEN]);
    cluster
}

fn allow(cluster: &Cluster, sizes: &[Size]) {
    cluster.apply(&policy("sizes", json!({"allowedSizes": sizes, "deadline": "1h"})));
    cluster.reconciled("sizingpolicy/sizes");
}

fn job(name: &str) -> Value {
    kubeflow(name, json!({"executor": {"cores": null}}))
}

fn both_kinds(name: &str) -> [Value; 2] {
    [job(name), apache(name, json!({"sparkConf": {"spark.executor.cores": null}}))]
}

fn with_executor(job: &Value, executor: Value) -> Value {
    merged(job.clone(), json!({"spec": {"executor": executor}}))
}

#[track_caller]
fn assert_undisturbed(now: &Value, before: &Value) {
    assert_eq!(now["spec"], before["spec"]);
    assert_eq!(now["metadata"]["generation"], before["metadata"]["generation"]);
    assert_eq!(Decision::of(now), Decision::of(before));
}

#[track_caller]
fn assert_is_baseline(job: &Value, size: Size) {
    let decision = Decision::of(job).unwrap();
    assert_eq!((size_of(job), decision.submitted, decision.chosen.size), (size, size, size));
}

#[test]
fn the_stored_size_survives_whatever_has_been_learned_or_switched_off_since() {
    let cluster = cluster();
    let manifest = annotated(job("job"), json!({"foresize.dev/mode": null}));
    cluster.apply(&policy("mode", json!({"mode": "auto"})));
    cluster.reconciled("sizingpolicy/mode");
    let created = cluster.apply(&manifest);
    assert_eq!(size_of(&created), CHOSEN);

    let better = Size::new(1, 2, 4096);
    cluster.import("etl", &[Run::new(better, 990.0, Outcome::Succeeded)]);
    allow(&cluster, &[CHOSEN, better]);
    assert_eq!(size_of(&cluster.dry_run(&job("fresh"))), better);
    for (state, seconds) in [("RUNNING", None), ("COMPLETED", Some(1000))] {
        cluster.report(&manifest, "run", state, 0, seconds);
        assert_undisturbed(&cluster.apply(&manifest), &created);
    }
    cluster.kubectl("delete sizingpolicies --all").ok();
    assert_undisturbed(&cluster.apply(&manifest), &created);
    assert_undisturbed(&cluster.apply(&annotated(manifest, json!({"foresize.dev/mode": "off"}))), &created);
}

#[test]
fn apply_replace_and_diff_leave_a_job_alone() {
    let cluster = cluster();
    for manifest in both_kinds("job") {
        let created = cluster.apply(&manifest);
        assert_eq!(size_of(&created), CHOSEN);
        assert_eq!(cluster.kubectl_with("diff -f -", &manifest.to_string()).ok().out, "");
        let relabelled = merged(manifest.clone(), json!({"metadata": {"labels": {"team": "a"}}}));
        for (verb, manifest) in
            [("apply", &manifest), ("apply", &relabelled), ("replace", &manifest), ("apply", &manifest)]
        {
            assert_undisturbed(&cluster.send(verb, manifest).json(), &created);
        }
        assert_undisturbed(&cluster.send("replace", &cluster.get(&manifest)).json(), &created);
        assert_undisturbed(&cluster.send("annotate foresize.dev/decision-", &manifest).json(), &created);
        assert_undisturbed(&cluster.send("annotate --overwrite foresize.dev/decision={}", &manifest).json(), &created);
    }
}

#[test]
fn ten_server_side_applies_leave_a_job_alone_and_argo_cd_sees_no_difference() {
    let cluster = cluster();
    let example = yaml_documents(&fs::read_to_string(in_repository("examples/argocd.yaml")).unwrap()).remove(0);
    for ((manifest, adapter), rule) in
        both_kinds("job").iter().zip(ADAPTERS).zip(fields::items(&example, "/spec/ignoreDifferences"))
    {
        let apply = |options| {
            cluster.send(&format!("apply --server-side --field-manager argocd-controller {options}"), manifest).json()
        };
        let created = apply("");
        assert_eq!((size_of(&created), &created["metadata"]["generation"]), (CHOSEN, &json!(1)));
        for _ in 0..10 {
            assert_undisturbed(&apply(""), &created);
        }
        assert_undisturbed(&apply("--dry-run=server"), &created);

        let ignored: Vec<String> = serde_json::from_value(rule["jsonPointers"].clone()).unwrap();
        assert_eq!(rule["group"], adapter.resource().group);
        assert!(adapter.size_fields().iter().all(|field| ignored.contains(field)));
        let [desired, live] = [manifest, &created].map(|job| fields::with(job, &ignored, &Default::default()));
        assert_eq!(merged(live.clone(), desired.clone()), live);
        assert_eq!(live["metadata"]["annotations"], desired["metadata"]["annotations"]);
    }
}

#[test]
fn a_tuned_setting_is_guarded_as_a_size_is_and_its_author_can_still_change_it() {
    const KEY: &str = "spark.sql.shuffle.partitions";
    let mut cluster = Cluster::start();
    let runs = ["1000,400", "700,1600", "1000,400", "700,1600"].map(|cells| format!("etl,20,4,8g,{cells}\n")).concat();
    let rows = format!(
        "workload,executors,executor_cores,executor_memory,runtime_s,{KEY}\n{runs}etl,20,4,8g,990,3200\netl,20,4,8g,990,800\n"
    );
    cluster.folder.foresize("history import -n default -", &rows).ok();
    cluster.reconciled("workloadprofile/etl");
    cluster.apply(&policy("knobs", json!({"tunableKeys": [KEY], "allowedSizes": [SUBMITTED]})));
    cluster.reconciled("sizingpolicy/knobs");

    let manifest = |name: &str, partitions: &str| kubeflow(name, json!({"sparkConf": {KEY: partitions}}));
    for (name, verb) in [("client", "apply"), ("server", "apply --server-side")] {
        let created = cluster.send(verb, &manifest(name, "400")).json();
        assert_eq!((size_of(&created), &created["spec"]["sparkConf"][KEY]), (SUBMITTED, &json!("1600")));
        assert_undisturbed(&cluster.send(verb, &manifest(name, "400")).json(), &created);
    }
    let edited = cluster.apply(&manifest("client", "300"));
    assert_eq!(edited["spec"]["sparkConf"][KEY], "300");

    cluster.stop_operator();
    cluster.send("apply --server-side", &manifest("server", "400")).fails_with(&["failed calling webhook"]);
    cluster.apply(&manifest("client", "350"));
}

#[test]
fn changing_the_field_manager_conflicts_and_forcing_it_is_safe() {
    let cluster = cluster();
    let created = cluster.apply(&job("job"));
    for manager in ["flux", "other"] {
        let verb = format!("apply --server-side --field-manager {manager}");
        cluster.send(&verb, &job("job")).fails_with(&["conflict"]);
        assert_undisturbed(&cluster.send(&format!("{verb} --force-conflicts"), &job("job")).json(), &created);
    }
}

#[test]
fn helm_upgrades_and_rollbacks_leave_a_job_alone() {
    let cluster = cluster();
    for server_side in ["true", "false"] {
        let manifest = job(&format!("helm-{server_side}"));
        let helm = |arguments: &str| {
            Ran::of(&mut cluster.folder.command("helm", &format!("{arguments} --server-side={server_side}")), "").ok()
        };
        let upgrade = |manifest: &Value| {
            cluster.folder.write("chart/Chart.yaml", "{apiVersion: v2, name: job, version: 1.0.0}");
            cluster.folder.write("chart/templates/job.yaml", manifest.to_string());
            helm(&format!("upgrade --install release-{server_side} chart"));
            cluster.get(manifest)
        };
        let created = upgrade(&manifest);
        assert_eq!(size_of(&created), CHOSEN);
        assert_undisturbed(&upgrade(&manifest), &created);
        assert_undisturbed(
            &upgrade(&merged(manifest.clone(), json!({"metadata": {"labels": {"team": "a"}}}))),
            &created,
        );
        helm(&format!("rollback release-{server_side} 1"));
        assert_undisturbed(&cluster.get(&manifest), &created);
        assert_is_baseline(
            &upgrade(&with_executor(&manifest, json!({"instances": 7}))),
            Size { executors: 7, ..WRITTEN },
        );
    }
}

#[test]
fn an_authors_change_of_size_wins_and_becomes_the_baseline() {
    let cluster = cluster();
    // The second edit equals the chosen count, so only the manifest shows that it was made.
    for (verb, executors) in
        ["apply", "apply --server-side", "replace"].into_iter().flat_map(|verb| [(verb, 7), (verb, 3)])
    {
        let manifest = job(&format!("job-{}-{executors}", verb.len()));
        cluster.send(if verb == "replace" { "create" } else { verb }, &manifest).ok();
        let edit = with_executor(&manifest, json!({"instances": executors}));
        let edited = cluster.send(verb, &edit).json();
        assert_is_baseline(&edited, Size { executors, ..WRITTEN });
        assert_eq!(edited["spec"]["executor"], edit["spec"]["executor"]);
        assert_undisturbed(&cluster.send(verb, &edit).json(), &edited);
    }
}

#[test]
fn a_patch_of_one_field_resets_the_others_and_a_patch_back_to_the_manifest_is_undone() {
    let cluster = cluster();
    for executors in [7, 20] {
        let manifest = job(&format!("job-{executors}"));
        cluster.apply(&manifest);
        let patched = cluster.patch(&manifest, json!({"spec": {"executor": {"instances": executors}}}));
        assert!(patched.err.contains("the other size fields were reset"), "{}", patched.err);
        assert_is_baseline(&patched.json(), Size { executors, ..WRITTEN });
    }
    let created = cluster.apply(&job("whole"));
    let patch = json!({"spec": {"executor": {"instances": 20, "memory": "8g"}}});
    assert_undisturbed(&cluster.patch(&created, patch).json(), &created);
}

#[test]
fn an_edit_that_reruns_the_job_anyway_is_sized_afresh_and_a_harmless_one_is_not() {
    let cluster = cluster();
    let routes = ["apply", "apply --server-side", "patch"]
        .map(|verb| (verb, job(&format!("job-{}-{}", &verb[..1], verb.len()))));
    for (verb, manifest) in &routes {
        cluster.send(if *verb == "patch" { "apply" } else { verb }, manifest).ok();
    }
    let better = Size::new(1, 2, 4096);
    cluster.import("etl", &[Run::new(better, 990.0, Outcome::Succeeded)]);
    allow(&cluster, &[CHOSEN, better]);
    for (verb, manifest) in routes {
        let edit = |spec: Value| match verb {
            "patch" => cluster.patch(&manifest, json!({"spec": spec})).json(),
            _ => cluster.send(verb, &merged(manifest.clone(), json!({"spec": spec}))).json(),
        };
        assert_eq!(size_of(&edit(json!({"timeToLiveSeconds": 60}))), CHOSEN);
        for image in ["spark:4.0.1", "spark:4.0.2"] {
            let rerun = edit(json!({"image": image}));
            assert_eq!((size_of(&rerun), Decision::of(&rerun).unwrap().submitted), (better, WRITTEN), "{verb}");
            assert_undisturbed(&edit(json!({"image": image})), &rerun);
        }
    }
}

#[test]
fn a_copy_of_a_sized_job_keeps_its_authors_baseline_and_can_be_reapplied() {
    let cluster = cluster();
    let (narrow, better, roomy) = (Size::new(3, 1, 4096), Size::new(1, 2, 4096), Size::new(40, 2, 8192));
    cluster.import("etl", &[Run::new(narrow, 990.0, Outcome::Succeeded)]);
    allow(&cluster, &[narrow, roomy]);
    let original = cluster.send("create", &job("job")).json();
    assert_eq!(size_of(&original), narrow);
    let copy = |name: &str| {
        let sized = json!({"spec": original["spec"], "metadata": {"annotations": original["metadata"]["annotations"]}});
        // Kubeflow's defaulter would have filled this in.
        with_executor(&merged(job(name), sized), json!({"cores": 1}))
    };
    let baseline = |job: &Value| (size_of(job), Decision::of(job).unwrap().submitted);

    cluster.apply(&copy("same"));
    assert_eq!(baseline(&cluster.apply(&merged(copy("same"), json!({"spec": {"image": "new"}})))), (narrow, WRITTEN));

    cluster.import("etl", &[Run::new(better, 980.0, Outcome::Succeeded)]);
    allow(&cluster, &[narrow, better, roomy]);
    let created = cluster.apply(&copy("copy"));
    assert_eq!(baseline(&created), (better, WRITTEN));
    for verb in ["apply", "replace", "apply --server-side --force-conflicts"] {
        assert_undisturbed(&cluster.send(verb, &copy("copy")).json(), &created);
    }
}

#[test]
fn a_queue_that_starts_a_job_does_not_have_it_resized() {
    let cluster = cluster();
    let queued = cluster.apply(&merged(job("job"), json!({"spec": {"suspend": true}})));
    allow(&cluster, &[WRITTEN]);
    let start = json!({"spec": {"suspend": false, "driver": {"nodeSelector": {"pool": "a"}}, "executor": {"nodeSelector": {"pool": "a"}}}});
    assert_eq!(size_of(&cluster.patch(&queued, start).json()), CHOSEN);
}

#[test]
fn a_size_is_not_kept_for_a_job_that_it_no_longer_suits() {
    let cluster = cluster();
    let [kubeflows, apaches] = both_kinds("job");
    cluster.apply(&apaches);
    let with_gpus = merged(apaches, json!({"spec": {"sparkConf": {"spark.executor.resource.gpu.amount": "1"}}}));
    assert_is_baseline(&cluster.apply(&with_gpus), WRITTEN);

    cluster.apply(&kubeflows);
    allow(&cluster, &[WRITTEN]);
    assert_is_baseline(&cluster.apply(&with_executor(&kubeflows, json!({"nodeSelector": {"pool": "small"}}))), WRITTEN);
}

#[test]
fn an_outage_refuses_only_what_would_restart_a_sized_job() {
    let mut cluster = cluster();
    let manifests = both_kinds("job").map(|job| merged(job, json!({"metadata": {"finalizers": ["example.com/hold"]}})));
    let created = manifests.each_ref().map(|manifest| cluster.apply(manifest));
    cluster.stop_operator();

    for (manifest, created) in manifests.iter().zip(&created) {
        for verb in ["apply", "replace", "annotate foresize.dev/decision-"] {
            cluster.send(verb, manifest).fails_with(&["failed calling webhook \"keep."]);
        }
        assert_undisturbed(&cluster.send("label team=a", manifest).json(), created);
    }
    assert_undisturbed(&cluster.report(&manifests[0], "run", "RUNNING", 0, None), &created[0]);
    assert_eq!(size_of(&cluster.patch(&manifests[0], json!({"spec": {"suspend": true}})).json()), CHOSEN);
    cluster.patch(&manifests[0], json!({"metadata": {"finalizers": null}})).ok();
    cluster.kubectl_with("delete -f -", &manifests[0].to_string()).ok();

    let unsized_job = cluster.apply(&job("new"));
    assert_eq!((size_of(&unsized_job), Decision::of(&unsized_job)), (WRITTEN, None));
    let edited = cluster.apply(&with_executor(&job("new"), json!({"instances": 9})));
    cluster.start_operator();
    cluster.await_webhook();
    assert_undisturbed(&cluster.apply(&with_executor(&job("new"), json!({"instances": 9}))), &edited);
    assert!(cluster.event("new", "NotSized").contains("admitted without a decision"));
    assert!(cluster.operator().monitor("/metrics").contains("foresize_unsized_jobs_total{kind=\"kubeflow\"} 1"));
}

#[test]
fn without_the_webhook_configurations_the_next_apply_does_restart_a_job() {
    let cluster = cluster();
    cluster.apply(&job("job"));
    cluster.kubectl("delete mutatingwebhookconfigurations foresize zz-foresize").ok();
    let restarted = crate::support::cluster::eventually("the API server has noticed", || {
        Some(cluster.apply(&job("job"))).filter(|job| job["metadata"]["generation"] == 2)
    });
    assert_eq!(size_of(&restarted).executors, WRITTEN.executors);
}
