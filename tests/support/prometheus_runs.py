"""Plays the cluster around sizing from history: the engine admits a task's pod, and the pod then runs."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

from podtailor.engine.admit import admit
from podtailor.kube.quantity import parse_quantity
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import Catalog
from tests.support.prometheus import LABELS, Container, Pod

PODTAILOR = Path(sys.executable).with_name("podtailor")


class Work(NamedTuple):
    """One run of a task: the resources that its author typed, and what it will need."""

    namespace: str
    task: str
    resources: Json
    peak: float  # bytes
    cores: float
    seconds: float = 600


def catalog_with(rule: Json, profiles: Iterable[Json] = ()) -> Catalog:
    spec = {"rules": [{"name": "history", **rule}]}
    policy = {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": "ClusterTailorPolicy",
        "metadata": {"name": "sizes"},
    }
    catalog = Catalog()
    for obj in (policy | {"spec": spec}, *profiles):
        problems = catalog.put(obj)
        assert not problems, problems
    return catalog


def run_attempt(catalog: Catalog, work: Work, name: str, start: float, attempt: int = 0) -> Pod:
    """Admit the pod that Flyte would make, and return it as it ran. It is killed if it passes its limit."""
    env = [{"name": "FLYTE_ATTEMPT_NUMBER", "value": str(attempt)}]
    labels = LABELS | {"task-name": work.task, "execution-id": name, "node-id": "n0"}
    name = f"{name}-n0-{attempt}"
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": work.namespace, "labels": labels},
        "spec": {"containers": [{"name": name, "image": "task:1", "env": env, "resources": work.resources}]},
    }
    decision = admit(manifest, catalog.settings_for(work.namespace, manifest))
    assert not decision.problems, decision.message
    [admitted] = decision.pod["spec"]["containers"]
    requests, limits = (
        {
            resource: parse_quantity(amount).milli / 1000
            for resource, amount in admitted["resources"].get(kind, {}).items()
        }
        for kind in ("requests", "limits")
    )
    limit = limits.get("memory", work.peak)
    reason, phase = ("OOMKilled", "Failed") if work.peak > limit else ("Completed", "Succeeded")
    container = Container(name, min(work.peak, limit), work.cores, requests, limits, reason)
    exported = {
        key: value for key, value in decision.pod["metadata"]["labels"].items() if key != "execution-id"
    }
    return Pod(name, start, work.seconds, [container], work.namespace, exported, phase=phase)


def recommended_profiles(url: str, since: str) -> list[Json]:
    command = [PODTAILOR, "recommend", f"--prometheus={url}", f"--since={since}", "--output=yaml"]
    return list(yaml.load_all(subprocess.check_output(command), yaml.CSafeLoader))
