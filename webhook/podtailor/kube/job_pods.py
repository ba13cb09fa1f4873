"""Predicts what operators make of a job: the pods of Spark and Dask, and the containers that KubeRay adds."""

import re

from podtailor.kube.tree import Json, dig, put

_SPARK_POD_FIELDS = ("affinity", "nodeSelector", "tolerations", "initContainers", "hostNetwork")
_JVM_SIZE = re.compile(r"([0-9]{1,18})([kmgtp]?)b?", re.IGNORECASE)
_DASK_METADATA = {"labels": {"sidecar.istio.io/inject": "false"}}  # the operator sets this on every pod

# KubeRay's defaults.
_AUTOSCALER = {side: {"cpu": "500m", "memory": "512Mi"} for side in ("requests", "limits")}
_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


def ray_head_containers(job: Json) -> list[Json]:
    """Return the containers that KubeRay will add to this RayJob's head, with their resources."""
    cluster, added = job["spec"]["rayClusterSpec"], []
    if cluster.get("enableInTreeAutoscaling") is True:
        chosen = dig(cluster, ("autoscalerOptions", "resources"))
        added.append({"name": "autoscaler", "resources": _AUTOSCALER if chosen is None else chosen})
    if job["spec"].get("submissionMode") == "SidecarMode":
        added.append({"name": "ray-job-submitter", "resources": _SUBMITTER})
    return added


def spark_template(job: Json, role: str, entry: Json) -> Json:
    """Return the driver's or an executor's pod. Its memory is only the heap, to which Spark adds overhead."""
    requests: Json = {}
    conf = job["spec"].get("sparkConf") or {}
    cpu_request = entry.get("coreRequest") or conf.get(f"spark.kubernetes.{role}.request.cores")
    if cpu := cpu_request or entry.get("cores") or conf.get(f"spark.{role}.cores"):
        requests["cpu"] = cpu
    if heap := _JVM_SIZE.fullmatch(str(entry.get("memory") or conf.get(f"spark.{role}.memory"))):
        requests["memory"] = f"{heap[1]}{heap[2].upper() or 'M'}i"
    if gpu := entry.get("gpu"):
        requests[gpu["name"]] = gpu["quantity"]
    cpu_limit = entry.get("coreLimit") or conf.get(f"spark.kubernetes.{role}.limit.cores")
    limits = put(requests, ("cpu",), cpu_limit or None)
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
    metadata = _metadata(job.get("metadata"), cluster, entry.get("metadata"), _DASK_METADATA)
    return {"metadata": metadata, "spec": entry["spec"]}


def _metadata(*holders: Json | None) -> Json:
    return {
        part: {key: value for holder in holders for key, value in (dig(holder, (part,)) or {}).items()}
        for part in ("labels", "annotations")
    }
