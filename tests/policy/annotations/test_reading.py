"""Annotations as people write them, and their limits."""

import json

import pytest
from kubernetes import client

from podtailor.kube.pod_sets import Role
from podtailor.policy.annotations.reading import read_pod_annotations
from tests.engine.builders import container, decide, denial, policy, tailored, task_pod


def named(name, tasks, **ask):
    return task_pod(
        {"tasks": tasks, **ask}, job={"env": [{"name": "FLYTE_INTERNAL_TASK_NAME", "value": name}]}
    )


def cpu_of(pod):
    return container(tailored(pod)).get("resources", {}).get("limits", {}).get("cpu")


@pytest.mark.parametrize(
    "name",
    [
        "flows.train",
        "flows.train-pt0a1b2c3d",
        "flows.map_train_6b3bd0353da5de6e84d7982921ead2b3-arraynode",
        "flows.map_train-pt0a1b2c3d_6b3bd0353da5de6e84d7982921ead2b3-arraynode",
        "flows.map_train_6b3bd0353da5de6e84d7982921ead2b3-arraynode-pt0a1b2c3d",
    ],
)
def test_a_glob_matches_through_map_wrappers_and_the_sdks_suffix(name):
    assert cpu_of(named(name, "{flows.train: {cpu: 2}, flows.tr: {cpu: 3}}")) == "2"


def test_task_entries_apply_in_order_and_fall_back_on_the_label():
    assert cpu_of(named("a.b", "{'*': {cpu: 2}, 'a.*': {cpu: 3}, '*.b': {cpu: null}}", cpu="nonsense")) == "3"
    assert cpu_of(task_pod({"tasks": "{'*-train': {cpu: 4}}"}, labels={"task-name": "flows-train"})) == "4"


def test_an_entry_that_names_the_primary_still_matches_once_a_container_is_added():
    pod = named("f.t", "{f.t: {primary-container: side, cpu: 4}}", cpu="1", template="t")
    pod["spec"]["containers"].append({"name": "side"})
    del pod["metadata"]["annotations"]["primary_container_name"]
    adding = policy({"templates": {"t": {"containers": [{"name": "logs", "image": "logs:1"}]}}})
    assert container(tailored(pod, adding), "side")["resources"]["limits"] == {"cpu": "4"}


def test_spaces_around_values_are_ignored():
    templates = policy({"templates": {"a": {"hostname": "a"}, "b": {"hostname": "b"}}})
    pod = tailored(task_pod({"template": " a , b,\n", "cpu": " 2\n", "override": " \n"}), templates)
    assert (pod["spec"]["hostname"], container(pod)["resources"]["limits"]) == ("b", {"cpu": "2"})


def test_scalars_are_typed_by_their_field():
    text = "{activeDeadlineSeconds: 3_600, containers: [{name: job, env: [{name: 1, value: 1.10}]}]}"
    for written in (text, text.replace("3_600", "3600")):
        pod = tailored(task_pod({"override": written}))
        assert (pod["spec"]["activeDeadlineSeconds"], container(pod)["env"]) == (
            3600,
            [{"name": "1", "value": "1.10"}],
        )


def test_json_keeps_numbers_as_typed_and_carries_emoji():
    written = '{\n\t"metadata": {"annotations": {"v": 1.10, "on": true, "face": "\\ud83d\\ude00"}}}'
    annotations = tailored(task_pod({"override": written}))["metadata"]["annotations"]
    assert annotations.items() >= {"v": "1.10", "on": "true", "face": "\U0001f600"}.items()


def test_anchors_and_merge_keys_work():
    written = (
        "containers: [{name: job, resources: {requests: &r {cpu: 1, memory: 1Gi}, limits: {<<: *r, cpu: 2}}}]"
    )
    limits = container(tailored(task_pod({"override": written})))["resources"]["limits"]
    assert limits == {"cpu": "2", "memory": "1Gi"}


def test_the_real_clients_to_dict_is_read():
    probe = client.V1Probe(_exec=client.V1ExecAction(command=["true"]))
    spec = client.V1PodSpec(containers=[client.V1Container(name="job", liveness_probe=probe)], host_pid=True)
    pod = tailored(task_pod({"template": "t"}), policy({"templates": {"t": spec.to_dict()}}))
    assert (pod["spec"]["hostPID"], container(pod)["livenessProbe"]) == (
        True,
        {"exec": {"command": ["true"]}},
    )


@pytest.mark.parametrize(
    ("key", "value", "says"),
    [
        ("Override_Template", "x", "the nearest is podtailor.io/override-template"),
        ("managed", "true", "is a label"),
        ("gpu", "1Gi", "not a whole number of GPUs"),
        ("cpu", "", "is not a quantity"),
        ("memory", "512mb", "write 512Mi"),
        ("shm", "0", "no limit at all"),
        ("explicit-resources", "cpus", "'cpus' is not a resource"),
        ("primary-container", "jbo", "use one of job"),
        ("accelerator", "a100", "there is no accelerator 'a100'"),
        ("override", "just words", "must be a mapping"),
        ("override", "[1]", "must be a mapping, not a list"),
        ("override", "a: [", "is not valid YAML or JSON"),
        ("override", "nodeSelector:\n\ta: b", "indent with spaces"),
        ("override", "hostname: a\n---\nhostname: b", "several YAML documents"),
        ("override", "nodeSelector: {a: b, a: c}", "'a' is a duplicate"),
        ("override", '{"nodeSelector": {}, "nodeSelector": {}}', "'nodeSelector' is a duplicate"),
        ("override", "{nodeSelector: {a: b}, node_selector: {c: d}}", "duplicate of nodeSelector"),
        ("override", "{spec: {}, nodeSelector: {a: b}}", "nodeSelector: is not a field"),
        ("override", "metadata: {name: x}", "labels and annotations"),
        ("override", "activeDeadlineSeconds: '60'", "whole number without quotes"),
        ("override", "activeDeadlineSeconds: 0", "not between 1"),
        ("override", "nodeSelector: {a: b c}", "not a valid label value"),
        ("override", "tolerations: [{key: a, operator: exists}]", "'exists' is not one of Exists, Equal"),
        ("override", "tolerations: [null]", "must be a mapping, not null"),
        ("override", "runtimeClassName: ''", "not a valid name"),
        ("override", "priority: 5", "set priorityClassName instead"),
        ("override", "containers: [{image: x}]", "containers[0].name: is required"),
        ("override", "containers: [{name: job}, {name: job}]", "job is a duplicate"),
        ("override", "remove: {labels: [a]}", "did you mean nodeLabels?"),
        ("tasks", "[a]", "must map task-name globs"),
        ("tasks", "*.train: {gpu: 1}", "put quotes around text that starts with *"),
        ("tasks", "{other: {gpus: 1}}", "other.gpus: is not a known key; the nearest is gpu"),
        ("tasks", "{'*': {tasks: {}}}", "is not a known key"),
        ("tasks", "{'*': 4}", "must map annotations to values"),
        ("tasks", "{'*': {cpu: [1]}}", "tasks[*].cpu: must be a single value"),
    ],
)
def test_a_mistake_is_denied_with_its_annotation_and_fix(key, value, says):
    message = denial(task_pod({key: value}))
    assert message.startswith(f"podtailor.io/{key}")
    assert says in message


def test_every_error_is_listed_at_once():
    override = """
    tolerations: [{kye: a}]
    nodeSelector: []
    containers: [{name: job, resources: {limits: {gpu: 0.5}}}]
    """
    message = denial(task_pod({"cpu": "x", "template": "gone", "gups": "1", "override": override}))
    assert message.startswith("6 problems: (1)")


def bomb(levels):
    lines = [f"{n}: &n{n} [{', '.join([f'*n{n - 1}' if n else 'x'] * 10)}]" for n in range(levels)]
    return "\n".join(lines)


def padded(size):
    frame = "metadata: {annotations: {a: }}"
    return frame.replace(" }}", " " + "x" * (size - len(frame) - len("podtailor.io/override")) + "}}")


@pytest.mark.parametrize(
    ("key", "within", "beyond", "says"),
    [
        ("override", padded(32 * 1024), padded(32 * 1024 + 1), "the limit is 32 KiB"),
        ("override", "[" * 64 + "a" + "]" * 64, "[" * 65 + "a" + "]" * 65, "more than 64 levels"),
        ("override", "[" * 64 + "]" * 64, "[" * 900 + "]" * 900, "more than 64 levels"),
        ("override", f"[&a {'[' * 32 + ']' * 32}, [*a]]", f"[&a {'[' * 63 + ']' * 63}, [*a]]", "64 levels"),
        ("override", "[]", "[" * 32_000, "nesting depth"),
        ("override", bomb(5), bomb(30), "1 MiB"),
        ("template", ",".join("t" * 8), ",".join("t" * 9), "the limit is 8"),
        ("tasks", *(json.dumps({str(n): {} for n in range(count)}) for count in (64, 65)), "the limit is 64"),
        ("cpu", "0" * 63 + "1", "0" * 64 + "1", "64 characters"),
        ("cpu", "1e30", "1e31", "exponent"),
        ("cpu", "1e-30", "1e-5000000", "exponent"),
    ],
    ids=lambda value: value[:12],
)
def test_each_limit_is_exact(key, within, beyond, says):
    assert says not in decide(task_pod({key: within}), policy({"templates": {"t": {}}})).message
    assert says in denial(task_pod({key: beyond}))


@pytest.mark.parametrize(("key", "owner"), [("managed", "pods"), ("enabled", "namespaces")])
def test_a_label_written_as_an_annotation_is_told_where_it_belongs(key, owner):
    assert f"is a label of {owner}, not an annotation" in denial(task_pod({key: "true"}))


def test_a_value_names_the_entries_that_it_came_through():
    tasks = "{'*.train': {roles: {head: {on-retry: [{cpu: 2}, {cpu: 4}]}, worker: {}}}, '*.report': {}}"
    head = Role(("head",), is_tailored=True)
    read = read_pod_annotations({"podtailor.io/tasks": tasks}, lambda: {"flows.train"}, head, lambda: 2)
    assert read.task_globs == {"*.train": True, "*.report": False}
    assert read.sources["cpu"] == "podtailor.io/tasks[*.train].roles[head].on-retry[0].cpu"
    assert read.amounts["cpu"].text == "2"


@pytest.mark.parametrize("key", ["memory", "ephemeral-storage"])
@pytest.mark.parametrize(
    ("written", "meant"),
    [("64", "64Gi"), ("0.5", "0.5Gi"), ("512m", "512Mi"), ("4096", "4096Mi"), ("64Ki", "64Mi")],
)
def test_a_size_under_one_mebibyte_has_the_wrong_unit(key, written, meant):
    for ask in ({key: written}, {"on-retry": [{key: written}]}):
        assert f"'{written}' is less than 1Mi; did you mean {meant}?" in denial(task_pod(ask))


@pytest.mark.parametrize("written", ["0", "1Mi", "1048576"])
def test_zero_and_one_mebibyte_are_sizes(written):
    assert not decide(task_pod({"memory": written})).problems
