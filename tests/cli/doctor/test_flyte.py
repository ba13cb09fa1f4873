"""doctor's check of Flyte's own settings, from ConfigMaps shaped as Flyte's charts make them."""

import pytest
import yaml

from tests.cli.doctor.doctoring import MUTATING, changed, config_map, findings, stored
from tests.cli.explaining import policy
from tests.support.attempts import flyte2_pod
from tests.support.objects import node

PATIENT = {
    "propeller": {
        "max-workflow-retries": 30,
        "queue": {"queue": {"type": "maxof", "base-delay": "5s", "max-delay": "120s"}},
    }
}
BINARY = {"000-core.yaml": {"propeller": {"create-flyteworkflow-crd": True}, "flyte": {"admin": {}}}}
PROPELLER_ALONE = {"core.yaml": {"propeller": {"workers": 4}}}
FLYTE_2 = {"000-core.yaml": {"runs": {"server": {"port": 8090}}}}
GKE_LABEL = "cloud.google.com/gke-accelerator"


def with_inline(files, inline):
    return {**files, "100-inline-config.yaml": inline}


def queue(retries, **settings):
    return {"propeller": {"max-workflow-retries": retries, "queue": {"queue": settings}}}


def k8s_plugin(files, settings):
    return with_inline(files, {"plugins": {"k8s": settings}})


def task_defaults(**defaults):
    return with_inline(BINARY, {"task_resources": {"defaults": defaults}})


SETTINGS = {
    "flyte-binary's retries": (BINARY, "warning", "aborts an execution once podtailor is down for about 1 s"),
    "patient retries": (with_inline(BINARY, PATIENT), "ok", "about 53 minutes"),
    "retries with no delay": (with_inline(BINARY, queue(5000)), "warning", "about 1 s"),
    "a delay with few retries": (
        with_inline(BINARY, queue(3, **{"base-delay": "1.5s"})),
        "warning",
        "about 10 s",
    ),
    "a queue that never delays": (
        with_inline({"0.yaml": PATIENT}, queue(30, type="bucket")),
        "warning",
        "about 1 s",
    ),
    "a duration that is none": (with_inline(BINARY, queue(3, **{"base-delay": "soon"})), "unknown", "'soon'"),
    "Flyte 2 without Hold": (FLYTE_2, "warning", "Flyte 2 in shared can't be told to wait"),
    "Flyte 2 with many system failures": (
        with_inline(FLYTE_2, {"executor": {"maxSystemFailures": 20000}}),
        "warning",
        "can't be told to wait",
    ),
    "the chart's own default size": (task_defaults(cpu=0.1, memory="500Mi"), "ok", "has the default size"),
    "another default size": (task_defaults(cpu="500m", memory="1Gi"), "warning", "{cpu: 500m, memory: 1Gi}"),
    "a default disk": (
        task_defaults(cpu="100m", memory="500Mi", ephemeralStorage="2Gi"),
        "warning",
        "ephemeral-storage: 2Gi}",
    ),
    "flyte-binary's built-in size": (BINARY, "warning", "{cpu: 2, memory: 200Mi}"),
    "a size that is none": (task_defaults(memory="1GB"), "unknown", "1GB"),
    "FlyteAdmin elsewhere": (PROPELLER_ALONE, "unknown", "default size is not known"),
    "Flyte 2's built-in size": (FLYTE_2, "warning", "{cpu: 1, memory: 1Gi}"),
    "Flyte 2's size, set": (
        k8s_plugin(FLYTE_2, {"default-cpus": "100m", "default-memory": "500Mi"}),
        "ok",
        "has the default size",
    ),
    "no GPU node to go by": (BINARY, "unknown", "k8s.amazonaws.com/accelerator, was not checked"),
}


@pytest.mark.parametrize(("files", "status", "words"), SETTINGS.values(), ids=SETTINGS)
def test_flytes_settings_are_judged(api, doctor, files, status, words):
    with stored(api, config_map(files), "shared"):
        found = findings(doctor, "flyte")
    assert [found[message] for message in found if words in message] == [status], found


def test_a_namespaces_own_defaults_are_not_held_against_flytes(api, doctor, namespace):
    with stored(api, config_map(BINARY), "shared"):
        doctor.finds("flyte", "warning", f"not platformDefaults in {namespace}", "-n", namespace)
        api.create(policy("own", "TailorPolicy", platformDefaults={"cpu": 8}), namespace)
        doctor.finds("flyte", "ok", "has the default size", "-n", namespace)


@pytest.mark.parametrize(
    ("files", "status"),
    [
        (BINARY, "warning"),
        (FLYTE_2, "warning"),
        (k8s_plugin(BINARY, {"gpu-device-node-label": GKE_LABEL}), "ok"),
        (
            k8s_plugin(
                FLYTE_2, {"accelerator-device-classes": {"NVIDIA_GPU": {"device-node-label": GKE_LABEL}}}
            ),
            "ok",
        ),
    ],
)
def test_flytes_gpu_label_must_be_on_a_node(api, doctor, files, status):
    with stored(api, config_map(files), "shared"), node(api, "l4", labels={GKE_LABEL: "nvidia-l4"}):
        finding = doctor.finds("flyte", status, "picks a GPU model")
    assert GKE_LABEL in (finding["mend"] or finding["message"])


def test_with_gpu_pools_at_zero_the_accelerators_say_which_label_nodes_get(api, doctor, tmp_path):
    (values := tmp_path / "values.yaml").write_text(
        yaml.safe_dump({"presets": ["gke"], "sharedNamespace": "shared"})
    )
    with stored(api, config_map(BINARY), "shared"):
        assert GKE_LABEL in doctor.finds("flyte", "warning", "stays Pending", "--values", values)["mend"]


def test_without_a_config_map_nothing_is_ok_and_flyte_2_is_known_by_its_pods(api, doctor, namespace):
    assert list(findings(doctor, "flyte").values()) == ["unknown"]
    api.create(flyte2_pod(1), namespace)
    assert "Hold" in doctor.finds("flyte", "warning", f"Flyte 2, which has pods in {namespace}")["mend"]


def test_flyte_is_found_by_its_charts_label_and_an_outage_matters_only_under_fail(api, doctor, namespace):
    labelled = config_map(BINARY)
    labelled["metadata"]["labels"] = {"app.kubernetes.io/name": "flyte-binary"}

    with stored(api, labelled, namespace):
        assert "base-delay: 5s" in doctor.finds("flyte", "warning", f"Flyte 1 in {namespace} aborts")["mend"]
        patch = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]
        with changed(api, MUTATING, "00-podtailor", patch):
            doctor.finds("flyte", "ok", "never sees an outage")
