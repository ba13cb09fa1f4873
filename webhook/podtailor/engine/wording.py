"""Prepares messages, which quote users' text, for output: one line, a bounded length and no env values."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from podtailor.kube.names import printable
from podtailor.kube.tree import Path
from podtailor.policy.problems import MAX_PROBLEMS, Problem
from podtailor.policy.redaction import HIDDEN

MAX_WARNING_LENGTH = 256  # the API server cuts longer ones when there are many
MAX_WARNINGS = 32
MAX_PROBLEM_LENGTH = 1024

# In a 403, either phrase makes Flyte back off in the whole namespace.
_BACK_OFF_PHRASES = re.compile(r"(?<=exceeded) (?=quota)|(?<=etcdserver):", re.IGNORECASE)


def one_line(text: str, limit: int) -> str:
    text = printable(text[: limit + 1])
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def as_warnings(texts: Iterable[str]) -> list[str]:
    return [one_line(text, MAX_WARNING_LENGTH) for text in list(dict.fromkeys(texts))[:MAX_WARNINGS]]


def as_message(problems: Sequence[Problem]) -> str:
    lines = list(dict.fromkeys(one_line(str(p), MAX_PROBLEM_LENGTH) for p in problems[:MAX_PROBLEMS]))
    if len(lines) > 1:
        lines = [f"{len(lines)} problems:", *(f"({number}) {line}." for number, line in enumerate(lines, 1))]
    if len(problems) >= MAX_PROBLEMS:
        lines.append("There may be more.")
    return _BACK_OFF_PHRASES.sub("_", " ".join(lines))


def hidden_if_env(path: Path, value: Any) -> Any:
    """Return the value of the field at `path`, or HIDDEN if the field is an env entry."""
    return HIDDEN if value is not None and len(path) > 3 and path[3] == "env" else value


def show_value(path: Path, value: Any) -> str:
    value = hidden_if_env(path, value)
    return value if isinstance(value, str) and value else orjson.dumps(value).decode()
