"""The parts of `recover` that Flyte 1 and Flyte 2 share."""

import fnmatch
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

from podtailor_flyte._launch import TASKS, annotation_for_tasks, did_you_mean, names_of
from podtailor_flyte._values import TailorError


class Failed(NamedTuple):
    """The Flyte 1 execution or Flyte 2 run to recover."""

    project: str
    domain: str
    name: str


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """Turn an error from Flyte's SDK into one message, and keep a login's prompts off standard output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except TailorError:
        raise
    except Exception as error:  # the SDKs pass on errors of many types, from gRPC, logins and files
        raise TailorError(f"can't {action}: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    details = getattr(error, "details", None)
    text = str(details() if callable(details) else error) or type(error).__name__
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", text)  # a signed URL's query is a credential


def refuse_unless_failed(failed: Failed, phase: str) -> None:
    if phase == "SUCCEEDED":
        raise TailorError(f"{failed.name} succeeded, so there is nothing to recover")
    if phase not in ("FAILED", "ABORTED", "TIMED_OUT"):
        raise TailorError(f"{failed.name} has not ended; wait for it, or abort it")


def added_annotation(entries: Mapping[str, Any], earlier: Collection[str]) -> dict[str, str]:
    """Return the settings under a key that sorts after the `earlier` keys, since the last one wins."""
    prefix = f"{TASKS}."
    last = max((name.removeprefix(prefix) for name in earlier if name.startswith(prefix)), default="")
    return annotation_for_tasks(entries, "recover" if last < "recover" else f"{last}.1")


def check_globs(globs: Iterable[str], task_names: Iterable[str], whose: str, hidden: str | None) -> None:
    """Refuse a glob that matches no task, since the task would rerun on the hardware that it failed on.

    `hidden` describes tasks that aren't listed. A glob that may be meant for one of those gets a warning.
    """
    known_as = [names_of(name) for name in task_names]
    tasks = sorted({min(names, key=len) for names in known_as})
    for glob in globs:
        if not any(fnmatch.fnmatchcase(name, glob) for names in known_as for name in names):
            mismatch = f"{glob} matches none of the {whose}'s tasks ({', '.join(tasks)})"
            if (suggestion := did_you_mean(glob, tasks)) or not hidden:
                raise TailorError(mismatch + suggestion)
            print(f"warning: {mismatch}; it may match {hidden}", file=sys.stderr)
