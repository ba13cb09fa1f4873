"""Mistakes in conditions, growth, substitution and accelerators, as `podtailor lint` reports them."""

import pytest

from tests.engine.builders import cluster_policy, policy

PLACE = "override: {nodeSelector: {pool: a}}"
UNLABELLED = "when: {podSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}}"
BIG = "when: {requests: {memory: {min: 1Gi}}}"


def rule(text, rest=""):
    return f"rules: [{{name: r, {text}}}]\n{rest}"


def labelling(value, key="a"):
    return f"defaults: {{metadata: {{labels: {{{key}: '{value}'}}}}}}"


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        (
            rule("growOnRetry: {memory: {factor: 0.5, max: 1Gi}}"),
            "memory.factor: '0.5' should be greater than",
        ),
        (rule("growOnRetry: {memory: {factor: '2', max: 1Gi}}"), "must be a number without quotes"),
        (rule("growOnRetry: {memory: {factor: 2}}"), "memory.max: is required; write {factor: 2, max"),
        (rule("growOnRetry: {memory: {factor: 2, max: 1GB}}"), "write 1Gi"),
        (rule("growOnRetry: {memory: {factor: 2, max: -1}}"), "is negative"),
        (rule("growOnRetry: {memory: {factor: 2, max: 1Gi, mx: 1}}"), "did you mean max?"),
        (rule("growOnRetry: {gpu: {factor: 2, max: 8}}"), "'gpu' can't grow"),
        (rule("growOnRetry: {mem: {factor: 2, max: 1Gi}, memory: {factor: 2, max: 1Gi}}"), "is a duplicate"),
        (rule(f"when: {{attempt: {{min: {'9' * 100}}}}}, {PLACE}"), "a whole number from 1 to 2147483647"),
        (rule(f"when: {{attempt: {{min: 0}}}}, {PLACE}"), "a whole number from 1 to"),
        (rule(f"when: {{attempt: {{min: 3, max: 2}}}}, {PLACE}"), "min is above its max"),
        (rule(f"when: {{attempt: {{}}}}, {PLACE}"), "needs a min, a max or both"),
        (rule(f"when: {{attempt: {{mni: 1}}}}, {PLACE}"), "mni: is not a field"),
        (rule(f"when: {{attempt: 3}}, {PLACE}"), "must be a mapping"),
        (rule(f"when: {{tasks: []}}, {PLACE}"), "is empty"),
        (rule(f"when: {{task: [a]}}, {PLACE}"), "did you mean tasks?"),
        (rule(f"when: {{requests: {{ram: {{min: 1Gi}}}}}}, {PLACE}"), "'ram' is not a resource"),
        (rule(f"when: {{requests: {{memory: {{min: 2Gi, max: 1Gi}}}}}}, {PLACE}"), "min is above its max"),
        (rule(f"{BIG}, growOnRetry: {{cpu: {{factor: 2, max: 8}}}}"), "may not grow"),
        (rule(f"{BIG}, {labelling('b')}"), "may not set labels"),
        (rule(f"{BIG}, enforce: {{containers: [{{name: primary}}]}}"), "may not set containers"),
        (rule(f"{BIG}, enforce: {{resources: {{limits: {{cpu: 1}}}}}}"), "may not set resources"),
        (rule(labelling("${pod.namespace}")), "set `substitute: true`"),
        (rule(labelling("${pod.name}"), "substitute: true"), "'${pod.name}' is not known"),
        (rule(labelling("${pod.labels.}"), "substitute: true"), "is not known"),
        (rule(labelling("${pod.namespace} x"), "substitute: true"), "not a valid label value"),
        (rule(labelling("${pod.labels.a}x"), "substitute: true"), "reads the label a, which rule r sets"),
        (
            "substitute: true\ntemplates: {t: {metadata: {labels: {a: '${pod.labels.a}'}}}}",
            "this fragment sets",
        ),
        ("guardrails: {maxActiveDeadlineSeconds: 0}", "greater than or equal to 1"),
        ("guardrails: {maxActiveDeadlineSeconds: 48h}", "whole number"),
        ("accelerators: {a: {extends: b}}", "extends 'b'"),
        ("accelerators: {a: {resource: x.io/y, claimTemplate: c}}", "remove one"),
        ("templates: {t: {description: [a]}}", "description: must be text"),
    ],
)
def test_a_mistake_is_one_error_with_its_fix(lint, spec, says):
    (error,), warnings = lint(cluster_policy(spec))
    assert (says in error, warnings) == (True, []), error


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        (rule("growOnRetry: {memory: {factor: 2, max: 256}}"), "means 256 bytes"),
        (rule("growOnRetry: {memory: {factor: 2, max: 0}}"), "nothing grows"),
        (rule("when: {attempt: {max: 3}}, growOnRetry: {cpu: {factor: 2, max: 8}}"), "falls back"),
        (rule(f"when: {{requests: {{memory: {{min: 200}}}}}}, {PLACE}"), "means 200 bytes"),
        (rule(f"when: {{namespaces: [Prod]}}, {PLACE}"), "can match no namespace"),
        (rule(f"when: {{roles: [workers]}}, {PLACE}"), "did you mean worker?"),
        (rule(f"when: {{accelerators: [h10]}}, {PLACE}", "accelerators: {h100: {}}"), "did you mean h100?"),
        (
            rule(f"{UNLABELLED}, {labelling('b')}"),
            "stops the rule's own podSelector",
        ),
        ("templates: {t: {metadata: {annotations: {a: '${pod.namespace}'}}}}", "set `substitute: true`"),
        (
            "substitute: true\ntemplates: {t: {metadata: {annotations: {a: '${pod.namespace'}}}}",
            "closing brace",
        ),
        (
            "templates: {t: {activeDeadlineSeconds: 61}}\nguardrails: {maxActiveDeadlineSeconds: 60}",
            "lowered to 60",
        ),
        ("platformDefaults: {storage: 1Gi, ephemeralStorage: 1Gi, gpu: 0}", "storage: is ignored"),
        ("accelerators: {h100: {extends: h100}}", "lint with --preset"),
    ],
)
def test_what_is_legal_but_surely_wrong_is_one_warning(lint, spec, says):
    errors, (warning,) = lint(cluster_policy(spec))
    assert (errors, says in warning) == ([], True), warning


@pytest.mark.parametrize(
    "spec",
    [
        rule("growOnRetry: {memory: {factor: 1.5, max: 1Ti}}", "guardrails: {maxResources: {memory: 1Gi}}"),
        rule(f"when: {{roles: [head, gpu-group]}}, {PLACE}"),
        rule(f"when: {{podSelector: {{matchLabels: {{a: c}}}}}}, {labelling('b')}"),
        rule(
            "when: {attempt: {min: 3}}, enforce: {nodeSelector: {pool: a}}",
            "templates: {t: {nodeSelector: {pool: b}}}",
        ),
        "templates: {t: {description: Long runs, activeDeadlineSeconds: 60}}\n"
        "guardrails: {maxActiveDeadlineSeconds: 60}",
    ],
)
def test_a_sound_policy_passes(lint, spec):
    assert lint(cluster_policy(spec)) == [[], []]


def test_reading_a_label_that_another_policys_rule_sets_is_an_error(lint):
    reading = policy(rule(labelling("${pod.labels.team}"), "substitute: true"))
    (error,), _ = lint(cluster_policy(rule(labelling("ml", "team"))), reading)
    assert "reads the label team, which rule r (ClusterTailorPolicy/fleet@1) sets" in error


def test_replacing_an_accelerator_without_its_fragment_points_to_extends(lint):
    fleet = cluster_policy("accelerators: {h100: {fragment: {nodeSelector: {model: h100}}}}")
    assert lint(fleet, policy("accelerators: {h100: {extends: h100, maxCount: 2}}")) == [[], []]
    _, (warning,) = lint(fleet, policy("accelerators: {h100: {maxCount: 2}}"))
    assert "extends: h100" in warning


def test_growth_under_a_condition_that_is_not_the_attempt_is_sound(lint):
    spec = rule("when: {podSelector: {matchLabels: {a: b}}}, growOnRetry: {memory: {factor: 2, max: 1Mi}}")
    assert lint(cluster_policy(spec)) == [[], []]


def test_growth_of_an_unknown_resource_names_it(lint):
    (error,), _ = lint(cluster_policy(rule("growOnRetry: {disk: {factor: 2, max: 1Gi}}")))
    assert "growOnRetry.disk" in error


def test_the_hint_to_substitute_is_only_for_labels(lint):
    (label,), _ = lint(cluster_policy(rule(labelling("${pod.namespace}"))))
    (selector,), _ = lint(cluster_policy(rule("override: {nodeSelector: {a: '${pod.namespace}'}}")))
    assert ["substitute: true" in error for error in (label, selector)] == [True, False]


def test_a_rules_name_has_at_most_253_characters(lint):
    errors = [lint(cluster_policy(f"rules: [{{name: {'r' * n}, {PLACE}}}]"))[0] for n in (253, 254)]
    assert list(map(len, errors)) == [0, 1]


def growing(after, resource="memory"):
    return rule(f"growOnRetry: {{{resource}: {{factor: 2, max: 64Gi, after: {after}}}}}")


def failing(failures):
    return rule(f"when: {{failures: {failures}}}, {PLACE}")


def sizing(resources, when="{}"):
    return rule(f"when: {when}, sizeFromHistory: {resources}")


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        (growing("[OutOfMemroy]"), "OutOfMemory"),
        (growing("OutOfMemory"), "must be a list"),
        (growing("[]"), "remove it to grow on every retry"),
        (failing("{NodeLoss: {min: 1}}"), "NodeLost"),
        (failing("{NodeLost: 2}"), "must be a mapping"),
        (failing("{NodeLost: {mn: 2}}"), "did you mean min?"),
        (failing("{NodeLost: {min: 3, max: 2}}"), "min is above its max"),
        (failing("{}"), "is empty"),
        (sizing("{memory: {}}"), "memory.max: is required, since memory may be raised"),
        (sizing("{cpu: {max: 8}}"), "write `cpu: {}`"),
        (sizing("{memry: {max: 1Gi}}"), "did you mean memory?"),
        (sizing("{cpu: {}}", "{requests: {cpu: {min: 1}}}"), "may not size them"),
    ],
)
def test_a_mistake_in_failures_or_history_is_an_error(lint, spec, says):
    [[error], []] = lint(policy(spec))
    assert says in error


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        (growing("[Unknown]"), "lists only Unknown"),
        (growing("[OutOfMemory, OutOfMemory]"), "lists a cause twice"),
        (growing("[OutOfDisk]"), "did you mean OutOfMemory?"),
        (growing("[OutOfMemory]", "ephemeral-storage"), "did you mean OutOfDisk?"),
        (failing("{NodeLost: {min: 0}}"), "matches every pod"),
        (failing("{NodeLost: {min: 9}, Error: {min: 8}}"), "only the last 16"),
        (sizing("{memory: {max: 256}}"), "256 means 256 bytes"),
        (sizing("{memory: {max: 0}}"), "is 0"),
        (sizing("{cpu: {}}", "{roles: [worker]}"), "only plain task pods"),
        (sizing("{cpu: {}}", "{gpu: true}"), "never lowered"),
        (sizing("{cpu: {}}", "{attempt: {min: 2}}"), "never lowered"),
    ],
)
def test_failures_or_history_that_cannot_do_what_was_meant_get_a_warning(lint, spec, says):
    [[], [warning]] = lint(policy(spec))
    assert says in warning


@pytest.mark.parametrize(
    "spec",
    [
        growing("[OutOfMemory, OutOfDisk]"),
        growing("[Error]", "cpu").replace("64Gi", "64"),
        failing("{NodeLost: {max: 0}, Unknown: {min: 20}}"),
        sizing("{cpu: {}, memory: {max: 256Gi}}", "{gpu: true}"),
    ],
)
def test_sound_use_of_failures_and_history_gets_no_warning(lint, spec):
    assert lint(policy(spec)) == [[], []]


@pytest.mark.parametrize("spec", [growing("[OutOfMemory]"), failing("{NodeLost: {min: 2}}")])
def test_causes_get_a_warning_only_where_the_watch_is_known_to_be_off(lint, spec):
    [[], [warning]] = lint(policy(spec), watch_failures=False)
    assert "watchFailures" in warning
    assert lint(policy(spec), watch_failures=True) == lint(policy(spec)) == [[], []]
    assert lint(cluster_policy(spec, "00-preset-gke"), watch_failures=False) == [[], []]
