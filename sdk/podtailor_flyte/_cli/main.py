"""Parse the command line. It uses argparse, since `annotations` must run with nothing installed."""

import argparse
import importlib.util
import re
import sys
from collections.abc import Callable, Sequence

from podtailor_flyte._cli.project import DEFAULTS, project_and_domain
from podtailor_flyte._cli.recover.common import Failed
from podtailor_flyte._cli.words import read_entries
from podtailor_flyte._launch import annotation_for_tasks, bare_name_warning
from podtailor_flyte._values import TailorError

USAGE = """\
usage: podtailor-flyte COMMAND ...

  preview      Show what each task would get, before launching.
  annotations  Print launch settings for `pyflyte run --annotations`.
               The default, when the first word is a glob.
  recover      Launch a failed execution or run again, on other hardware.

Settings follow a glob of task names:

  podtailor-flyte preview flows.py flow '*.train' gpu=4 --live
  podtailor-flyte '*.train' accelerator=a100 gpu=4 '*.report' memory=8Gi
  podtailor-flyte recover f8a2c1d09 '*.train' memory=64Gi

`podtailor-flyte COMMAND --help` says more."""

# Where the policies come from. These go to `podtailor` as they are.
POLICY_OPTIONS = {
    "--config": ("PATH", "policies and PodTemplates, in a file or a folder"),
    "--values": ("FILE", "the chart's values"),
    "--preset": ("NAME", "one of the chart's presets"),
    "--shared-namespace": ("NAME", "the namespace whose PodTemplates all may use"),
    "--kubeconfig": ("FILE", "for --live"),
    "--context": ("NAME", "for --live"),
}


# A console's address for an execution or a run, by the package of that Flyte's SDK.
_CONSOLE_ADDRESSES = {
    "flytekit": r"/projects/(?P<project>[^/]+)/domains/(?P<domain>[^/]+)/executions/(?P<name>[^/?#]+)",
    "flyte": r"/domain/(?P<domain>[^/]+)/project/(?P<project>[^/]+)/runs/(?P<name>[^/?#]+)",
}


def main(words: Sequence[str] | None = None) -> int:
    """Return the exit status: 0, 1 if a preview has a denial, or 2 for any mistake."""
    words = list(sys.argv[1:] if words is None else words)
    if not words or words[0] in ("-h", "--help"):
        print(USAGE, file=sys.stdout if words else sys.stderr)
        return 0 if words else 2
    name = words.pop(0) if words[0] in COMMANDS else "annotations"
    command = COMMANDS[name]
    try:
        return command(argparse.ArgumentParser(f"podtailor-flyte {name}", description=command.__doc__), words)
    except TailorError as mistake:
        print(f"error: {mistake}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _annotations(parser: argparse.ArgumentParser, words: list[str]) -> int:
    """Print the value of `pyflyte run --annotations` that changes some tasks' hardware."""
    _add_settings(parser, "+")
    parser.add_argument("--key", help="write podtailor.io/tasks.KEY, which adds to podtailor.io/tasks")
    options = parser.parse_intermixed_args(words)
    entries = read_entries(options.settings)
    [(key, value)] = annotation_for_tasks(entries, options.key).items()
    for warning in filter(None, map(bare_name_warning, entries)):
        print(f"warning: {warning}", file=sys.stderr)
    print(f"{key}={value}")
    return 0


def _preview(parser: argparse.ArgumentParser, words: list[str]) -> int:
    """Show each task's size, GPUs and placement, before launching. Exits 1 if a task would be denied."""
    parser.add_argument("file", metavar="FILE", help="a Python file")
    parser.add_argument(
        "name", metavar="NAME", help="a task in it; or a workflow or launch plan, or a Flyte 2 environment"
    )
    _add_settings(parser, "*")
    _add_project(parser)
    parser.add_argument(
        "-n", "--namespace", help="by default, PROJECT-DOMAIN on Flyte 1 and flyte on Flyte 2"
    )
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    policies = parser.add_argument_group("where the policies come from, as for `podtailor mutate`")
    policies.add_argument("--live", action="store_true", help="the cluster")
    for flag, (metavar, meaning) in POLICY_OPTIONS.items():
        policies.add_argument(flag, dest=flag, action="append", default=[], metavar=metavar, help=meaning)
    options = parser.parse_intermixed_args(words)
    entries = read_entries(options.settings)
    flags = [f"{flag}={value}" for flag in POLICY_OPTIONS for value in vars(options)[flag]]
    _require("preview", "kubernetes", _installed_sdk("preview"))

    from podtailor_flyte._cli.preview.command import preview

    return preview(options, entries, flags + ["--live"] * options.live)


def _recover(parser: argparse.ArgumentParser, words: list[str]) -> int:
    """Launch a failed execution or run again, with these settings added. Prints the new one's name."""
    parser.add_argument("execution", metavar="EXECUTION", help="its name, or its address in the console")
    _add_settings(parser, "+")
    _add_project(parser)
    options = parser.parse_intermixed_args(words)
    entries = read_entries(options.settings)
    annotation_for_tasks(entries)  # a mistake shows before any login

    sdk = _installed_sdk("recover")
    for package, pattern in _CONSOLE_ADDRESSES.items():
        if address := re.search(pattern, options.execution):
            sdk = package
            _require("recovering this address", sdk, sdk)
            options.project, options.domain, options.execution = address.group("project", "domain", "name")
    failed = Failed(*project_and_domain(options, is_flyte2=sdk == "flyte"), options.execution)
    if sdk == "flyte":
        from podtailor_flyte._cli.recover.flyte2 import recover
    else:
        from podtailor_flyte._cli.recover.flyte1 import recover
    recover(failed, entries, options.flyte_config)
    return 0


def _add_settings(parser: argparse.ArgumentParser, count: str) -> None:
    meaning = "a glob of task names, then its settings, as in '*.train' gpu=4 memory=64Gi; repeatable"
    parser.add_argument("settings", nargs=count, default=[], metavar="GLOB SETTING=VALUE", help=meaning)


def _add_project(parser: argparse.ArgumentParser) -> None:
    for name, fallback in DEFAULTS.items():
        meaning = (
            f"by default, from Flyte's configuration or $FLYTE_DEFAULT_{name.upper()}, or else {fallback}"
        )
        parser.add_argument(f"-{name[0]}", f"--{name}", help=meaning)
    parser.add_argument("--flyte-config", metavar="FILE", help="by default, the one that Flyte's SDK finds")


def _installed_sdk(command: str) -> str:
    """Return the package of the Flyte SDK that is installed, and Flyte 1's if both are."""
    for package in "flytekit", "flyte":
        if importlib.util.find_spec(package):
            return package
    raise TailorError(
        f"{command} needs the package flytekit or flyte; install podtailor-flyte[flytekit] for Flyte 1, "
        "or podtailor-flyte[flyte] for Flyte 2"
    )


def _require(purpose: str, package: str, extra: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise TailorError(f"{purpose} needs the package {package}; install podtailor-flyte[{extra}]")


COMMANDS: dict[str, Callable[[argparse.ArgumentParser, list[str]], int]] = {
    "annotations": _annotations,
    "preview": _preview,
    "recover": _recover,
}
