"""Reads and merges kubeconfig files by kubectl's rules. No error from here quotes a credential."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from podtailor.kube.names import quote
from podtailor.kube.tree import Json, show_path
from podtailor.policy.problems import InputError, suggest

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_SECTIONS = {"cluster": "clusters", "user": "users", "context": "contexts"}


def _beside_the_file(path: str, info: ValidationInfo) -> str:
    return str(info.context / path) if info.context else path


def _command_path(command: str, info: ValidationInfo) -> str:
    """A bare name is looked up in PATH."""
    return _beside_the_file(command, info) if os.sep in command else command


_File = Annotated[str, AfterValidator(_beside_the_file)]


class _KubeconfigEntry(BaseModel):
    """Ignores unknown fields, as kubectl does."""

    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), frozen=True, hide_input_in_errors=True
    )

    def __repr_args__(self) -> list[Any]:
        return []


class ClusterEntry(_KubeconfigEntry):
    server: str
    certificate_authority: _File | None = None
    certificate_authority_data: Base64Bytes | None = None
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None
    extensions: list[Json] = []


class ExecVariable(_KubeconfigEntry):
    name: str
    value: str = ""


class ExecEntry(_KubeconfigEntry):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"] = Field(
        alias="apiVersion"
    )
    command: Annotated[str, AfterValidator(_command_path)]
    args: list[str] = []
    env: list[ExecVariable] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field(
        "IfAvailable", alias="interactiveMode"
    )


class AuthProviderEntry(_KubeconfigEntry):
    name: str
    config: dict[str, str] = {}


class UserEntry(_KubeconfigEntry):
    token: str | None = None
    token_file: _File | None = Field(None, alias="tokenFile")
    username: str | None = None
    password: str = ""
    client_certificate: _File | None = None
    client_certificate_data: Base64Bytes | None = None
    client_key: _File | None = None
    client_key_data: Base64Bytes | None = None
    exec: ExecEntry | None = None
    auth_provider: AuthProviderEntry | None = None
    as_user: str | None = Field(None, alias="as")
    as_uid: str | None = None
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _ContextEntry(_KubeconfigEntry):
    cluster: str
    user: str | None = None
    namespace: str = "default"


class KubeContext(NamedTuple):
    cluster: ClusterEntry
    user: UserEntry
    namespace: str


_E = TypeVar("_E", bound=_KubeconfigEntry)


def service_account_context() -> KubeContext:
    """Return the context of the pod that this process runs in. Raises InputError outside a pod."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not host or not port:
        raise InputError("this is not a pod, since KUBERNETES_SERVICE_HOST or its port is not set")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return KubeContext(
        ClusterEntry.model_validate(
            {"server": server, "certificate-authority": "ca.crt"}, context=SERVICE_ACCOUNT
        ),
        UserEntry.model_validate({"tokenFile": "token"}, context=SERVICE_ACCOUNT),
        "default",
    )


def read_context(files: str, name: str | None) -> KubeContext:
    """Return the named or else the current context, from files listed as in KUBECONFIG. Raises InputError."""
    paths = [Path(file).expanduser() for file in files.split(os.pathsep) if file]
    if not (found := [(path, _read(path)) for path in paths if path.exists()]):
        raise InputError("there is no such file")
    name = name or next(
        (str(config["current-context"]) for _, config in found if config.get("current-context")), None
    )
    if not name:
        raise InputError("it has no current-context; pass --context")
    context = _find(found, "context", name, _ContextEntry)
    user = _find(found, "user", context.user, UserEntry) if context.user else UserEntry.model_validate({})
    return KubeContext(_find(found, "cluster", context.cluster, ClusterEntry), user, context.namespace)


def _read(path: Path) -> Json:
    try:
        config = yaml.load(path.read_bytes(), Loader=yaml.CSafeLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:  # The parser's own message may quote a token.
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path}{f':{mark.line + 1}' if mark else ''} is not valid YAML") from None
    if not isinstance(config, dict | None):
        raise InputError(f"{path} is not a kubeconfig, since it holds no mapping")
    return config or {}


def _find(files: Sequence[tuple[Path, Json]], kind: str, name: str, model: type[_E]) -> _E:
    """Return the cluster, user or context of this name, from the first file that has one."""
    names = []
    for path, config in files:
        entries = config.get(_SECTIONS[kind]) or []
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise InputError(f"`{_SECTIONS[kind]}` must be a list of mappings")
        for entry in entries:
            names.append(str(entry.get("name")))
            if names[-1] == name:
                try:
                    written = _without_unset(entry.get(kind) or {})
                    return model.model_validate(written, context=path.absolute().parent)
                except ValidationError as error:
                    first = error.errors()[0]
                    raise InputError(f"{kind} {name}: {show_path(first['loc'])}: {first['msg']}") from None
    raise InputError(f"it has no {kind} {quote(name)}" + (f"; {suggest(name, names)}" if names else ""))


def _without_unset(written: Any) -> Any:
    """kubectl writes null or an empty string for a field that is not set."""
    if not isinstance(written, dict):
        return written
    return {key: _without_unset(value) for key, value in written.items() if value not in (None, "")}
