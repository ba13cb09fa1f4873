"""Read launch settings as typed in a shell: GLOB SETTING=VALUE... [GLOB SETTING=VALUE...]..."""

import json
from collections.abc import Sequence
from typing import Any

from podtailor_flyte._values import TailorError

_JSON_EXAMPLES = {
    "override": '{"nodeSelector": {"disk": "ssd"}}',
    "roles": '{"head": {"memory": "16Gi"}}',
    "on_retry": '[{"memory": "32Gi"}]',
}


def read_entries(words: Sequence[str]) -> dict[str, Any]:
    """Return the words as the dict that `launch_annotations()` takes."""
    entries: dict[str, Any] = {}
    settings = None
    for word in words:
        written, is_setting, value = word.partition("=")
        keyword = written.replace("-", "_")
        if not is_setting:
            settings = entries.setdefault(word, {})
        elif settings is None:
            raise TailorError(f"say which tasks {word} is for: put a glob such as '*.train' before it")
        else:
            settings[keyword] = _from_json(keyword, value) if keyword in _JSON_EXAMPLES else value
    for glob, settings in entries.items():
        if not settings:
            raise TailorError(f"{glob} has no SETTING=VALUE after it; quote a glob, or the shell expands it")
    return entries


def _from_json(keyword: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        example = f"{keyword}='{_JSON_EXAMPLES[keyword]}'"
        raise TailorError(f"{keyword}: give JSON, as in {example} ({error})") from None
