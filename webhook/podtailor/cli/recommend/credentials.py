"""Turns --token-file and --header into HTTP headers. No message here repeats a value: it may be a secret."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from podtailor.policy.problems import InputError

_HEADER = re.compile(r"\s*([-!#$%&'*+.^_`|~0-9A-Za-z]+)\s*:\s*([!-~](?:[ -~]*[!-~])?)\s*")
_TOKEN = re.compile(r"\s*(?:Bearer +)?([!-~]+)\s*")


def request_headers(token_file: Path | None, written: Iterable[str]) -> dict[str, str]:
    headers = {}
    for where, line in _header_lines(written):
        if not (header := _HEADER.fullmatch(line)):
            raise InputError(f"{where} is not a header; write `Name: value` on one line, in ASCII")
        headers[header[1].title()] = header[2]
    if token_file:
        if "Authorization" in headers:
            raise InputError("--token-file and an Authorization header were both given; leave one out")
        if not (token := _TOKEN.fullmatch(_read(token_file))):
            raise InputError(f"--token-file {token_file} must hold one token, in ASCII, and nothing else")
        headers["Authorization"] = f"Bearer {token[1]}"
    return headers


def _header_lines(written: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each header's text, after words that say where it was written."""
    for number, value in enumerate(written, 1):
        if value.startswith("@"):
            lines = enumerate(_read(Path(value[1:])).splitlines(), 1)
            yield from ((f"line {index} of {value[1:]}", line) for index, line in lines if line.strip())
        else:
            yield f"--header number {number}", value


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
