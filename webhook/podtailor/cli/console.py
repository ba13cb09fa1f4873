"""Prints for every command. Text from pods and policies is never read as markup or a terminal escape."""

import sys
from collections.abc import Callable
from dataclasses import is_dataclass

import click
import orjson
from pydantic.alias_generators import to_camel
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from podtailor.kube.names import printable


def console(*, stderr: bool = False) -> Console:
    """Return a console that uses colour on a terminal, unless NO_COLOR is set. Wrap users' text in `text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def progress(is_wanted: bool = True) -> Progress:
    """Return progress bars that show on standard error, if that is a terminal."""
    stderr = console(stderr=True)
    return Progress(console=stderr, transient=True, disable=not (is_wanted and stderr.is_terminal))


def text(value: object, style: str = "") -> Text:
    return Text(printable(value), style)


def say(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    """Print the parts, each a string or (string, style), as one unwrapped line that grep can match."""
    line = Text.assemble(*(text(part) if isinstance(part, str) else text(*part) for part in parts))
    console(stderr=stderr).print(line, soft_wrap=True)


def warn(message: str) -> None:
    say(("Warning: ", "yellow"), message, stderr=True)


def write(data: bytes) -> None:
    """Write output for programs: UTF-8 whatever the locale, and never styled."""
    sys.stdout.flush()
    click.echo(data, nl=False)


def write_json(value: object, convert: Callable[[object], object] | None = None) -> None:
    """Write the value as JSON. `convert` handles dataclasses, and any other type that JSON lacks."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    write(orjson.dumps(value, convert, options | (orjson.OPT_PASSTHROUGH_DATACLASS if convert else 0)))


def camel_case_fields(value: object) -> object:
    """Convert a value for `write_json`: a dataclass to its fields in camelCase, anything else to text."""
    return (
        {to_camel(name): field for name, field in vars(value).items()} if is_dataclass(value) else str(value)
    )


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun: `1 pod`, `1,200 pods`."""
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"
