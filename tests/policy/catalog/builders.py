from podtailor.policy.catalog.catalog import Catalog
from tests.engine.builders import NAMESPACE


def catalog_of(*objects, shared_namespace=None):
    catalog = Catalog(shared_namespace)
    for obj in objects:
        catalog.put(obj)
    return catalog


def namespace_object(name=NAMESPACE, **labels):
    return {"kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def profile(name="train", namespace=NAMESPACE, **fields):
    task = {"project": "vision", "domain": "production", "task": "flows-train"}
    spec = task | {"asked": {"cpu": "8", "memory": "64Gi"}, "requests": {"memory": "18Gi"}} | fields
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "podtailor.io/v1alpha1", "kind": "TaskProfile", "metadata": metadata, "spec": spec}


def limit_range(*limits, namespace=NAMESPACE):
    metadata = {"name": "limits", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": list(limits)}}
