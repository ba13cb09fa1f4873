"""`make image-test`: serves a review from the image named by IMAGE, in buildah's local storage.

Named so that a plain pytest run leaves it out, since it needs buildah and a built image.
"""

import base64
import json
import os
import ssl

import httpx
import jsonpatch
import pytest

from tests.support.objects import plain_pod
from tests.support.pki import Authority
from tests.support.process import Process, free_port, run

FIND_UNCOMPILED = """
import importlib.util, os, sys
import podtailor.cluster.live, podtailor.server.run
for module in list(sys.modules.values()):
    source = getattr(module, "__file__", None) or ""
    if source.endswith(".py") and not os.path.exists(importlib.util.cache_from_source(source)):
        print(source)
"""
IMPORT_EVERYTHING = """
import importlib.util, pkgutil, podtailor
for module in pkgutil.walk_packages(podtailor.__path__, "podtailor."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(importlib.util.find_spec("kubernetes"))
"""


@pytest.fixture(scope="module")
def container():
    name = run("buildah", "from", "--pull=never", os.environ["IMAGE"]).strip()
    yield name
    run("buildah", "rm", name)


def inside(container, *command):
    return run("buildah", "run", container, "--", *command)


def test_it_runs_as_a_user_who_is_not_root_and_can_write_only_to_temporary_folders(container):
    assert inside(container, "id", "-u").strip() == "65532"

    unreadable = ["(", "-type", "d", "!", "-readable", "-prune", ")"]
    writable = inside(
        container, "find", "/", "-xdev", *unreadable, "-o", "-writable", "-type", "d,f", "-print"
    )
    assert set(writable.split()) <= {"/tmp", "/var/tmp", "/run/lock"}


def test_every_module_that_the_server_imports_has_bytecode(container):
    assert inside(container, "python", "-c", FIND_UNCOMPILED) == ""


def test_every_module_imports_without_the_kubernetes_package(container):
    assert inside(container, "python", "-c", IMPORT_EVERYTHING).strip() == "None"


def test_its_entrypoint_repairs_a_pod_over_https(container, tmp_path):
    entrypoint = json.loads(run("buildah", "inspect", container))["OCIv1"]["config"]["Entrypoint"]
    authority, port = Authority(), free_port()
    tls = tmp_path / "tls"
    tls.mkdir()
    for path in (tls, *authority.issue("127.0.0.1").write(tls)):
        path.chmod(0o755)
    command = [
        *("buildah", "run", "--network=host", f"--volume={tls}:/tls:ro", container, "--"),
        *(*entrypoint, "serve", f"--port={port}", f"--metrics-port={free_port()}"),
        *("--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key"),
    ]
    pod = plain_pod(resources={"limits": {"GPU": "1"}})
    request = {
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "operation": "CREATE",
        "namespace": "default",
        "object": pod,
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    trust = ssl.create_default_context(cadata=authority.cert.decode())

    server = Process(command, tmp_path / "log")
    try:
        with httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False) as http:
            server.wait_until(lambda: http.get("/readyz").is_success, "the container to be ready")
            response = http.post("/mutate", json=review).json()["response"]
    finally:
        server.stop()

    repaired = jsonpatch.apply_patch(pod, json.loads(base64.b64decode(response["patch"])))
    assert repaired["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "1"}
