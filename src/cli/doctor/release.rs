//! The chart's objects, which are all named after its Service.

use std::time::Duration;

use anyhow::Result;
use axum::http::Request;
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{
    apps::v1::Deployment,
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    coordination::v1::Lease,
};
use kube::{Api, Client, api::PostParams};

use super::{Finding, REINSTALL, some};
use crate::{
    jobs::ADAPTERS,
    operator::registration,
    sizing::{Catalog, Key},
};

fn see_logs(service: &Key) -> String {
    format!("see `kubectl -n {} logs deployment/{}`, and describe its pods", service.namespace, service.name)
}

pub async fn replicas(client: &Client, service: &Key) -> Result<Finding> {
    let deployment = Api::<Deployment>::namespaced(client.clone(), &service.namespace).get_opt(&service.name).await?;
    let Some(deployment) = deployment else {
        return Ok(Finding::Fault(format!("the deployment {service} is missing"), REINSTALL.into()));
    };
    let wanted = deployment.spec.and_then(|spec| spec.replicas).unwrap_or(1);
    let ready = deployment.status.and_then(|status| status.ready_replicas).unwrap_or(0);
    let found = format!("{ready} of {wanted} ready");
    Ok(match ready {
        _ if wanted == 0 => Finding::Fault(found, "scale the deployment up".into()),
        0 => Finding::Fault(found, see_logs(service)),
        _ if ready < wanted => Finding::Warning(found, see_logs(service)),
        1 => Finding::Warning(found, "set the chart's replicas to 2, to outlast the loss of a node".into()),
        _ => Finding::Fine(found),
    })
}

pub async fn leader(client: &Client, service: &Key) -> Result<Finding> {
    let lease = Api::<Lease>::namespaced(client.clone(), &service.namespace).get_opt(&service.name).await?;
    if lease.is_none() {
        let restart = format!("run `kubectl -n {} rollout restart deployment/{}`", service.namespace, service.name);
        return Ok(Finding::Fault("the Lease is missing, so no replica can take over".into(), restart));
    }
    let holder = lease.and_then(|lease| lease.spec).and_then(|lease| {
        let term = SignedDuration::from_secs(lease.lease_duration_seconds?.into());
        lease
            .holder_identity
            .filter(|_| lease.renew_time.is_some_and(|at| Timestamp::now().duration_since(at.0) < 2 * term))
    });
    Ok(holder.map_or_else(|| Finding::Fault("none, so no run is recorded".into(), see_logs(service)), Finding::Fine))
}

/// The operator checks them, since only it has their credentials. Its metrics say what it found.
pub async fn sources(client: &Client, service: &Key) -> Result<Finding> {
    let path = format!("/api/v1/namespaces/{}/services/{}:monitoring/proxy/metrics", service.namespace, service.name);
    // With no replica up the answer is 503, which the client would retry for many minutes.
    let asked = tokio::time::timeout(Duration::from_secs(5), client.request_text(Request::get(path).body(Vec::new())?));
    let Ok(Ok(metrics)) = asked.await else {
        return Ok(Finding::Warning(
            "no replica could be asked".into(),
            "look at the metric foresize_source_up".into(),
        ));
    };
    let states =
        metrics.lines().filter_map(|line| line.strip_prefix("foresize_source_up{source=\"")?.rsplit_once("\"} "));
    let named = |state: &str| -> Vec<String> {
        states.clone().filter(|(_, is)| *is == state).map(|(name, _)| name.into()).collect()
    };
    Ok(match (named("1"), named("0")) {
        (_, down) if !down.is_empty() => Finding::Fault(format!("cannot read {}", some(&down)), see_logs(service)),
        (up, _) if up.is_empty() => Finding::Warning(
            "none, so memory is never cut".into(),
            "set the chart's sources.eventLogs or sources.prometheus".into(),
        ),
        (up, _) => Finding::Fine(some(&up)),
    })
}

/// Asks the API server about each thing that the operator does in the namespaces that it watches.
pub async fn permissions(client: &Client, service: &Key, namespaces: &[String], release: &str) -> Result<Finding> {
    let mut needs = Vec::new();
    let mut need = |namespace: Option<&str>, group: &str, resource: &str, name: Option<&str>, verbs: &[&str]| {
        let (resource, subresource) = resource.split_once('/').map_or((resource, None), |(of, part)| (of, Some(part)));
        needs.extend(verbs.iter().map(|verb| ResourceAttributes {
            namespace: namespace.map(Into::into),
            group: Some(group.into()),
            resource: Some(resource.into()),
            subresource: subresource.map(Into::into),
            name: name.map(Into::into),
            verb: Some((*verb).into()),
            ..Default::default()
        }));
    };
    let catalog = Catalog::default();
    for namespace in namespaces.iter().map(|name| Some(name.as_str())).chain(namespaces.is_empty().then_some(None)) {
        let surroundings =
            catalog.surroundings().map(|stock| (namespace.filter(|_| stock.is_namespaced()), stock.resource()));
        for (namespace, watched) in
            surroundings.into_iter().chain(ADAPTERS.map(|adapter| (namespace, adapter.resource())))
        {
            need(namespace, &watched.group, &watched.plural, None, &["list", "watch"]);
        }
        need(namespace, "", "pods", None, &["list", "watch"]);
        need(namespace, "", "events", None, &["create"]);
        need(namespace, "foresize.dev", "sizingpolicies", None, &["get", "list", "watch"]);
        need(
            namespace,
            "foresize.dev",
            "workloadprofiles",
            None,
            &["get", "list", "watch", "create", "update", "delete"],
        );
        for status in ["sizingpolicies/status", "workloadprofiles/status"] {
            need(namespace, "foresize.dev", status, None, &["patch"]);
        }
    }
    for name in registration::names(release) {
        need(None, "admissionregistration.k8s.io", "mutatingwebhookconfigurations", Some(&name), &["get", "patch"]);
    }
    need(Some(&service.namespace), "coordination.k8s.io", "leases", Some(&service.name), &["get", "patch"]);
    need(Some(&service.namespace), "", "configmaps", None, &["list", "watch"]);
    if super::webhook::own_secret(client, service).await?.is_some() {
        need(Some(&service.namespace), "", "secrets", Some(&service.name), &["get", "update"]);
    }

    let count = needs.len();
    let denied: Vec<_> = try_join_all(needs.into_iter().map(|need| denial(client, service, need)))
        .await?
        .into_iter()
        .flatten()
        .collect();
    Ok(match denied.is_empty() {
        true => Finding::Fine(format!("all {count} permissions are granted")),
        false => Finding::Fault(format!("the operator cannot {}", some(&denied)), REINSTALL.into()),
    })
}

async fn denial(client: &Client, account: &Key, need: ResourceAttributes) -> Result<Option<String>> {
    let words = [&need.verb, &need.resource, &need.subresource].into_iter().flatten().cloned();
    let what: Vec<_> = words.chain(need.namespace.as_ref().map(|namespace| format!("in {namespace}"))).collect();
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{}:{}", account.namespace, account.name)),
        resource_attributes: Some(need),
        ..Default::default()
    };
    let review = Api::all(client.clone())
        .create(&PostParams::default(), &SubjectAccessReview { spec, ..Default::default() })
        .await?;
    Ok(review.status.is_none_or(|status| !status.allowed).then(|| what.join(" ")))
}
