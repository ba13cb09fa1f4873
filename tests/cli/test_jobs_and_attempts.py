"""`mutate`, `explain` and `test` on jobs, on later attempts, and on rewound pods."""

import json

import pytest

from tests.cli.builders import cluster_policy, pod_list, pool_rule, task_pod
from tests.support.jobs import ray_job, spark_application

GROW = cluster_policy(rules=[{"name": "oom", "growOnRetry": {"memory": {"factor": 2, "max": "1Ti"}}}])
LADDER = {"memory": "8Gi", "on-retry": "[{memory: 32Gi}, {memory: 128Gi}]"}


def prose(result):
    return " ".join(result.stdout.split())


def memory_of(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]["memory"]


@pytest.mark.parametrize(("attempt", "memory"), [(1, "8Gi"), (2, "32Gi"), (9, "128Gi")])
def test_any_attempt_is_shown_also_of_a_pod_that_was_stored_as_another(podtailor, write, attempt, memory):
    third = podtailor("mutate", write("p.yaml", task_pod(ask=LADDER)), "--attempt", 3).stdout
    for file in ("p.yaml", write("third.yaml", third)):
        assert (
            memory_of(json.loads(podtailor("mutate", file, "--attempt", attempt, "-o", "json").stdout))
            == memory
        )


def test_explain_names_the_step_that_grew_a_pod_and_the_first_attempt_s_size(podtailor, write):
    shown = prose(podtailor("explain", write("p.yaml", task_pod(ask=LADDER)), "--attempt", 3))
    assert "~ memory 128Gi podtailor.io/on-retry[1].memory was 8Gi" in shown
    assert "This is attempt 3, which changes these" in shown


def test_explain_names_the_rule_that_grew_a_pod_also_once_it_is_stored(podtailor, write):
    flags = ["--config", write("grow.yaml", GROW)]
    write("p.yaml", task_pod(ask={"memory": "3Gi"}))
    write("stored.yaml", podtailor("mutate", "p.yaml", "--attempt", 3, *flags).stdout)
    for arguments in (["p.yaml", "--attempt", 3], ["stored.yaml"]):
        retry = json.loads(podtailor("explain", *arguments, *flags, "-o", "json").stdout)["retry"]
        grown = {(f["previous"], f["value"], f["layer"].partition(" (")[0]) for f in retry["fields"]}
        assert (retry["attempt"], grown) == (3, {("3Gi", "12Gi", "rule oom growOnRetry")})


def test_explain_takes_a_job_role_by_role(podtailor, write):
    job = ray_job({"gpu": "8", "roles": {"head": {"memory": "16Gi"}}})
    job["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["rayStartParams"]["num-gpus"] = "0"
    head, _, worker = prose(podtailor("explain", write("j.yaml", job))).partition(
        "Role worker/gpus is changed"
    )
    assert "~ memory 16Gi podtailor.io/roles[head].memory" in head
    assert "nvidia.com/gpu" not in head
    assert "+ nvidia.com/gpu 8 podtailor.io/gpu" in worker
    assert "rayStartParams ~ num-gpus 8 built-in follows the template" in worker


@pytest.mark.parametrize("command", [["explain"], ["mutate"], ["mutate", "-o", "summary"]])
def test_a_job_s_denial_names_the_role_once(podtailor, write, command):
    result = podtailor(*command, write("j.yaml", ray_job({"roles": {"head": {"template": "nope"}}})))
    assert result.exit_code == 1
    assert "role head: podtailor.io/roles[head].template" in result.output
    assert result.output.count("'nope'") == 1


def test_a_malformed_template_is_located_in_its_file(podtailor, write):
    job = ray_job()
    job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["nodeSelector"] = ["a"]
    result = podtailor("mutate", write("j.yaml", job))
    assert result.exit_code == 2
    assert "spec.rayClusterSpec.headGroupSpec.template.spec.nodeSelector" in result.stderr


def test_a_job_that_is_only_checked_is_explained_but_has_no_attempt_to_set(podtailor, write):
    assert "Role executor" in podtailor("explain", write("s.yaml", spark_application())).stdout
    assert "has no pod templates to change" in podtailor("explain", "s.yaml", "--attempt", 2).stderr


def test_decisions_has_every_object_in_order_refused_ones_too(podtailor, write):
    policy = cluster_policy(accelerators={"dra": {"claimTemplate": "one"}}, rules=[pool_rule("a")])
    labels = {"execution-id": "e", "node-id": "n0", "task-name": "train-pt0123abcd"}
    objects = pod_list(task_pod(ask={"cpu": "x"}, labels=labels), ray_job({"accelerator": "dra", "gpu": "2"}))
    result = podtailor(
        "mutate", write("all.yaml", objects), "--config", write("p.yaml", policy), "-o", "decisions"
    )
    assert (result.exit_code, result.stderr) == (1, "")
    denied, job = json.loads(result.stdout)["decisions"]
    assert (denied["allowed"], denied["pods"], denied["taskNames"]) == (
        False,
        [],
        ["train", "train-pt0123abcd"],
    )
    assert "podtailor.io/cpu" in denied["message"]
    assert [(pod["role"], pod["gpus"], pod["placement"]) for pod in job["pods"]][:2] == [
        ("head", {}, "pool=a"),
        ("worker/gpus", {"claims": "2"}, "pool=a"),
    ]


def test_rewinding_judges_a_new_policy_on_a_pod_that_an_old_one_tailored(podtailor, write):
    old, new = (write(f"{pool}.yaml", cluster_policy(rules=[pool_rule(pool)])) for pool in ("old", "new"))
    write("stored.yaml", podtailor("mutate", write("p.yaml", task_pod()), "--config", old).stdout)

    def rewound(*flags):
        return podtailor("mutate", "stored.yaml", "--rewind", *flags)

    assert podtailor("mutate", "stored.yaml", "--config", new).exit_code == 1
    assert rewound("--config", new).stdout == podtailor("mutate", "p.yaml", "--config", new).stdout
    assert rewound("--config", old, "-o", "diff").stdout == "default/p is as stored\n"
    assert prose(rewound("--config", new, "-o", "diff")).endswith("nodeSelector: - pool: old + pool: new")
    assert "0 of those allowed would differ from the stored pod" in prose(
        rewound("--config", old, "-o", "summary")
    )
    assert "1 rule old enforce no longer changes spec.nodeSelector.pool" in prose(rewound("-o", "summary"))


def test_rewinding_warns_of_what_it_can_not_undo(podtailor, write):
    pod = task_pod(ask={"applied": '{"version": 1, "truncated": true}'})
    assert "default/p: not rewound in full" in podtailor("mutate", write("p.yaml", pod), "--rewind").stderr


def test_a_summary_adds_up_gpus_of_every_form(podtailor, write):
    policy = cluster_policy(accelerators={"dra": {"claimTemplate": "one"}})
    pod = task_pod(ask={"accelerator": "dra"}, resources={"limits": {"nvidia.com/gpu": 2}})
    result = podtailor("mutate", write("p.yaml", pod), "--config", write("c.yaml", policy), "-o", "summary")
    assert "2 claims, from 0 0 nvidia.com/gpu, from 2" in prose(result)


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        (
            "attempt: 2, ask: {on-retry: '[{cpu: 3}]'}, expect: {resources: {job: {both: {cpu: 3}}}}",
            0,
            "1 passed",
        ),
        ("attempt: 0, expect: {allowed: true}", 2, "attempt: counts from 1"),
        ("expect: {roles: {head: {fits: [{}]}}}", 2, "is for a job"),
        ("JOB expect: {roles: {worker: {fields: {GPUS: 8}}, gpus: {fields: {GPUS: 8}}}}", 0, "1 passed"),
        ("JOB expect: {roles: {worker: {fields: {GPUS: 4}}}}", 1, "role worker/gpus: differs"),
        ("JOB expect: {roles: {chief: {fits: [{}]}}}", 1, "no such role, only gpus, head"),
        ("JOB expect: {fields: {spec/rayClusterSpec/workerGroupSpecs/0/replicas: 3}}", 1, "+ replicas: 2"),
        ("JOB expect: {fits: [{}]}", 2, "put it under roles"),
        ("JOB expect: {roles: {head: {}}}", 2, "expects nothing of the role head"),
        ("JOB expect: {roles: {head: {fit: []}}}", 2, "did you mean fits"),
    ],
)
def test_a_case_takes_an_attempt_or_a_job(podtailor, write, case, status, words):
    write("pods/job.yaml", ray_job())
    case = case.replace("JOB", "pod: pods/job.yaml, ask: {gpu: 8},")
    case = case.replace("GPUS", "spec/containers/0/resources/limits/nvidia.com~1gpu")
    result = podtailor("test", write("t.yaml", f"- {{name: x, {case}}}"))
    assert (result.exit_code, words in result.output) == (status, True), result.output


def test_the_note_of_growth_is_shown_as_added_to_a_stored_pod(podtailor, write):
    flags = ["--config", write("grow.yaml", GROW)]
    write("p.yaml", task_pod(ask={"memory": "3Gi"}))
    write("stored.yaml", podtailor("mutate", "p.yaml", "--attempt", 2, *flags).stdout)
    fields = json.loads(podtailor("explain", "stored.yaml", *flags, "-o", "json").stdout)["record"]["fields"]
    [note] = [field for field in fields if field["path"].endswith("grown-from")]
    assert (note["previous"], json.loads(note["value"])["memory"]["limits"]) == (None, "3Gi")


def test_explain_gives_the_causes_of_failure_and_what_they_changed(podtailor, write):
    growth = {"memory": {"factor": 2, "max": "1Ti", "after": ["OutOfMemory"]}}
    flags = ["--config", write("grow.yaml", cluster_policy(rules=[{"name": "oom", "growOnRetry": growth}]))]
    write("p.yaml", task_pod(ask={"memory": "4Gi", "failures": "Error,OutOfMemory"}))
    third = prose(podtailor("explain", "p.yaml", "--attempt", 3, *flags))
    assert "This is attempt 3 (after Error, OutOfMemory), which changes these" in third
    assert "~ memory 8Gi rule oom growOnRetry was 4Gi" in third
    assert "This is attempt 2 (after Error)." in prose(podtailor("explain", "p.yaml", "--attempt", 2, *flags))


def test_a_lost_node_is_explained_though_flyte_2_does_not_count_it_as_an_attempt(podtailor, write):
    policy = cluster_policy(rules=[pool_rule("on-demand", failures={"NodeLost": {"min": 1}})])
    write("p.yaml", task_pod(ask={"failures": "NodeLost"}))
    shown = prose(podtailor("explain", "p.yaml", "--config", write("spot.yaml", policy)))
    assert "+ pool on-demand" in shown.partition("This is attempt 1 (after NodeLost), which changes")[2]


def test_a_queue_that_a_rule_gives_the_job_itself_is_explained(podtailor, write):
    rule = {"name": "queue", "defaults": {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}}
    flags = ["--config", write("p.yaml", cluster_policy(rules=[rule]))]
    own, _, _ = prose(podtailor("explain", write("j.yaml", ray_job()), *flags)).partition("Role ")
    assert "+ kueue.x-k8s.io/queue-name q rule queue defaults" in own
