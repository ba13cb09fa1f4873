"""podtailor sends what kubectl sends for a kubeconfig, or refuses it by name, and never prints a secret."""

import base64
import json
import os
import select
import socket
import ssl
import subprocess
import sys
import threading
import time
import traceback
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.connection import kubeconfig as kubeconfig_module
from podtailor.cluster.resources import NAMESPACES
from podtailor.policy.problems import InputError
from tests.support.pki import Authority
from tests.support.tools import program, require

SECRET = "s3cr3t"
AUTHORITY = Authority()
CLIENT = AUTHORITY.issue("client")
V1 = "client.authentication.k8s.io/v1"


def b64(data):
    return base64.b64encode(data).decode()


class Recording(BaseHTTPRequestHandler):
    """Notes who each request says it is from. It is also a proxy, to the one API server of the test."""

    def do_GET(self):
        names = sorted({name.lower() for name in self.headers if name.lower().startswith(("imp", "auth"))})
        certificate = self.connection.getpeercert(binary_form=True)
        self.server.seen.append({**{name: self.headers.get_all(name) for name in names}, "cert": certificate})
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for name, value in {**headers, "Content-Length": "2"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"{}")

    def do_CONNECT(self):
        self.server.seen.append(self.headers.get("Proxy-Authorization"))
        self.send_response(200)
        self.end_headers()
        with socket.create_connection(self.server.upstream) as upstream:
            other = {self.connection: upstream, upstream: self.connection}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65_536):
                other[source].sendall(data)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self, folder, tls=None):
        super().__init__(("127.0.0.1", 0), Recording)
        self.folder, self.seen, self.answers = folder, [], []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def kubeconfig(self, user, **cluster):
        url = f"https://127.0.0.1:{self.server_port}"
        cluster = {"server": url, "certificate-authority-data": b64(AUTHORITY.cert)} | cluster
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (self.folder / "config").write_text(json.dumps(config))
        return self.folder / "config"

    def plugin(self, status=None, *, prints=None, exit_code=0, **fields):
        """A user whose plugin logs each run. It is named relative to the kubeconfig."""
        prints = prints or json.dumps({"apiVersion": V1, "kind": "ExecCredential", "status": status})
        script = self.folder / "plugin"
        log = f'printf "%s\\n" "$KUBERNETES_EXEC_INFO" | head -1 >> {self.folder}/runs'
        (self.folder / "prints").write_text(prints)
        script.write_text(f"#!/bin/sh\n{log}\ncat {self.folder}/prints\nexit {exit_code}\n")
        script.chmod(0o700)
        return {"exec": {"apiVersion": V1, "command": "./plugin", "interactiveMode": "Never", **fields}}

    @property
    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]


@pytest.fixture
def site(tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*AUTHORITY.issue("127.0.0.1", "api.test").write(tmp_path))
    tls.load_verify_locations(cadata=AUTHORITY.cert.decode())
    tls.verify_mode = ssl.CERT_OPTIONAL
    (tmp_path / "token").write_text(f"{SECRET}\r\n")
    CLIENT.write(tmp_path, "client")
    with Site(tmp_path, tls) as site:
        yield site


def call(client):
    return client.get(NAMESPACES, "default")


def kubectl(*flags, env=None):
    require("kubectl")
    done = subprocess.run([program("kubectl"), *flags, "get", "--raw=/api"], capture_output=True, env=env)
    assert done.returncode == 0, done.stderr


def jwt(expires):
    return (
        f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expires}).encode()).decode().rstrip('=')}.{SECRET}"
    )


def oidc(expires):
    config = {"id-token": jwt(expires), "client-id": "c", "idp-issuer-url": "https://127.0.0.1:1"}
    return {"auth-provider": {"name": "oidc", "config": config}}


USERS = {
    "a tokenFile that ends in a line break": lambda _: {"tokenFile": "token"},
    "a tokenFile beside a token": lambda _: {"tokenFile": "token", "token": "stale"},
    "a password": lambda _: {"username": "ann", "password": SECRET},
    "certificate files": lambda _: {"client-certificate": "client.crt", "client-key": "client.key"},
    "certificate data": lambda _: {
        "client-certificate-data": b64(CLIENT.cert),
        "client-key-data": b64(CLIENT.key),
    },
    "impersonation": lambda _: {
        "token": SECRET,
        "as": "zoë",
        "as-uid": "7",
        "as-groups": ["a", "b,c"],
        "as-user-extra": {"acme.com/project": ["x", "y"]},
    },
    "a plugin's token": lambda site: site.plugin({"token": SECRET}),
    "a plugin's certificate": lambda site: site.plugin(
        {"clientCertificateData": CLIENT.cert.decode(), "clientKeyData": CLIENT.key.decode()}
    ),
    "a token beside a plugin": lambda site: site.plugin(exit_code=1) | {"token": SECRET},
    "oidc": lambda _: oidc(2**32),
}


@pytest.mark.parametrize("user", USERS)
def test_the_api_server_sees_the_same_user_as_from_kubectl(site, user):
    kubeconfig = site.kubeconfig(USERS[user](site))
    call(Client.connect(kubeconfig))
    kubectl(f"--kubeconfig={kubeconfig}")
    assert any(site.seen[0].values())
    assert site.seen[0] == site.seen[-1]


def test_a_plugin_is_told_what_kubectl_tells_it(site):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    user = site.plugin({"token": SECRET}, provideClusterInfo=True)
    kubeconfig = site.kubeconfig(user, extensions=[extension], **{"tls-server-name": "api.test"})
    call(Client.connect(kubeconfig))
    kubectl(f"--kubeconfig={kubeconfig}")
    assert site.runs[0] == site.runs[1]


def test_of_several_files_the_first_wins_as_in_kubectl(site, monkeypatch):
    first, last = site.kubeconfig({"token": "first"}), site.folder / "last"
    last.write_text(first.read_text().replace("first", "last").replace('"x"', '"y"').replace('"u"', '"v"'))
    (site.folder / "empty").touch()
    monkeypatch.setenv(
        "KUBECONFIG", os.pathsep.join(map(str, ["missing", site.folder / "empty", first, last]))
    )
    call(Client.connect())
    kubectl(env=os.environ)
    call(Client.connect(context="y"))
    tokens = [each["authorization"] for each in site.seen]
    assert (tokens[0], tokens[-2], tokens[-1]) == (["Bearer first"], ["Bearer first"], ["Bearer last"])


def test_a_proxy_gets_its_password_as_from_kubectl(site):
    with Site(site.folder) as proxy:
        proxy.upstream = site.server_address
        url = f"http://ann:p%40ss@127.0.0.1:{proxy.server_port}"
        kubeconfig = site.kubeconfig({"token": SECRET}, **{"proxy-url": url})
        call(Client.connect(kubeconfig))
        kubectl(f"--kubeconfig={kubeconfig}")
    assert proxy.seen[0] == proxy.seen[-1] == f"Basic {b64(b'ann:p@ss')}"


def test_the_environments_proxy_is_used_except_for_loopback(site, monkeypatch):
    with Site(site.folder) as proxy:
        proxy.upstream = site.server_address
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("NO_PROXY", "pi.test, 10.0.0.0/8")
        call(Client.connect(site.kubeconfig({"token": SECRET})))
        assert not proxy.seen
        call(Client.connect(site.kubeconfig({"token": SECRET}, server="https://api.test")))
        assert proxy.seen == [None]


def test_a_pods_rotated_token_is_read_again(site, monkeypatch):
    monkeypatch.setattr(kubeconfig_module, "SERVICE_ACCOUNT", site.folder)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(site.server_port))
    (site.folder / "ca.crt").write_bytes(AUTHORITY.cert)
    client = Client.connect()
    for change in (lambda file: file.write_text("rotated"), lambda file: file.unlink()):
        change(site.folder / "token")
        call(client)
    assert [each["authorization"] for each in site.seen] == [["Bearer rotated"]] * 2


@pytest.mark.parametrize(("lasts", "runs"), [(120, 1), (-1, 3)])
def test_a_plugin_runs_again_only_once_its_token_has_expired(site, lasts, runs):
    expires = datetime.fromtimestamp(time.time() + lasts, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    client = Client.connect(site.kubeconfig(site.plugin({"token": SECRET, "expirationTimestamp": expires})))
    for _ in range(3):
        call(client)
    assert len(site.runs) == runs


def test_a_plugin_runs_again_after_a_401(site):
    client = Client.connect(site.kubeconfig(site.plugin({"token": "revoked"})))
    site.answers.append((401, {}))
    with pytest.raises(ApiError, match="401"):
        call(client)
    site.plugin({"token": "renewed"})
    call(client)
    assert site.seen[-1]["authorization"] == ["Bearer renewed"]


@pytest.mark.parametrize(
    ("answers", "requests", "status"),
    [
        ([(429, {"Retry-After": "0"}), (503, {"Retry-After": "0"})], 3, None),
        ([(429, {"Retry-After": "0"})] * 20, 11, 429),
        ([(429, {})], 1, 429),
        ([(429, {"Retry-After": "3600"})], 1, 429),
        ([(403, {"Retry-After": "0"})], 1, 403),
    ],
)
def test_retry_after_is_obeyed_ten_times_and_within_a_minute(site, answers, requests, status):
    site.answers += answers
    try:
        failure = call(Client.connect(site.kubeconfig({"token": SECRET}))) or None
    except ApiError as error:
        failure = error.status
    assert (len(site.seen), failure) == (requests, status)


def test_a_read_that_a_pod_waits_for_does_not_wait_past_its_time(site):
    site.answers.append((429, {"Retry-After": "5"}))
    with pytest.raises(ApiError, match="429"):
        Client.connect(site.kubeconfig({"token": SECRET})).list(NAMESPACES, timeout=3)


REFUSED = {
    "failed with exit code 3": lambda site: (site.plugin({"token": SECRET}, exit_code=3), {}),
    "did not print a valid ExecCredential": lambda site: (site.plugin(prints=SECRET), {}),
    "neither a token nor a certificate": lambda site: (site.plugin({"clientKeyData": SECRET}), {}),
    "No such file or directory. get it": lambda site: (
        site.plugin(command="./none", installHint="get it"),
        {},
    ),
    "not a terminal": lambda site: (site.plugin({"token": SECRET}, interactiveMode="Always"), {}),
    "exec.apiVersion": lambda site: (site.plugin({"token": SECRET}, apiVersion="v0"), {}),
    "one line of ASCII": lambda _: ({"token": f"{SECRET}\n{SECRET}"}, {}),
    "token: Input should be a valid string": lambda _: ({"token": [SECRET]}, {}),
    "can't read the tokenFile": lambda _: ({"tokenFile": "none"}, {}),
    "client-key-data": lambda _: ({"client-certificate": "client.crt"}, {}),
    "not a matching": lambda _: ({"client-certificate": "client.crt", "client-key": "tls.key"}, {}),
    "both a token and a username": lambda _: ({"token": SECRET, "username": "ann"}, {}),
    "need `as`": lambda _: ({"token": SECRET, "as-groups": ["a"]}, {}),
    "auth-provider gcp": lambda _: (
        {"auth-provider": {"name": "gcp", "config": {"access-token": SECRET}}},
        {},
    ),
    "run any kubectl command": lambda _: (oidc(1), {}),
    "proxy-url uses socks5": lambda _: ({}, {"proxy-url": f"socks5://ann:{SECRET}@127.0.0.1:1"}),
    "proxy-url is not a valid URL": lambda _: ({}, {"proxy-url": f"http://ann:{SECRET}@127.0.0.1:port"}),
    "insecure-skip-tls-verify": lambda _: ({}, {"insecure-skip-tls-verify": True}),
    "no PEM certificate": lambda _: ({}, {"certificate-authority-data": b64(SECRET.encode())}),
}


@pytest.mark.parametrize("says", REFUSED)
def test_what_cannot_be_honoured_is_refused_by_name_and_nothing_is_sent(site, says, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    user, cluster = REFUSED[says](site)
    with pytest.raises((InputError, ApiError), match=says) as refusal:
        call(Client.connect(site.kubeconfig(user, **cluster)))
    assert SECRET not in "".join(traceback.format_exception(refusal.value))
    assert not site.seen


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (f"users:\n- token: {SECRET}: x", "config:2 is not valid YAML"),
        (SECRET, "not a kubeconfig"),
        ("clusters: []", "no current-context"),
        ("{current-context: prd, contexts: [{name: prod}]}", "no context 'prd'; did you mean prod?"),
        ("{current-context: x, contexts: [{name: x, context: {cluster: c, user: u}}]}", "no user 'u'"),
    ],
)
def test_a_malformed_kubeconfig_is_refused_without_being_quoted(tmp_path, text, says):
    (tmp_path / "config").write_text(text)
    with pytest.raises(InputError) as refusal:
        Client.connect(tmp_path / "config")
    assert says in str(refusal.value)
    assert SECRET not in str(refusal.value)
