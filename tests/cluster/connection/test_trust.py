"""podtailor trusts an API server's certificate exactly when kubectl does."""

import base64
import datetime
import ipaddress
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.resources import NAMESPACES
from tests.support.pki import key_pem
from tests.support.tools import program, require


class Certificate:
    """With no key identifiers, as older clusters' are. Python 3.13 refuses these by default."""

    def __init__(self, name, issuer=None, address=None, days=1):
        self.key, self.name = (
            ec.generate_private_key(ec.SECP256R1()),
            x509.Name.from_rfc4514_string(f"CN={name}"),
        )
        issuer, now = issuer or self, datetime.datetime.now(datetime.UTC)
        validity = now - datetime.timedelta(days=2), now + datetime.timedelta(days=days)
        builder = x509.CertificateBuilder(issuer.name, self.name, self.key.public_key(), 1, *validity)
        if address:
            builder = builder.add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False
            )
        else:
            builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        self.pem = builder.sign(issuer.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class Answering(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")


ROOT = Certificate("root")
INTERMEDIATE = Certificate("intermediate", ROOT)
# The server's certificate, the kubeconfig's CA (None skips verification), and whether to trust it.
CASES = {
    "no key identifiers": (Certificate("api", ROOT, "127.0.0.1"), ROOT, True),
    "an intermediate as the root": (Certificate("api", INTERMEDIATE, "127.0.0.1"), INTERMEDIATE, True),
    "insecure-skip-tls-verify": (Certificate("api", ROOT, "127.0.0.2"), None, True),
    "another CA": (Certificate("api", Certificate("root"), "127.0.0.1"), ROOT, False),
    "another address": (Certificate("api", ROOT, "127.0.0.2"), ROOT, False),
    "expired": (Certificate("api", ROOT, "127.0.0.1", days=-1), ROOT, False),
}


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    served, authority, is_trusted = CASES[request.param]
    (tmp_path / "pair").write_bytes(served.pem + key_pem(served.key))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "pair")
    with HTTPServer(("127.0.0.1", 0), Answering) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        cluster = {
            "server": f"https://127.0.0.1:{server.server_port}",
            "insecure-skip-tls-verify": not authority,
        }
        if authority:
            cluster["certificate-authority-data"] = base64.b64encode(authority.pem).decode()
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "c", "user": {"token": "t"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        yield tmp_path / "config", is_trusted
        server.shutdown()


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_podtailor_trusts_these_and_no_others(case):
    kubeconfig, is_trusted = case
    client = Client.connect(kubeconfig)
    if is_trusted:
        assert client.get(NAMESPACES, "default") == {}
    else:
        with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
            client.get(NAMESPACES, "default")


def test_so_does_kubectl(case):
    require("kubectl")
    kubeconfig, is_trusted = case
    command = [program("kubectl"), f"--kubeconfig={kubeconfig}", "get", "--raw=/api"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode == 0, "x509" in done.stderr) == (is_trusted, not is_trusted), done.stderr
