"""Sends a pod or job from a file through the engine: as it is, rewound, or as another attempt."""

from typing import NamedTuple

from podtailor.engine.admit import Decision, admit
from podtailor.explain.record.reader import has_record
from podtailor.explain.record.rewind import rewind
from podtailor.explain.subject import Subject, pods_in, with_each_pod
from podtailor.kube.tree import Json
from podtailor.policy.attempts import with_attempt
from podtailor.policy.catalog.settings import Settings


class Trial(NamedTuple):
    """One offline admission of a pod or job."""

    subject: Subject
    settings: Settings
    given: Json  # what the engine decided on
    decision: Decision
    is_rewound: bool
    gaps: list[str]  # what rewinding could not undo

    @property
    def gap_warnings(self) -> list[str]:
        return [f"not rewound in full: {gap}" for gap in self.gaps]

    @property
    def warnings(self) -> list[str]:
        return [*self.gap_warnings, *self.decision.warnings]


def run_trial(
    subject: Subject,
    settings: Settings,
    rewinds: bool = False,
    attempt: int | None = None,
    *,
    whole_ledger: bool = False,
) -> Trial:
    """Admit the subject offline. `attempt` implies rewinding, since Flyte makes each attempt's pod afresh."""
    given = subject.object
    gaps: list[str] = []
    rewinds = rewinds or (attempt is not None and any(has_record(pod) for _, pod in pods_in(given)))
    if rewinds:
        given, gaps = rewind(given, settings.gpu)
    if attempt is not None:
        given = with_each_pod(given, lambda pod: with_attempt(pod, attempt))
    return Trial(subject, settings, given, admit(given, settings, whole_ledger=whole_ledger), rewinds, gaps)
