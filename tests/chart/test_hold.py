"""`failurePolicy: Hold` on a real API server and scheduler, with the chart's own rights."""

import json
from contextlib import contextmanager
from functools import partial

import pytest

from tests.chart.test_registration import COMBINATIONS, DECLINED, TASK_LABELS, calls
from tests.support.api import Api, ApiError
from tests.support.controlplane import MUTATING_POLICIES, ControlPlane
from tests.support.helm import NAMESPACE, RELEASE
from tests.support.installation import ENABLED, Installation, is_marking
from tests.support.jobs import TAILORED, batch_job, create_job, dask_job, install_crds, spark_application
from tests.support.objects import make_namespace, make_node, plain_pod, wait_until_bound
from tests.support.replica import service_account_token
from tests.support.tools import KUBERNETES_VERSION, require
from tests.support.traffic import (
    FLYTE_LABELS,
    HELD,
    SteadyPods,
    flyte_1_pod,
    flyte_2_pod,
    is_held,
    is_repaired,
    operator_pod,
    task_pod,
)
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(KUBERNETES_VERSION < "1.34", reason="needs MutatingAdmissionPolicy")

FAIL = {"replicas": 1, "drainSeconds": 1}
HOLD = FAIL | {"failurePolicy": "Hold"}
EVERY_JOB = [*(build for build, _, _ in TAILORED.values()), spark_application, dask_job]
LABEL, GATE = {HELD: "true"}, {"name": HELD}
OTHER_GATE = {"name": "example.com/queue"}


@pytest.fixture(scope="module")
def control_plane():
    require("etcd", "kube-apiserver", "kube-scheduler")
    with ControlPlane(scheduler=True, api_server_flags=MUTATING_POLICIES) as plane:
        install_crds(plane.api)
        make_node(plane.api, "worker", allocatable={"nvidia.com/gpu": "1000"})
        yield plane


@pytest.fixture(scope="module")
def podtailor(control_plane):
    with Installation(control_plane, HOLD, start=False) as installation:
        # A MutatingAdmissionPolicy refuses a new CRD's objects until the API server has read its schema.
        api = control_plane.api
        namespace = make_namespace(api, ENABLED)
        for build in EVERY_JOB:
            job = wait_until(partial(create_job, api, build(), namespace), "a held job", ignoring=(ApiError,))
            api.delete(*address(job))
        yield installation


@pytest.fixture
def up(podtailor):
    podtailor.start()


@pytest.fixture
def down(podtailor):
    podtailor.kill()


@pytest.fixture(scope="module")
def as_podtailor(podtailor, control_plane):
    token = service_account_token(control_plane.api, NAMESPACE, "podtailor")
    with Api(control_plane.write_kubeconfig(control_plane.folder / "podtailor", token)) as client:
        yield client


@contextmanager
def refused(words, code=403):
    with pytest.raises(ApiError, match=words) as refusal:
        yield refusal
    assert refusal.value.code == code


def marked(obj, labels=LABEL, gates=()):
    obj["metadata"]["labels"] |= labels
    if gates:
        obj["spec"]["schedulingGates"] = list(gates)
    return obj


def address(obj):
    return obj["kind"], obj["metadata"]["name"], obj["metadata"]["namespace"]


def change(api, obj, patch, **options):
    kind, name, namespace = address(obj)
    return api.patch(kind, name, patch, namespace, **options)


def wait_until_deleted(api, *objects):
    wait_until(lambda: not any(api.find(*address(each)) for each in objects), "podtailor to delete them")


def wait_for_log(podtailor, words):
    [replica] = podtailor.replicas
    wait_until(lambda: words in replica.process.logs, f"the log to say: {words}")


@pytest.mark.usefixtures("down")
class TestWhileNoReplicaAnswers:
    def test_flyte_1_is_told_to_wait(self, api, namespace):
        with refused("podtailor is not answering.*exceeded quota") as refusal:
            api.create(flyte_1_pod(), namespace)

        assert refusal.value.reason == "Forbidden"

    @pytest.mark.parametrize("build", [operator_pod, task_pod], ids=["an operator's", "no owner"])
    def test_other_task_pods_are_refused_and_not_as_a_quota_would(self, api, namespace, build):
        with refused("podtailor is not answering.*Try again") as refusal:
            api.create(build(), namespace)

        assert "quota" not in refusal.value.message

    def test_an_owner_that_is_not_the_controller_holds_nothing(self, api, namespace):
        pod = flyte_2_pod()
        del pod["metadata"]["ownerReferences"][0]["controller"]

        with refused("Try again"):
            api.create(pod, namespace)

    def test_a_job_that_flyte_did_not_make_is_refused(self, api, namespace):
        job = batch_job()
        del job["metadata"]["ownerReferences"]

        with refused("Try again"):
            api.create(job, namespace)

    def test_exactly_the_labels_that_the_webhooks_select_are_held(self, api, namespace):
        for labels in COMBINATIONS + DECLINED:
            pod = flyte_2_pod()
            pod["metadata"]["labels"] = labels
            is_task = any(wanted.items() <= labels.items() for wanted in TASK_LABELS)

            stored = api.create(pod, namespace, dry_run=True)

            assert stored["spec"].get("schedulingGates") == ([GATE] if is_task else None), labels

    @pytest.mark.parametrize("labels", [{}, {"podtailor.io/enabled": "audit"}], ids=["not opted in", "audit"])
    def test_other_namespaces_are_unaffected(self, api, labels):
        assert HELD not in json.dumps(api.create(flyte_1_pod(), make_namespace(api, labels), dry_run=True))

    @pytest.mark.parametrize("gates", [[OTHER_GATE], [GATE], [GATE, OTHER_GATE]], ids=str)
    def test_a_pod_keeps_its_own_gates_and_gets_ours_once(self, api, namespace, gates):
        stored = api.create(marked(flyte_2_pod(), {HELD: "false"}, gates), namespace, dry_run=True)

        assert is_held(stored)
        assert stored["spec"]["schedulingGates"] == (gates if GATE in gates else [*gates, GATE])

    def test_a_hand_written_label_is_refused_where_nothing_would_take_it_off(self, api, namespace):
        no_task = flyte_2_pod()
        no_task["metadata"]["labels"] = {"node-id": "n0"}
        exempt = make_namespace(api, ENABLED, name="kube-system")

        for pod, where in [
            (no_task, namespace),
            (flyte_2_pod(), make_namespace(api)),
            (flyte_2_pod(), exempt),
        ]:
            with refused("reserved"):
                api.create(marked(pod, gates=[GATE]), where)

    def test_a_deployment_cannot_inherit_the_label_from_a_held_job(self, api, namespace):
        labels = FLYTE_LABELS | LABEL
        template = {"metadata": {"labels": labels}, "spec": plain_pod()["spec"]}
        deployment = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "dask-scheduler", "labels": labels},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }

        with refused("podtailor-hold"):
            api.create(deployment, namespace)

    def test_no_update_adds_or_removes_a_mark_and_anyone_may_delete(self, api, namespace):
        pod = api.create(marked(flyte_2_pod(), gates=[OTHER_GATE]), namespace)
        job = api.create(batch_job(), namespace)
        bystander = api.create(plain_pod(), namespace)

        for obj, value in [(pod, None), (pod, "false"), (job, None), (bystander, "true")]:
            for subresource in ("", "status"):
                with refused("no update can"):
                    change(api, obj, {"metadata": {"labels": {HELD: value}}}, subresource=subresource)
        with refused("no update can"):
            change(api, pod, {"spec": {"schedulingGates": [OTHER_GATE]}})

        assert is_held(change(api, pod, {"spec": {"schedulingGates": [GATE]}}))
        for obj in (pod, job):
            assert is_held(change(api, obj, {"metadata": {"labels": {"team": "vision"}}}))
        api.delete(*address(pod))
        api.request("DELETE", api.path(*address(job)), {"propagationPolicy": "Background"})
        assert api.find(*address(pod)) is api.find(*address(job)) is None

    def test_podtailor_can_delete_nothing_that_is_not_held(self, api, as_podtailor, namespace):
        elsewhere = make_namespace(api)
        objects = [
            api.create(plain_pod(), namespace),
            api.create(plain_pod(), make_namespace(api, name="kube-system")),
            api.create(marked(flyte_2_pod(), {}, [GATE]), elsewhere),
            *(create_job(api, build(), elsewhere) for build in EVERY_JOB),
        ]

        for obj in objects:
            with refused("may delete only"):
                as_podtailor.delete(*address(obj))
        with refused("cannot deletecollection"):
            as_podtailor.delete("Pod", None, namespace)

    def test_held_objects_stay_until_podtailor_answers_and_jobs_go_first(self, podtailor, api, namespace):
        pod = flyte_2_pod()
        held = [api.create(pod, namespace), *(create_job(api, build(), namespace) for build in EVERY_JOB)]
        assert all(map(is_held, held))
        wait_until_bound(api, api.create(plain_pod(), namespace))  # so the scheduler has seen the held pod
        assert "nodeName" not in api.get(*address(held[0]))["spec"]

        # A partition: the replica runs and tries to delete, but the API server can't reach it.
        with podtailor.unreachable():
            podtailor.add_replica().wait_until_ready()
            wait_for_log(podtailor, f"can't replace held pods in {namespace}")
            assert all(is_held(api.get(*address(each))) for each in held)
        wait_until_deleted(api, *held)

        again = api.create(pod, namespace)
        assert is_repaired(again)
        assert wait_until_bound(api, again) == "worker"
        wait_for_log(podtailor, pod["metadata"]["name"])
        lines = map(json.loads, podtailor.replicas[0].process.logs.splitlines())
        kinds = [line["kind"] for line in lines if line["message"] == "replaced a held object"]
        assert len(kinds) == len(held)
        assert kinds[-1] == "Pod"


@pytest.mark.usefixtures("up")
class TestWithAReplica:
    @pytest.mark.parametrize("build", [flyte_1_pod, flyte_2_pod, operator_pod, task_pod, *EVERY_JOB])
    def test_the_marks_leave_no_trace_and_podtailor_is_called_once(self, api, namespace, build):
        sent, before = build(), calls(api)

        stored = api.create(sent, namespace) if sent["kind"] == "Pod" else create_job(api, sent, namespace)

        assert "held" not in json.dumps(stored)
        assert sum(count for name, count in (calls(api) - before).items() if "mutate" in name) == 1

    def test_hand_written_marks_come_off_a_task_and_other_gates_stay(self, api, namespace):
        stored = api.create(marked(flyte_2_pod(), gates=[GATE, OTHER_GATE]), namespace)

        assert HELD not in stored["metadata"]["labels"]
        assert stored["spec"]["schedulingGates"] == [OTHER_GATE]

    def test_nothing_is_held_while_podtailor_cannot_reach_the_api_server(self, podtailor, api, namespace):
        api.create(flyte_2_pod(), namespace)  # the replica has now heard of the namespace

        with podtailor.cut_off_from_api_server():
            pod = api.create(flyte_2_pod(), namespace)

        assert is_repaired(pod)
        assert wait_until_bound(api, pod) == "worker"

    def test_an_invalid_policy_holds_its_own_pods_until_it_is_fixed(self, podtailor, api, namespace):
        policy = {"apiVersion": "podtailor.io/v1alpha1", "kind": "TailorPolicy", "metadata": {"name": "typo"}}
        broken = {"templates": {"large": {"nodeSelectr": {"size": "large"}}}}
        with podtailor.unreachable():  # or the policy would be refused
            api.create(policy | {"spec": broken}, namespace)
            wait_until(
                lambda: "status" in api.get("TailorPolicy", "typo", namespace), "the replica to see it"
            )
            unseen = api.create(flyte_2_pod(), namespace)
            healthy = api.create(flyte_2_pod(), make_namespace(api, ENABLED, name=f"{namespace}-next"))

        undecided = api.create(flyte_2_pod(), namespace)
        assert is_held(undecided)
        assert "typo" in undecided["metadata"]["annotations"][HELD]
        with refused("typo", 429):
            api.create(flyte_1_pod(), namespace)
        wait_until_deleted(api, healthy)
        assert all(is_held(api.get(*address(pod))) for pod in (unseen, undecided))

        api.delete("TailorPolicy", "typo", namespace)
        wait_until_deleted(api, unseen, undecided)

    def test_a_pod_that_would_be_denied_is_replaced_too(self, podtailor, api, namespace):
        pod = flyte_2_pod()
        pod["metadata"]["annotations"]["podtailor.io/template"] = "missing"
        with podtailor.unreachable():
            held = api.create(pod, namespace)

        wait_until_deleted(api, held)

        with refused("there is no template"):
            api.create(pod, namespace)

    def test_a_held_pod_is_replaced_after_its_namespace_opts_out(self, podtailor, api, namespace):
        with podtailor.unreachable():
            held = api.create(flyte_2_pod(), namespace)
            api.patch("Namespace", namespace, {"metadata": {"labels": dict.fromkeys(ENABLED)}})

        wait_until_deleted(api, held)


class TestChangingTheRelease:
    """These come last, since they end with an uninstall."""

    @pytest.mark.usefixtures("up")
    def test_leaving_and_entering_hold_fails_no_create_and_holds_no_pod(self, podtailor, api, namespace):
        def is_right(pod):
            return is_repaired(pod) and "held" not in json.dumps(pod)

        with SteadyPods(
            api, namespace, make_pod=flyte_2_pod, is_right=is_right, clients=1, pause_seconds=0.2
        ) as pods:
            for values in (FAIL, HOLD):
                podtailor.upgrade(values)
                podtailor.roll()
                wait_until(lambda values=values: is_marking(api) == (values is HOLD), "the new policies")

        assert (pods.failed, pods.wrong) == ([], [])
        with podtailor.unreachable():
            held = api.create(flyte_2_pod(), namespace)
        wait_until_deleted(api, held)

    @pytest.mark.usefixtures("down")
    def test_after_an_uninstall_held_pods_stay_until_one_command_frees_them(self, podtailor, api, namespace):
        held = api.create(flyte_2_pod(), namespace)

        podtailor.helm("uninstall", RELEASE)

        wait_until(
            lambda: not is_held(api.create(flyte_2_pod(), namespace, dry_run=True)),
            "marking to end",
            ignoring=(ApiError,),
        )
        assert is_held(api.get(*address(held)))
        api.request("DELETE", api.path("Pod", None, namespace), params={"labelSelector": HELD})
        assert api.find(*address(held)) is None
