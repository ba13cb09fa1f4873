"""One error or warning from lint."""

from typing import NamedTuple

from podtailor.policy.files.config import Document
from podtailor.policy.problems import Problem


class LintFinding(NamedTuple):
    document: Document
    problem: Problem
    is_error: bool = False
