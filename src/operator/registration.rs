//! The webhook configurations that send jobs to foresize.
//!
//! Webhooks run in the order of their names. Creations come early, before a queue or a defaulter has seen the job.
//! Updates come late, so that an edit is judged as it will be stored.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::webhook::{GUARD_PATH, SIZING_PATH};
use crate::{
    api::annotations::DECISION,
    domain::Knob,
    jobs::{ADAPTERS, Adapter, fields},
};

pub const LATE: &str = "zz-";
/// The webhook that needs no secret.
const GUARD: &str = "keep";

pub fn names(release: &str) -> [String; 2] {
    [release.into(), format!("{LATE}{release}")]
}

/// Where the API server finds the operator, and the PEM certificates that vouch for it.
pub struct Address {
    pub url: String,
    pub ca_bundle: Vec<u8>,
}

/// Without an address, they are what the chart completes.
pub fn configurations(address: Option<&Address>) -> [Value; 2] {
    let client = |role: &str| match (address, role) {
        (None, GUARD) => json!({"service": {"path": GUARD_PATH}}),
        (None, _) => json!({"service": {}}),
        (Some(Address { url, ca_bundle }), role) => {
            let path = if role == GUARD { GUARD_PATH } else { SIZING_PATH };
            json!({"url": format!("{}{path}", url.trim_end_matches('/')), "caBundle": ByteString(ca_bundle.clone())})
        }
    };
    let hook = |adapter: &dyn Adapter, role: &str, operation: &str, on_failure: &str, condition: Option<String>| {
        let resource = adapter.resource();
        json!({
            "name": format!("{role}.{}.foresize.dev", adapter.name()),
            "clientConfig": client(role),
            "rules": [{
                "apiGroups": [resource.group],
                "apiVersions": [resource.version],
                "resources": [resource.plural],
                "operations": [operation],
                "scope": "Namespaced",
            }],
            "matchConditions": Vec::from_iter(condition.map(|expression| json!({"name": role, "expression": expression}))),
            "failurePolicy": on_failure,
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 5,
            "admissionReviewVersions": ["v1"],
        })
    };
    let creations = ADAPTERS.map(|adapter| hook(adapter, "size", "CREATE", "Ignore", None));
    let updates = ADAPTERS.map(|adapter| {
        let decision = fields::child("/metadata/annotations", DECISION);
        let any_differs =
            |pointers: Vec<String>| pointers.iter().map(|pointer| differs(pointer)).collect::<Vec<_>>().join(" || ");
        let was_tuned = |knob: Knob| format!("{}.value().contains('{}')", at("oldObject", &decision), knob.key());
        let knobs =
            Knob::ALL.map(|knob| format!("{} && ({})", was_tuned(knob), any_differs(adapter.knob_fields(knob))));
        let size = format!("{} || {}", any_differs(adapter.size_fields()), knobs.join(" || "));
        // Only an update that could restart a sized job has to wait for foresize.
        let is_guarded = format!("{}.hasValue() && ({} || {size})", at("oldObject", &decision), differs(&decision));
        let is_edited = format!("{} || {}", differs("/spec"), differs(&decision));
        [
            hook(adapter, GUARD, "UPDATE", "Fail", Some(is_guarded)),
            hook(adapter, "rerun", "UPDATE", "Ignore", Some(is_edited)),
        ]
    });
    let [early, late] = names("foresize");
    [configuration(&early, &creations), configuration(&late, updates.as_flattened())]
}

fn configuration(name: &str, webhooks: &[Value]) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": webhooks,
    })
}

fn differs(pointer: &str) -> String {
    format!("{} != {}", at("object", pointer), at("oldObject", pointer))
}

/// CEL for a field that may be absent.
fn at(root: &str, pointer: &str) -> String {
    fields::steps(pointer).fold(root.into(), |path, step| format!("{path}[?'{step}']"))
}
