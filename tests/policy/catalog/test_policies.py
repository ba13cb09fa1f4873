"""Reading policies, and which of them apply where."""

import pytest

from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.objects import read_policy
from tests.engine.builders import NAMESPACE, cluster_policy, pod_template, policy, settings_of


def namespace(name, **labels):
    return {"kind": "Namespace", "metadata": {"name": name, "labels": labels}}


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ("template: {}", "spec.template: is not a field; did you mean templates?"),
        ("mode: audit", "spec.mode: 'audit' should be 'Apply' or 'Audit'"),
        ("namespaces: [a]", "spec.namespaces: is for a ClusterTailorPolicy only"),
        (
            "guardrails: {allowedFields: []}",
            "spec.guardrails.allowedFields: is for a ClusterTailorPolicy only",
        ),
        ("guardrails: {deniedFields: [spec.toleration]}", "did you mean tolerations?"),
        ("guardrails: {maxResources: {memory: 16GB}}", "spec.guardrails.maxResources.memory: '16GB' is not"),
        ("templates: {t: {nodeSelector: {spot: true}}}", "t.nodeSelector.spot: must be text, but YAML read"),
        (
            "templates: {t: {spec: {restartPolicy: Always}}}",
            "spec.templates.t.spec.restartPolicy: belongs to",
        ),
        ("templates: {t: {metadata: {labels: {project: x}}}}", "no fragment may change it"),
        ("templates: {'a,b': {}}", "leave out commas"),
        ("rules: [{}]", "spec.rules[0].name: is required"),
        ("rules: [{name: r, enforced: {}}]", "did you mean enforce?"),
        ("rules: [{name: r, when: {gpu: 'yes'}}]", "spec.rules[0].when.gpu: 'yes' must be true or false"),
        ("rules: [{name: r, when: {podSelector: {tier: a}}}]", "when.podSelector.tier: is not a field"),
        (
            "rules: [{name: r, defaults: {containers: [{name: a, resources: {limits: {GPU: 1}}}]}}]",
            "GPU counts",
        ),
        ("gpu: {resource: gpu}", "not a full name"),
        ("gpu: {aliases: [CPU]}", "can't be another name for a GPU"),
        ("accelerators: {a: {maxCount: 0}}", "spec.accelerators.a.maxCount"),
        ("accelerators: {a: {perGpu: {gpu: 1}}}", "can't hold a GPU"),
        ("platformDefaults: {cpus: 1}", "'cpus' is not a resource"),
        ("[]", "spec: this must be a mapping"),
    ],
)
def test_a_mistake_is_reported_with_its_path_and_mend(spec, says):
    [problem] = read_policy(policy(spec)).problems
    assert says in str(problem)


def test_every_problem_is_reported_at_once():
    spec = "{mode: x, templates: {a: {foo: 1, bar: 2}}, rules: [{name: r, enforce: {hostPID: 1}}]}"
    assert len(read_policy(policy(spec)).problems) == 4


def test_null_means_not_set_and_numbers_are_quantities():
    compiled = read_policy(policy("{rules: null, mode: null, platformDefaults: {cpu: 0.5, memory: 1000}}"))
    assert not compiled.problems
    assert compiled.spec.platform_defaults["cpu"].milli == 500


@pytest.mark.parametrize(
    ("scope", "selected"),
    [
        ({}, ["ml-production", "ml-dev", "web-production"]),
        ({"namespaces": ["*-production"]}, ["ml-production", "web-production"]),
        ({"namespaceSelector": {"matchLabels": {"team": "ml"}}}, ["ml-production", "ml-dev"]),
        ({"namespaces": ["*-dev"], "namespaceSelector": {"matchLabels": {"team": "ml"}}}, ["ml-dev"]),
        (
            {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "web-production"}}},
            ["web-production"],
        ),
        ({"namespaces": ["ml-dev"], "rules": "invalid"}, ["ml-dev"]),
        ({"namespaces": "invalid"}, []),
    ],
)
def test_a_cluster_policy_affects_only_the_namespaces_that_it_selects(scope, selected):
    catalog = Catalog()
    for obj in (cluster_policy(scope), namespace("ml-production", team="ml"), namespace("ml-dev", team="ml")):
        catalog.put(obj)
    assert [
        n for n in ("ml-production", "ml-dev", "web-production") if catalog.settings(n).origins
    ] == selected


def test_later_policies_win_setting_by_setting():
    first = cluster_policy({"platformDefaults": {"cpu": 1, "memory": 1}, "gpu": {"tolerate": False}})
    settings = settings_of(
        policy({"platformDefaults": {"cpu": 2}, "gpu": {"resource": "amd.com/gpu"}}), first
    )
    assert {name: amount.text for name, amount in settings.platform_defaults.items()} == {
        "cpu": "2",
        "memory": "1",
    }
    assert (settings.gpu.tolerate, settings.gpu.resource) == (False, "amd.com/gpu")


def test_a_rule_may_not_count_what_another_policy_makes_a_gpu():
    counting = "rules: [{name: r, defaults: {containers: [{name: a, resources: {limits: {x.io/npu: 1}}}]}}]"
    assert not settings_of(policy(counting)).faults
    assert settings_of(policy(counting), cluster_policy({"gpu": {"resource": "x.io/npu"}})).faults


def test_settings_are_combined_once_for_each_change_that_reaches_the_namespace():
    catalog = Catalog(shared_namespace="flyte")
    before = catalog.settings(NAMESPACE)
    catalog.put(policy({}, namespace="other"))
    assert catalog.settings(NAMESPACE) is before
    for obj in (policy({}), cluster_policy({}), pod_template("t", {}, "flyte"), namespace(NAMESPACE)):
        catalog.put(obj)
        assert catalog.settings(NAMESPACE) is not before
        before = catalog.settings(NAMESPACE)
    catalog.discard("PodTemplate", "flyte", "t")
    assert (bool(before.template("t")), catalog.settings(NAMESPACE).template("t")) == (True, None)


def test_an_object_from_a_file_shadows_a_live_one_and_says_so():
    catalog = Catalog()
    catalog.put(policy({"templates": {"file": {}}}), pinned=True)
    [problem] = catalog.put(policy({}))
    catalog.discard("TailorPolicy", NAMESPACE, "local")
    assert "--config" in problem.message
    assert catalog.settings(NAMESPACE).template("file")
