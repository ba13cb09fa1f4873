"""`podtailor serve`: checks its flags, loads the configuration files, and runs a replica."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

DAY = 86_400
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
PORT = click.IntRange(0, 65_535)
# Renewal is checked every second, and starts when a third of the lifetime is left.
LIFETIME = click.IntRange(6, 3_650 * DAY)

EXAMPLES = """\b
Examples:
  # On loopback, with a certificate of its own and no policy
  podtailor serve
\b
  # Policies from files, and a certificate that someone else renews
  podtailor serve --config policies/ --tls-cert tls.crt --tls-key tls.key
\b
  # In a cluster, looking after its own certificates
  podtailor serve --live --host 0.0.0.0 --drain-seconds 10 \\
    --ca-secret podtailor-ca --namespace podtailor --service podtailor
"""


class _Setting(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        value = super().resolve_envvar_value(ctx)
        # For a Service named podtailor, the kubelet sets PODTAILOR_PORT=tcp://... in every pod.
        return None if value and value.startswith("tcp://") else value


def _setting(flag: str, text: str, **details: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    variable = "PODTAILOR_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, cls=_Setting, envvar=variable, help=text, show_default=True, **details)


@click.command(epilog=EXAMPLES)
@_setting(
    "--config",
    "A file or folder of policies, PodTemplates and Namespaces. Repeatable.",
    type=click.Path(path_type=Path),
    multiple=True,
)
@_setting(
    "--values",
    "The chart's values, for their policy, presets and sharedNamespace. Repeatable.",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="FILE",
)
@_setting("--preset", "One of the chart's presets. Repeatable.", multiple=True, metavar="NAME")
@_setting("--live", "Also watch the cluster for those objects.", is_flag=True)
@_setting(
    "--kubeconfig", "How to reach the cluster. Without it: KUBECONFIG, then the service account.", type=FILE
)
@_setting("--context", "A context of the kubeconfig.", metavar="NAME")
@_setting("--shared-namespace", "Every namespace may use this one's PodTemplates.", metavar="NS")
@_setting("--host", "The address of both ports.", default="127.0.0.1", metavar="ADDRESS")
@_setting("--port", "HTTPS, for reviews and probes.", type=PORT, default=8443, metavar="PORT")
@_setting("--metrics-port", "Plain HTTP, for /metrics.", type=PORT, default=8080, metavar="PORT")
@_setting("--tls-cert", "A PEM certificate chain, reloaded when it changes.", type=FILE)
@_setting("--tls-key", "Its PEM private key.", type=FILE)
@_setting("--ca-secret", "Keep a CA in this Secret, and publish it as caBundle.", metavar="NAME")
@_setting("--namespace", "The namespace of that Secret and of the Service.", metavar="NS")
@_setting("--service", "The Service through which the API server calls.", metavar="NAME")
@_setting(
    "--ca-lifetime",
    "How long each self-managed CA is valid.",
    type=LIFETIME,
    default=365 * DAY,
    metavar="SECONDS",
)
@_setting(
    "--leaf-lifetime",
    "How long each serving certificate that it signs is valid.",
    type=LIFETIME,
    default=DAY,
    metavar="SECONDS",
)
@_setting(
    "--denial-code",
    "The status of a denial. 422 suits Flyte 1.16.7 and later.",
    type=click.Choice([403, 422]),
    default=403,
)
@_setting(
    "--failure-code",
    "The status when podtailor can't decide. Flyte waits on 429, and may abort the execution on 500.",
    type=click.Choice([429, 500]),
    default=429,
)
@_setting(
    "--replace-held",
    "For failurePolicy Hold: delete held pods and jobs once they can be decided on, so that Flyte makes them "
    "again.",
    is_flag=True,
)
@_setting(
    "--watch-failures",
    "Watch how task pods end, and note the causes on each retry. Needs the right to watch every pod.",
    is_flag=True,
)
@_setting(
    "--drain-seconds",
    "After SIGTERM, keep serving this long while /readyz fails.",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
)
@_setting(
    "--log-level",
    "The lowest level to log. Logs are JSON lines.",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
)
def serve(**flags: Any) -> None:
    """Run the admission webhook.

    Every flag can also be set in the environment: --metrics-port is PODTAILOR_METRICS_PORT.
    """
    if bool(flags["tls_cert"]) != bool(flags["tls_key"]):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    if flags["ca_secret"] and flags["tls_cert"]:
        raise click.UsageError("Choose one source of certificates: --ca-secret, or --tls-cert and --tls-key.")
    if flags["ca_secret"] and not (flags["namespace"] and flags["service"]):
        raise click.UsageError("--ca-secret needs --namespace and --service, which name the certificate.")

    # Imported late, so that --help starts fast.
    from podtailor.cli.sources import Sources
    from podtailor.server import logs
    from podtailor.server.run import Options, Replica

    logs.configure(flags.pop("log_level"))
    files = {name: flags.pop(name) for name in ("config", "values", "preset", "shared_namespace")}
    catalog = Sources(**files, warn=logging.getLogger(__name__).warning).load().catalog
    Replica(Options(**flags), catalog).run()
