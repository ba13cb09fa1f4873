"""`lint --for-release`: what an older release would refuse."""

from importlib.metadata import version

import pytest

from podtailor.lint.policies import lint_objects
from podtailor.lint.releases import FIELDS, known_release
from podtailor.policy.files.presets import preset_names, read_chart_config
from podtailor.policy.problems import InputError
from podtailor.policy.spec.models import ClusterPolicySpec
from tests.engine.builders import cluster_policy, pod_template

SHARE = "{containers: [{name: primary, resources: {limits: {nvidia.com/gpumem: 1000}}}]}"
MISMATCH = (
    "{affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone,"
    " mismatchLabelKeys: [team], labelSelector: {matchExpressions: [{key: %s, operator: Exists}]}}]}}}"
)
# A spec, and the first release that accepts it.
SPECS = [
    ("rules: [{name: r, when: {gpu: true}, enforce: {nodeSelector: {projects: a, operator: Lt}}}]", "0.1.0"),
    (f"templates: {{t: {SHARE}, description: {{}}}}", "0.1.0"),
    (f"templates: {{t: {MISMATCH % 'other'}}}", "0.1.0"),
    ("accelerators: {none: {resource: amd.com/gpu}}", "0.1.0"),
    ("accelerators: {a: {resource: none}}", "0.2.0"),
    ("accelerators: {a: {perGpu: {nvidia.com/gpucores: 50}}}", "0.2.0"),
    ("templates: {t: {description: Large}}", "0.2.0"),
    ("platformDefaults: {cpu: 1, storage: 20Mi}", "0.2.0"),
    (f"rules: [{{name: r, defaults: {SHARE}}}]", "0.2.0"),
    ("rules: [{name: r, growOnRetry: {memory: {factor: 2, max: 1Gi}}}]", "0.2.0"),
    ("rules: [{name: r, growOnRetry: {memory: {factor: 2, max: 1Gi, after: [OutOfMemory]}}}]", "0.3.0"),
    ("rules: [{name: r, when: {failures: {NodeLost: {min: 2}}}}]", "0.3.0"),
    ("rules: [{name: r, sizeFromHistory: {cpu: {}, memory: {max: 1Gi}}}]", "0.3.0"),
    ("projects: []", "0.3.0"),
    ("domains: null", "0.3.0"),
    ("templates: {t: {tolerations: [{key: sla, operator: Gt, value: '900'}]}}", "0.3.0"),
    (f"templates: {{t: {MISMATCH % 'team'}}}", "0.3.0"),
]


def fields_in(schema, definitions, path=()):
    for option in schema.get("anyOf", [schema]):
        if "$ref" in option:
            for name, field in definitions[option["$ref"].rpartition("/")[2]].get("properties", {}).items():
                yield ".".join((*path, name))
                yield from fields_in(field, definitions, (*path, name))
        elif isinstance(entry := option.get("items") or option.get("additionalProperties"), dict):
            yield from fields_in(entry, definitions, (*path, "*"))


def test_the_table_says_when_each_field_arrived():
    schema = ClusterPolicySpec.model_json_schema()
    fields = set(fields_in({"$ref": "/spec"}, schema["$defs"] | {"spec": schema}))
    listed = [field for text in FIELDS.values() for field in text.split()]
    assert not fields - set(listed), "add these to FIELDS in lint/releases.py, under the next release"
    assert sorted(listed) == sorted({*fields, "platformDefaults.storage", "templates.*.description"})
    assert known_release(version("podtailor")) in FIELDS


@pytest.mark.parametrize(("spec", "arrival"), SPECS)
def test_a_policy_gets_one_error_for_each_release_before_its_own(lint, spec, arrival):
    for release in FIELDS:
        errors, _ = lint(cluster_policy(spec), release=release)
        assert len(errors) == (release < arrival), errors
        assert all(f"so {release} would find the ClusterTailorPolicy invalid" in error for error in errors)


def test_a_native_template_is_checked_too(lint):
    template = pod_template("t", "spec: {tolerations: [{key: sla, operator: Lt, value: '9'}]}")
    [[error], _] = lint(template, release="0.2.0")
    assert error.startswith("template.spec.tolerations[0].operator")


def test_presets_are_not_listed_since_they_roll_back_with_the_chart():
    documents = read_chart_config([], preset_names()).documents
    assert not any(finding.is_error for finding in lint_objects(documents, release="0.1.0"))


def test_a_release_may_be_written_loosely_but_must_exist():
    assert {known_release(text) for text in ("0.2", "v0.2.0", "0.2.7")} == {"0.2.0"}
    with pytest.raises(InputError, match=r"use one of 0\.1\.0, 0\.2\.0"):
        known_release("latest")
