"""Rewinding gives back the pod that arrived, or says what it can't."""

import json

import pytest

from podtailor.engine.admit import admit
from podtailor.explain.record.comparison import differences
from podtailor.explain.record.provenance import fields_of
from podtailor.explain.record.reader import read_layer, read_path
from podtailor.explain.record.rewind import rewind
from podtailor.kube.placement import Placement
from podtailor.kube.tree import show_field
from tests.engine.builders import cluster_policy, data, on_primary, settings_of, task_pod, terms
from tests.engine.generator import scenario
from tests.support.jobs import operator_pods, ray_job

APPLIED = "podtailor.io/applied"
GPU = settings_of().gpu


def as_sent(pod):
    """With sorted keys, as from an API server."""
    return json.loads(json.dumps(pod, sort_keys=True))


@pytest.fixture(scope="module")
def allowed():
    found = []
    for seed in range(400):
        pod, policies = scenario(seed)
        pod = as_sent(pod)
        decision = admit(pod, settings := settings_of(*policies))
        if not decision.problems:
            found.append((seed, pod, settings, decision))
    return found


def stored(pod, **policy):
    decision = admit(pod, settings_of(cluster_policy(policy)))
    assert not decision.problems, decision.message
    return data(decision.pod)


def test_every_path_and_layer_of_a_ledger_is_read_back_from_its_text(allowed):
    fields = {(path, field.layer.id) for *_, decision in allowed for path, field in decision.fields.items()}
    assert len(fields) > 200
    for path, layer in fields:
        assert (read_path(show_field(path)), read_layer(str(layer))) == (path, layer)


@pytest.mark.parametrize("text", ["", "spec.", "[x]", "spec.containers[a", "spec..a", "a b", "spec.x[y]"])
def test_text_that_is_no_path_is_kept_as_it_is(text):
    assert read_path(text) == (text,)


def test_a_pod_that_is_rewound_in_full_has_the_fields_that_it_arrived_with(allowed):
    def fields(pod):
        return {path: value for path, value in fields_of(pod) if value}

    whole = 0
    for seed, pod, settings, decision in allowed:
        rewound, gaps = rewind(data(decision.pod), settings.gpu)
        # A record doesn't list an alternative term that was dropped because it could no longer match.
        if not gaps and len(Placement.read(pod).terms) == 1:
            whole += 1
            assert fields(rewound) == fields(pod), seed
            assert list(differences(decision.pod, admit(as_sent(rewound), settings))) == [], seed
    assert whole > len(allowed) // 2


def test_growth_and_its_note_are_undone():
    env = [{"name": "FLYTE_ATTEMPT_NUMBER", "value": "2"}]
    pod = task_pod(job={"env": env, "resources": {"requests": {"memory": "1Gi"}}})
    grown = stored(pod, rules=[{"name": "grow", "growOnRetry": {"memory": {"factor": 2, "max": "1Ti"}}}])
    assert grown["spec"]["containers"][0]["resources"]["requests"] == {"memory": "4Gi"}
    assert rewind(grown, GPU) == (pod, [])


@pytest.mark.parametrize(
    ("pod", "override", "gap"),
    [
        (
            task_pod(job={"env": [{"name": "A", "value": "secret"}]}),
            on_primary(env=[{"name": "A", "value": "b"}]),
            "spec.containers[job].env[A] had a value that records hide",
        ),
        (
            task_pod(spec=terms({"zone": ("In", ["1"])}, {"zone": ("In", ["2"])})),
            {"nodeSelector": {"zone": "3"}},
            "[zone] is recorded in words that don't give the terms back",
        ),
        (task_pod(job={"args": ["x" * 5000]}), on_primary(args=["y"]), "args had a value too long"),
    ],
)
def test_what_a_record_can_not_give_back_is_named_and_left(pod, override, gap):
    tailored = stored(pod, rules=[{"name": "r", "override": override}])
    rewound, gaps = rewind(tailored, GPU)
    assert gap in gaps[-1]
    assert rewound["spec"]["containers"] == tailored["spec"]["containers"]


@pytest.mark.parametrize(
    ("record", "gap"),
    [
        ("[1", "can't be read"),
        ({"truncated": True}, "truncated"),
        ({"changes": {"x": {"spec": None}}}, "no field of this pod"),
        ({"changes": {"x": {"spec.containers[job].image.a": 1}}}, "no field of this pod"),
        ({"changes": {"x": {"spec.containers[job]": None}}}, "no sound pod"),
        ({"changes": {"x": {"spec.containers[job].resources.limits.cpu": "lots"}}}, "no sound pod"),
    ],
)
def test_a_damaged_or_forged_record_leaves_the_pod_as_it_is(record, gap):
    text = record if isinstance(record, str) else json.dumps({"version": 1, **record})
    rewound, [said] = rewind(task_pod(annotations={APPLIED: text}), GPU)
    assert gap in said
    assert rewound == task_pod()


def test_a_job_gets_back_its_templates_and_the_sizes_that_it_restates():
    job = ray_job({"cpu": "8"})
    [group] = job["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    group["rayStartParams"]["num-cpus"] = "2"
    group["template"]["spec"]["containers"][0]["resources"] = {
        "limits": {"cpu": "2"},
        "requests": {"cpu": "2"},
    }
    tailored = stored(job)
    assert tailored["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["rayStartParams"] == {"num-cpus": "8"}
    assert rewind(tailored, GPU) == (job, [])

    for pod in operator_pods(tailored).values():
        assert rewind(pod, GPU) == (pod, ["it keeps what its job was given, so rewind the job instead"])
