import json

import pytest
import yaml
from jsonschema import Draft7Validator

from podtailor.policy.catalog.objects import POLICY_SPECS
from podtailor.policy.files.config import Source, find_files
from tests.cli.builders import ROOT, cluster_policy, namespace_policy
from tools import schemas

FILES = find_files([ROOT / "examples", ROOT / "charts/podtailor/presets", ROOT / "tests/cases"])
DOCUMENTS = [document for file in FILES for document in Source.read(file).documents()]


def errors(name, value):
    schema = json.loads((schemas.FOLDER / f"{name.lower()}.json").read_text())
    return [error.message for error in Draft7Validator(schema).iter_errors(value)]


def test_the_schemas_are_valid_and_what_make_generate_writes():
    for path, text in schemas.files().items():
        assert path.read_text() == text, "run `make generate`"
        Draft7Validator.check_schema(json.loads(text))


@pytest.mark.parametrize("kind", POLICY_SPECS)
def test_they_accept_the_examples_and_presets(kind):
    policies = [document for document in DOCUMENTS if document.kind == kind]
    assert policies
    for policy in policies:
        assert errors(kind, policy.value) == [], policy.locate()


def test_they_accept_the_test_cases():
    cases = [document.value for document in DOCUMENTS if document.is_test_case]
    assert cases
    assert errors("test-cases", cases) == []


@pytest.mark.parametrize(
    ("spec", "word"),
    [
        ("template: {}", "template"),
        ("mode: audit", "audit"),
        ("templates: {t: {nodeSelecter: {}}}", "nodeSelecter"),
        ("templates: {t: {spec: {nodeSelector: {spot: true}}}}", "True"),
        ("templates: {t: {metadata: {name: a}}}", "name"),
        ("rules: [{name: a, enforce: {containers: [{name: primary, resources: {limit: {}}}]}}]", "limit"),
        ("rules: [{name: a, when: {podSelector: {matchLabel: {}}}}]", "matchLabel"),
        ("accelerators: {a: {fragment: {remove: {labels: []}}}}", "labels"),
    ],
)
def test_they_refuse_a_slip_at_any_depth_of_a_policy(spec, word):
    [message] = errors("ClusterTailorPolicy", cluster_policy(**yaml.safe_load(spec)))
    assert word in message


def test_a_namespaces_policy_is_not_offered_the_clusters_fields():
    assert errors("TailorPolicy", namespace_policy(guardrails={"allowedFields": []}))


@pytest.mark.parametrize(
    "keys",
    [
        "expect: {}",
        "expect: {fit: []}",
        "asks: {}, expect: {allowed: true}",
        "cluster: {rule: []}, expect: {denied: []}",
    ],
)
def test_they_refuse_a_slip_in_a_case(keys):
    assert len(errors("test-cases", yaml.safe_load(f"[{{name: a, {keys}}}]"))) == 1
