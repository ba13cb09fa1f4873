"""Hides env values in error messages, since those reach denials and logs.

A stray comma or quote in YAML can turn part of an env value into a key, which an error would then quote.
The parsed result no longer shows what was a value, so this module searches the original text instead.
"""

import re
from collections.abc import Iterable, Iterator

from podtailor.kube.schema import STRUCTS
from podtailor.policy.annotations.keys import AUTHOR_KEYS
from podtailor.policy.problems import MAX_PROBLEMS, Problem, nearest

HIDDEN = "(hidden)"

# The keys that show that an `env` has ended: those of a container, a pod, a `tasks` entry or a policy.
_KEYS_AROUND = frozenset(
    {*STRUCTS["Container"]["fields"], *STRUCTS["PodSpec"]["fields"], "metadata", "spec", "remove"}
    | set(AUTHOR_KEYS)
    | {"defaults", "enforce", "when", "rules", "templates", "accelerators", "guardrails"}
) - {"name", "env"}
_FIELDS = _KEYS_AROUND.union(*(struct["fields"] for struct in STRUCTS.values()))

# An `env:` or a `name ... value` pair starts an env. Either is enough, since the other may be mistyped.
_find_start = re.compile(r"""\benv\b[\\"']*:?\s*[-\[{]|name\W.{0,100}?(?=value)""", re.DOTALL).search
_find_end = re.compile(rf"""[\s{{,][\\"']*(?:{"|".join(sorted(_KEYS_AROUND))})(?:[\\"']+:|:\s)""").search
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?:\.\.\.)?""")
_ESCAPE_OR_WORD = re.compile(r"\\.|(\w+)")
_WORD_LENGTH = 16  # Messages cut long text, so words are compared by their start.


def without_env_values(problems: Iterable[Problem], texts: Iterable[str]) -> tuple[Problem, ...]:
    """Return the first MAX_PROBLEMS, hiding each key or quotation that has a word of an `env` in `texts`."""
    if not (problems := tuple(problems)[:MAX_PROBLEMS]):
        return ()
    words = {word for text in texts for part in _env_parts(text) for word in _words(part)}
    return tuple(_redacted(problem, words) for problem in problems) if words else problems


def _env_parts(text: str) -> Iterator[str]:
    """Yield the text from each `env` up to the next key that can't be part of it."""
    at = 0
    while start := _find_start(text, at):
        end = _find_end(text, start.end())
        at = end.start() if end else len(text)
        yield text[start.end() : at]


def _words(text: str) -> set[str]:
    return {word[:_WORD_LENGTH] for word in _ESCAPE_OR_WORD.findall(text) if word}


def _redacted(problem: Problem, words: set[str]) -> Problem:
    def step(key: str | int) -> str | int:
        if isinstance(key, int) or key in _FIELDS or words.isdisjoint(_words(key)):
            return key
        return key if nearest(key, _FIELDS, cutoff=0.85) else HIDDEN  # a misspelt field is worth showing

    def quotation(match: re.Match[str]) -> str:
        is_safe = match[0][1:-1] in _FIELDS or words.isdisjoint(_words(match[0]))
        return match[0] if is_safe else HIDDEN

    return problem._replace(
        path=tuple(map(step, problem.path)), message=_QUOTED.sub(quotation, problem.message)
    )
