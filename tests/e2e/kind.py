"""`make kind-test`: the scenarios on a throwaway kind cluster, given an image that Docker holds."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from tests.e2e.nodes import POOLS, make_pools
from tests.support.api import Api
from tests.support.helm import CHART, NAMESPACE, RELEASE, helm
from tests.support.installation import RESTRICTED, is_marking, wait_until_registered, wait_until_tailoring
from tests.support.objects import make_namespace, unique
from tests.support.tools import program
from tests.support.waiting import TIMEOUT_FACTOR, wait_until

CLUSTER = {
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "kind": "Cluster",
    "nodes": [{"role": "control-plane"}, *({"role": "worker"} for _ in POOLS)],
    # `failurePolicy: Hold` needs these two before Kubernetes 1.36.
    "featureGates": {"MutatingAdmissionPolicy": True},
    "runtimeConfig": {"admissionregistration.k8s.io/v1beta1": "true"},
}
VALUES = {"failurePolicy": "Hold", "watchFailures": True}
TIMEOUT_SECONDS = round(300 * TIMEOUT_FACTOR)


@click.command()
@click.argument("image")
@click.option("--node-image", help="kind's own default otherwise.")
@click.option("--keep", is_flag=True, help="Leave the cluster running.")
def main(image: str, node_image: str | None, keep: bool) -> None:
    # Checked first, since the cluster takes minutes to make.
    if subprocess.run(["docker", "image", "inspect", image], stdout=subprocess.DEVNULL).returncode:
        raise click.ClickException(f"Docker has no image {image}")
    name = unique("podtailor")

    def kind(*arguments: str, stdin: str | None = None) -> None:
        subprocess.run([program("kind"), *arguments, f"--name={name}"], input=stdin, text=True, check=True)

    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder, "kubeconfig")
        options = ["--config=-", "--retain", f"--kubeconfig={kubeconfig}", f"--wait={TIMEOUT_SECONDS}s"]
        if node_image:
            options.append(f"--image={node_image}")
        try:
            kind("create", "cluster", *options, stdin=json.dumps(CLUSTER))
            kind("load", "docker-image", image)
            install(kubeconfig, image)
            sys.exit(run_scenarios(kubeconfig))
        finally:
            if keep:
                click.echo(f"The cluster {name} is kept. Remove it with: kind delete cluster --name {name}")
            else:
                kind("delete", "cluster", f"--kubeconfig={kubeconfig}")


def install(kubeconfig: Path, image: str) -> None:
    repository, _, tag = image.rpartition(":")
    values = VALUES | {"image": {"repository": repository, "tag": tag, "pullPolicy": "Never"}}
    with Api(kubeconfig) as api:
        workers = api.list("Node", labels="!node-role.kubernetes.io/control-plane")
        make_pools(api, [worker["metadata"]["name"] for worker in workers])
        make_namespace(api, RESTRICTED, name=NAMESPACE)
        wait = ("--wait", f"--timeout={TIMEOUT_SECONDS}s")
        helm("install", RELEASE, CHART, *wait, values=values, kubeconfig=kubeconfig)
        wait_until_registered(api)
        wait_until(lambda: is_marking(api), "the API server to mark tasks")
        wait_until_tailoring(api)


def run_scenarios(kubeconfig: Path) -> int:
    """Return pytest's exit status."""
    # kubelet.py comes last, since it stops podtailor.
    folder = Path(__file__).parent
    files = [*sorted(folder.glob("test_*.py")), folder / "kubelet.py"]
    options = ["-v", "-raP", f"--timeout={2 * TIMEOUT_SECONDS}"]
    environment = {**os.environ, "E2E_KUBECONFIG": str(kubeconfig), "REQUIRE_CONTROL_PLANE": "1"}
    return subprocess.run([sys.executable, "-m", "pytest", *options, *files], env=environment).returncode


if __name__ == "__main__":
    main()
