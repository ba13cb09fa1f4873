"""Sends HTTP requests to one API server, with kubectl's rules for TLS, proxies and credentials."""

import ipaddress
import os
import socket
import ssl
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import Url, create_urllib3_context, parse_url

from podtailor.cluster.connection.credentials import (
    Credentials,
    Identity,
    basic_auth,
    certificate_authority,
    impersonation_headers,
)
from podtailor.cluster.connection.kubeconfig import ClusterEntry, KubeContext
from podtailor.policy.problems import InputError

# The kernel probes a quiet connection, and closes it after 4 + 3 * 2 = 10 s without an answer. A read
# time-out can't do this job: it must outlast a quiet watch, and it never finds a dead connection in the pool.
KEEP_ALIVE = {
    "TCP_KEEPIDLE": 4,
    "TCP_KEEPALIVE": 4,  # macOS's name for it
    "TCP_KEEPINTVL": 2,
    "TCP_KEEPCNT": 3,
    "TCP_USER_TIMEOUT": 10_000,  # in ms. No probe is sent while a request is unacknowledged.
}


class Transport:
    """Raises InputError for a context that can't be used. It is safe to share between threads."""

    def __init__(self, context: KubeContext) -> None:
        cluster = self._cluster = context.cluster
        server = _parse(cluster.server, "server", "https")
        if server.auth:
            raise InputError("server has a name or password in its URL; use `username` and `password`")
        self._base_url = server._replace(query=None, fragment=None).url.rstrip("/")
        self._headers = impersonation_headers(context.user)
        # kubectl sends no credentials over plain HTTP.
        self._credentials = Credentials(context.user, cluster) if server.scheme == "https" else None
        self._certificate: bytes | None = None
        self._tls_context()  # Fail now if the CA can't be read.
        self._pools = _pool_manager(cluster, _proxy_for(server, cluster.proxy_url))
        self._use_own_tls()

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None, timeout: urllib3.Timeout
    ) -> urllib3.BaseHTTPResponse:
        """Return the response, with its body unread. Raises InputError if credentials can't be had."""
        identity = self._credentials.current() if self._credentials else Identity()
        if identity.certificate != self._certificate:
            self._certificate = identity.certificate
            self._pools.clear()  # Open connections would go on presenting the old certificate.
        all_headers = self._headers | headers
        if identity.authorization:
            all_headers["Authorization"] = identity.authorization
        response = self._pools.urlopen(
            method,
            self._base_url + path,
            redirect=False,
            headers=all_headers,
            body=body,
            timeout=timeout,
            preload_content=False,
        )
        if response.status == 401 and self._credentials:
            self._credentials.reject(identity)
        return response

    def _use_own_tls(self) -> None:
        """Make a TLS context for each new connection, so that a rotated CA file is read again."""
        make_context = self._tls_context

        class FreshTlsConnection(HTTPSConnection):
            def connect(self) -> None:
                self.ssl_context = make_context()
                super().connect()

        class Pool(urllib3.HTTPSConnectionPool):
            ConnectionCls = FreshTlsConnection

        self._pools.pool_classes_by_scheme = {**self._pools.pool_classes_by_scheme, "https": Pool}

    def _tls_context(self) -> ssl.SSLContext:
        authority, is_insecure = certificate_authority(self._cluster), self._cluster.insecure_skip_tls_verify
        if authority and is_insecure:
            raise InputError("the cluster has both a certificate-authority and insecure-skip-tls-verify")
        context = create_urllib3_context(cert_reqs=ssl.CERT_NONE if is_insecure else ssl.CERT_REQUIRED)
        # Unlike Python 3.13, Go needs no Authority Key Identifier, and takes an intermediate CA as a root.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            if authority:
                context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
            else:
                context.load_default_certs()
        except (ssl.SSLError, ValueError):
            raise InputError("the certificate-authority holds no PEM certificate") from None
        if self._certificate:
            _load_client_certificate(context, self._certificate)
        return context


def _load_client_certificate(context: ssl.SSLContext, pem: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:  # Python loads a key only from a file.
        (file := Path(folder, "client.pem")).write_bytes(pem)
        try:
            context.load_cert_chain(file, password="")  # Without a password, OpenSSL would prompt for one.
        except ssl.SSLError:
            raise InputError(
                "the client certificate and key are not a matching, unencrypted PEM pair"
            ) from None


def _pool_manager(cluster: ClusterEntry, proxy: Url | None) -> urllib3.PoolManager:
    probes = [
        (socket.IPPROTO_TCP, getattr(socket, k), v) for k, v in KEEP_ALIVE.items() if hasattr(socket, k)
    ]
    options: dict[str, Any] = {
        "maxsize": 16,
        "retries": False,  # Callers have their own back-off and deadlines.
        "socket_options": [
            *HTTPConnection.default_socket_options,
            (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
            *probes,
        ],
        "server_hostname": cluster.tls_server_name,
    }
    if cluster.insecure_skip_tls_verify:
        options["cert_reqs"] = ssl.CERT_NONE
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)  # The user asked for it.
    if not proxy:
        return urllib3.PoolManager(**options)
    # The password leaves the URL, which urllib3 quotes in its errors.
    headers = {"Proxy-Authorization": basic_auth(unquote_to_bytes(proxy.auth))} if proxy.auth else None
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=headers, **options)


def _proxy_for(server: Url, proxy_url: str | None) -> Url | None:
    """Return `proxy-url`, or else the environment's proxy unless the server is exempt from it."""
    if proxy_url:
        return _parse(proxy_url, "proxy-url", "http")
    variable = f"{server.scheme}_proxy".upper()
    if not (from_environment := _environment(variable)) or _is_exempt(server):
        return None
    return _parse(from_environment, variable, "http")


def _is_exempt(server: Url) -> bool:
    """Return whether the server is on loopback, or NO_PROXY lists its name, its domain or its network."""
    host = (server.host or "").strip("[]")
    entries = [entry.strip().lower() for entry in _environment("NO_PROXY").split(",")]
    for entry in filter(None, ["localhost", "127.0.0.0/8", "::1", *entries]):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
        name = entry.removesuffix(f":{server.port or 443}").removeprefix("*")
        if entry == "*" or name == host or host.endswith(name if name.startswith(".") else f".{name}"):
            return True
    return False


def _environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(url: str, field: str, default_scheme: str) -> Url:
    try:
        parsed = parse_url(url if "://" in url else f"{default_scheme}://{url}")
    except ValueError:  # Its message quotes the URL, which may hold a password.
        parsed = Url()
    if not parsed.host:
        raise InputError(f"{field} is not a valid URL")
    if parsed.scheme not in ("http", "https"):
        raise InputError(f"{field} uses {parsed.scheme}, which is not supported; use http or https")
    return parsed
