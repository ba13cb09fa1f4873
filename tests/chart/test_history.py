"""The chart's CronJob: its own command, Secrets and rights, against a real Prometheus behind a gateway."""

import time

from tests.support.helm import NAMESPACE, render
from tests.support.installation import Installation
from tests.support.objects import make_namespace, plain_pod
from tests.support.pki import Authority
from tests.support.prometheus import Pod, prometheus_with
from tests.support.prometheus_proxy import Answer, proxy_to
from tests.support.replica import LocalPod
from tests.support.tools import require

REQUIRED_HEADERS = {"Authorization": "Bearer sesame", "X-Scope-OrgID": "ml", "X-Api-Key": "open"}


def gateway(request):
    is_allowed = all(request.headers[name] == value for name, value in REQUIRED_HEADERS.items())
    return request.forward() if is_allowed else Answer(401, b"")


def test_the_cronjob_writes_profiles_with_its_token_headers_and_ca(control_plane, api, tmp_path):
    require("prometheus", "promtool")
    make_namespace(api, name="vision")
    runs = [Pod(f"run{hours}", time.time() - hours * 3600) for hours in (2, 3, 4)]
    authority = Authority()
    contents = {"token": "sesame\n", "ca.crt": authority.cert.decode(), "headers": "X-Api-Key: open\n"}
    history = {
        **dict.fromkeys(["tokenSecret", "caSecret", "headersSecret"], "prometheus"),
        "headers": {"X-Scope-OrgID": "ml"},
        "extraArgs": ["--since=6h"],
    }

    with (
        prometheus_with(tmp_path / "prometheus", runs) as behind,
        proxy_to(behind, gateway, authority.issue("127.0.0.1").write(tmp_path)) as url,
        Installation(control_plane, {"history": history | {"prometheusUrl": url}}, start=False),
    ):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "prometheus"}}
        api.create(secret | {"stringData": contents}, NAMESPACE)
        job = api.get("CronJob", "podtailor-recommend", NAMESPACE)["spec"]["jobTemplate"]["spec"]
        # The namespace enforces the `restricted` Pod Security level.
        pod = api.create(plain_pod() | {"spec": job["template"]["spec"]}, NAMESPACE, dry_run=True)

        process = LocalPod(control_plane, pod, "127.0.0.1").process

        assert process.wait(120) == 0, process.logs
        assert [profile["spec"]["task"] for profile in api.list("TaskProfile", "vision")] == ["train"]
        assert "sesame" not in process.logs


def test_the_cronjob_is_off_by_default_and_the_service_does_not_select_its_pods():
    objects = {each["kind"]: each for each in render({"history": {"prometheusUrl": "http://prometheus"}})}
    labels = objects["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["metadata"]["labels"]

    assert not objects["Service"]["spec"]["selector"].items() <= labels.items()
    assert "podtailor-recommend" not in str(render())
