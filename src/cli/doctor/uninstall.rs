//! Without the webhooks, the next apply puts the author's size back, and Kubeflow then runs the job again.

use anyhow::{Context, Result, bail};
use kube::{Api, Client, ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::data::installed_kinds;
use crate::{
    api::{Decision, annotations::DECISION},
    cli::{cluster::for_each, output},
    jobs::SCHEDULE_LABEL,
    sizing::reapply::LAST_APPLIED,
};

pub async fn check(client: &Client, namespaces: &[String]) -> Result<()> {
    let mut at_risk = Vec::new();
    for adapter in installed_kinds(client).await?.into_iter().filter(|adapter| adapter.reruns_when_resized()) {
        let resource = adapter.resource();
        let some = namespaces.iter().map(|namespace| Api::namespaced_with(client.clone(), namespace, &resource));
        for jobs in some.chain(namespaces.is_empty().then(|| Api::all_with(client.clone(), &resource))) {
            for_each(&jobs, |job: DynamicObject| {
                let decision = job.annotations().get(DECISION).and_then(|annotation| Decision::parse(annotation));
                // A copy of a sized job may have gone back to its author's size, which its manifest does not have.
                let applied =
                    job.annotations().get(LAST_APPLIED).and_then(|text| serde_json::from_str::<Value>(text).ok());
                let is_copy = applied.is_some_and(|applied| {
                    Decision::of(&applied)
                        .is_some_and(|own| !adapter.agree(&adapter.fields_of([own.chosen]), &applied, &json!(job)))
                });
                // Nobody applies a schedule's run.
                if decision.is_some_and(|decision| decision.chosen != decision.submitted || is_copy)
                    && !job.labels().contains_key(SCHEDULE_LABEL)
                {
                    at_risk.push(format!("{}/{}\n", job.namespace().unwrap_or_default(), job.name_any()));
                }
            })
            .await
            .with_context(|| format!("cannot list the jobs of {}", jobs.namespace().unwrap_or("the cluster")))?;
        }
    }
    if at_risk.is_empty() {
        return output::print("no job would restart\n");
    }
    output::print(at_risk.concat())?;
    bail!(
        "without foresize, applying any of these jobs again would restart it\n\
         Delete them first, or go ahead with `helm uninstall --no-hooks`. To keep the release, run `helm rollback` to its current revision."
    )
}
