"""Sends a pod or job from a file through the engine: as it is, rewound, or as another attempt."""

from collections.abc import Sequence
from typing import NamedTuple

from podtailor.engine.admit import admit
from podtailor.engine.decision import Decision
from podtailor.engine.patch import make_patch
from podtailor.explain.record.reader import has_record
from podtailor.explain.record.rewind import rewind
from podtailor.explain.subject import Subject, pods_in, with_each_pod
from podtailor.kube.tree import Json
from podtailor.policy.attempts import with_attempt
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.held import without_marks


class Trial(NamedTuple):
    """One offline admission of a pod or job."""

    subject: Subject
    settings: Settings
    arrived: Json  # what the webhook would be sent
    given: Json  # what the engine decided on, which is that without the marks of Hold
    decision: Decision
    is_rewound: bool
    gaps: list[str]  # what rewinding could not undo

    @property
    def patch(self) -> Sequence[Json]:
        """The webhook's patch, which also takes the marks of Hold off."""
        return (
            self.decision.patch if self.given is self.arrived else make_patch(self.arrived, self.decision.pod)
        )

    @property
    def gap_warnings(self) -> list[str]:
        return [f"not rewound in full: {gap}" for gap in self.gaps]

    @property
    def warnings(self) -> list[str]:
        return [*self.gap_warnings, *self.decision.warnings]


def run_trial(
    subject: Subject,
    catalog: Catalog,
    rewinds: bool = False,
    attempt: int | None = None,
    *,
    whole_ledger: bool = False,
) -> Trial:
    """Admit the subject offline. `attempt` implies rewinding, since Flyte makes each attempt's pod afresh."""
    given, settings = subject.object, catalog.settings_for(subject.namespace, subject.object)
    gaps: list[str] = []
    rewinds = rewinds or (attempt is not None and any(has_record(pod) for _, pod in pods_in(given)))
    if rewinds:
        given, gaps = rewind(given, settings.gpu)
    if attempt is not None:
        given = with_each_pod(given, lambda pod: with_attempt(pod, attempt))
    arrived, given = given, without_marks(given)
    decision = admit(given, settings, whole_ledger=whole_ledger)
    return Trial(subject, settings, arrived, given, decision, rewinds, gaps)
