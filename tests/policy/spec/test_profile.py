from datetime import date

import pytest

from podtailor.kube.names import label_value_fault
from podtailor.kube.quantity import parse_quantity
from podtailor.policy.spec.profile import Asked, ProfileKey, read_profile

SPEC = {"project": "vision", "domain": "production", "task": "train", "asked": {"cpu": 8, "memory": "64Gi"}}
KEY = ProfileKey("vision", "production", "train", "8_64Gi")


def read(**spec):
    return read_profile({"metadata": {"name": "train"}, "spec": SPEC | spec})


@pytest.mark.parametrize(
    ("cpu", "memory", "label"),
    [
        ("8", "64Gi", "8_64Gi"),
        ("8000m", "65536Mi", "8_64Gi"),
        ("8", "68719476736", "8_64Gi"),
        ("0.5", "1.5Gi", "500m_1536Mi"),
        ("1", "2e9", "1_2G"),
        ("1", "0.1Gi", "1_107374183"),
        (None, "1Gi", "0_1Gi"),
        ("2", None, "2_0"),
        ("-1", "0", "0_0"),
        ("99999999e30", "99999999e30", "9223372036854775807m_9223372036854775807"),
    ],
)
def test_a_size_has_one_label_however_it_is_spelt(cpu, memory, label):
    asked = Asked.of(cpu and parse_quantity(cpu), memory and parse_quantity(memory))
    assert asked.label == label
    assert label_value_fault(label) is None
    assert Asked.from_label(label) == asked


@pytest.mark.parametrize("value", ["", "8", "8_", "_64Gi", "8_64GB", "8_64Gi_1", "large"])
def test_other_text_is_not_a_size(value):
    assert Asked.from_label(value) is None


def test_the_slim_form_has_the_sizes_and_a_summary_of_the_runs():
    evidence = {"runs": 37, "largestPeak": "15975Mi", "lastRun": "2026-01-31", "history": ["a run"]}
    profile = read(requests={"cpu": 3, "memory": "90Gi"}, limits={"memory": "128Gi"}, evidence=evidence)
    amounts = profile.cpu_request, profile.memory_request, profile.memory_limit, profile.largest_peak
    assert [amount.text for amount in amounts] == ["3", "90Gi", "128Gi", "15975Mi"]
    assert (profile.key, profile.runs, profile.last_run, profile.problems) == (KEY, 37, date(2026, 1, 31), ())


@pytest.mark.parametrize(
    ("spec", "key", "words"),
    [
        ({"requests": {"memory": "2GB"}}, KEY, "spec.requests.memory: '2GB' is not a quantity"),
        ({"requests": {"cpu": 0}}, KEY, "spec.requests.cpu: is 0"),
        ({"requests": {"cpu": -1}}, KEY, "is negative"),
        ({"limits": {"cpu": 1}}, KEY, "spec.limits.cpu: is not a field"),
        ({"evidence": {"lastRun": "yesterday"}}, KEY, "is not a day"),
        ({"asked": {"memory": "lots"}}, None, "spec.asked.memory"),
        ({"task": None}, None, "spec.task: is required"),
    ],
)
def test_an_invalid_profile_has_its_problem_and_no_sizes(spec, key, words):
    profile = read(**{"limits": {"memory": "128Gi"}} | spec)
    [problem] = profile.problems
    assert words in str(problem)
    assert (profile.key, profile.memory_limit) == (key, None)


@pytest.mark.parametrize("spec", [None, [1], "text"])
def test_a_spec_that_is_no_mapping_is_invalid(spec):
    profile = read_profile({"metadata": {"name": "train"}, "spec": spec})
    assert profile.problems
    assert profile.key is None
