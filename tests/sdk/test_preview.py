"""`podtailor-flyte preview`, with real flytekit and the real `podtailor` command."""

import json
import re
import textwrap

import pytest
import yaml

from tests.sdk.environments import ROOT
from tests.sdk.sdks import EXAMPLES, INSIDE
from tests.support.server import PODTAILOR

POLICY = {
    "apiVersion": "podtailor.io/v1alpha1",
    "kind": "ClusterTailorPolicy",
    "metadata": {"name": "platform"},
    "spec": {
        "platformDefaults": {"cpu": "500m", "memory": "1Gi"},
        "guardrails": {"maxResources": {"memory": "200Gi"}},
        "templates": {"ssd": {"nodeSelector": {"disk": "ssd"}}},
        "accelerators": {
            name: {"fragment": {"nodeSelector": {"example.com/model": name}}}
            for name in ("h100", "a100-80gb", "l4")
        },
    },
}
FLOW = EXAMPLES / "flows.py", "flow"
SHOWN = r"\$ podtailor-flyte preview flows.py flow (.*) --live\n([^`]*)"
HEADER = "from flytekit import *\nfrom podtailor_flyte import *\n"


@pytest.fixture
def preview(new_flytekit, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(yaml.safe_dump(POLICY))

    def run(*words, sdk=new_flytekit, columns=None, path=PODTAILOR.parent, config=f"--config={policy}"):
        words = ["preview", *map(str, words), config]
        env = {"PATH": str(path), "COLUMNS": str(columns or 20), "NO_COLOR": "1", "TERM": "dumb"}
        return sdk(f"run({words}, {env}, {bool(columns)})", "command")

    return run


@pytest.fixture
def report(preview):
    def run(*words, **options):
        status, out, err = preview(*words, "-o", "json", **options)
        assert out, err
        found = json.loads(out)
        assert status == (0 if found["allowed"] else 1)
        return found | {task["task"]: task["attempts"] for task in found["tasks"]}

    return run


@pytest.fixture
def write(tmp_path):
    def file(code, name="mine.py"):
        (tmp_path / name).write_text(HEADER + textwrap.dedent(code))
        return tmp_path / name

    return file


def test_it_gives_each_tasks_size_gpus_placement_and_retry_steps(report, flytekit):
    found = report(*FLOW, "*.train", "gpu=4", "accelerator=l4", "*.evaluate", "cpu=2", sdk=flytekit)
    ladder = [(each["attempt"], each["pods"][0]["limits"]["memory"]) for each in found["flows.prepare"]]
    assert ladder == [(1, "4Gi"), (2, "32Gi"), (3, "128Gi")]
    size = {"cpu": "4", "memory": "16Gi", "nvidia.com/gpu": "4"}
    assert found["flows.train"][0]["pods"] == [
        {
            "role": "task",
            "requests": size,
            "limits": size,
            "gpus": {"nvidia.com/gpu": "4"},
            "shm": "8Gi",
            "placement": "example.com/model=l4",
        }
    ]
    assert found["flows.sweep"][0]["pods"][0]["requests"] == POLICY["spec"]["platformDefaults"]
    assert found["unmatchedGlobs"] == ["*.evaluate"]
    assert found["unseen"][0] == "the tasks that the dynamic flows.sweep calls"


def test_the_table_in_the_authors_page_is_what_a_terminal_shows(preview):
    command, shown = re.search(SHOWN, (ROOT / "docs/guides/authors.md").read_text()).groups()
    status, out, _ = preview(*FLOW, *command.replace("'", "").split(), columns=80)
    assert (status, out) == (0, shown)


def test_the_readme_shows_the_start_of_what_a_terminal_shows(preview):
    command, shown = re.search(SHOWN, (ROOT / "README.md").read_text()).groups()
    _, out, _ = preview(*FLOW, *command.replace("'", "").split(), columns=80)
    assert out.partition("\n\n")[0] + "\n" == shown


def test_a_denial_of_a_later_attempt_fails_the_preview_and_stays_on_one_line_in_a_pipe(preview):
    status, out, _ = preview(*FLOW, "*.prepare", 'on_retry=[{}, {"memory": "1Ti"}]')
    assert status == 1
    assert re.search(r"^  attempt 3 +denied$", out, re.MULTILINE)
    assert "attempt 2" not in out
    assert re.search(r"^Denied: +flows.prepare, attempt 3: .*1Ti.*200Gi", out, re.MULTILINE)


def test_a_job_is_shown_by_role_and_denied_by_role(report):
    words = "*.ray", "gpu=8", 'roles={"head": {"gpu": 0}}', "*.mpi", 'roles={"launcher": {"template": "hdd"}}'
    found = report(INSIDE / "shapes.py", "every_shape", *words)
    gpus = {pod["role"]: pod["gpus"].get("nvidia.com/gpu") for pod in found["shapes.ray"][0]["pods"]}
    assert gpus == {"head": None, "worker/w": "8", "submitter": "1"}
    assert re.search("launcher.*there is no template 'hdd'", found["shapes.mpi"][0]["message"])


def test_sizing_spark_at_launch_is_denied(report):
    found = report(INSIDE / "operator_flows.py", "spark", "*", "memory=8Gi")
    assert "sizeOperatorPods" in found["operator_flows.spark"][0]["message"]


def test_a_launch_plans_settings_count_until_a_launch_replaces_them(report):
    planned = report(EXAMPLES / "calls.py", "on_h100")
    assert planned["calls.train"][0]["pods"][0]["gpus"] == {"nvidia.com/gpu": "8"}
    assert not planned["warnings"]
    launched = report(EXAMPLES / "calls.py", "pipeline_on_h100", "*.embed", "cpu=2")
    assert launched["calls.train"][0]["pods"][0]["gpus"] == {}
    assert "launch plan pipeline_on_h100 are lost" in launched["warnings"][0]


def test_it_sees_into_branches_and_maps_and_names_what_it_can_not(report, write):
    found = report(
        write("""
        print("loading")

        @task(container_image=ImageSpec(builder="no-such-builder"), pod_template_name="big")
        def built(x: int): ...

        @task(container_image="{{.image.other}}")
        def mapped(x: int): ...

        @reference_task("vision", "production", "theirs.score", "v1")
        def score(x: int): ...

        @workflow
        def flow(x: int):
            ladder = tailor(built, on_retry=[{"cpu": 2}, {"cpu": 3}])
            conditional("c").if_(x > 1).then(built(x=x)).else_().then(ladder(x=x).with_overrides(retries=1))
            map_task(mapped)(x=[1])
            score(x=x)
        """),
        "flow",
        "*.mapped",
        "template=ssd",
    )
    assert [task["nodes"] for task in found["tasks"]] == [["n0/n0"], ["n0/n1"], ["n1/n0"]]
    [warning] = found["tasks"][1]["attempts"][0]["warnings"]
    assert warning.startswith("has retries=1, so it never reaches step 2")
    assert found["mine.mapped"][0]["pods"][0]["placement"] == "disk=ssd"
    assert found["unseen"][:2] == [
        "the PodTemplate big, which Flyte merges into mine.built",
        "theirs.score, which is registered from other code",
    ]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("", "mine.py defines no flytekit workflow"),
        ("@workflow\ndef other(): ...", "mine.py has no workflow flow; it has other"),
        ("import nothing", "mine.py:3: ModuleNotFoundError: No module named 'nothing'"),
        ("def (", "SyntaxError"),
        ("@task\ndef t(): ...\n@workflow\ndef flow(): tailor(t, memory='1GB')()", "mine.py:6: memory: '1GB'"),
    ],
)
def test_a_fault_in_the_file_is_named_with_no_traceback(preview, write, code, message):
    status, out, err = preview(write(code), "flow")
    assert (status, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("nowhere.py", {}, "nowhere.py: no such file"),
        (FLOW[0], {"config": "--config=nowhere.yaml"}, "nowhere.yaml"),
        (FLOW[0], {"path": "/nowhere"}, "the `podtailor` command, which is not on PATH"),
    ],
)
def test_what_is_missing_is_named(preview, file, options, message):
    status, out, err = preview(file, "flow", **options)
    assert (status, out) == (2, "")
    assert message in err
