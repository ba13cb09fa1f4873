"""Finds `${pod.namespace}` and `${pod.labels.KEY}` in the fragments of a policy with `substitute: true`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from podtailor.kube.names import label_key_fault, quote
from podtailor.kube.schema import CONTAINER_LISTS
from podtailor.kube.tree import Entry, Path, mapping_at, put
from podtailor.policy.fragments.fragment import Fragment, read_fragment
from podtailor.policy.fragments.merge_rules import Assign, Edit, Upsert
from podtailor.policy.fragments.schema_reader import Dialect
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Problem

MARK = "${pod."
LABELS = ("metadata", "labels")

_REFERENCE = re.compile(r"\$\{pod\.([^{}]*)\}")
_METADATA = (LABELS, ("metadata", "annotations"))

# Gives a value's new text, or None to leave its entry out.
Rewrite = Callable[[Path, str], str | None]


class Substitutable(str):
    """A string that holds references. Filling it in gives a plain string, so nothing is substituted twice."""

    __slots__ = ()

    @property
    def labels(self) -> list[str]:
        """Return the keys of the labels that the string refers to."""
        return [name.removeprefix("labels.") for name in _REFERENCE.findall(self) if name != "namespace"]

    def filled_in(self, namespace: str, labels: Mapping[str, str]) -> str:
        def value(reference: re.Match[str]) -> str:
            return namespace if reference[1] == "namespace" else labels[reference[1].removeprefix("labels.")]

        return _REFERENCE.sub(value, self)


def marked(written: Any) -> Any:
    """Return a copy of some JSON in which each string that holds a reference is a Substitutable."""
    if isinstance(written, dict):
        return {key: marked(value) for key, value in written.items()}
    if isinstance(written, list):
        return list(map(marked, written))
    return Substitutable(written) if isinstance(written, str) and _REFERENCE.search(written) else written


def read_policy_fragment(written: Any) -> Fragment:
    """Compile a policy's fragment, keeping label, annotation and env values Substitutable. Raise Invalid."""
    if not _has_mark(written):
        return read_fragment(written, Dialect.POLICY)
    labels = mapping_at(written, LABELS)
    if substituted := {key: text for key, text in labels.items() if isinstance(text, Substitutable)}:
        # The rest of a label's value is checked now, and the whole once it is filled in.
        stand_ins = {key: _REFERENCE.sub("x", text) for key, text in substituted.items()}
        written = put(written, LABELS, labels | stand_ins)

    def mark(path: Path, text: str) -> str:
        return substituted.get(path[2], text) if path[:2] == LABELS else marked(text)

    fragment = rewritten(read_fragment(written, Dialect.POLICY), mark)
    if problems := list(islice(_reference_problems(fragment), MAX_PROBLEMS)):
        raise Invalid(problems)
    return fragment


def _has_mark(written: Any) -> bool:
    if isinstance(written, dict | list):
        return any(map(_has_mark, written.values() if isinstance(written, dict) else written))
    return isinstance(written, Substitutable)


def _reference_problems(fragment: Fragment) -> Iterator[Problem]:
    for path, text in references(fragment):
        for name in _REFERENCE.findall(text):
            if name != "namespace" and (not name.startswith("labels.") or label_key_fault(name[7:])):
                shown = "a reference" if "env" in path else quote(f"{MARK}{name}}}")
                yield Problem(path, f"{shown} is not known; write ${{pod.namespace}} or ${{pod.labels.KEY}}")
                break


def labels_of(fragment: Fragment) -> dict[str, str]:
    """Return the labels that a fragment sets."""
    return {e.path[2]: e.value for e in fragment.edits if e.path[1] == "labels" and isinstance(e, Assign)}


def text_values(fragment: Fragment) -> Iterator[tuple[Path, str]]:
    """Yield a fragment's label, annotation and env values, each with its path."""
    yield from (
        (e.path, e.value) for e in fragment.edits if e.path[:2] in _METADATA and isinstance(e, Assign)
    )
    for list_name in CONTAINER_LISTS:
        for name, part in fragment.containers.get(list_name, {}).items():
            for edit in part.edits:
                if edit.path == ("env",) and isinstance(edit, Upsert):
                    where = ("spec", list_name, Entry(name), "env")
                    yield from (
                        ((*where, Entry(k)), e["value"]) for k, e in edit.entries.items() if "value" in e
                    )


def references(fragment: Fragment) -> Iterator[tuple[Path, Substitutable]]:
    return ((path, text) for path, text in text_values(fragment) if isinstance(text, Substitutable))


def rewritten(fragment: Fragment, rewrite: Rewrite) -> Fragment:
    """Return a copy of a fragment, with each of its `text_values` put through `rewrite`."""
    texts = {path: rewrite(path, text) for path, text in text_values(fragment)}

    def edits(written: tuple[Edit, ...], where: Path) -> Iterator[Edit]:
        for edit in written:
            if isinstance(edit, Upsert) and edit.path == ("env",):
                entries = {}
                for key, entry in edit.entries.items():
                    if (path := (*where, "env", Entry(key))) not in texts:
                        entries[key] = entry
                    elif texts[path] is not None:
                        entries[key] = entry | {"value": texts[path]}
                yield edit._replace(entries=entries)
            elif isinstance(edit, Upsert) or edit.path not in texts:
                yield edit
            elif texts[edit.path] is not None:
                yield edit._replace(value=texts[edit.path])

    containers = {
        list_name: {
            name: replace(part, edits=tuple(edits(part.edits, ("spec", list_name, Entry(name)))))
            for name, part in named.items()
        }
        for list_name, named in fragment.containers.items()
    }
    return replace(fragment, edits=tuple(edits(fragment.edits, ())), containers=containers)


def circular_fault(key: str, setter: str) -> str:
    return f"reads the label {key}, which {setter} sets; read one that the pod arrives with"
