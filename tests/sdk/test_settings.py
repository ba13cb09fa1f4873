"""The keywords, the launch helper, and that both stay in step with the webhook."""

import json
import re
import subprocess
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from uv import find_uv_bin

from podtailor.kube.failures import Cause
from podtailor.policy.annotations import entries as annotation_entries
from podtailor.policy.annotations import keys
from podtailor.policy.annotations import reading as webhook
from podtailor.policy.annotations import values as annotation_values
from podtailor.policy.flyte import task_names
from podtailor_flyte import (
    Settings,
    TailorError,
    _launch,
    _settings,
    _task_checks,
    _values,
    launch_annotations,
    tailor,
)
from podtailor_flyte._cli.preview import attempts
from tests.sdk.environments import ROOT
from tests.sdk.sdks import EXAMPLES, SOURCE, offline


def read_by_webhook(annotations):
    return webhook.read_pod_annotations(annotations, lambda: {"flows.train"})


def test_there_is_one_keyword_for_each_annotation_that_the_webhook_reads():
    keywords = {keys.field_name(key) for key in keys.AUTHOR_KEYS if key != "tasks"}
    assert set(Settings.__annotations__) == set(_settings._ENCODERS) == keywords


def test_the_keywords_that_size_a_pod_are_the_webhooks():
    assert set(_task_checks.SIZES) == {key for key, setting in keys.SETTINGS.items() if setting.is_size}


def test_the_previews_causes_of_failure_are_the_webhooks():
    assert {*attempts.CAUSES, "Unknown"} == set(Cause)


def test_the_limits_are_the_webhooks():
    assert _settings.MAX_ANNOTATION_BYTES == webhook.MAX_BYTES
    assert _settings.MAX_RETRY_STEPS == annotation_entries.MAX_RETRY_STEPS
    assert _launch.MAX_ENTRIES == annotation_entries.MAX_ENTRIES
    assert _values.MAX_TEMPLATES == annotation_values.MAX_TEMPLATES
    assert _values.MAX_ACCELERATORS == annotation_values.MAX_ACCELERATORS


@pytest.mark.parametrize(
    "task",
    [
        "a.train",
        "a.train-pt0123abcd",
        "a.b.map_my_task-pt0123abcd_9f-arraynode",
        "map_x_1-arraynode-pt0123abcd",
    ],
)
def test_a_task_has_the_names_that_the_webhook_gives_it(task):
    assert _launch.names_of(task) == task_names({"metadata": {"labels": {"task-name": task}}}, None)


numbers = st.from_regex(r"\+?[0-9]{0,3}\.?[0-9]{0,3}", fullmatch=True)
units = st.from_regex(r"[numkKMGTPE]?i?B?|[eE][+-]?(3|30|31|1\.5)", fullmatch=True)


@pytest.mark.parametrize("key", ["cpu", "memory", "ephemeral-storage", "shm"])
@given(text=st.builds(str.__add__, numbers, units) | st.text("0123456789.eEGi", max_size=5))
@example(text="-1")
@example(text="1048575")
@example(text="1024Ki")
@example(text="0.0Gi")
@example(text="0." + "0" * 61 + "1")
@example(text="0." + "0" * 62 + "1")
@hypothesis_settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
def test_a_quantity_passes_here_exactly_when_the_webhook_reads_it(key, text):
    problems = read_by_webhook({f"podtailor.io/{key}": text}).problems
    try:
        _settings.encode({key.replace("-", "_"): text})
    except TailorError:
        assert problems
    else:
        assert not problems


def test_the_webhook_reads_every_setting_of_a_launch_annotation():
    settings = {
        "template": ["a", "b"],
        "override_template": "c, d",
        "override": {"nodeSelector": {"disk": "ssd"}},
        "accelerator": "a100",
        "cpu": 0.5,
        "memory": "1Gi",
        "ephemeral_storage": 2**20,
        "keep_size": True,
        "gpu": 4.0,
        "shm": "2Gi",
        "primary_container": "work",
        "explicit_resources": ["cpu", "nvidia.com/gpu"],
    }
    asks = read_by_webhook(launch_annotations({"*.train": settings, "*.other": {"gpu": 1}}))
    assert not asks.problems
    assert len(asks.sources) == len(settings)
    assert (asks.template, asks.override_template) == (("a", "b"), ("c", "d"))
    assert (asks.cpu.milli, asks.gpu.text) == (500, "4")


def test_launch_entries_keep_their_order_since_the_later_wins():
    annotations = launch_annotations({"flows.*": {"gpu": 1}, "*": {"gpu": 2, "cpu": None}})
    assert read_by_webhook(annotations).gpu.text == "2"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": "16GB"}, "memory: '16GB' is not a Kubernetes quantity; write '16Gi'"),
        ({"cpu": -1}, "cpu: -1 is not a Kubernetes quantity of 0 or more"),
        ({"cpu": True}, "cpu: True is not"),
        ({"cpu": float("nan")}, "cpu: nan is not"),
        ({"shm": 0}, "no limit at all"),
        ({"gpu": 0.5}, "gpu: 0.5 is not a whole number"),
        ({"gpu": "A100:4"}, "use accelerator="),
        ({"gpus": 1}, "gpus: no such setting; did you mean gpu?"),
        ({"disk": "1Gi"}, "disk: no such setting; did you mean ephemeral_storage?"),
        ({"retries": 1}, "write task.override(retries=...) on Flyte 2, or .with_overrides(retries=...)"),
        ({"resources": {}}, "give cpu=, memory="),
        ({"tolerations": []}, "override={'tolerations': ...}"),
        ({"zone": "a"}, "zone: no such setting; the settings are template, "),
        ({"memory": 64}, "memory: 64 is less than 1Mi; did you mean 64Gi?"),
        ({"memory": "0.5Mi"}, "did you mean 0.5Gi?"),
        ({"ephemeral_storage": "512m"}, "did you mean 512Mi?"),
        ({"keep_size": 1}, "keep_size: 1 is neither True nor False"),
        ({"template": ""}, "template: '' is not a name"),
        ({"template": []}, "names nothing"),
        ({"template": list("abcdefghi")}, "at most 8 templates"),
        ({"template": ["a", "+b"]}, "write one before the first name"),
        ({"template": "+"}, "stray '+'"),
        ({"accelerator": [object]}, "is not a name"),
        ({"accelerator": list("abcdefghi")}, "at most 8 accelerators"),
        ({"roles": ["head"]}, "roles: give a dict of roles"),
        ({"roles": {"gpu": 4}}, "roles: gpu: give a dict of settings"),
        ({"roles": {"head": {"memory": "1GB"}}}, "roles: head: memory: '1GB'"),
        ({"roles": {"head": {"roles": {}}}}, "roles: head: can't hold roles"),
        ({"on_retry": {"memory": "1Gi"}}, "on_retry: give a list"),
        ({"on_retry": [{}] * 9}, "at most 8 steps"),
        ({"on_retry": [{}, {"gpus": 1}]}, "on_retry: step 2: gpus: no such setting"),
        ({"on_retry": [{"roles": {}}]}, "step 1: can't hold roles; nest them as roles, then on_retry"),
        ({"explicit_resources": "cpus"}, "'cpus' is not a resource"),
        ({"override": "large"}, "goes in override_template="),
        ({"override": {"nodeSelector": {"a": {1}}}}, "a set is not part of a pod"),
    ],
)
def test_a_mistake_names_its_keyword_and_the_fix(settings, message):
    with pytest.raises(TailorError, match=re.escape(message)):
        tailor(object(), **settings)


def test_every_mistake_is_reported_at_once():
    with pytest.raises(TailorError, match=r"cpu: 'lots'.*\ngpu: -1"):
        tailor(object(), cpu="lots", gpu=-1)


def test_a_function_with_no_decorator_is_refused():
    with pytest.raises(TailorError, match="takes a Flyte task, not a function"):
        tailor(lambda: None, cpu=1)


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ({}, "1 to 64 entries"),
        ({str(index): {} for index in range(65)}, "1 to 64 entries"),
        ({"gpu": 4}, "gpu: give a dict of settings"),
        ({7: {"gpu": 4}}, "a key is a task or a glob"),
        ({"*.train": {"memory": "1GB"}}, "*.train: memory: '1GB'"),
        (
            {"*": {"override": {"nodeSelector": {"a": "x" * 33000}}}},
            "move the override into a named template",
        ),
    ],
)
def test_a_bad_launch_entry_is_refused(tasks, message):
    with pytest.raises(TailorError, match=re.escape(message)):
        launch_annotations(tasks)


def test_a_key_is_a_suffix_of_the_annotations_name():
    assert launch_annotations({"*": {"template": "+a"}}, key="gpus") == {
        "podtailor.io/tasks.gpus": '{"*":{"template":"+a"}}'
    }


@pytest.mark.parametrize("key", ["", "a/b", "gpus-", "x" * 58, 7])
def test_a_key_that_kubernetes_would_refuse_is_refused(key):
    with pytest.raises(TailorError, match="can't end an annotation's name"):
        launch_annotations({"*": {"gpu": 1}}, key=key)


def command(tmp_path, *words):
    line = [sys.executable, "-m", "podtailor_flyte", *words]
    return subprocess.run(line, env=offline(tmp_path), capture_output=True, text=True)


def test_pyflyte_run_reads_what_the_command_prints(flytekit, tmp_path):
    done = command(tmp_path, "*.train", "gpu=4", 'override={"nodeSelector": {"a": "b"}}', "*.x", "cpu=1")
    option = "next(each for each in RunLevelParams.options() if '--annotations' in each.opts)"
    parsed = flytekit(
        f"{option}.callback(None, None, [{done.stdout!r}])", "flytekit.clis.sdk_in_container.run"
    )
    assert json.loads(parsed["podtailor.io/tasks"]) == {
        "*.train": {"gpu": "4", "override": '{"nodeSelector":{"a":"b"}}'},
        "*.x": {"cpu": "1"},
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "usage:"),
        (["gpu=4"], "put a glob"),
        (["a.train", "b.train", "gpu=4"], "quote a glob"),
        (["*", "memory=1GB"], "write '1Gi'"),
        (["*", "override={"], "give JSON"),
        (["*", "on-retry=memory=8Gi"], "give JSON, as in on_retry='[{"),
        (["*", "gpu=1", "--key", "a/b"], "can't end an annotation's name"),
        (["preview", "flows.py", "flow"], "needs the package flytekit"),
    ],
)
def test_the_command_refuses_bad_words(tmp_path, words, message):
    done = command(tmp_path, *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_command_takes_a_key_and_nested_settings(tmp_path):
    done = command(
        tmp_path, "*", "accelerator=h100,l4", "--key=gpus", 'roles={"head": {"on-retry": [{"cpu": 2}]}}'
    )
    entry = '{"accelerator":"h100,l4","roles":{"head":{"on-retry":[{"cpu":"2"}]}}}'
    assert done.stdout == f'podtailor.io/tasks.gpus={{"*":{entry}}}\n'


def test_the_command_suggests_a_glob_for_a_bare_name(tmp_path):
    done = command(tmp_path, "train", "keep_size=True")
    assert done.stdout == 'podtailor.io/tasks={"train":{"keep-size":"true"}}\n'
    assert "did you mean '*.train'?" in done.stderr


def test_a_task_may_have_a_commands_name(tmp_path):
    assert command(tmp_path, "preview", "gpu=1").stdout == 'podtailor.io/tasks={"preview":{"gpu":"1"}}\n'


def test_the_wheel_is_typed_and_works_with_nothing_else_installed(tmp_path):
    subprocess.run([find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", tmp_path, SOURCE], check=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as files:
        assert "podtailor_flyte/py.typed" in files.namelist()
        [metadata] = [files.read(name).decode() for name in files.namelist() if name.endswith("/METADATA")]
        [scripts] = [files.read(name).decode() for name in files.namelist() if "entry_points" in name]
    assert "podtailor-flyte = podtailor_flyte._cli.main:main" in scripts
    assert all("extra ==" in line for line in metadata.splitlines() if line.startswith("Requires-Dist"))
    bare = [sys.executable, "-S", "-m", "podtailor_flyte", "*", "gpu=1"]
    printed = subprocess.check_output(bare, env={"PYTHONPATH": str(wheel)}, cwd=tmp_path, text=True)
    assert printed == 'podtailor.io/tasks={"*":{"gpu":"1"}}\n'


@pytest.mark.parametrize("page", ["docs/guides/authors.md", "sdk/README.md"])
def test_the_python_in_the_docs_comes_from_the_examples(page):
    examples = "".join(path.read_text() for path in EXAMPLES.glob("*.py"))
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    for part in (part for block in blocks for part in block.split("\n\n\n")):
        assert part in examples
