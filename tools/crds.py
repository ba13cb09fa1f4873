"""Writes the chart's CRDs from the models of the policies and the TaskProfile. `make generate` runs this."""

from pathlib import Path
from typing import NamedTuple

import yaml

from podtailor.cluster.resources import CLUSTER_POLICIES, POLICIES, TASK_PROFILES
from podtailor.policy.spec.models import ClusterPolicySpec, PolicySpec
from podtailor.policy.spec.profile import TaskProfileSpec
from tests.support.api import ApiError
from tests.support.waiting import wait_until

TEMPLATES = Path(__file__).parents[1] / "charts/podtailor/templates"
HEADER = "# Generated from the policy models by `make generate`. Do not edit.\n"

# The API server would drop a misspelt field silently. If it is kept, podtailor can report it.
KEEP_UNKNOWN = {"x-kubernetes-preserve-unknown-fields": True}
# `default` is left out. The API server would store it, and it would then beat an earlier policy's setting.
KEYWORDS = "description", "type", "enum", "required", "minimum", "maximum", "minLength", "maxLength"

CONDITION_FIELDS = {
    "type": {"type": "string", "description": "Ready."},
    "status": {"type": "string", "description": "True if the policy is in force, else False."},
    "reason": {"type": "string", "description": "Valid, Invalid, NamespaceNotEnabled or OverBudget."},
    "message": {"type": "string", "description": "What is wrong, and how to fix it."},
    "observedGeneration": {"type": "integer", "format": "int64", "description": "The generation judged."},
    "lastTransitionTime": {"type": "string", "format": "date-time", "description": "When status changed."},
}
STATUS = {
    "description": "Written by podtailor.",
    "type": "object",
    "properties": {
        "conditions": {
            "description": "Whether the policy is in force, and if not, why.",
            "type": "array",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
            "items": {"type": "object", "required": ["type", "status"], "properties": CONDITION_FIELDS},
        }
    },
}

READY = '.status.conditions[?(@.type=="Ready")]'
AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
POLICY_COLUMNS = [
    {"name": "Mode", "type": "string", "jsonPath": ".spec.mode"},
    {"name": "Ready", "type": "string", "jsonPath": f"{READY}.status"},
    {"name": "Reason", "type": "string", "jsonPath": f"{READY}.reason"},
    {"name": "Message", "type": "string", "jsonPath": f"{READY}.message", "priority": 1},
    AGE,
]
# Those with a priority are shown only by `kubectl get -o wide`.
PROFILE_COLUMNS = [
    {"name": "Project", "type": "string", "jsonPath": ".spec.project", "priority": 1},
    {"name": "Domain", "type": "string", "jsonPath": ".spec.domain", "priority": 1},
    {"name": "Task", "type": "string", "jsonPath": ".spec.task", "priority": 1},
    {"name": "Runs", "type": "integer", "jsonPath": ".spec.evidence.runs"},
    {"name": "Asked", "type": "string", "jsonPath": ".spec.asked.memory"},
    {"name": "Peak", "type": "string", "jsonPath": ".spec.evidence.largestPeak"},
    {"name": "Request", "type": "string", "jsonPath": ".spec.requests.memory"},
    {"name": "Limit", "type": "string", "jsonPath": ".spec.limits.memory"},
    {"name": "CPU-Asked", "type": "string", "jsonPath": ".spec.asked.cpu"},
    {"name": "CPU-Request", "type": "string", "jsonPath": ".spec.requests.cpu"},
    {"name": "Kills", "type": "integer", "jsonPath": ".spec.evidence.kills", "priority": 1},
    {"name": "Last-Run", "type": "string", "jsonPath": ".spec.evidence.lastRun"},
    AGE | {"priority": 1},
]


class Kind(NamedTuple):
    spec: type
    scope: str
    description: str
    columns: list[dict]
    more_names: dict
    status: dict | None = None


KINDS = {
    POLICIES: Kind(
        PolicySpec,
        "Namespaced",
        "How podtailor shapes the task pods of this namespace.",
        POLICY_COLUMNS,
        {"shortNames": ["tp"], "categories": ["podtailor"]},
        STATUS,
    ),
    CLUSTER_POLICIES: Kind(
        ClusterPolicySpec,
        "Cluster",
        "How podtailor shapes the task pods of all namespaces, or of those that it selects.",
        POLICY_COLUMNS,
        {"shortNames": ["ctp"], "categories": ["podtailor"]},
        STATUS,
    ),
    TASK_PROFILES: Kind(
        TaskProfileSpec,
        "Namespaced",
        "The size that a task's past runs suggest. `podtailor recommend` writes it.",
        PROFILE_COLUMNS,
        {},  # No category: in `kubectl get podtailor`, thousands of profiles would bury the policies.
    ),
}


def structural(schema, definitions):
    """Convert pydantic's JSON Schema to the subset that Kubernetes takes, without references or unions."""
    if "$ref" in schema:
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        return structural(definitions[schema["$ref"].rsplit("/", 1)[1]] | rest, definitions)
    if "anyOf" in schema:
        choices = [choice for choice in schema["anyOf"] if choice != {"type": "null"}]
        rest = {key: value for key, value in schema.items() if key != "anyOf"}
        # A quantity is left without a type, since x-kubernetes-int-or-string would refuse 0.5.
        return structural(choices[0] | rest if len(choices) == 1 else rest, definitions)

    result = {key: schema[key] for key in KEYWORDS if key in schema}
    if "items" in schema:
        return result | {"items": structural(schema["items"], definitions)}
    if isinstance(schema.get("additionalProperties"), dict):
        return result | {"additionalProperties": structural(schema["additionalProperties"], definitions)}
    if "properties" in schema:
        result["properties"] = {
            name: structural(each, definitions) for name, each in schema["properties"].items()
        }
    return result | KEEP_UNKNOWN if schema.get("type", "object") == "object" else result


def definition(resource):
    kind = KINDS[resource]
    group, version = resource.api_version.split("/")
    spec = kind.spec.model_json_schema(by_alias=True)
    schema = {
        "description": kind.description,
        "type": "object",
        "properties": {"spec": structural(spec, spec.get("$defs", {}))}
        | ({"status": kind.status} if kind.status else {}),
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{resource.plural}.{group}",
            "labels": {"app.kubernetes.io/name": "podtailor"},
            # Deleting a CRD deletes every object of its kind.
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": group,
            "scope": kind.scope,
            "names": {
                "kind": resource.kind,
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                **kind.more_names,
            },
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": True,
                    **({"subresources": {"status": {}}} if kind.status else {}),
                    "additionalPrinterColumns": kind.columns,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


class _WithoutAnchors(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def files():
    return {
        TEMPLATES / f"crd-{resource.plural}.yaml": HEADER
        + yaml.dump(definition(resource), Dumper=_WithoutAnchors, sort_keys=False, width=110)
        for resource in KINDS
    }


def install(api):
    for resource in KINDS:
        api.apply(definition(resource))
    for resource in KINDS:
        wait_until(lambda kind=resource.kind: api.list(kind) is not None, resource.kind, ignoring=(ApiError,))


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
