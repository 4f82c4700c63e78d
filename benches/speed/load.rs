//! The operator beside a real API server that holds many workloads.

use std::{
    fs,
    net::TcpListener,
    thread,
    time::{Duration, Instant},
};

use axum::{Json, Router, routing::post};
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    report,
    support::{cluster::Cluster, merged, process::Ran},
    timed,
    workloads::{histories, job, node},
};

const SPELL: Duration = Duration::from_secs(30);
const JOBS: &str = "/apis/sparkoperator.k8s.io/v1beta2/namespaces/default/sparkapplications";

pub fn run() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let mut cluster = Cluster::start();
    cluster.add_node(&node());
    for workloads in [0..1000, 1000..10_000] {
        let count = workloads.end;
        println!("{count} workloads of 50 runs");
        let csv = histories(workloads.clone());
        let importing = timed(|| cluster.folder.foresize("history import -n default -", &csv).ok());
        println!("  importing {}: {importing:.1?}", workloads.count());
        while cluster.kubectl("get workloadprofiles --no-headers").ok().out.lines().any(|row| !row.contains("cores")) {
            thread::sleep(Duration::from_secs(10));
        }

        cluster.stop_operator();
        println!("  ready after {:.1?}", timed(|| cluster.restart_as_replica()));
        let process =
            |file: &str| fs::read_to_string(format!("/proc/{}/{file}", cluster.operator().process.id())).unwrap();
        let ticks =
            || process("stat").split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>();
        // A replica learns from its pools as it starts.
        thread::sleep(Duration::from_secs(5));
        let before = ticks();
        thread::sleep(SPELL);
        println!("  idle: {:.2}% of a core", (ticks() - before) / SPELL.as_secs_f64());

        let webhook = client(&runtime, &cluster, Some(&cluster.webhook));
        for rate in [100, 200] {
            let review =
                |index| json!({"request": {"uid": "uid", "namespace": "default", "object": job(index * 7919 % count)}});
            let times = runtime
                .block_on(at_rate(&webhook, rate, "/size", review, |reply| reply["response"]["patch"].is_string()));
            report(&format!("  the webhook at {rate} creations a second"), times);
        }
        let peak = process("status")
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok());
        println!("  peak resident memory: {} MiB", peak.unwrap() >> 10);
    }
    let key = "get /registry/foresize.dev/workloadprofiles/default/workload-1 --print-value-only";
    let endpoint = fs::read_to_string(cluster.folder.0.path().join("etcd.url")).unwrap();
    println!(
        "a profile in etcd: {} bytes",
        Ran::of(cluster.folder.command("etcdctl", key).args(["--endpoints", &endpoint]), "").ok().out.len()
    );
    beside_a_webhook_that_does_nothing(&runtime, &cluster);
}

/// Both webhooks are called for each creation, and the API server times each.
fn beside_a_webhook_that_does_nothing(runtime: &Runtime, cluster: &Cluster) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut configuration = cluster.kubectl("get mutatingwebhookconfiguration foresize -o json").json();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let nothing = merged(
        configuration["webhooks"][0].take(),
        json!({"name": "nothing.example.com", "clientConfig": {"url": url}}),
    );
    (configuration["metadata"], configuration["webhooks"]) = (json!({"name": "nothing"}), json!([nothing]));
    let [chain, key] = ["tls.crt", "tls.key"].map(|file| cluster.folder.0.path().join(file));
    runtime.spawn(async move {
        let allow = async |Json(review): Json<Value>| {
            let response = json!({"uid": review["request"]["uid"], "allowed": true});
            Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
        };
        let tls = RustlsAcceptor::new(RustlsConfig::from_pem_file(chain, key).await?).acceptor(NoDelayAcceptor::new());
        axum_server::from_tcp(listener)?
            .acceptor(tls)
            .serve(Router::new().route("/", post(allow)).into_make_service())
            .await
    });
    cluster.send("create", &configuration).ok();
    thread::sleep(Duration::from_secs(2));

    let api_server = client(runtime, cluster, None);
    let names = ["size.kubeflow.foresize.dev", "nothing.example.com"];
    for rate in [20, 200] {
        let before = names.map(|name| webhook_time(cluster, name));
        let named =
            |index| merged(job(index * 7919 % 10_000), json!({"metadata": {"name": format!("job-{rate}-{index}")}}));
        let is_sized = |job: &Value| job["metadata"]["annotations"]["foresize.dev/decision"].is_string();
        report(
            &format!("whole creations at {rate} a second"),
            runtime.block_on(at_rate(&api_server, rate, JOBS, named, is_sized)),
        );
        for (name, [seconds, calls]) in names.into_iter().zip(before) {
            let [seconds_now, calls_now] = webhook_time(cluster, name);
            println!("  {name} adds {:.2} ms on average", 1e3 * (seconds_now - seconds) / (calls_now - calls));
        }
    }
}

/// The seconds that the API server has waited for a webhook, and the number of calls.
fn webhook_time(cluster: &Cluster, name: &str) -> [f64; 2] {
    let metrics = cluster.kubectl("get --raw /metrics").ok().out;
    ["sum", "count"].map(|part| {
        let series = format!("apiserver_admission_webhook_admission_duration_seconds_{part}{{name=\"{name}\"");
        metrics
            .lines()
            .filter(|line| line.starts_with(&series))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    })
}

/// For the API server, or for another address under the same certificate.
fn client(runtime: &Runtime, cluster: &Cluster, address: Option<&str>) -> Client {
    runtime.block_on(async {
        let kubeconfig = Kubeconfig::read_from(cluster.folder.0.path().join("kubeconfig")).unwrap();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
        config.cluster_url =
            address.map_or(config.cluster_url, |address| format!("https://{address}").parse().unwrap());
        Client::try_from(config).unwrap()
    })
}

/// Requests leave on schedule whatever became of those before, so a stall counts against all that it delays.
async fn at_rate(
    client: &Client,
    rate: u32,
    path: &str,
    body: impl Fn(u64) -> Value,
    is_right: fn(&Value) -> bool,
) -> Vec<Duration> {
    let mut schedule = tokio::time::interval(Duration::from_secs(1) / rate);
    let mut requests = Vec::new();
    for index in 0..SPELL.as_secs() * u64::from(rate) {
        let request = http::Request::post(path)
            .header("content-type", "application/json")
            .body(body(index).to_string().into_bytes());
        let (client, due): (_, Instant) = (client.clone(), schedule.tick().await.into());
        requests.push(tokio::spawn(async move {
            let reply: Value = client.request(request.unwrap()).await.unwrap();
            assert!(is_right(&reply), "{reply}");
            due.elapsed()
        }));
    }
    futures::future::try_join_all(requests).await.unwrap()
}
