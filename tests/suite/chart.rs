//! What the chart renders. The end-to-end scenarios install it.

use foresize::jobs::fields::items;
use serde_json::Value;

use crate::support::{
    process::{Folder, Ran, in_repository},
    yaml_documents,
};

const EVERYTHING: &str =
    "--set certManager.enabled=true,serviceMonitor.enabled=true,alerts.enabled=true,networkPolicy.enabled=true";

fn template(options: &str) -> Ran {
    Ran::of(
        Folder::new()
            .command("helm", &format!("template sizing -n system {options}"))
            .arg(in_repository("charts/foresize")),
        "",
    )
}

fn rendered(options: &str, kind: &str) -> Vec<Value> {
    let is_wanted = |object: &Value| object["kind"].as_str().is_some_and(|own| own.ends_with(kind));
    yaml_documents(&template(options).ok().out).into_iter().filter(is_wanted).collect()
}

#[test]
fn by_default_it_needs_no_other_projects_crds() {
    let is_foreign = |object: &&Value| {
        ["cert-manager", "coreos"].iter().any(|group| object["apiVersion"].to_string().contains(group))
    };
    assert_eq!(rendered("", "").iter().filter(is_foreign).count(), 0);
    assert_eq!(rendered(EVERYTHING, "").iter().filter(is_foreign).count(), 6);
    assert_eq!(rendered("", "Deployment")[0]["spec"]["replicas"], 2);
    assert_eq!(rendered("", "PodDisruptionBudget").len(), 1);
}

#[test]
fn no_role_has_a_wildcard_or_reads_secrets_that_are_not_its_own() {
    for role in rendered("", "Role") {
        assert!(!role["rules"].to_string().contains('*'));
        for rule in items(&role, "/rules").iter().filter(|rule| rule["resources"].to_string().contains("secrets")) {
            assert_eq!(role["kind"], "Role");
            assert!(rule["resourceNames"][0] == "foresize-sizing" || items(rule, "/verbs") == ["create"], "{rule}");
        }
    }
    assert!(rendered(EVERYTHING, "Role").iter().all(|role| !role.to_string().contains("secrets")));
}

#[test]
fn cert_manager_issues_for_the_service_that_the_webhooks_call() {
    let certificate = rendered(EVERYTHING, "Certificate").into_iter().find(|one| one["spec"]["isCA"] != true).unwrap();
    assert_eq!(certificate["spec"]["dnsNames"][0], "foresize-sizing.system.svc");
    let pod = &rendered(EVERYTHING, "Deployment")[0]["spec"]["template"]["spec"];
    let tls = pod["volumes"].as_array().unwrap().iter().find(|volume| volume["name"] == "tls").unwrap();
    assert_eq!(tls["secret"]["secretName"], certificate["spec"]["secretName"]);
    let configurations = rendered(EVERYTHING, "MutatingWebhookConfiguration");
    assert_eq!(configurations.len(), 2);
    for configuration in configurations {
        assert_eq!(
            configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
            "system/foresize-sizing"
        );
        assert!(
            items(&configuration, "/webhooks")
                .iter()
                .all(|hook| hook["clientConfig"]["service"]["name"] == "foresize-sizing")
        );
    }
}

#[test]
fn a_misspelt_or_wrong_value_is_refused() {
    for (value, word) in [
        ("replica=3", "replica"),
        ("replicas=0", "replicas"),
        ("namespaces={Team}", "namespaces"),
        ("namespaces={a},pools[0]={a,b}", "b is not in namespaces"),
        ("profileLifetime=soon", "profileLifetime"),
    ] {
        template(&format!("--set {value}")).fails_with(&[word]);
    }
}

#[test]
fn the_operator_and_retraining_agree_on_the_pools() {
    let options = r#"--set-json pools=[["a","b"],["c","d"]]"#;
    for workload in [&rendered(options, "Deployment")[0], &rendered(options, "CronJob")[0]] {
        assert!(
            workload.to_string().contains(r#""--release=foresize-sizing","--pool=a,b","--pool=c,d""#),
            "{workload}"
        );
    }
    assert_eq!(rendered("--set retraining.enabled=false", "CronJob").len(), 0);
}

#[test]
fn it_runs_this_version_of_the_program() {
    let container = &rendered("", "Deployment")[0]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], concat!("foresize:", env!("CARGO_PKG_VERSION")));
}
