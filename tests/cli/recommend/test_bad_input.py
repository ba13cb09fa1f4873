"""Each way in which Prometheus can't be used gets a message that names the cause, and shows no secret."""

import base64
import json
import time
from itertools import count

import pytest

from tests.support.pki import Authority
from tests.support.process import free_port
from tests.support.prometheus import Pod, prometheus_with
from tests.support.prometheus_proxy import Answer, proxy_to
from tests.support.tools import require

pytestmark = pytest.mark.slow

TOKEN = "s3cret.t0ken"
ALLOWLIST = "--metric-labels-allowlist=pods=[project,domain,task-name,podtailor.io/asked]"


@pytest.fixture
def recommend(podtailor, tmp_path):
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())

    def run(url, *flags):
        result = podtailor("recommend", "--prometheus", url, "--since=12h", *flags)
        assert TOKEN not in result.output
        return result

    return run


def refusal(result):
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def with_json(**fields):
    return lambda request: Answer(200, json.dumps(json.loads(request.forward().body) | fields).encode())


def drip(request):
    return Answer(200, (time.sleep(0.05) or b" " for _ in range(600)))


def silence(request):
    time.sleep(1.5)
    return request.forward()


def on_kills_only(respond):
    return lambda request: respond(request) if b"OOMKilled" in request.body else request.forward()


BROKEN = {
    "login page": (lambda _: Answer(200, b"<!doctype html><h1>Sign in</h1>"), "login page"),
    "redirect": (lambda _: Answer(302, b"", (("Location", f"/sso?back={TOKEN}"),)), "redirects to '/sso'"),
    "token repeated": (
        lambda r: Answer(401, f"bad {r.headers['Authorization']}".encode()),
        "401 Unauthorized",
    ),
    "wrong path": (lambda _: Answer(404, b"404 page not found"), "the address before /api"),
    "starting": (lambda _: Answer(503, b"\x1b[2JService Unavailable"), r"503 Service Unavailable ('\x1b[2J"),
    "other JSON": (lambda _: Answer(200, b'{"hello": 1}'), "not Prometheus's JSON"),
    "other result": (with_json(data={"result": [1]}), "not the result of a query"),
    "cut short": (lambda r: Answer(200, r.forward().body[:-9]), "cut short"),
    "broken off": (lambda r: Answer(200, b"{", (("Content-Length", "99"),)), "broke off"),
    "Thanos partial": (on_kills_only(with_json(warnings=["store 2 is down"])), "partial answer"),
    "VictoriaMetrics partial": (with_json(isPartial=True), "partial answer"),
}


@pytest.mark.parametrize(("respond", "words"), BROKEN.values(), ids=BROKEN)
def test_a_bad_answer(recommend, prometheus_url, respond, words):
    with proxy_to(prometheus_url, respond) as url:
        assert words in refusal(recommend(url, "--token-file=token"))


@pytest.mark.parametrize("respond", [silence, drip])
def test_a_slow_answer(recommend, prometheus_url, respond):
    with proxy_to(prometheus_url, respond) as url:
        assert "no whole answer came in 1 s" in refusal(recommend(url, "--timeout=1s"))


def test_a_prometheus_that_is_down(recommend):
    address = f"127.0.0.1:{free_port()}"
    message = refusal(recommend(f"http://me:{TOKEN}@{address}/?key={TOKEN}"))
    assert f"http://{address} can't be reached: Connection refused" in message


def test_advice_on_a_query_and_a_passing_429_are_no_failure(recommend, prometheus_url):
    numbers, advise = count(), with_json(warnings=["PromQL info: metric might not be a counter"])
    with proxy_to(prometheus_url, lambda r: Answer(429, b"") if next(numbers) == 3 else advise(r)) as url:
        assert recommend(url).stdout == recommend(prometheus_url).stdout != ""


def test_a_gateway_gets_the_token_and_headers_over_tls_with_its_own_ca(recommend, prometheus_url, tmp_path):
    authority, seen = Authority(), set()
    (tmp_path / "ca.crt").write_bytes(authority.cert)
    (tmp_path / "headers").write_bytes(b"X-Team: a b\r\n\r\n")

    def gateway(request):
        seen.add(tuple(request.headers[name] for name in ("Authorization", "X-Scope-OrgID", "X-Team")))
        return request.forward()

    with proxy_to(prometheus_url, gateway, authority.issue("127.0.0.1").write(tmp_path)) as url:
        flags = "--token-file=token", "--header=X-Scope-OrgID:ml", "--header=@headers"
        assert "give its CA with --ca-file" in refusal(recommend(url, *flags))
        assert recommend(url, *flags, "--ca-file=ca.crt").exit_code == 0
        assert recommend(url.replace("//", f"//me:{TOKEN}%40@"), "--ca-file=ca.crt").exit_code == 0
    basic = base64.b64encode(f"me:{TOKEN}@".encode()).decode()
    assert seen == {(f"Bearer {TOKEN}", "ml", "a b"), (f"Basic {basic}", None, None)}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([f"--header=Bearer {TOKEN}"], "--header number 1 is not a header"),
        ([f"--header=A: {TOKEN}\nB: c"], "--header number 1 is not a header"),
        (["--header=@token"], "line 1 of token is not a header"),
        (["--header=@absent"], "can't read absent"),
        (["--header=authorization: x", "--token-file=token"], "leave one out"),
        (["--token-file=two"], "must hold one token"),
        (["--token-file=utf16"], "is not UTF-8"),
        (["--ca-file=token"], "holds no certificate"),
        (["--since=14"], "is not a duration"),
        (["--since=0d"], "above zero"),
        (["--since=999w"], "at most 400d"),
        (["-n", 'a"}'], "not a valid name"),
        (["--prometheus", f"ftp://me:{TOKEN}@127.0.0.1"], "not an HTTP address"),
        (["--prometheus", f"http://me:{TOKEN}@127.0.0.1:port"], "not an HTTP address"),
        (["--apply"], "kubeconfig"),
    ],
)
def test_a_bad_flag(recommend, tmp_path, flags, words):
    (tmp_path / "two").write_text(f"{TOKEN}\n{TOKEN}\n")
    (tmp_path / "utf16").write_text(TOKEN, encoding="utf-16")
    assert words in refusal(recommend(f"https://127.0.0.1:{free_port()}", *flags))


@pytest.mark.parametrize(
    ("series", "exit_code", "words"),
    [
        ("kube_pod_labels", 2, ALLOWLIST),
        ("container_memory_working_set_bytes", 2, "/metrics/cadvisor"),
        ("container_cpu_usage_seconds_total", 2, "relabelling"),
        ("kube_pod_container_resource_requests", 2, "kube-state-metrics"),
        ("kube_pod_container_resource_limits", 0, "taken to have no limit"),
        ("kube_pod_owner", 0, "only containers named `primary`"),
        ("kube_pod_container_status_terminated_reason", 0, "no kill for lack of memory could be seen"),
    ],
)
def test_a_missing_series(recommend, tmp_path, series, exit_code, words):
    require("prometheus", "promtool")
    with prometheus_with(tmp_path / "prometheus", [Pod("a", time.time() - 7200)], without=series) as url:
        result = recommend(url)
    assert result.exit_code == exit_code
    assert series in result.stderr
    assert words in result.stderr
