"""What a profile may and may not do to any pod. A failure names its seed."""

from collections import Counter

import pytest

from podtailor.engine.admit import admit
from podtailor.explain.record.rewind import rewind
from podtailor.kube.resources import amounts
from podtailor.policy.attempts import causes_of
from tests.engine.builders import container, data, settings_of
from tests.engine.generator import admitted_scenarios
from tests.engine.history_generator import ASKED, HistoryGenerator


def sizes(pod):
    limits = amounts(container(pod), "limits")
    requests = {**limits, **amounts(container(pod), "requests")}
    return {name: (requests.get(name, 0), limits[name]) for name in ("cpu", "memory")}


@pytest.fixture(scope="module")
def pairs():
    """Each generated pod's decision with its profile, and without it."""
    return [
        (seed, pod, objects, sized, admit(pod, settings_of(*objects[:-1])))
        for seed, pod, objects, sized in admitted_scenarios(HistoryGenerator)
        if objects[-1]["kind"] == "TaskProfile"
    ]


def test_a_profile_never_has_a_pod_denied_or_filed_under_another_size(pairs):
    for seed, _, objects, sized, plain in pairs:
        if not any(rule["name"] == "sized" for rule in objects[0]["spec"]["rules"]):  # it reads the result
            assert not sized.problems, seed
        if not sized.problems:
            assert sized.pod["metadata"]["labels"][ASKED] == plain.pod["metadata"]["labels"][ASKED], seed
    assert len(pairs) > 200


def test_a_profile_stays_within_its_bounds(pairs):
    seen = Counter()
    for seed, pod, _, sized, plain in pairs:
        for name, (request, limit) in () if sized.problems else sizes(sized.pod).items():
            own_request, own_limit = sizes(plain.pod)[name]
            assert limit >= own_limit, seed
            assert bool(limit) == bool(own_limit), seed
            assert own_request <= request * 4, seed
            assert request <= (limit or own_request), seed
            if name == "cpu":
                assert (request <= own_request, limit) == (True, own_limit), seed
            if causes_of(pod) or settings_of().gpu.in_use(sized.pod):
                assert request >= own_request, seed
            seen.update(
                lowered=request < own_request, raised=request > own_request, roomier=limit > own_limit
            )
    assert min(seen.values()) > 5, seen


def test_a_sized_pod_is_rewound_to_the_size_that_it_arrived_with(pairs):
    for seed, pod, _, sized, _ in pairs:
        rewound, gaps = rewind(data(sized.pod), settings_of().gpu)
        if not gaps:
            assert sizes(rewound) == sizes(pod), seed
            assert rewound["metadata"]["labels"] == pod["metadata"]["labels"], seed
