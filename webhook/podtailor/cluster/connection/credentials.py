"""Gets the token or client certificate of a kubeconfig's user, and the headers for impersonation."""

import base64
import math
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import orjson
from urllib3 import HTTPHeaderDict

from podtailor.cluster.connection.kubeconfig import AuthProviderEntry, ClusterEntry, ExecEntry, UserEntry
from podtailor.kube.tree import Json
from podtailor.policy.problems import InputError

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


class Identity(NamedTuple):
    authorization: str | None = None  # the header's value
    certificate: bytes | None = None  # a client certificate and its key, as PEM
    expires: float = math.inf  # Unix time

    def __repr__(self) -> str:
        return "Identity(...)"


class Credentials:
    """A user's identity, renewed when needed. Raises InputError, whose text never holds a secret."""

    def __init__(self, user: UserEntry, cluster: ClusterEntry) -> None:
        if user.username and (user.token or user.token_file):
            raise InputError("the user has both a token and a username; keep one")
        self._user, self._cluster = user, cluster
        self._lock = threading.Lock()
        self._identity = self._from_kubeconfig()
        # As in kubectl, any other credential takes the place of the plugin.
        self._plugin = user.exec if self._identity == Identity() else None
        if self._plugin:
            self._identity = Identity(expires=0)

    def current(self) -> Identity:
        with self._lock:
            if not self._plugin:
                # Files are read again, because they rotate. One that is briefly missing keeps its last value.
                with suppress(InputError):
                    self._identity = self._from_kubeconfig()
            elif time.time() > self._identity.expires:
                self._identity = _run_plugin(self._plugin, self._cluster)
            return self._identity

    def reject(self, identity: Identity) -> None:
        """Note that the API server answered 401, so that the next call runs the plugin again."""
        with self._lock:
            if identity is self._identity:
                self._identity = identity._replace(expires=0)

    def _from_kubeconfig(self) -> Identity:
        user, authorization, pair = self._user, None, None
        if user.token_file:
            authorization = _bearer(read_file(user.token_file, "tokenFile").decode("latin-1"), "tokenFile")
        elif user.token:
            authorization = _bearer(user.token, "token")
        elif user.username:
            authorization = basic_auth(f"{user.username}:{user.password}".encode())
        elif user.auth_provider:
            authorization = _bearer(_oidc_token(user.auth_provider), "id-token")
        if user.client_certificate_data or user.client_certificate:
            certificate = user.client_certificate_data or read_file(
                user.client_certificate, "client-certificate"
            )
            pair = certificate + b"\n" + (user.client_key_data or read_file(user.client_key, "client-key"))
        return Identity(authorization, pair)


def impersonation_headers(user: UserEntry) -> HTTPHeaderDict:
    """Return the headers for `as` and its companions. Raises InputError."""
    pairs = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", group) for group in user.as_groups)]
    for key, values in user.as_user_extra.items():
        pairs += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    headers = HTTPHeaderDict()
    for name, value in pairs:
        if value and _CONTROL_CHARACTER.search(value):
            raise InputError("`as` and its companions can't hold a line break or another control character")
        if value:
            headers.add(f"Impersonate-{name}", value.encode().decode("latin-1"))  # which is sent as UTF-8
    if headers and not user.as_user:
        raise InputError("`as-uid`, `as-groups` and `as-user-extra` need `as`")
    return headers


def basic_auth(user_and_password: bytes) -> str:
    return f"Basic {base64.b64encode(user_and_password).decode()}"


def read_file(path: str | None, field: str) -> bytes:
    """Return the content of the file that a kubeconfig's field names. Raises InputError."""
    if not path:
        raise InputError(f"`{field}` or `{field}-data` is required")
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"can't read the {field} {path}: {error.strerror}") from None


def _bearer(token: str, source: str) -> str:
    token = token.strip()
    if not token or not token.isascii() or not token.isprintable():
        raise InputError(f"the {source} must be one line of ASCII text, and is {'not' if token else 'empty'}")
    return f"Bearer {token}"


def _oidc_token(provider: AuthProviderEntry) -> str:
    if provider.name != "oidc":
        raise InputError(f"the auth-provider {provider.name} is not supported; use an `exec` plugin")
    token, has_expired = provider.config.get("id-token", ""), True
    with suppress(ValueError, LookupError, TypeError):
        has_expired = orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] < time.time()
    if has_expired:
        # Renewing may use up the refresh token, and only kubectl should write its successor to the file.
        raise InputError("the auth-provider oidc has no valid id-token; run any kubectl command to renew it")
    return token


def _run_plugin(plugin: ExecEntry, cluster: ClusterEntry) -> Identity:
    """Run an exec plugin. It shares our standard error, where it may ask the user to log in."""
    name = f"the exec plugin {plugin.command}"
    has_terminal = bool(sys.stdin and sys.stdin.isatty())
    if plugin.interactive_mode == "Always" and not has_terminal:
        raise InputError(f"{name} has interactiveMode: Always, but standard input is not a terminal")
    is_interactive = has_terminal and plugin.interactive_mode != "Never"
    spec: Json = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = orjson.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    env = {**os.environ, **{each.name: each.value for each in plugin.env}}
    try:
        done = subprocess.run(
            [plugin.command, *plugin.args],
            env=env | {"KUBERNETES_EXEC_INFO": request.decode()},
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        raise InputError(f"can't run {name}: {error.strerror}. {plugin.install_hint}".strip()) from None
    if done.returncode:
        raise InputError(f"{name} failed with exit code {done.returncode}")
    try:
        return _read_credential(orjson.loads(done.stdout), plugin.api_version, name)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{name} did not print a valid ExecCredential") from None


def _read_credential(credential: Json, api_version: str, name: str) -> Identity:
    if credential["apiVersion"] != api_version:
        raise InputError(f"{name} answered with another apiVersion than the kubeconfig's {api_version}")
    status = credential["status"]
    token, certificate, key = map(status.get, ("token", "clientCertificateData", "clientKeyData"))
    if not token and not (certificate and key):
        raise InputError(f"{name} returned neither a token nor a certificate with its key")
    expires = status.get("expirationTimestamp")
    return Identity(
        _bearer(token, f"token from {name}") if token else None,
        f"{certificate}\n{key}".encode() if certificate and key else None,
        datetime.fromisoformat(expires).timestamp() if expires else math.inf,
    )


def _cluster_info(cluster: ClusterEntry) -> Json:
    info = cluster.model_dump(
        by_alias=True,
        exclude_defaults=True,
        include={"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url"},
    )
    if authority := certificate_authority(cluster):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    for extension in cluster.extensions:
        if extension.get("name") == _EXEC_EXTENSION:
            info["config"] = extension.get("extension")
    return info


def certificate_authority(cluster: ClusterEntry) -> bytes | None:
    """Return the cluster's CA certificates as PEM, or None for the system's. Raises InputError."""
    if cluster.certificate_authority_data or not cluster.certificate_authority:
        return cluster.certificate_authority_data
    return read_file(cluster.certificate_authority, "certificate-authority")
