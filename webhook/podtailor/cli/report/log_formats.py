"""Finds the server's entries in a log, however it was exported.

Exporters put a prefix before each line, wrap it in JSON of their own, or pretty-print it. So the text is
searched for JSON objects instead of being split into lines, and each object is searched for an entry.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from podtailor.kube.tree import Json

DECISION, SHED = "decision", "review shed"

# Longer than any entry. A longer object, such as one that wraps the whole log, is read part by part.
CHUNK_LENGTH = 2**18

# Where logcli, Docker, stern and Cloud Logging put a line that they keep as text.
_LINE_KEYS = ("line", "log", "message", "textPayload")
_MAX_DEPTH = 16
_OBJECT_START = re.compile(r'\{\s*"')
_LINE_WITH_WORDS = re.compile(r"\n[^\n\w]*+\w[^\n]*+(?=\n)")
_decode = json.JSONDecoder().raw_decode


def find_entries(chunks: Iterable[str]) -> Iterator[Json | None]:
    """Yield each decision and shed review in the text, and None for each other line or object."""
    for found in _objects(chunks):
        entries = _entries_in(found, _MAX_DEPTH)
        yield next(entries, None)
        yield from entries


def _objects(chunks: Iterable[str]) -> Iterator[Json | None]:
    """Yield each outermost JSON object, and None for each line that has words and no object."""
    text = "\n"
    for chunk in chain(chunks, [None]):
        text += "\n" if chunk is None else chunk
        # An object that starts in the last chunk may end in the next, so it waits for that one.
        end = len(text) if chunk is None else len(text) - CHUNK_LENGTH
        done = searched = 0
        while (start := _OBJECT_START.search(text, searched)) and start.start() < end:
            try:
                found, searched = _decode(text, start.start())
            except (ValueError, RecursionError):  # cut short, or not JSON
                searched = start.start() + 1
                continue
            yield from (None for _ in _LINE_WITH_WORDS.finditer(text, done, start.start()))
            yield found
            done = searched
        if done < end:
            yield from (None for _ in _LINE_WITH_WORDS.finditer(text, done, end))
            last_line = text.rfind("\n", max(done, searched), end)
            done = last_line if last_line >= 0 else end
        text = text[done:]


def _entries_in(value: Any, depth: int) -> Iterator[Json]:
    """Yield the entries in a JSON value: the value itself, or those that an exporter has wrapped in it."""
    if isinstance(value, dict) and value.get("message") in (DECISION, SHED):
        yield value
    elif isinstance(value, list) and depth:
        for item in value:
            yield from _entries_in(item, depth - 1)
    elif isinstance(value, dict) and depth:
        # Only a line is searched as text, since an error may quote whatever an author wrote. The line also
        # beats the envelope's other fields, where Loki's `| json` puts a flattened copy of it.
        lines = [line for key in _LINE_KEYS if isinstance(line := value.get(key), str)]
        parts = [part for line in lines for part in _objects([line]) if part] or list(value.values())
        for entry in _entries_in(parts, depth - 1):
            # Cloud Logging may move an entry's time to its envelope.
            yield {"time": value["timestamp"]} | entry if "timestamp" in value else entry
