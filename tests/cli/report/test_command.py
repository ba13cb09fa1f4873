import json
import uuid

import pytest

from tests.cli.builders import cluster_policy, namespace_policy, pod_list, task_pod
from tests.support.jobs import ray_job

GPU = "nvidia.com/gpu"


def line(pod, time=1.0, outcome="patched", gpus=0, **fields):
    entry = {
        "time": time,
        "level": "info",
        "message": "decision",
        "uid": str(uuid.uuid4()),
        "namespace": "ml",
    }
    resources = {"resources": {"limits": {"cpu": "4", GPU: str(gpus)}}} if gpus else {}
    return json.dumps(entry | {"pod": pod, "outcome": outcome} | resources | fields, separators=(",", ":"))


@pytest.fixture
def report(podtailor):
    def run(lines, *flags):
        result = podtailor("report", "-o", "json", *flags, stdin="\n".join(lines))
        assert (result.exit_code, result.stderr) == (0, "")
        return json.loads(result.stdout)

    return run


def test_a_pod_counts_once_by_its_latest_admission_in_whatever_order_the_logs_come(report):
    waited = line("b", 1, "failed", reason="read", error="no answer")
    lines = [line("a", 1, gpus=1), line("b", 9, gpus=4), line("a", 2, "allowed", gpus=2), waited]
    counts = report([*lines, line("c", gpus=8, dryRun=True)])
    assert (counts["pods"], counts["failed"], counts["dryRuns"], counts["gpus"]) == (2, 0, 1, {GPU: 6})


def test_pods_with_no_name_yet_are_told_apart(report):
    assert report([line("w-", id="a"), line("w-", id="a"), line("w-", id="b")])["pods"] == 2
    assert report([line("w-"), line("w-")])["pods"] == 2


def test_prefixes_and_other_lines_do_not_stop_it(report):
    others = ['{"message":"listening"}', "Traceback", '"decision"', line("cut")[:60], '["decision", {}]']
    wrong = [line("x", outcome="new"), line("x", resources=3), line(7), line("x", time=None)]
    counts = report([*others, *wrong, "", f"[pod/podtailor-1/podtailor] 2026-01-01T00:00:00Z {line('a')}\r"])
    assert (counts["pods"], counts["skipped"]) == (1, 9)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_that_windows_saved_reads_the_same(podtailor, encoding):
    log = line("a", task="zoë") + "\r\n"
    assert podtailor("report", "--by", "task", stdin=log.encode(encoding)).stdout.split()[-4] == "zoë"


def test_rows_follow_by_and_a_task_s_sizes_are_one_task(report):
    lines = [
        line("a", task="train-pt0123abcd", templates=["large", "fast"], accelerator="h100, l4", gpus=2),
        line("b", task="train", templates=["large"], resources={"claims": [{"name": "podtailor-gpu-0"}]}),
    ]
    assert report(lines, "--by", "task,template")["rows"] == [
        {"task": "train", "template": "large", "pods": 2, "refused": 0, "gpus": {GPU: 2, "claims": 1}},
        {"task": "train", "template": "fast", "pods": 1, "refused": 0, "gpus": {GPU: 2}},
    ]
    assert [row["accelerator"] for row in report(lines, "--by", "accelerator")["rows"]] == [None, "h100,l4"]


def test_refusals_are_grouped_by_their_source_and_audits_and_admitted_jobs_grant_nothing(report):
    def denied(pod, error, **fields):
        return line(pod, outcome="denied", reason="annotation", error=error, **fields)

    counts = report(
        [
            denied("a", "podtailor.io/memory: '1GB' is wrong"),
            denied("b", "2 problems: (1) podtailor.io/memory: '2GB' is wrong. (2) x: y."),
            denied("c", "role head: podtailor.io/memory: '3GB' is wrong", kind="RayJob", roles=[{}]),
            denied("d", "podtailor.io/cpu: wrong", audit=True),
            line("e", audit=True, gpus=4),
            line("f", kind="RayJob", roles=[{"resources": {"limits": {GPU: "8"}}}]),
        ]
    )
    assert [(each["source"], each["pods"]) for each in counts["refusals"]] == [("podtailor.io/memory", 3)]
    assert (counts["denied"], counts["audited"], counts["admittedJobs"], counts["gpus"]) == (3, 2, 1, {})


def test_a_definition_is_unused_unless_a_name_led_to_it(report, write):
    fleet = cluster_policy(
        templates={"large": {}, "idle": {}, "job": {}},
        accelerators={"base": {}, "h100": {"extends": "base"}, "l4": {}},
    )
    teams = [namespace_policy(namespace=name, templates={"large": {}}) for name in ("ml", "quiet")]
    lines = [
        line("a", templates=["large"], accelerator="h100"),
        line("j", kind="Job", roles=[{"templates": ["job"]}]),
    ]
    unused = report(lines, "--config", write("p.yaml", fleet, *teams))["unused"]
    assert [(each["name"], each["namespace"]) for each in unused] == [
        ("l4", ""),
        ("idle", ""),
        ("large", ""),
        ("large", "quiet"),
    ]
    assert report(lines)["unused"] is None


def test_pods_are_read_as_yaml_or_json(podtailor, write):
    pod = task_pod("a", ask={"tasks": "{'*': {template: large}}"}, resources={"limits": {GPU: 2}})
    pods = pod_list(pod, pod, task_pod("web", labels={}), ray_job())
    for result in (
        podtailor("report", write("pods.yaml", pods)),
        podtailor("report", stdin=json.dumps(pods)),
    ):
        assert result.stdout.startswith(f"1 pod: 1 admitted\nGPUs granted: 2 {GPU}\n")
        assert result.stdout.split()[-6:] == ["default", "large", "-", "1", "0", "2"]


def test_text_from_the_log_is_no_escape(podtailor):
    log = line("a", outcome="denied", reason="x", error="\x1b[2J[bold]", templates=["\x1b[2J[red]"])
    shown = podtailor("report", stdin=log).stdout
    assert "\x1b" not in shown
    assert shown.count(r"\x1b[2J[") == 2


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "neither pods nor a decision"),
        (["none.log"], "none.log: No such file"),
        (["--by", "tsk"], "mean task"),
    ],
)
def test_unusable_input_names_the_cause(podtailor, flags, complaint):
    result = podtailor("report", *flags, stdin='{"message":"listening"}')
    assert result.exit_code == 2
    assert complaint in result.stderr


def test_each_shed_review_of_a_pod_is_a_failure(report):
    def shed(route):
        return line(None, message="review shed", route=route, cause="deadline")

    counts = report([shed("mutate"), shed("mutate"), shed("validate"), line("a")])
    assert (counts["admitted"], counts["failed"], counts["skipped"]) == (1, 2, 1)
    assert [(each["reason"], each["pods"]) for each in counts["refusals"]] == [("overload", 2)]


@pytest.mark.parametrize("form", ["text", "json"])
def test_gpus_add_up_beyond_64_bits(podtailor, form):
    pods = [task_pod(name, resources={"limits": {GPU: "9e18"}}) for name in "abc"]
    for given in (json.dumps(pod_list(*pods)), "\n".join(line(name, gpus="9e18") for name in "abc")):
        assert str(27 * 10**18) in podtailor("report", "-o", form, stdin=given).stdout.replace(",", "")


def test_retries_are_counted_by_how_the_attempt_before_ended(report):
    notes = {"a": ["Error", "OutOfMemory"], "b": ["OutOfMemory"], "c": ["NodeLost"], "d": []}
    lines = [line(name, failures=causes) for name, causes in notes.items()]
    pods = [task_pod(name, ask={"failures": ",".join(causes)}) for name, causes in notes.items()]
    for given in (lines, [json.dumps(pod_list(*pods))]):
        assert report(given)["retries"] == {"OutOfMemory": 2, "NodeLost": 1}


def test_a_failure_that_the_note_lacks_is_unknown_and_a_job_s_retry_counts_by_its_pods(report):
    lines = [line("a", attempt=2), line("b", attempt=3, failures=["Error"]), line("j", kind="Job", attempt=2)]
    env = [{"name": "FLYTE_ATTEMPT_NUMBER", "value": "2"}]
    pods = pod_list(task_pod("a", env=env), task_pod("b", env=env, ask={"failures": "Error"}))
    for given in (lines, [json.dumps(pods)]):
        assert report(given)["retries"] == {"Unknown": 2}


def test_rows_and_unused_templates_go_by_project_and_domain(report, write):
    teams = [cluster_policy(name, projects=[name], templates={"large": {}}) for name in ("vision", "speech")]
    scope = {"project": "vision", "domain": "production"}
    pod = task_pod(ask={"template": "large"}, labels={"flyte.org/run": "r", "flyte.org/action": "a", **scope})
    for given in (line("a", templates=["large"], **scope), json.dumps(pod)):
        counts = report([given], "--by", "project,domain", "--config", write("p.yaml", *teams))
        assert counts["rows"] == [scope | {"pods": 1, "refused": 0, "gpus": {}}]
        assert [each["object"] for each in counts["unused"]] == ["speech"]


def test_a_held_pod_is_a_failure_and_holds_no_gpu(report):
    pod = task_pod(resources={"limits": {GPU: 2}})
    pod["metadata"]["labels"]["podtailor.io/held"] = "true"
    counts = report([json.dumps(pod)])
    assert (counts["failed"], counts["gpus"], counts["refusals"][0]["reason"]) == (1, {}, "held")
