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


def check_namespace_name(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is not None and (fault := dns_label_fault(name)):
        raise click.BadParameter(fault)
    return name


_config_option = click.option(
    "--config",
    envvar="PODTAILOR_CONFIG",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A file or folder of policies, PodTemplates, Namespaces and Nodes. Repeatable.",
)
_values_option = click.option(
    "--values",
    envvar="PODTAILOR_VALUES",
    metavar="FILE",
    type=click.Path(path_type=Path),
    multiple=True,
    help="The chart's values, for their policy, presets and sharedNamespace. Repeatable.",
)
_preset_option = click.option(
    "--preset",
    envvar="PODTAILOR_PRESET",
    metavar="NAME",
    multiple=True,
    help=f"One of the chart's presets: {', '.join(preset_names())}. Repeatable.",
)
_live_option = functools.partial(
    click.option,
    "--live",
    is_flag=True,
    help="Read the cluster's policies too. An object in a file replaces the cluster's of the same name.",
)
# This has no variable, because PODTAILOR_NAMESPACE is the namespace in which the server itself runs.
_namespace_option = click.option(
    "-n",
    "--namespace",
    metavar="NS",
    callback=check_namespace_name,
    help="The namespace of objects that name none. By default, `default`.",
)
_shared_namespace_option = click.option(
    "--shared-namespace",
    envvar="PODTAILOR_SHARED_NAMESPACE",
    metavar="NS",
    callback=check_namespace_name,
    help="A namespace whose PodTemplates every namespace may use.",
)
kubeconfig_option = click.option(
    "--kubeconfig",
    envvar="PODTAILOR_KUBECONFIG",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The kubeconfig to use. By default KUBECONFIG, then ~/.kube/config, then the pod's service account.",
)
context_option = click.option(
    "--context", envvar="PODTAILOR_CONTEXT", metavar="NAME", help="A context of the kubeconfig."
)
attempt_option = click.option(
    "--attempt",
    metavar="N",
    type=click.IntRange(1, MAX_INT32),
    help="Treat it as Flyte's Nth attempt at the task, counting from 1. Earlier tailoring is undone first.",
)


def source_options(
    without: Collection[str] = (), is_live_by_variable: bool = True
) -> Callable[[Command], Command]:
    """Return a decorator that adds the configuration options, and passes them to the command as `sources`.

    Commands meant for CI turn `is_live_by_variable` off, so that PODTAILOR_LIVE has no effect on them.
    """
    options = {
        "config": _config_option,
        "values": _values_option,
        "preset": _preset_option,
        "live": _live_option(envvar="PODTAILOR_LIVE" if is_live_by_variable else None),
        "namespace": _namespace_option,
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
