"""Writes YAML that kubectl reads back as the same JSON."""

import re
from typing import Any

import yaml

# PyYAML quotes what it would misread itself. kubectl also takes these for booleans and numbers.
_KUBECTL_WOULD_CONVERT = re.compile(
    r"[yYnN]|[-+]?[0-9._]+(?:[eE][-+]?[0-9_]+)?|[-+]?0_*[xXoObB][-+0-9a-fA-F_]+"
).fullmatch
_NEVER_FOLD = 2**31 - 1


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if not text.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in text:
            style = "|"
        elif _KUBECTL_WOULD_CONVERT(text):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(value: dict[str, Any] | list[Any]) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_NEVER_FOLD)
