"""The options that commands share with kubectl and with each other."""

import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from podtailor.cli.sources import Sources
from podtailor.kube.names import dns_label_fault
from podtailor.kube.validity import MAX_INT32
from podtailor.policy.files.presets import preset_names

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
ANY_PATH = click.Path(path_type=Path)


class _Setting(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        value = super().resolve_envvar_value(ctx)
        # For a Service named podtailor, the kubelet sets PODTAILOR_PORT=tcp://... in every pod.
        return None if value and value.startswith("tcp://") and self.opts[0].endswith("port") else value


def setting(flag: str, text: str, **details: Any) -> Decorator:
    """Return an option that a variable can set too: `--metrics-port` is PODTAILOR_METRICS_PORT."""
    variable = "PODTAILOR_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, cls=_Setting, envvar=variable, help=text, show_default=True, **details)


def output_option(*formats: str) -> Decorator:
    """Return `-o`, whose choices are `text` and these."""
    choices = click.Choice(["text", *formats])
    return click.option("-o", "--output", type=choices, default="text", show_default=True)


def namespace_option(text: str) -> Decorator:
    """Return `-n`. It has no variable: PODTAILOR_NAMESPACE is the namespace in which the server runs."""
    return click.option("-n", "--namespace", metavar="NS", callback=_check_namespace_name, help=text)


def _check_namespace_name(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is not None and (fault := dns_label_fault(name)):
        raise click.BadParameter(fault)
    return name


_config_option = setting(
    "--config",
    "A file or folder of policies, PodTemplates, Namespaces and Nodes. Repeatable.",
    type=ANY_PATH,
    multiple=True,
)
values_option = setting(
    "--values",
    "The chart's values, for their policy, presets and sharedNamespace. Repeatable.",
    type=ANY_PATH,
    multiple=True,
    metavar="FILE",
)
preset_option = setting(
    "--preset",
    f"One of the chart's presets: {', '.join(preset_names())}. Repeatable.",
    metavar="NAME",
    multiple=True,
)
_LIVE = "Read the cluster's policies too. An object in a file replaces the cluster's of the same name."
_shared_namespace_option = setting(
    "--shared-namespace",
    "A namespace whose PodTemplates every namespace may use.",
    metavar="NS",
    callback=_check_namespace_name,
)
kubeconfig_option = setting(
    "--kubeconfig",
    "The kubeconfig to use. By default KUBECONFIG, then ~/.kube/config, then the pod's service account.",
    type=FILE,
)
context_option = setting("--context", "A context of the kubeconfig.", metavar="NAME")
attempt_option = click.option(
    "--attempt",
    metavar="N",
    type=click.IntRange(1, MAX_INT32),
    help="Treat it as Flyte's Nth attempt at the task, counting from 1. Earlier tailoring is undone first.",
)


def source_options(without: Collection[str] = (), is_live_by_variable: bool = True) -> Decorator:
    """Return a decorator that adds the configuration options, and passes them to the command as `sources`.

    Commands meant for CI turn `is_live_by_variable` off, so that PODTAILOR_LIVE has no effect on them.
    """
    live_variable = "PODTAILOR_LIVE" if is_live_by_variable else None
    options: dict[str, Decorator] = {
        "config": _config_option,
        "values": values_option,
        "preset": preset_option,
        "live": click.option("--live", envvar=live_variable, is_flag=True, help=_LIVE),
        "namespace": namespace_option("The namespace of objects that name none. By default, `default`."),
        "shared_namespace": _shared_namespace_option,
        "kubeconfig": kubeconfig_option,
        "context": context_option,
    }
    names = [name for name in options if name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_sources(**flags: Any) -> None:
            sources = Sources(**{name: flags.pop(name) for name in names})
            command(sources=sources, **flags)

        decorated: Command = with_sources
        for name in reversed(names):
            decorated = options[name](decorated)
        return decorated

    return decorate
