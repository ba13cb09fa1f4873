"""`podtailor serve` as a process: starting, refusing to, reloading and stopping."""

import socket
import ssl
import subprocess

import httpx
import pytest

from tests.engine.builders import task_pod
from tests.server.reviews import answer, review
from tests.support.pki import Authority
from tests.support.process import Process, free_port
from tests.support.server import PODTAILOR, Server, clean_environment
from tests.support.waiting import wait_until


def refusal(*flags, folder=None, env=None):
    command = [PODTAILOR, "serve", "--port=0", "--metrics-port=0", *flags]
    done = subprocess.run(
        command, cwd=folder, env=env or clean_environment(), capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    return " ".join(done.stderr.split())


def test_with_no_flags_it_serves_with_its_own_certificate_and_no_kubernetes_client(tmp_path):
    port, metrics_port = free_port(), free_port()
    settings = {
        "PODTAILOR_PORT": str(port),
        "PODTAILOR_METRICS_PORT": str(metrics_port),
        "PYTHONPROFILEIMPORTTIME": "1",
    }
    server = Process([PODTAILOR, "serve"], tmp_path / "log", clean_environment() | settings)
    try:
        with httpx.Client(verify=False, trust_env=False, timeout=60) as http:
            server.wait_until(lambda: http.get(f"https://127.0.0.1:{port}/readyz").is_success, "readiness")
            assert "python_info" in http.get(f"http://127.0.0.1:{metrics_port}/metrics").text
    finally:
        assert server.stop() == 0
    assert " uvloop\n" in server.logs
    assert " kubernetes\n" not in server.logs


def test_the_variable_that_the_kubelet_sets_for_a_service_named_podtailor_is_not_a_setting():
    environment = clean_environment() | {"PODTAILOR_METRICS_PORT": "tcp://127.0.0.1:443"}
    done = subprocess.run(
        [PODTAILOR, "serve", "--ca-secret=ca"], env=environment, capture_output=True, text=True
    )
    assert "--ca-secret needs --namespace and --service" in done.stderr


@pytest.mark.parametrize("flag", ["--port", "--metrics-port"])
def test_a_port_in_use_stops_start_up(flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"{flag} {port}: Address already in use" in refusal(f"{flag}={port}")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tls-cert=tls.crt"], "go together"),
        (["--tls-cert=tls.crt", "--tls-key=other.key"], "does not belong to the certificate"),
        (["--tls-cert=tls.crt", "--tls-key=absent.key"], "absent.key"),
        (["--tls-cert=tls.crt", "--tls-key=tls.key", "--ca-secret=ca"], "one source of certificates"),
        (["--live", "--kubeconfig=broken.yaml"], "can't use the kubeconfig broken.yaml"),
        (["--config=broken.yaml"], "broken.yaml"),
        (["--preset=gek"], "did you mean gke?"),
    ],
)
def test_unusable_input_stops_start_up_with_the_cause(tmp_path, flags, cause):
    for stem in ("tls", "other"):
        Authority().issue("127.0.0.1").write(tmp_path, stem)
    (tmp_path / "broken.yaml").write_text("clusters: [")
    assert cause in refusal(*flags, folder=tmp_path)


def test_the_charts_values_and_presets_are_served(tmp_path):
    (tmp_path / "values.yaml").write_text("policy: {templates: {large: {nodeSelector: {size: large}}}}")
    with Server(flags=[f"--values={tmp_path / 'values.yaml'}", "--preset=gke"]) as server:
        assert answer(server, review(task_pod({"template": "large", "accelerator": "t4"})))["allowed"]


def test_live_outside_a_cluster_says_how_to_name_one():
    assert "pass --kubeconfig" in refusal("--live", env=clean_environment() | {"KUBECONFIG": ""})


def test_a_changed_pair_is_served_without_a_restart_and_open_connections_survive():
    with Server() as server:
        successor = Authority()
        pair = successor.issue("127.0.0.1")
        server.key_file.write_text("half written")
        wait_until(lambda: "keeping the last good certificate" in server.logs, "the complaint")
        assert ssl.get_server_certificate(("127.0.0.1", server.port)) == server.cert_file.read_text()

        pair.write(server.folder)
        wait_until(lambda: ssl.get_server_certificate(("127.0.0.1", server.port)) == pair.cert.decode(), "it")
        # This client trusts only the first CA, so it must be on the connection that it had.
        assert server.http.get("/healthz").status_code == 200


def test_while_draining_it_is_not_ready_but_serves_and_closes_each_connection():
    with Server(flags=["--drain-seconds=3600"]) as server:
        assert "connection" not in server.http.get("/healthz").headers
        server.process.terminate()
        wait_until(lambda: server.http.get("/healthz").headers.get("connection") == "close", "the drain")
        assert server.http.get("/readyz").status_code == 503
        answer = server.http.post("/mutate", json={})
        assert (answer.status_code, answer.headers["connection"]) == (400, "close")
        assert server.process.stop() == 0  # A second signal ends the drain.


def test_when_the_drain_is_over_it_exits_without_waiting_for_idle_connections():
    with Server(flags=["--drain-seconds=1"]) as server:
        assert server.process.stop() == 0
        assert '"level":"error"' not in server.logs
