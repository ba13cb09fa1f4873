"""Small builders for pods and policies, and a way to admit them that checks what always holds."""

import copy
import json

import jsonpatch
import yaml

from podtailor.engine.admit import admit
from podtailor.engine.decision import Outcome
from podtailor.kube.placement import TERMS_PATH
from podtailor.kube.tree import put
from podtailor.policy.catalog.catalog import Catalog

NAMESPACE = "flows"


def data(value):
    """YAML text or an object, as fresh JSON."""
    return json.loads(json.dumps(yaml.safe_load(value) if isinstance(value, str) else value))


def task_pod(ask=None, *, job=None, spec=None, labels=None, annotations=None, others=()):
    """A Flyte task pod whose primary container is `job`. `ask` holds podtailor's annotations, unprefixed."""
    container = {"name": "job", "image": "train:1", "args": ["pyflyte-execute"], **data(job or {})}
    asked = {f"podtailor.io/{k}": v if isinstance(v, str) else json.dumps(v) for k, v in (ask or {}).items()}
    annotations = {"primary_container_name": "job", **asked, **(annotations or {})}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": "run1-n0-0",
            "labels": {"execution-id": "run1", "node-id": "n0", **(labels or {})},
            "annotations": {key: value for key, value in annotations.items() if value is not None},
        },
        "spec": {"restartPolicy": "Never", "containers": [*data(others), container], **data(spec or {})},
    }


def policy(spec, name="local", namespace=NAMESPACE):
    metadata = {"name": name, "namespace": namespace, "generation": 1}
    return {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": "TailorPolicy",
        "metadata": metadata,
        "spec": data(spec),
    }


def cluster_policy(spec, name="fleet"):
    return policy(spec) | {"kind": "ClusterTailorPolicy", "metadata": {"name": name, "generation": 1}}


def pod_template(name, template, namespace=NAMESPACE):
    metadata = {"name": name, "namespace": namespace, "generation": 1}
    return {"apiVersion": "v1", "kind": "PodTemplate", "metadata": metadata, "template": data(template)}


def both(**amounts):
    return {"requests": dict(amounts), "limits": dict(amounts)}


def on_primary(**fields):
    return {"containers": [{"name": "primary", **fields}]}


def terms(*alternatives):
    """A spec with required node affinity. An alternative maps labels to a value or (operator, values)."""

    def expression(key, wanted):
        operator, values = ("In", [wanted]) if isinstance(wanted, str) else wanted
        return {"key": key, "operator": operator, **({"values": values} if values else {})}

    written = [{"matchExpressions": [expression(*item) for item in term.items()]} for term in alternatives]
    return put({}, TERMS_PATH, written)["spec"]


def settings_of(*objects, namespace=NAMESPACE, may_be_invalid=False):
    catalog = Catalog(shared_namespace="flyte")
    problems = [problem for obj in objects for problem in catalog.put(obj)]
    assert may_be_invalid or not problems, problems
    return catalog.settings(namespace)


def checked(pod, settings, audit=False):
    """Admits a pod, and checks that the input is intact, the patch gives the result, and that is final."""
    untouched = copy.deepcopy(pod)
    decision = admit(pod, settings, audit=audit)
    assert pod == untouched
    assert jsonpatch.apply_patch(pod, data(decision.patch)) == decision.pod
    if not decision.problems:
        again = admit(data(decision.pod), settings, audit=audit)
        assert (again.message, list(again.patch)) == ("", [])
    return decision


def decide(pod, *objects):
    return checked(pod, settings_of(*objects))


def tailored(pod, *objects):
    decision = decide(pod, *objects)
    assert not decision.problems, decision.message
    return decision.pod


def denial(pod, *objects):
    decision = decide(pod, *objects)
    assert decision.outcome is Outcome.DENIED
    return decision.message


def container(pod, name="job"):
    listed = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    return next(found for found in listed if found["name"] == name)


def record(pod):
    return json.loads(pod["metadata"]["annotations"]["podtailor.io/applied"])


def task_profile(asked, name="train", namespace=NAMESPACE, **spec):
    """A profile of the task `flows-train`, which has no project or domain unless `spec` gives them."""
    return {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": "TaskProfile",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"task": "flows-train", "asked": asked, **spec},
    }


def limit_range(kind="Container", namespace=NAMESPACE, **bounds):
    metadata = {"name": kind.lower(), "namespace": namespace}
    return {
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": metadata,
        "spec": {"limits": [{"type": kind, **bounds}]},
    }


def with_sidecar(pod, **amounts):
    """A copy of the pod, as a later webhook or an operator would leave it."""
    pod = data(pod)
    pod["spec"]["containers"].insert(0, {"name": "proxy", "image": "proxy:1", "resources": both(**amounts)})
    return pod
