"""`podtailor-flyte preview`, with the real SDKs and the real `podtailor` command."""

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
FLYTE2_FLOW = EXAMPLES / "flows_flyte2.py", "flow"
FLYTE2_HEADER = "import flyte\nfrom podtailor_flyte import *\nenv = flyte.TaskEnvironment('mine')\n"


def policy_of(name, **spec):
    return {**POLICY, "metadata": {"name": name}, "spec": spec}


def sizes(attempts, side="limits"):
    return [attempt["pods"][0][side]["memory"] for attempt in attempts]


@pytest.fixture
def preview(sdk_named, tmp_path):
    policy = tmp_path / "policy.yaml"

    def run(*words, sdk=None, columns=None, path=PODTAILOR.parent, config=f"--config={policy}", also=()):
        policy.write_text(yaml.safe_dump_all([POLICY, *also]))
        words = ["preview", *map(str, words), config]
        sdk = sdk or sdk_named("flytekit-1.16")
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
    def file(code, name="mine.py", header=HEADER):
        (tmp_path / name).write_text(header + textwrap.dedent(code))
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
            "total": {"requests": size, "limits": size},
            "sidecars": [],
            "gpus": {"nvidia.com/gpu": "4"},
            "shm": "8Gi",
            "placement": "example.com/model=l4",
            "accelerators": ["l4"],
            "constraints": [],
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


def test_a_bare_name_gets_a_suggestion(preview):
    _, out, _ = preview(*FLOW, "train", "gpu=1")
    assert "train matches none of these tasks; did you mean '*.train'?" in out


def test_placement_names_the_accelerator_and_says_once_what_every_row_has(preview):
    everywhere = policy_of("pool", rules=[{"name": "pool", "enforce": {"nodeSelector": {"pool": "tasks"}}}])
    _, out, _ = preview(*FLOW, "--preset=gke", "*.sweep", "template=ssd", also=[everywhere])
    placements = [re.split("  +", line)[-1] for line in out.partition("\n\n")[0].splitlines()[1:]]
    assert placements == ["-", "-", "-", "disk=ssd", "h100 or a100-80gb"]
    assert re.search("^All rows: +.*pool=tasks", out, re.MULTILINE)


def test_a_row_has_the_whole_pods_size(preview, flyte2, write):
    file = write("from flyte2_shapes import SHAPES\nchat = SHAPES['watched']", header="")
    _, out, _ = preview(file, "chat", sdk=flyte2)
    assert re.split("  +", out.splitlines()[1]) == ["shapes.plain + ollama", "1500m", "21Gi", "1", "disk=ssd"]


def test_on_flyte_2_it_follows_the_tasks_code_and_the_launch(report, flyte2):
    found = report(*FLYTE2_FLOW, "*.train", "memory=20Gi", "*.eval", "cpu=2", sdk=flyte2)
    assert [task["task"] for task in found["tasks"]] == ["flows.flow", "work.prepare", "work.train"]
    assert sizes(found["work.prepare"]) == ["16Gi", "32Gi", "128Gi"]
    assert sizes(found["work.train"]) == ["20Gi"]
    assert found["work.train"][0]["pods"][0]["accelerators"] == ["h100", "a100-80gb"]
    assert re.fullmatch(
        r"gpu=gpus of work.train at flows_flyte2.py:\d+, known only in a run", found["unseen"][0]
    )
    assert (found["namespace"], found["unmatchedGlobs"]) == ("flyte", ["*.eval"])


def test_a_flyte_2_environment_shows_its_tasks_and_those_that_it_depends_on(report, flyte2):
    found = report(FLYTE2_FLOW[0], "env", sdk=flyte2)
    shown = [(task["task"], len(task["attempts"])) for task in found["tasks"]]
    as_defined, as_called = [("work.prepare", 1), ("work.train", 1)], [("work.prepare", 3), ("work.train", 1)]
    assert shown == [("flows.flow", 1), *as_defined, *as_called]


def test_on_flyte_2_it_computes_only_constants_and_names_what_it_can_not_see(report, flyte2, write):
    code = """
        import os
        import flyte.remote

        @env.task
        async def work(x: int = 0): ...
        @env.task
        async def count() -> int: ...
        @env.task
        async def unused(): ...
        pool = flyte.TaskEnvironment("pool", reusable=flyte.ReusePolicy(replicas=1))
        @pool.task
        async def pooled(): ...
        theirs = flyte.remote.Task.get("theirs.score", auto_version="latest")
        GIB, BY_NAME = 2, {"a": tailor(work, memory="1Gi")}

        def never():
            os._exit(1)

        async def helper(task):
            await tailor(work, memory=f"{GIB}Gi")()
            await tailor(task, memory="99Gi")()
            await flow()

        @env.task
        async def flow(name: str = "a"):
            ballast = bytes(10**15)
            await BY_NAME[name]()
            await helper(work)
            settings = {"memory": "3Gi"}
            sized = tailor(work, **settings)
            await sized.aio()
            await sized.override(resources=flyte.Resources(memory="4Gi"))()
            changed = {"memory": "99Gi"}
            changed["memory"] = name
            await tailor(work, cpu=never(), gpu=await count(), **changed).override(retries=1)()
            print(unused.name, await pooled(), await theirs())
    """
    found = report(write(code, header=FLYTE2_HEADER), "flow", sdk=flyte2)
    calls = [(task["task"], *sizes(task["attempts"]), len(task["nodes"])) for task in found["tasks"]]
    assert calls == [
        ("mine.flow", "1Gi", 2),
        ("mine.work", "1Gi", 3),
        ("mine.work", "2Gi", 1),
        ("mine.work", "3Gi", 1),
        ("mine.work", "4Gi", 1),
        ("mine.count", "1Gi", 1),
    ]
    assert [re.sub(r":\d+", "", each) for each in found["unseen"][:5]] == [
        "the settings at mine.py, whose task is chosen as the code runs",
        "cpu=never(), gpu=await count(), **changed of mine.work at mine.py, known only in a run",
        "theirs.score, which is registered from other code",
        "pool.pooled, which runs in a reused pod",
        "mine.unused, which this task's code never names; preview the environment",
    ]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("", "mine.py has no task or environment flow; it has env"),
        (
            "@env.task\nasync def flow():\n await tailor(flow, memory='64')()",
            "mine.py:6: memory: '64' is less",
        ),
    ],
)
def test_a_fault_in_a_flyte_2_file_is_named(preview, flyte2, write, code, message):
    status, out, err = preview(write(code, header=FLYTE2_HEADER), "flow", sdk=flyte2)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(("sdk", "flow"), [("flytekit-1.16", FLOW), ("flyte-2", FLYTE2_FLOW)])
def test_the_project_and_domain_choose_the_policies(report, sdk_named, tmp_path, sdk, flow):
    config = tmp_path / "flyte.yaml"
    config.write_text("task: {project: vision, domain: production}")
    scope = {"projects": ["vision"], "domains": ["production"]}
    capped = policy_of(
        "z", **scope, guardrails={"maxResources": {"memory": "64Gi"}}, platformDefaults={"cpu": "3"}
    )
    options = {"sdk": sdk_named(sdk), "also": [capped]}
    found = report(*flow, "--flyte-config", config, **options)
    assert (found["project"], found["domain"], found["allowed"]) == ("vision", "production", False)
    assert "3" in [task["attempts"][0]["pods"][0]["requests"]["cpu"] for task in found["tasks"]]
    assert report(*flow, "--flyte-config", config, "-d", "staging", **options)["allowed"]


BY_CAUSE = policy_of(
    "causes",
    rules=[
        {
            "name": "grow",
            "when": {"tasks": ["*.work"]},
            "growOnRetry": {"memory": {"factor": 2, "max": "64Gi", "after": ["OutOfMemory"]}},
        },
        {
            "name": "off-spot",
            "when": {"tasks": ["*.work"], "failures": {"NodeLost": {"min": 2}}},
            "enforce": {"nodeSelector": {"spot": "no"}},
        },
    ],
)


def test_it_shows_what_each_cause_leads_to_where_a_rule_depends_on_it(preview, write):
    code = "@task(retries=2)\ndef work(): ...\n@task(retries=2)\ndef other(): ...\n"
    _, out, _ = preview(write(f"{code}@workflow\ndef flow(): work(), other()"), "flow", also=[BY_CAUSE])
    rows = [re.split("  +", line.strip()) for line in out.partition("\n\n")[0].splitlines()[1:]]
    assert [(row[0], row[2], row[-1]) for row in rows] == [
        ("mine.work", "1Gi", "any node"),
        ("attempt 2, cause unknown", "2Gi", "any node"),
        ("attempt 3, cause unknown", "4Gi", "any node"),
        ("after 1 OutOfMemory", "2Gi", "any node"),
        ("after 2 OutOfMemory", "4Gi", "any node"),
        ("after 1 OutOfDisk/Error", "1Gi", "any node"),
        ("after 1 NodeLost", "1Gi", "any node"),
        ("after 2 NodeLost", "1Gi", "spot=no"),
        ("mine.other", "1Gi", "any node"),
    ]


def test_on_flyte_2_a_lost_node_uses_no_retry(report, flyte2, write):
    file = write("@env.task\nasync def work(): ...", header=FLYTE2_HEADER)
    [task] = report(file, "work", sdk=flyte2, also=[BY_CAUSE])["tasks"]
    after = [
        (x["cause"], x["failures"], x["attempt"], x["pods"][0]["placement"]) for x in task["afterFailures"]
    ]
    assert after == [("NodeLost", 1, 1, ""), ("NodeLost", 2, 1, "spot=no")]


@pytest.mark.parametrize(
    ("sdk", "flow", "task", "label"),
    [
        ("flytekit-1.16", FLOW, "flows.train", "flows-train"),
        ("flyte-2", FLYTE2_FLOW, "work.train", "work.train"),
    ],
)
def test_a_task_is_sized_from_its_history_unless_it_keeps_its_size(report, sdk_named, sdk, flow, task, label):
    identity = {"project": "flytesnacks", "domain": "development", "task": label}
    profile = {
        "apiVersion": POLICY["apiVersion"],
        "kind": "TaskProfile",
        "metadata": {"name": "train", "namespace": "tasks"},
        "spec": {**identity, "asked": {"cpu": "4", "memory": "16Gi"}, "requests": {"memory": "6Gi"}},
    }
    rule = policy_of("history", rules=[{"name": "size", "sizeFromHistory": {"memory": {"max": "64Gi"}}}])
    options = {"sdk": sdk_named(sdk), "also": [rule, profile]}
    words = *flow, "-n", "tasks", "*.train", "gpu=0"
    assert sizes(report(*words, **options)[task], "requests") == ["6Gi"]
    assert sizes(report(*words, "keep_size=true", **options)[task], "requests") == ["16Gi"]
