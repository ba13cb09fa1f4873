"""Parses YAML and JSON. It refuses duplicate keys, deep nesting, and aliases that expand too far."""

import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
import yaml

from podtailor.kube.names import quote
from podtailor.kube.quantity import MAX_INT64
from podtailor.kube.tree import MAX_NESTING, Json, Location, nests_too_deep
from podtailor.policy.problems import InputError

MAX_ALIAS_BYTES = 2**20

OnRead = Callable[[int], None]

_TOO_DEEP = f"nests more than {MAX_NESTING} levels deep"
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {
    spelling: truth
    for truth, words in ((True, "y yes true on"), (False, "n no false off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"[-+]?(?:(?P<octal>0[0-7]+)|(?P<whole>0|[1-9][0-9]*|0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+)"
    r"|(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?)"
)
# Common causes of a syntax error, which the parser's own message doesn't name.
_LIKELY_CAUSES = (
    (rb"^```", "remove the Markdown fence"),
    (rb"^ *\t", "indent with spaces, not tabs"),
    (rb"(?:^ *|[:-])\xc2\xa0", "replace the no-break spaces with plain ones"),
    (rb"^ *//", "JSON has no comments, and YAML's start with #"),
    (rb"\}\r?\n\{", "put several JSON objects in one array, as `jq -s` does"),
)


class TextError(InputError):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {message}" if line else message)
        self.message, self.line = message, line


class Unquoted(str):
    """An unquoted scalar. The field that it is in decides whether it is text, a number or a boolean."""

    __slots__ = ()


def as_kubectl_reads(text: str) -> Any:
    """Return an unquoted scalar's value in kubectl's YAML 1.1, where `no` is false and `010` is 8."""
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    match = len(text) <= 100 and text[0] in "+-.0123456789" and _NUMBER.fullmatch(text.replace("_", ""))
    if not match:
        return str(text)
    if not match.lastgroup:
        return float(match[0])
    number = int(match[0], 8 if match["octal"] else 0)
    return number if abs(number) <= MAX_INT64 else float(number)


class _Watched(io.BytesIO):
    """Calls `on_read` with the size of each chunk that the parser reads, for a progress bar."""

    def __init__(self, data: bytes, on_read: OnRead) -> None:
        super().__init__(data)
        self._on_read = on_read

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        self._on_read(len(chunk))
        return chunk


def read_file_text(data: bytes, on_read: OnRead | None = None) -> list[Any]:
    """Return every document, with scalars typed as kubectl would send them."""
    return _read(data, as_kubectl_reads, on_read)


def read_annotation_text(text: str) -> Any:
    """Return the one document of an annotation, with unquoted scalars left as `Unquoted` text."""
    documents = [document for document in _read(text.encode(), Unquoted) if document is not None]
    if len(documents) > 1:
        raise TextError("holds several YAML documents; join them into one")
    return documents[0] if documents else None


def _read(data: bytes, unquoted: Callable[[str], Any], on_read: OnRead | None = None) -> list[Any]:
    try:
        too_deep = nests_too_deep(orjson.loads(data))
    except orjson.JSONDecodeError:
        return list(_yaml_documents(data, unquoted, on_read))
    if too_deep:
        raise TextError(_TOO_DEEP)
    # JSON skips libyaml, which refuses the surrogate pairs that JSON writers use for emoji.
    try:
        return [json.loads(data, object_pairs_hook=_unique, parse_int=unquoted, parse_float=unquoted)]
    except TextError as duplicate:
        try:
            list(_yaml_documents(data, unquoted, None))  # only this reader knows the line
        except TextError as located:
            raise located if located.message == duplicate.message else duplicate from None
        raise


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    mapping: Json = {}
    for key, value in pairs:
        if key in mapping:
            raise TextError(_duplicate(key))
        mapping[key] = value
    return mapping


def _duplicate(key: str) -> str:
    fix = "put a line of --- between objects" if key in ("apiVersion", "kind") else "keep one"
    return f"the key {quote(key)} is a duplicate; {fix}"


def _yaml_documents(data: bytes, unquoted: Callable[[str], Any], on_read: OnRead | None) -> Iterator[Any]:
    events = yaml.parse(_Watched(data, on_read) if on_read else data, Loader=yaml.CSafeLoader)
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield _Builder(events, unquoted).value(next(events), 0)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        raise TextError(_syntax_message(error, data), mark.line + 1 if mark else None) from None
    except yaml.YAMLError:
        raise TextError("is not UTF-8 text; save it as UTF-8") from None


def _syntax_message(error: yaml.MarkedYAMLError, data: bytes) -> str:
    message = " ".join(filter(None, ("is not valid YAML or JSON:", error.problem, error.context)))
    for pattern, fix in _LIKELY_CAUSES:
        if re.search(pattern, data, re.MULTILINE):
            return f"{message}; {fix}"
    if error.context in ("while scanning an alias", "while scanning an anchor"):
        return f"{message}; put quotes around text that starts with * or &"
    return message


@dataclass(frozen=True)
class _Anchor:
    value: Any
    size: int
    height: int


class _Builder:
    """Builds one document from parser events. An alias is counted toward the limits, not copied."""

    def __init__(self, events: Iterator[Any], unquoted: Callable[[str], Any]) -> None:
        self.events, self.unquoted = events, unquoted
        self.anchors: dict[str, _Anchor] = {}
        self.size = self.deepest = 0
        self.has_aliases = False

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if not event.anchor:
            return self._node(event, depth)
        size, deepest, self.deepest = self.size, self.deepest, depth
        value = self._node(event, depth)
        self.anchors[event.anchor] = _Anchor(value, self.size - size, self.deepest - depth)
        self.deepest = max(deepest, self.deepest)
        return value

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value) + 3  # about its length as JSON
            if event.style or event.tag in ("!", "tag:yaml.org,2002:str"):
                return event.value
            return None if event.value in _NULLS else self.unquoted(event.value)
        self._grow(event, 3, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        return [self.value(item, depth + 1) for item in self._until_end()]

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> Json:
        own: Json = {}
        merged: Json = {}
        for event in self._until_end():
            if not isinstance(event, yaml.ScalarEvent):
                raise _at(event, "a key must be plain text; quote it, or fill in the {{ template }}")
            if event.value in own:
                raise _at(event, _duplicate(event.value))
            self.size += len(event.value) + 3
            value = self.value(next(self.events), depth)
            if event.value != "<<" or event.style:
                own[event.value] = value
                continue
            for base in reversed(value) if isinstance(value, list) else (value,):
                if not isinstance(base, dict):
                    raise _at(event, "`<<` merges only mappings")
                merged |= base
        return merged | own if merged else own

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise _at(event, "an alias has no anchor; put quotes around text that starts with *")
        anchor, self.has_aliases = self.anchors[event.anchor], True
        self._grow(event, anchor.size, depth + anchor.height)
        return anchor.value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_NESTING:
            raise _at(event, _TOO_DEEP)
        if self.has_aliases and self.size > MAX_ALIAS_BYTES:
            raise _at(event, "is larger than 1 MiB once its YAML aliases are expanded")


def _at(event: Any, message: str) -> TextError:
    return TextError(message, event.start_mark.line + 1)


class LineFinder:
    """Finds the line of a field by parsing the text again, which happens only when there is an error."""

    def __init__(self, data: bytes) -> None:
        try:
            self._documents = list(yaml.compose_all(data, Loader=yaml.CSafeLoader))
        except yaml.YAMLError:  # JSON that isn't also YAML
            self._documents = []

    def line_of(self, document: int, path: Location) -> int:
        """Return the line of `path`, or of its nearest parent that exists."""
        if document >= len(self._documents):
            return 1
        node = marked = self._documents[document]
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = marked = node.value[step]
            elif isinstance(node, yaml.MappingNode) and any(key.value == step for key, _ in node.value):
                marked, node = next(pair for pair in node.value if pair[0].value == step)
        return int(marked.start_mark.line) + 1
