"""Counts the pods and jobs that a configuration would alter or deny, by cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from podtailor.engine.decision import Outcome
from podtailor.engine.ledger import Field, changes
from podtailor.explain.devices import gpus_of
from podtailor.explain.record.comparison import differences
from podtailor.explain.record.reader import read_record
from podtailor.explain.subject import Subject, decided_pods, pods_in
from podtailor.explain.trial import Trial
from podtailor.kube.pod_sets import PodSet
from podtailor.kube.schema import CONTAINER_LISTS
from podtailor.kube.tree import Entry, Location, Path, show_path
from podtailor.policy.problems import Problem

DIFFERENT = "Different from the stored pod"

Effect = tuple[str, str]  # a cause, and one thing that it does to a pod


@dataclass
class CauseCount:
    example: str
    pods: int = 0
    tailored_before: int = 0
    details: Counter[str] = field(default_factory=Counter)


class Summary:
    def __init__(self) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.audits: Counter[str] = Counter()
        self.jobs = self.not_sent = 0
        self.tailored_before = 0  # pods that still hold changes from an earlier admission
        self.rewound = self.different = 0  # of those that are allowed
        self.gpus_before: Counter[str] = Counter()  # of the pods that are allowed
        self.gpus_after: Counter[str] = Counter()
        self.sections: dict[str, dict[str, CauseCount]] = defaultdict(dict)

    @property
    def refused(self) -> int:
        return self.outcomes[Outcome.DENIED] + self.outcomes[Outcome.FAILED]

    def add(self, trial: Trial | None) -> None:
        """Count one trial. None stands for an object that the webhook is never sent."""
        if trial is None:
            self.not_sent += 1
            return
        subject, decision = trial.subject, trial.decision
        records = (read_record(pod) for _, pod in pods_in(trial.given))
        was_tailored = bool(trial.gaps) or any(record and record.changes for record in records)
        self.outcomes[decision.outcome] += 1
        self.jobs += subject.is_job
        self.tailored_before += was_tailored

        sections: dict[str, list[Effect]] = defaultdict(list)
        sections[decision.outcome.title()] += _by_source(decision.problems)
        sections["Warnings"] += _by_source(decision.cautions)
        sections["Not rewound in full"] += (("its record", gap) for gap in trial.gaps)
        if subject.is_job and not decision.problems:  # A rule may change the job's own labels.
            sections["Altered"] += _alterations(changes(decision.fields))
        for pod_set, _, each in () if decision.problems else decided_pods(trial.given, decision):
            if each.outcome is Outcome.PATCHED:
                sections["Altered"] += _in_role(pod_set, _alterations(changes(each.fields)))
            for finding in each.findings:
                would = f"{finding.origin} would {'deny' if finding.problems else 'alter'}"
                self.audits[would] += f"Audit: {would}" not in sections
                effects = [*_by_source(finding.problems), *_alterations(finding.changes)]
                sections[f"Audit: {would}"] += _in_role(pod_set, effects)
        if not (subject.is_job or decision.problems):
            self.gpus_before.update(gpus_of(subject.object, trial.settings.gpu))
            self.gpus_after.update(gpus_of(decision.pod, trial.settings.gpu))
        if trial.is_rewound and not decision.problems:
            sections[DIFFERENT] += _differences(trial)
            self.rewound += 1
            self.different += bool(sections[DIFFERENT])
        for title, effects in sections.items():
            self._count(title, effects, subject, was_tailored)

    def _count(self, title: str, effects: Iterable[Effect], subject: Subject, was_tailored: bool) -> None:
        by_cause: dict[str, dict[str, None]] = defaultdict(dict)
        for name, detail in effects:
            by_cause[name][detail] = None
        for name, details in by_cause.items():
            cause = self.sections[title].setdefault(name, CauseCount(str(subject)))
            cause.pods += 1
            cause.tailored_before += was_tailored
            cause.details.update(list(details))


def _differences(trial: Trial) -> Iterator[Effect]:
    stored = pods_in(trial.subject.object)
    for (pod_set, _, decision), (_, pod) in zip(
        decided_pods(trial.given, trial.decision), stored, strict=False
    ):
        found = differences(pod, decision)
        yield from _in_role(pod_set, ((layer.title, _effect(verb, path)) for layer, verb, path in found))


def _in_role(pod_set: PodSet | None, effects: Iterable[Effect]) -> Iterator[Effect]:
    return ((cause, f"role {pod_set.role}: {detail}" if pod_set else detail) for cause, detail in effects)


def _effect(verb: str, path: Path) -> str:
    return f"{verb} {show_path(_in_any_container(path))}"


def _by_source(problems: Sequence[Problem]) -> Iterator[Effect]:
    for problem in problems:
        detail = Problem(_in_any_container(problem.path), problem.message)
        yield problem.source or problem.reason.value, str(detail)


def _alterations(fields: Mapping[Path, Field]) -> Iterator[Effect]:
    for path, change in fields.items():
        yield change.layer.name, _effect("removes" if change.value is None else "sets", path)


def _in_any_container(path: Location) -> Location:
    """Replace a container's name with `*`. Flyte names it after its pod, so no two paths would match."""
    pairs = zip((None, *path), path, strict=False)
    return tuple(Entry("*") if parent in CONTAINER_LISTS else step for parent, step in pairs)
