"""Writes the catalog as Markdown tables. Text from policies is escaped, so it never becomes markup."""

import re

from podtailor.cli.catalog.sections import Section
from podtailor.kube.names import printable

# What starts markup within a line, and what wikis turn into links, mentions, emoji or formulas.
_SPECIAL = re.compile(r"[\\`*_{}\[\]<>|&~#!$@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_HEADINGS = ("Name", "Description", "Details", "From")


def to_markdown(title: str, sections: list[Section]) -> str:
    lines = [f"# {_escaped(title)}"]
    for section in sections:
        lines += ["", f"## {section.title}", "", section.note]
        rows = [row._replace(origin="built in" if row.origin == "" else row.origin) for row in section.rows]
        if columns := [column for column in zip(_HEADINGS, *rows, strict=True) if any(column[1:])]:
            header, *body = (
                f"| {' | '.join(map(_escaped, cells))} |" for cells in zip(*columns, strict=True)
            )
            lines += ["", header, "|---" * len(columns) + "|", *body]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(" ".join(text.split())))
