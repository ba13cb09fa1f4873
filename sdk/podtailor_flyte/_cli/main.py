"""Parse the command line. It uses argparse, since `annotations` must run with nothing installed."""

import argparse
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence

from podtailor_flyte._cli.words import read_entries
from podtailor_flyte._launch import launch_annotations
from podtailor_flyte._values import TailorError

USAGE = """\
usage: podtailor-flyte COMMAND ...

  preview      Show what each task of a workflow would get, before launching.
  annotations  Print launch settings for `pyflyte run --annotations`.
               The default, when the first word is a glob.
  recover      Rerun what failed in an execution, on other hardware.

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
    [(key, value)] = launch_annotations(read_entries(options.settings), key=options.key).items()
    print(f"{key}={value}")
    return 0


def _preview(parser: argparse.ArgumentParser, words: list[str]) -> int:
    """Show each task's size, GPUs and placement, before launching. Exits 1 if a task would be denied."""
    parser.add_argument("file", metavar="FILE", help="a Python file")
    parser.add_argument("name", metavar="WORKFLOW", help="a workflow, launch plan or task in it")
    _add_settings(parser, "*")
    _add_project(parser)
    parser.add_argument("-n", "--namespace", help="by default, PROJECT-DOMAIN")
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    policies = parser.add_argument_group("where the policies come from, as for `podtailor mutate`")
    policies.add_argument("--live", action="store_true", help="the cluster")
    for flag, (metavar, meaning) in POLICY_OPTIONS.items():
        policies.add_argument(flag, dest=flag, action="append", default=[], metavar=metavar, help=meaning)
    options = parser.parse_intermixed_args(words)
    launch = launch_annotations(read_entries(options.settings)) if options.settings else {}
    flags = [f"{flag}={value}" for flag in POLICY_OPTIONS for value in vars(options)[flag]]
    _require_flytekit("preview")

    from podtailor_flyte._cli.preview.command import preview

    return preview(options, launch, flags + ["--live"] * options.live)


def _recover(parser: argparse.ArgumentParser, words: list[str]) -> int:
    """Rerun only what failed, with these settings added to the first launch's. Prints the new execution."""
    parser.add_argument("execution", metavar="EXECUTION", help="its name, or its address in the console")
    _add_settings(parser, "+")
    _add_project(parser)
    parser.add_argument("--flyte-config", metavar="FILE", help="by default, the one that pyflyte would use")
    options = parser.parse_intermixed_args(words)
    entries = read_entries(options.settings)
    launch_annotations(entries)  # a mistake shows before any login
    _require_flytekit("recover")

    from podtailor_flyte._cli.recover import recover

    recover(options, entries)
    return 0


def _add_settings(parser: argparse.ArgumentParser, count: str) -> None:
    meaning = "a glob of task names, then its settings, as in '*.train' gpu=4 memory=64Gi; repeatable"
    parser.add_argument("settings", nargs=count, default=[], metavar="GLOB SETTING=VALUE", help=meaning)


def _add_project(parser: argparse.ArgumentParser) -> None:
    for name, fallback in ("project", "flytesnacks"), ("domain", "development"):
        variable = f"FLYTE_DEFAULT_{name.upper()}"
        default = os.environ.get(variable) or fallback
        parser.add_argument(
            f"-{name[0]}", f"--{name}", default=default, help=f"or ${variable}; now {default}"
        )


def _require_flytekit(command: str) -> None:
    for package in "flytekit", "kubernetes":
        if importlib.util.find_spec(package) is None:
            raise TailorError(
                f"{command} is for Flyte 1 and needs the package {package}; install podtailor-flyte[flytekit]"
            )


COMMANDS: dict[str, Callable[[argparse.ArgumentParser, list[str]], int]] = {
    "annotations": _annotations,
    "preview": _preview,
    "recover": _recover,
}
