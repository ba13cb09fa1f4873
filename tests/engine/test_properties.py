"""What must hold for any pod and any layers. A failure names its seed."""

import itertools
from collections import Counter

import pytest

from podtailor.engine.decision import Outcome
from podtailor.engine.draft import Draft
from podtailor.engine.pipeline import run_pass
from podtailor.engine.request import Request
from podtailor.kube.placement import TERMS_PATH
from podtailor.kube.tree import dig, show_path
from tests.engine.builders import checked, data, policy, record, settings_of, task_pod
from tests.engine.device_generator import DeviceGenerator
from tests.engine.generator import NODE_LABELS, Generator, admitted_scenarios, scenario
from tests.engine.history_generator import HistoryGenerator
from tests.engine.retry_generator import RetryGenerator

KINDS = [Generator, DeviceGenerator, RetryGenerator, HistoryGenerator]


@pytest.fixture(scope="module", params=KINDS)
def admitted(request):
    return admitted_scenarios(request.param)


def test_most_generated_pods_are_patched_and_none_fails(admitted):
    outcomes = Counter(decision.outcome for *_, decision in admitted)
    assert outcomes[Outcome.PATCHED] > len(admitted) / 2
    assert outcomes[Outcome.DENIED]
    assert not outcomes[Outcome.FAILED]


def test_unknown_fields_survive(admitted):
    for seed, pod, _, decision in admitted:
        job = next(found for found in decision.pod["spec"]["containers"] if found["name"] == "job")
        assert decision.pod["spec"]["futureKnob"] == pod["spec"]["futureKnob"], seed
        assert job["futureField"] == [1.5, True], seed
        assert decision.pod["metadata"]["managedFields"] == pod["metadata"]["managedFields"], seed


def differences(before, after, path=()):
    """The paths that differ, down to the first list that isn't of containers."""
    if before == after:
        return
    if path[-1:] in (("containers",), ("initContainers",)):
        before, after = ({f"[{c['name']}]": c for c in listed or ()} for listed in (before, after))
    if isinstance(before or after, dict):
        for key in {*(before or {}), *(after or {})}:
            yield from differences((before or {}).get(key), (after or {}).get(key), (*path, key))
    else:
        yield path


def test_every_change_has_a_layer_in_the_ledger_and_a_line_in_the_record(admitted):
    for seed, pod, _, decision in admitted:
        for path in differences(pod, decision.pod):
            if path[-1] in ("podtailor.io/applied", "name") or path == TERMS_PATH:
                continue
            assert any(field[: len(path)] == path for field in decision.fields), (seed, path)
            written = record(decision.pod)
            named = [name for fields in written["changes"].values() for name in fields]
            assert written.get("truncated") or any(n.startswith(show_path(path)) for n in named), (seed, path)


@pytest.mark.parametrize("kind", KINDS)
def test_an_audit_changes_nothing_but_its_record(kind):
    for seed in range(60):
        pod, policies = scenario(seed, kind=kind)
        decision = checked(pod, settings_of(*policies), audit=True)
        assert decision.outcome is Outcome.ALLOWED, seed
        assert set(differences(pod, decision.pod)) <= {("metadata", "annotations", "podtailor.io/applied")}


# Placement, against a reading of the rules that shares no code with the engine.

NODES = [
    {key: value for key, value in zip(NODE_LABELS, values, strict=True) if value}
    for values in itertools.product(*([None, "7", "0", *known] for known in NODE_LABELS.values()))
]


def holds(expression, node):
    value, values = node.get(expression["key"]), expression.get("values", [])
    return {
        "In": lambda: value in values,
        "NotIn": lambda: value not in values,
        "Exists": lambda: value is not None,
        "DoesNotExist": lambda: value is None,
        "Gt": lambda: value is not None and int(value) > int(values[0]),
        "Lt": lambda: value is not None and int(value) < int(values[0]),
    }[expression["operator"]]()


def alternatives(spec):
    selected = [{"key": k, "operator": "In", "values": [v]} for k, v in spec.get("nodeSelector", {}).items()]
    written = dig({"spec": spec}, TERMS_PATH) or [{"matchExpressions": []}]
    return [selected + term["matchExpressions"] for term in written]


def fits(spec, node, ignoring=()):
    return any(all(holds(e, node) for e in term if e["key"] not in ignoring) for term in alternatives(spec))


def keys_of(spec):
    named = {expression["key"] for term in alternatives(spec) for expression in term}
    return named | set(spec.get("remove", {}).get("nodeLabels", ()))


def test_merged_placement_selects_exactly_the_nodes_that_the_rules_do():
    outcomes = Counter()
    for seed in range(500):
        generator = Generator(seed)
        layers = template, own, rule, override = [generator.placement() for _ in range(4)]
        if generator.random() < 0.3:
            override["remove"] = {"nodeLabels": generator.several(NODE_LABELS)}
        enforced = generator.placement() if generator.random() < 0.5 else {}
        expected = [
            node
            for node in NODES
            if fits(enforced, node)
            and all(
                fits(layer, node, ignoring={key for higher in layers[place + 1 :] for key in keys_of(higher)})
                for place, layer in enumerate(layers)
            )
        ]
        rules = [{"name": "r", "override": rule, "enforce": enforced}]
        pod = task_pod({"template": "t", "override": override}, spec=data(own))
        draft = Draft(Request(pod, settings_of(policy({"templates": {"t": template}, "rules": rules}))))
        run_pass(draft)
        outcomes[bool(draft.problems)] += 1
        selected = [] if draft.problems else [node for node in NODES if fits(draft.pod["spec"], node)]
        assert selected == expected, seed
        assert expected or draft.problems or draft.pod is draft.original, seed
    assert outcomes[True] > 20
    assert outcomes[False] > 300


def test_no_pod_fits_a_node_that_the_clusters_enforce_rules_out(admitted):
    judged = 0
    for seed, _, policies, decision in admitted:
        for rule in () if decision.problems else policies[0]["spec"]["rules"]:
            enforced = dig(rule, ("enforce", "spec")) or {}
            if not rule.get("when") and keys_of(enforced):
                # Labels that NODES lack would keep the pod off all of them, and prove nothing.
                others = keys_of(decision.pod["spec"]) - NODE_LABELS.keys()
                reached = [node for node in NODES if fits(decision.pod["spec"], node, others)]
                assert all(fits(enforced, node) for node in reached), seed
                judged += bool(reached)
    assert judged > 2
