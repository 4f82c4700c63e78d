"""Runs the scenarios on a one-node cluster of its own, or on the one whose kubeconfig is named."""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import image
import node
from cluster import Cluster, eventually
from scenarios import faults, install, retrain, spark, tenants

SCENARIOS = {
    "install": install.run,
    "faults": faults.run,
    "tenants": tenants.run,
    "retrain": retrain.run,
    "spark": spark.run,
}


def play(cluster: Cluster, names: list[str]) -> None:
    for name in names:
        print(f"# {name}", flush=True)
        with cluster.borrowed():
            SCENARIOS[name](cluster)
        print(f"PASS {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--foresize", type=Path, required=True, help="the command line to use")
    parser.add_argument("--only", action="append", choices=SCENARIOS)
    parser.add_argument("--kubeconfig", type=Path, help="of a cluster that may be disturbed")
    parser.add_argument("--image", help="REPOSITORY:TAG, which that cluster can run")
    parser.add_argument("--spark-image", help="the same for e2e/spark/Dockerfile")
    parser.add_argument("--restart-api-server", metavar="COMMAND", help="a shell command that restarts that cluster's")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    binary, names = given.foresize.resolve(), given.only or list(SCENARIOS)
    images = [image.PAUSE, image.IMAGE, *[image.SPARK] * ("spark" in names)]

    if given.kubeconfig:
        if not given.image or ("spark" in names and not given.spark_image):
            parser.error("a cluster of your own needs images that it can run")
        shell = (
            partial(subprocess.check_call, given.restart_api_server, shell=True) if given.restart_api_server else None
        )
        play(Cluster(given.kubeconfig.resolve(), binary, given.image, given.spark_image, shell), names)
    elif given.inside:
        with node.one_node_cluster(given.inside, images) as restart:
            cluster = Cluster(given.inside / "kubeconfig", binary, image.IMAGE, image.SPARK, restart)
            eventually("the node is ready", lambda: " Ready " in cluster.run("kubectl get nodes"))
            play(cluster, names)
    else:
        if os.geteuid() != 0:
            parser.error("a cluster with a real node needs root; or name another cluster")
        image.build(images)
        image.export(images)
        with TemporaryDirectory(prefix="foresize-e2e-") as folder:
            sys.exit(node.isolated(sys.executable, *sys.argv, f"--inside={folder}"))


if __name__ == "__main__":
    main()
