"""Models are promoted, refused and rolled back, while jobs keep being admitted."""

import base64
import json
import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cluster import DECISION, ROOT, SYSTEM, TEAMS, Cluster, eventually, job

OURS, THEIRS = TEAMS
MODEL = f"foresize model -n {SYSTEM}"


def history() -> str:
    """A team whose jobs all wait on something else, so that executors make no difference. Most jobs are not so."""
    dice = random.Random(1)
    rows = [
        f"waiting-{workload},{executors},4,8g,{(300 + 20 * workload) * dice.uniform(0.99, 1.01):.0f}\n"
        for workload in range(40)
        for executors in dice.sample([2, 5, 12, 30], 3)
    ]
    return "workload,executors,executor_cores,executor_memory,runtime_s\n" + "".join(rows)


def model_for(cluster: Cluster, namespace: str) -> str:
    stored = cluster.json("kubectl create --dry-run=server -f -", job("probe", "waiting-0", namespace))
    return str(json.loads(stored["metadata"]["annotations"][DECISION])["model"])


@contextmanager
def admissions(cluster: Cluster) -> Iterator[list[str]]:
    """The model behind each of a stream of admissions. One that gets no decision is an error."""
    models: list[str] = []
    done = threading.Event()

    def submit() -> None:
        while not done.wait(0.3):
            models.append(model_for(cluster, OURS))

    with ThreadPoolExecutor() as pool:
        stream = pool.submit(submit)
        try:
            yield models
        finally:
            done.set()
        stream.result()


def retrain(cluster: Cluster, name: str) -> str:
    cluster.run(f"kubectl create job {name} -n {SYSTEM} --from=cronjob/foresize-retrain")
    cluster.run(f"kubectl wait job/{name} -n {SYSTEM} --for=condition=Complete --timeout=5m")
    return cluster.run(f"kubectl logs job/{name} -n {SYSTEM}").strip()


def run(cluster: Cluster) -> None:
    cluster.helm("install", "--set retraining.minRuns=50")
    cluster.import_history()
    cluster.run(f"foresize history import -n {OURS} -", history())
    cluster.await_sizing()
    shipped, pods = model_for(cluster, OURS), [pod["metadata"]["uid"] for pod in cluster.pods()]

    with admissions(cluster) as models, TemporaryDirectory() as folder:
        print(retrain(cluster, "first"))
        eventually("both replicas have the model", lambda: cluster.metric("retrained_models") == [1, 1])
        better = model_for(cluster, OURS)
        assert better != shipped and model_for(cluster, THEIRS) == shipped

        worse, corrupt = ROOT / "models/mhac.onnx", Path(folder, "corrupt.onnx")
        corrupt.write_bytes(worse.read_bytes()[:100_000])
        assert "not promoted" in cluster.refused(f"{MODEL} promote {OURS} {worse}")
        assert "expected an ONNX model" in cluster.refused(f"{MODEL} promote {OURS} {corrupt} --force")
        print("a worse model and a corrupt one were not promoted")

        cluster.run(f"{MODEL} rollback {OURS}")
        eventually("both replicas have dropped it", lambda: cluster.metric("retrained_models") == [0, 0])
        assert model_for(cluster, OURS) == shipped and "held" in retrain(cluster, "second")
        cluster.run(f"{MODEL} rollback {OURS}")
        eventually("both replicas have it again", lambda: cluster.metric("retrained_models") == [1, 1])
        print("it was rolled back, held against retraining, and restored")

        damage(cluster)
        eventually("both replicas refuse it", lambda: cluster.metric('errors_total{task="model"}') == [1, 1])
        assert model_for(cluster, OURS) == better

    assert set(models) == {shipped, better}
    assert [
        (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"]) for pod in cluster.pods()
    ] == [(uid, 0) for uid in pods]
    print(f"a damaged ConfigMap was refused; {len(models)} jobs were admitted meanwhile, with no restart")


def damage(cluster: Cluster) -> None:
    """Changes one byte of the weights, which leaves a model that still loads."""
    stored = cluster.json(f"kubectl get configmaps -n {SYSTEM} -l foresize.dev/model")["items"][0]
    onnx = bytearray(base64.b64decode(stored["binaryData"]["current.onnx"]))
    onnx[len(onnx) // 2] ^= 1
    stored["binaryData"]["current.onnx"] = base64.b64encode(onnx).decode()
    cluster.run("kubectl replace -f -", stored)
