//! Kubernetes Events on jobs. Each is named after its content, so that a restart does not repeat it.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, Client,
    api::PostParams,
    core::{ApiResource, ObjectMeta},
};
use serde_json::Value;

use super::{leadership::Leadership, metrics::Metrics, queue::Queue};
use crate::{domain::digest, jobs::fields, sizing::Key};

/// Longer than it takes to elect a leader.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_MESSAGE_BYTES: usize = 1024;

pub struct Events<'a> {
    metrics: &'a Metrics,
    queue: Queue<Key, Event>,
}

pub fn reference(resource: &ApiResource, object: &Value) -> ObjectReference {
    let text = |pointer| fields::text(object, pointer).map(str::to_owned);
    ObjectReference {
        api_version: Some(resource.api_version.clone()),
        kind: Some(resource.kind.clone()),
        namespace: text("/metadata/namespace"),
        name: text("/metadata/name"),
        uid: text("/metadata/uid"),
        ..Default::default()
    }
}

impl<'a> Events<'a> {
    pub fn new(metrics: &'a Metrics) -> Self {
        Self { metrics, queue: Queue::new("event", PATIENCE) }
    }

    pub fn tell(&self, job: &ObjectReference, reason: &str, message: String) {
        self.push(job, "Normal", reason, message);
    }

    pub fn warn(&self, job: &ObjectReference, reason: &str, message: String) {
        self.push(job, "Warning", reason, message);
    }

    fn push(&self, job: &ObjectReference, type_: &str, reason: &str, mut message: String) {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let name = format!("foresize.{:.24}", digest(format!("{:?} {reason} {message}", job.uid)));
        let now = Some(Time(Timestamp::now()));
        let key = Key::new(job.namespace.as_deref().unwrap_or_default(), &name);
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..Default::default() },
            involved_object: job.clone(),
            type_: Some(type_.into()),
            reason: Some(reason.into()),
            message: Some(message),
            source: Some(EventSource { component: Some("foresize".into()), host: None }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Default::default()
        };
        self.queue.push(key, event);
    }

    pub async fn run(&self, client: &Client, leadership: &Leadership) -> ! {
        self.queue.run(leadership, self.metrics, |key, repeats| create(client, key, repeats)).await
    }
}

async fn create(client: &Client, key: Key, repeats: Vec<Event>) -> Result<()> {
    match Api::<Event>::namespaced(client.clone(), &key.namespace).create(&PostParams::default(), &repeats[0]).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        created => Ok(created.map(drop)?),
    }
}
