"""Builds stand-ins for the pods of Spark and Dask, whose job objects hold no pod templates."""

import re

from podtailor.kube.tree import Json, dig, put

_SPARK_POD_FIELDS = ("affinity", "nodeSelector", "tolerations", "initContainers", "hostNetwork")
_JVM_SIZE = re.compile(r"([0-9]{1,18})([kmgtp]?)b?", re.IGNORECASE)


def spark_template(job: Json, role: str, entry: Json) -> Json:
    """Return the driver's or an executor's pod. Its memory is only the heap, to which Spark adds overhead."""
    requests: Json = {}
    if cpu := entry.get("coreRequest") or entry.get("cores"):
        requests["cpu"] = cpu
    if heap := _JVM_SIZE.fullmatch(str(entry.get("memory"))):
        requests["memory"] = f"{heap[1]}{heap[2].upper() or 'M'}i"
    if gpu := entry.get("gpu"):
        requests[gpu["name"]] = gpu["quantity"]
    limits = put(requests, ("cpu",), entry.get("coreLimit"))
    main = {
        "name": f"spark-kubernetes-{role}",
        "image": entry.get("image") or job["spec"].get("image") or "spark",
        "env": entry.get("env") or [],
        "resources": {"requests": requests, "limits": limits},
    }
    spec = {name: entry[name] for name in _SPARK_POD_FIELDS if entry.get(name)}
    spec |= {"containers": [main, *(entry.get("sidecars") or ())], "restartPolicy": "Never"}
    spec["volumes"] = job["spec"].get("volumes") or []
    return {"metadata": _metadata(entry), "spec": spec}


def dask_template(job: Json, role: str, entry: Json) -> Json:
    """Return one of a DaskJob's pods, with the labels and annotations that it inherits from its owners."""
    cluster = None if role == "job-runner" else dig(job, ("spec", "cluster", "metadata"))
    return {"metadata": _metadata(job.get("metadata"), cluster, entry.get("metadata")), "spec": entry["spec"]}


def _metadata(*holders: Json | None) -> Json:
    return {
        part: {key: value for holder in holders for key, value in (dig(holder, (part,)) or {}).items()}
        for part in ("labels", "annotations")
    }
