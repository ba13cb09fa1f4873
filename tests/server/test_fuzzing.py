"""Hypothesis against the quantity parser, the annotation reader and the review route.

The run is derandomized. FUZZ_EXAMPLES=50000 searches further, and at random.
"""

import base64
import json
import math
import os
import re
from fractions import Fraction

import jsonpatch
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks import extremes
from podtailor.engine.decision import Outcome
from podtailor.kube.quantity import QuantityError, parse_quantity
from podtailor.kube.schema import STRUCTS
from podtailor.policy.annotations.keys import SETTINGS
from podtailor.policy.catalog.catalog import Catalog
from podtailor.server.answers import Refusals, Reviewer, ReviewSummary, Route
from podtailor.server.review import BadReview, read_review
from tests.engine.builders import checked, cluster_policy, policy, settings_of, task_pod
from tests.engine.generator import scenario
from tests.server.reviews import review

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "0"))
fuzz = settings(
    max_examples=EXAMPLES or 200,
    derandomize=not EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

WORDS = [
    "",
    "a",
    "job",
    "primary",
    "default",
    "none",
    "0",
    "1",
    "-1",
    "1Gi",
    "$(a)",
    "gpu",
    "cpu",
    "In",
    "Exists",
]
words = st.sampled_from(WORDS)
scalars = st.none() | st.booleans() | st.integers(-(2**65), 2**65) | st.floats() | words | st.text(max_size=6)
junk = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2)
)


@st.composite
def shaped(draw, kind):
    """Mostly of that kind in the pod schema, so that it gets past the first check."""
    if draw(st.integers(0, 30)) == 30:
        return draw(junk)
    if kind.startswith("[]"):
        return draw(st.lists(shaped(kind[2:]), max_size=2))
    if kind.startswith("{}"):
        return draw(st.dictionaries(words, shaped(kind[2:]), max_size=2))
    if kind not in STRUCTS:
        return draw({"boolean": st.booleans(), "integer": st.integers(-1, 100)}.get(kind, words))
    fields = STRUCTS[kind]["fields"]
    names = draw(st.lists(st.sampled_from(sorted(fields)), max_size=3)) if fields else []
    return {name: draw(shaped(fields[name])) for name in (*STRUCTS[kind]["required"], *names)}


@fuzz
@given(st.text("0123456789.+-eEimkKMGun_ ", max_size=12) | st.text(max_size=70))
def test_any_text_is_an_exact_quantity_or_a_clear_error(text):
    try:
        amount = parse_quantity(text)
    except QuantityError:
        assert not re.fullmatch(r"[0-9]{1,64}", text)
        return
    number, suffix = re.fullmatch(r"(.*?[0-9.])([a-zA-Z]*)", text).groups()
    scale = {"": 1, "n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000)}
    scale |= {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
    scale |= {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
    exact = abs(Fraction(number)) * scale[suffix]
    assert abs(amount.milli) == math.ceil((min(exact, 2**63 - 1) if "i" in suffix else exact) * 1000)


OPEN = settings_of(cluster_policy({"guardrails": {"allowedFields": ["spec"], "maxResources": {"cpu": 64}}}))
YAML_TOKENS = [
    *"{}[],:-&*!|>'\"#?%\n\t",
    ": ",
    "- ",
    "<<: ",
    "&a ",
    "*a",
    "---",
    "!!binary ",
    "\\ud800",
    *WORDS,
]
YAML_TOKENS += ["containers", "name", "nodeSelector", "override", "_", "0x", "1e999", "\x85", "\ufeff"]
fragments = shaped("PodSpec") | st.fixed_dictionaries(
    {"containers": st.lists(shaped("Container"), max_size=2)}
)
annotation_texts = (
    st.lists(st.sampled_from(YAML_TOKENS), max_size=14).map("".join)
    | st.text(max_size=20)
    | fragments.map(json.dumps)
    | fragments.map(yaml.safe_dump)
    | st.dictionaries(
        st.text("*a[]!-?", max_size=5), st.dictionaries(st.sampled_from([*SETTINGS]), junk)
    ).map(json.dumps)
)


@fuzz
@given(st.sampled_from(["override", "override", "override", "tasks", "applied", *SETTINGS]), annotation_texts)
def test_any_annotation_is_applied_for_good_or_denied(key, text):
    decision = checked(task_pod({key: text, "shm": "1Gi"} if key != "shm" else {key: text}), OPEN)
    assert decision.outcome is not Outcome.FAILED
    assert decision.message.isprintable()
    json.dumps(decision.pod, allow_nan=False, ensure_ascii=False).encode()


def places(value):
    """Every (holder, key) inside a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def answer(objects, body, route="mutate"):
    catalog = Catalog()
    for obj in objects:
        catalog.put(obj)
    reviewer, sent = Reviewer(Route(route), Refusals(holds=True)), read_review(body)
    found = reviewer.summarize(sent)
    if isinstance(found, ReviewSummary):
        found = reviewer.decide(sent, catalog.settings_for(found.namespace, found.outline))
    return json.loads(found.body)["response"]


@fuzz
@given(st.integers(0, 500), st.integers(0, 10_000), junk)
def test_a_review_with_any_one_value_replaced_is_answered_or_refused_but_is_no_crash(seed, where, value):
    pod, policies = scenario(seed)
    sent = review(pod)
    found = list(places(sent))
    holder, key = found[where % len(found)]
    holder[key] = value
    try:
        response = answer(policies, json.dumps(sent).encode())
    except BadReview:
        return
    assert response["allowed"] or response["status"]["code"] == 403, response
    jsonpatch.apply_patch(sent["request"]["object"], base64.b64decode(response.get("patch", "W10=")).decode())


@fuzz
@given(st.integers(0, 500), st.integers(0, 10_000), junk)
def test_a_policy_with_any_one_value_replaced_gets_a_verdict(seed, where, value):
    written = scenario(seed)[1][seed % 2]
    found = list(places(written["spec"]))
    holder, key = found[where % len(found)]
    holder[key] = value
    try:
        response = answer([], json.dumps(review(written)).encode(), "validate")
    except BadReview:
        return
    assert response["allowed"] or response["status"]["details"]["causes"]


BEYOND = [case for case in extremes.beyond() if case[2] not in ("8 MiB", "64 levels")]


@pytest.mark.parametrize(("body", "says"), [case[1:] for case in BEYOND], ids=[case[0] for case in BEYOND])
def test_a_pod_beyond_a_limit_is_denied(body, says):
    status = answer([policy(extremes.POLICY, namespace=extremes.NAMESPACE)], body)["status"]
    assert (status["code"], says in status["message"]) == (403, True)
