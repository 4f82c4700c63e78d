//! What a namespace's workloads teach each other, and its own model. The scenario `retrain` shows the rest.

use foresize::{api::Decision, domain::Size};
use serde_json::{Value, json};

use crate::{
    learning::quirky,
    support::{
        cluster::{Cluster, eventually},
        kubeflow, merged,
        process::in_repository,
    },
};

fn job(namespace: &str) -> Value {
    merged(kubeflow("job", json!({"executor": {"instances": 4}})), json!({"metadata": {"namespace": namespace}}))
}

#[test]
fn peers_and_models_reach_only_their_own_pool() {
    let mut cluster = Cluster::start();
    let mut rows = quirky("a", 6);
    for namespace in ["a", "b", "c"] {
        cluster.kubectl(&format!("create namespace {namespace}")).ok();
        rows += &format!("{namespace},etl,2,4,8g,100\n{namespace},etl,16,4,8g,100\n");
    }
    cluster.folder.foresize("history import -", &rows).ok();
    cluster.stop_operator();
    cluster.start_operator_with("--pool b,a");
    cluster.await_webhook();
    let decision = |namespace: &str| Decision::of(&cluster.dry_run(&job(namespace))).unwrap();
    assert_eq!(decision("c").submitted, Size::new(4, 4, 8192));
    eventually("the pool has taught", || (decision("b").baseline?.runtime_s > 240.0).then_some(()));
    assert!(decision("c").baseline.unwrap().runtime_s < 130.0);

    let shipped = decision("c").model;
    let foresize = |command: &str| cluster.folder.foresize(command, "");
    foresize("model rollback a,b").fails_with(&["never had a model"]);
    cluster.folder.foresize("train mhac --history - --out own --steps 1 --pool a,b,c", &rows).ok();
    foresize(&format!("model promote a,b {}", in_repository("models/mhac.onnx").display()))
        .fails_with(&["not promoted"]);
    foresize("model promote b,a own/mhac.onnx --force").ok();
    let own = eventually("the model is loaded", || decision("b").model.filter(|model| Some(model) != shipped.as_ref()));
    assert_eq!((decision("a").model, decision("c").model), (Some(own.clone()), shipped.clone()));

    foresize("model rollback a,b").ok();
    eventually("the model is dropped", || (decision("b").model == shipped).then_some(()));
    let listed = json!([{"pool": "a,b", "current": "the built-in model", "previous": own, "held": "true"}]);
    assert_eq!(foresize("model list -o json").json(), listed);
    assert!(foresize("model retrain --pool a,b --min-runs 20").ok().err.contains("a,b: held"));
    foresize("model resume a,b").ok();
    assert!(foresize("model retrain --pool a,b --min-runs 20 --steps 1").ok().err.contains("its loss is"));
}
