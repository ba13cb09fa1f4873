"""The `podtailor` command. Exit status: 0 fine, 1 denied or failed, 2 unusable input or usage."""

import sys
from importlib import import_module
from typing import Any

import click

# The command NAME is in `NAME.py` or `NAME/command.py`. Its summary is here, so listing it needs no import.
COMMANDS = {
    "serve": "Run the admission webhook.",
    "catalog": "List what tasks may ask for in a namespace.",
    "mutate": "Show what the webhook would do to pods and jobs.",
    "explain": "Show why a pod is as it is, and where it could run.",
    "lint": "Check policies, with file:line for each mistake.",
    "test": "Run your own cases against your policies.",
    "report": "Count who asks for what, from pods or the log.",
    "recommend": "Size tasks from what they used, as Prometheus saw it.",
    "doctor": "Check a live installation end to end.",
}

EXAMPLES = """\b
Examples:
  # Check policies, and see what they would do to a pod
  podtailor lint policies/
  podtailor mutate pod.yaml --config policies/
\b
  # Completion for bash; zsh_source and fish_source work alike
  eval "$(_PODTAILOR_COMPLETE=bash_source podtailor)"
"""


class UnusableInput(click.ClickException):
    exit_code = 2


def _import_command(name: str) -> Any:
    module = import_module(f"podtailor.cli.{name}")
    is_folder = hasattr(module, "__path__")
    return getattr(import_module(f"{module.__name__}.command") if is_folder else module, name)


class _LazyGroup(click.Group):
    """Lists stand-ins for the commands in help and tab completion, and imports only the one that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and _import_command(name), rest

    def invoke(self, ctx: click.Context) -> Any:
        from podtailor.kube.names import printable  # Imported late, so that --help starts fast.
        from podtailor.policy.problems import InputError

        try:
            return super().invoke(ctx)
        except InputError as error:
            raise UnusableInput("\n".join(map(printable, str(error).split("\n")))) from None
        except MemoryError:
            pass  # The traceback keeps the input in memory, so report only after leaving this block.
        raise UnusableInput("ran out of memory; split the input, for example by namespace")


@click.group(
    cls=_LazyGroup,
    commands=[click.Command(name, short_help=summary) for name, summary in COMMANDS.items()],
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="podtailor")
def main() -> None:
    """Give Flyte users control of their task pods."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
