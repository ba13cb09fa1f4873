"""`podtailor-flyte recover`: what it asks each Flyte for."""

import re

import pytest

MORE = ["*.train", "memory=64Gi"]
WRITTEN = '{"*.train":{"memory":"64Gi"}}'


def recover(sdk, *words, **state):
    return sdk(f"recover({words!r}, **{state!r})", "admin")


def test_it_repeats_the_launch_as_a_recovery_and_prints_the_new_execution(flytekit):
    status, out, err, created = recover(flytekit, "first", "-p", "vision", *MORE)
    assert (status, out) == (0, "second\n")
    assert re.fullmatch(
        r"It recovers first: \S+/projects/vision/domains/development/executions/second\n", err
    )
    first = {"project": "vision", "domain": "development", "name": "first"}
    assert created["spec"] == {
        "launchPlan": {"resourceType": "LAUNCH_PLAN", "name": "flows.flow"},
        "metadata": {"mode": "RECOVERED", "referenceExecution": first},
        "annotations": {"values": {"podtailor.io/tasks.recover": WRITTEN}},
        "labels": {"values": {"team": "vision"}},
        "maxParallelism": 7,
    }
    assert list(created["inputs"]["literals"]) == ["given"]


@pytest.mark.parametrize("sources", [["launch", "plan", "project"], ["plan", "project"], ["project"]])
def test_it_keeps_the_annotations_that_the_first_launch_had(new_flytekit, sources):
    *_, created = recover(new_flytekit, "first", *MORE, **{source: {source: "x"} for source in sources})
    assert created["spec"]["annotations"]["values"] == {
        sources[0]: "x",
        "podtailor.io/tasks.recover": WRITTEN,
    }


@pytest.mark.parametrize("key", ["tasks", "tasks.gpus", "tasks.recover", "tasks.zone"])
def test_its_settings_come_last_so_that_they_win(new_flytekit, key):
    *_, created = recover(new_flytekit, "first", *MORE, launch={f"podtailor.io/{key}": "{}"})
    annotations = created["spec"]["annotations"]["values"]
    assert [annotations[name] for name in sorted(annotations)] == ["{}", WRITTEN]


def test_it_fetches_inputs_that_are_given_by_url(flytekit):
    *_, created = flytekit(f"recover({['first', *MORE]}, url=stored_inputs())", "admin")
    assert list(created["inputs"]["literals"]) == ["given"]


def test_the_consoles_address_gives_the_project_and_domain(new_flytekit):
    address = "https://flyte.example/console/projects/speech/domains/production/executions/first?duration=all"
    *_, created = recover(new_flytekit, address, *MORE)
    assert (created["project"], created["domain"]) == ("speech", "production")


def test_a_glob_that_a_dynamic_may_match_only_warns(new_flytekit):
    status, _, err, _ = recover(new_flytekit, "first", "*.inner", "cpu=1", env=["_F_SS_C"])
    assert status == 0
    assert "warning: *.inner matches none" in err


@pytest.mark.parametrize(
    ("words", "state", "message"),
    [
        (["frist", *MORE], {}, "there is no execution frist in project flytesnacks, domain development"),
        (["first", *MORE], {"phase": "RUNNING"}, "first has not ended"),
        (["first", *MORE], {"phase": "SUCCEEDED"}, "nothing to recover"),
        (["first", *MORE], {"forbidden": True}, "you may not launch in this project"),
        (["first", *MORE], {"is_up": False}, "can't recover first through Flyte at 127.0.0.1:"),
        (["first", *MORE], {"url": "file:///gone.pb?signature=s3cr3t"}, "can't fetch the inputs of first"),
        (["first", "train", "gpu=1"], {"env": ["_F_SS_C"]}, "did you mean '*.train'?"),
        (["https://flyte.example/v2/domain/d/project/p/runs/r", *MORE], {}, "install podtailor-flyte[flyte]"),
        (["first", *MORE, "--flyte-config=no.yaml"], {}, "no.yaml: no such file"),
        (["first", "*.trian", "gpu=1"], {}, "*.trian matches none of the workflow's tasks (flows.train)"),
        (["first", "*.train", "memory=64GB"], {}, "write '64Gi'"),
    ],
)
def test_a_mistake_names_its_cause_and_launches_nothing(new_flytekit, words, state, message):
    status, out, err, created = recover(new_flytekit, *words, **state)
    assert (status, out, created) == (2, "", None)
    assert message in err
    assert "s3cr3t" not in err


def recover_run(flyte2, *words, **state):
    return flyte2(f"recover({words!r}, **{state!r})", "flyte2_service")


def test_on_flyte_2_it_reruns_with_the_first_launchs_settings_and_says_what_is_reused(flyte2):
    first = {"podtailor.io/tasks.zone": "{}"}
    paths = {"key": "_F_SYS_PATH", "value": "./src"}
    spec = {"annotations": {"values": first}, "envs": {"values": [paths]}}
    status, out, err, created = recover_run(flyte2, "first", *MORE, "*.later", "cpu=1", spec=spec)
    assert (status, out) == (0, "second\n")
    assert created["projectId"] == {"organization": "acme", "name": "vision", "domain": "staging"}
    assert created["taskSpec"]["taskTemplate"]["id"]["name"] == "work.flow"
    assert [each["name"] for each in created["inputs"]["literals"]] == ["x"]
    added = '{"*.train":{"memory":"64Gi"},"*.later":{"cpu":"1"}}'
    assert created["runSpec"]["annotations"]["values"] == first | {"podtailor.io/tasks.zone.1": added}
    assert created["runSpec"]["relation"]["relationType"] == "RELATION_TYPE_RECOVER"
    assert paths in created["runSpec"]["envs"]["values"]
    assert re.search(r"^warning: \*.later matches none .* never reached$", err, re.MULTILINE)
    assert "will reuse, from its cache: work.fetch\n" in err
    assert re.search(r"will run again .*: work.clean \(2 calls\)$", err)


def test_on_flyte_2_an_address_gives_the_project_and_an_overwritten_cache_is_not_reused(flyte2):
    address = "https://flyte.example/v2/domain/production/project/speech/runs/first?i=a4"
    _, _, err, created = recover_run(flyte2, address, *MORE, spec={"overwriteCache": True})
    assert created["projectId"] == {"organization": "acme", "name": "speech", "domain": "production"}
    assert "will reuse nothing" in err
    assert err.endswith("work.clean (2 calls), work.fetch\n")


@pytest.mark.parametrize(
    ("words", "state", "message"),
    [
        (["frist", *MORE], {}, "there is no run frist in project vision, domain staging"),
        (["first", *MORE], {"phase": "RUNNING"}, "first has not ended"),
        (["first", "train", "gpu=1"], {}, "did you mean '*.train'?"),
    ],
)
def test_on_flyte_2_a_mistake_names_its_cause_and_launches_nothing(flyte2, words, state, message):
    status, out, err, created = recover_run(flyte2, *words, **state)
    assert (status, out, created) == (2, "", None)
    assert message in err


def test_on_flyte_2_it_says_when_no_endpoint_is_configured(flyte2):
    status, _, err = flyte2(f"run({['recover', 'first', *MORE]}, {{}})", "command")
    assert status == 2
    assert "no Flyte endpoint is configured" in err
