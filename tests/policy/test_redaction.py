"""No env value reaches a message, however the text around it is damaged."""

import json
import random

import pytest
import yaml

from podtailor.policy.catalog.objects import read_policy
from podtailor.policy.files.config import FileError, Source
from tests.engine.builders import decide, denial, on_primary, policy, task_pod

MARKER = "zq7hunter2xk"
VALUES = [
    "@",
    "x,@,@",
    "a: @",
    "a}], @: b",
    "k=@",
    "a\n@: b\n@: c",
    "it's @",
    'say "@"',
    "@" * 9,
    "a,port: @,@,@",
]
DAMAGE = [*"{}[],:'\"\n -#|>&*?", "", "", ": ", "\n  ", "]}", "}]"]


def fragment():
    env = [{"name": "TOKEN", "value": "PLANTED"}, {"name": "B", "value": "PLANTED"}]
    container = {"name": "primary", "env": env, "resources": {"limits": {"cpu": "1"}}}
    return {"spec": {"nodeSelector": {"a": "b"}, "containers": [container], "hostname": "h"}}


def damaged(value, chance):
    """`value` as text, with up to two slips in it, and then the marker in its env values."""
    text = chance.choice(
        [json.dumps(value), *(yaml.dump(value, default_flow_style=s, sort_keys=False) for s in (True, False))]
    )
    for _ in range(chance.randrange(3)):
        at = chance.choice([n for n, character in enumerate(text) if not character.isalnum()])
        text = text[:at] + chance.choice(DAMAGE) + text[at + chance.randrange(2) :]
    return text.replace("PLANTED", chance.choice(VALUES).replace("@", MARKER))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("override", fragment()),
        ("override", {"spec": json.dumps(fragment()["spec"]["containers"][0])}),
        ("tasks", {"*": {"override": fragment(), "cpu": "1"}}),
        ("tasks.mine", {"*": {"override": json.dumps(fragment())}}),
        ("on-retry", [{"memory": "1Gi"}, {"override": fragment()}]),
    ],
)
def test_a_damaged_annotation_never_shows_an_env_value(key, value):
    chance, denied = random.Random(key), 0
    for _ in range(400):
        text = damaged(value, chance)
        decision = decide(task_pod({key: text}))
        assert MARKER[:6] not in " ".join([decision.message, *decision.warnings]), text
        denied += bool(decision.problems)
    assert denied > 100


def test_a_damaged_policy_never_shows_an_env_value():
    chance, invalid = random.Random(1), 0
    for _ in range(600):
        text = damaged({"templates": {"t": fragment()}}, chance)
        try:
            specs = [document.value for document in Source("p.yaml", text.encode()).documents()]
            said = [str(problem) for spec in specs for problem in read_policy(policy(spec)).problems]
        except FileError as error:
            said = [str(error)]
        assert MARKER[:6] not in " ".join(said), text
        invalid += bool(said)
    assert invalid > 200


@pytest.mark.parametrize(
    ("override", "says"),
    [
        (
            "containers: [{name: job, env: [{name: A, value: x,hunter2,hunter2}]}]",
            "the key (hidden) is a duplicate",
        ),
        ("spec: 'containers: [{env: A=hunter2}]'", "spec: must be a mapping, not a single value"),
    ],
)
def test_the_denial_still_says_what_is_wrong(override, says):
    assert says in denial(task_pod({"override": override}))


def test_mistakes_beside_an_env_are_still_quoted():
    env = [{"name": "A", "value": "hunter2"}]
    override = on_primary(env=env, volumeMount=[], resources={"limits": {"memory": "16GB"}})
    message = denial(task_pod({"override": override | {"nodeSelector": {"env": "b c"}}}))
    assert all(part in message for part in ("volumeMount: is not a field", "'16GB'", "'b c'"))


@pytest.mark.parametrize("key", ["memory", "ephemeral-storage", "shm"])
def test_a_key_after_an_env_ends_it(key):
    entry = {"override": on_primary(env=[{"name": "A", "value": "hunter2"}]), key: "2GB"}
    assert "'2GB' is not a quantity" in denial(task_pod({"tasks": {"*": entry}}))
