"""Decodes the API server's JSON, even where a tenant has stored something that is nested too deeply."""

import re
from typing import cast

import orjson

from podtailor.kube.tree import Json

# The API server stores 10,000 levels and orjson reads 1,024. No valid policy comes near this.
MAX_DEPTH = 128

_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def decode(body: bytes) -> Json:
    """Parse JSON. If that fails, cut off what is nested too deeply, so that one policy can't spoil a list."""
    try:
        decoded = orjson.loads(body)
    except orjson.JSONDecodeError:
        decoded = orjson.loads(_pruned(body))
    return cast(Json, decoded)


def _pruned(body: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == MAX_DEPTH:
                kept.append(body[start : token.end()])
        elif token[0] in (b"]", b"}"):
            if depth == MAX_DEPTH:
                start = token.start()
            depth -= 1
    return b"".join([*kept, body[start:]])
