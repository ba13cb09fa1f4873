"""Asking `podtailor doctor`, and breaking an installation for a while."""

import json
import re
from contextlib import contextmanager

import yaml

from tests.cli.explaining import podtailor
from tests.support.helm import NAMESPACE
from tests.support.waiting import wait_until

MUTATING = "MutatingWebhookConfiguration"


class Doctor:
    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig

    def checks(self, *flags):
        result = podtailor("doctor", "-o", "json", "--kubeconfig", self.kubeconfig, *flags)
        report = json.loads(result.stdout)
        assert (result.exit_code == 1) == any(check["status"] == "failed" for check in report["checks"])
        for finding in (finding for check in report["checks"] for finding in check["findings"]):
            assert finding["mend"] or finding["status"] in ("ok", "unknown")
        return {check["name"]: check for check in report["checks"]}

    def statuses(self, *flags):
        return {name: check["status"] for name, check in self.checks(*flags).items()}

    def finds(self, check, status, words, *flags):
        """Asks until it does, since a change takes a moment to be noticed. `words` may be a pattern."""
        pattern = words if isinstance(words, re.Pattern) else re.compile(re.escape(words))

        def found():
            findings = self.checks(*flags)[check]["findings"]
            matching = [
                each for each in findings if each["status"] == status and pattern.search(each["message"])
            ]
            if not matching:
                raise LookupError(findings)
            return matching[0]

        return wait_until(found, f"{check} to be {status}: {words}", ignoring=(LookupError,))


def publish_endpoints(api, ready):
    """As the endpoints controller would. The API server calls the cluster IP, never these addresses."""
    labels = {"kubernetes.io/service-name": "podtailor"}
    endpoints = [{"addresses": [f"192.0.2.{n + 1}"], "conditions": {"ready": n < ready}} for n in range(2)]
    kind = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4"}
    api.apply(
        {**kind, "metadata": {"name": "podtailor", "labels": labels}, "endpoints": endpoints}, NAMESPACE
    )


@contextmanager
def changed(api, kind, name, patch, namespace=None):
    before = api.get(kind, name, namespace)
    api.patch(kind, name, patch, namespace)
    try:
        yield
    finally:
        parts = [
            {"op": "add", "path": f"/{key}", "value": before[key]} for key in before if key != "metadata"
        ]
        api.patch(kind, name, parts, namespace)


@contextmanager
def removed(api, kind, name, namespace=None):
    before = _anew(api.get(kind, name, namespace))
    api.delete(kind, name, namespace)
    try:
        yield
    finally:
        api.create(before, namespace)


def _anew(stored):
    kept = {key: value for key, value in stored["metadata"].items() if key not in ("resourceVersion", "uid")}
    return {**stored, "metadata": kept}


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


@contextmanager
def stored(api, obj, namespace=None):
    api.create(obj, namespace)
    try:
        yield
    finally:
        api.delete(obj["kind"], obj["metadata"]["name"], namespace)


def findings(doctor, check, *flags):
    return {each["message"]: each["status"] for each in doctor.checks(*flags)[check]["findings"]}


def config_map(files):
    return named(
        "v1", "ConfigMap", "flyte", data={name: yaml.safe_dump(each) for name, each in files.items()}
    )
