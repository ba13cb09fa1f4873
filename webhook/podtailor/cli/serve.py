"""`podtailor serve`: checks its flags, loads the configuration files, and runs a replica."""

import logging
from typing import Any

import click

from podtailor.cli.options import ANY_PATH, FILE, context_option, preset_option, setting, values_option
from podtailor.cli.sources import Sources

DAY = 86_400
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


@click.command(epilog=EXAMPLES)
@setting(
    "--config",
    "A file or folder of policies, PodTemplates and Namespaces. Repeatable.",
    type=ANY_PATH,
    multiple=True,
)
@values_option
@preset_option
@setting("--live", "Also watch the cluster for those objects.", is_flag=True)
@setting(
    "--kubeconfig", "How to reach the cluster. Without it: KUBECONFIG, then the service account.", type=FILE
)
@context_option
@setting("--shared-namespace", "Every namespace may use this one's PodTemplates.", metavar="NS")
@setting("--host", "The address of both ports.", default="127.0.0.1", metavar="ADDRESS")
@setting("--port", "HTTPS, for reviews and probes.", type=PORT, default=8443, metavar="PORT")
@setting("--metrics-port", "Plain HTTP, for /metrics.", type=PORT, default=8080, metavar="PORT")
@setting("--tls-cert", "A PEM certificate chain, reloaded when it changes.", type=FILE)
@setting("--tls-key", "Its PEM private key.", type=FILE)
@setting("--ca-secret", "Keep a CA in this Secret, and publish it as caBundle.", metavar="NAME")
@setting("--namespace", "The namespace of that Secret and of the Service.", metavar="NS")
@setting("--service", "The Service through which the API server calls.", metavar="NAME")
@setting(
    "--ca-lifetime",
    "How long each self-managed CA is valid.",
    type=LIFETIME,
    default=365 * DAY,
    metavar="SECONDS",
)
@setting(
    "--leaf-lifetime",
    "How long each serving certificate that it signs is valid.",
    type=LIFETIME,
    default=DAY,
    metavar="SECONDS",
)
@setting(
    "--denial-code",
    "The status of a denial. 422 suits Flyte 1.16.7 and later.",
    type=click.Choice([403, 422]),
    default=403,
)
@setting(
    "--failure-code",
    "The status when podtailor can't decide. Flyte waits on 429, and may abort the execution on 500.",
    type=click.Choice([429, 500]),
    default=429,
)
@setting(
    "--replace-held",
    "For failurePolicy Hold: delete held pods and jobs once they can be decided on, so that Flyte makes them "
    "again.",
    is_flag=True,
)
@setting(
    "--watch-failures",
    "Watch how task pods end, and note the causes on each retry. Needs the right to watch every pod.",
    is_flag=True,
)
@setting(
    "--drain-seconds",
    "After SIGTERM, keep serving this long while /readyz fails.",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
)
@setting(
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
    from podtailor.server import logs
    from podtailor.server.run import Options, Replica

    logs.configure(flags.pop("log_level"))
    files = {name: flags.pop(name) for name in ("config", "values", "preset", "shared_namespace")}
    catalog = Sources(**files, warn=logging.getLogger(__name__).warning).load().catalog
    Replica(Options(**flags), catalog).run()
