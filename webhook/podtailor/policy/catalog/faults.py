"""Finds everything in the configuration that makes podtailor refuse pods.

The Ready condition, the metric, `doctor` and `catalog` all report what this module finds.
"""

import time
from collections.abc import Iterable, Iterator, Sequence

from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.fault import Fault, Stops, count_by_kind
from podtailor.policy.catalog.objects import CLUSTER_POLICY, Policy
from podtailor.policy.catalog.settings import Settings, combine, rules_that_set_gpus
from podtailor.policy.fragments.substitution import circular_fault, references
from podtailor.policy.globs import example_of
from podtailor.policy.problems import Problem
from podtailor.policy.spec.models import ClusterPolicySpec

# How long the tracker works on one namespace before it turns to the next.
_TURN_SECONDS = 0.05


def faults_in(settings: Settings) -> list[Fault]:
    """Return every fault that a pod with these settings can meet, and those of its Audit policies."""
    policies = (*settings.policies, *settings.audited)
    return _distinct(
        [
            *filter(None, [settings.over_budget]),
            *(fault for policy in policies for fault in _own_faults(policy, settings.namespace)),
            *_conflicts(policies, settings.namespace),
            *settings.native.faults(),
            *settings.shared.faults(),
        ]
    )


def find_faults(catalog: Catalog, namespaces: Iterable[str] | None = None) -> list[Fault]:
    """Return the faults of the cluster policies and of these namespaces, in every project and domain.

    By default it searches every namespace that the catalog knows. A catalog of files may hold no Namespace,
    and then one name is made up for each glob in the cluster policies' `namespaces`.
    """
    if namespaces is None:
        known = catalog.namespaces()
        has_objects = any(map(catalog.knows_namespace, known))
        namespaces = known if has_objects else known | _example_namespaces(catalog.policies(""))
    has_pods = dict.fromkeys(("", catalog.shared_namespace or ""), False) | dict.fromkeys(namespaces, True)
    searches = (_search(catalog, name, has_pods[name]) for name in sorted(has_pods))
    return _distinct(fault for search in searches for step in search for fault in step)


class FaultTracker:
    """Keeps the result of `find_faults` current for a catalog that changes. One thread calls `advance`."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._searches: dict[str, tuple[Iterator[Sequence[Fault]], list[Fault]]] = {}
        self._found: dict[str, list[Fault]] = {}  # by the namespace that was searched
        self.faults: list[Fault] = []
        self.counts = count_by_kind(())

    @property
    def searching(self) -> set[str]:
        """The namespaces whose faults are not up to date yet. The empty string stands for the cluster."""
        return set(self._searches)

    def advance(self) -> bool:
        """Give each namespace that has changed one turn, and return whether there was any."""
        changed = self._catalog.take_changed()
        if "" in changed:
            changed |= self._catalog.namespaces()
        for name in changed:
            self._searches[name] = _search(self._catalog, name, self._catalog.knows_namespace(name)), []
        if not self._searches:
            return False
        for name in list(self._searches):
            self._take_turn(name)
        self.faults = _distinct(fault for _, found in sorted(self._found.items()) for fault in found)
        self.counts = count_by_kind(self.faults)
        return True

    def _take_turn(self, namespace: str) -> None:
        search, found = self._searches[namespace]
        end = time.thread_time() + _TURN_SECONDS
        for step in search:
            found += step
            if time.thread_time() > end:
                return
        del self._searches[namespace]
        if found:
            self._found[namespace] = _distinct(found)
        else:
            self._found.pop(namespace, None)


def _search(catalog: Catalog, namespace: str, has_pods: bool) -> Iterator[Sequence[Fault]]:
    """Yield the faults of a namespace, or of the cluster policies for the empty string, in short steps.

    Policies conflict only where pods arrive: not in a namespace that has gone, or that only shares templates.
    """
    policies = catalog.policies(namespace)
    yield [fault for policy in policies for fault in _own_faults(policy, namespace)]
    if not namespace:
        yield from _certain_conflicts([policy for policy in policies if not policy.is_self_contained])
        return
    view = catalog.view(namespace)
    yield view.base.native.faults()
    for _, _, selection in view.examples(view.own.all.values()):
        yield list(filter(None, [view.over_budget(selection)]))
    if not has_pods:
        return
    linked = [p for p in (*view.cluster.all.values(), *view.own.all.values()) if not p.is_self_contained]
    for project, domain, selection in view.examples(linked):
        settings = view.combine(selection)
        places = {"namespace": namespace, "project": project, "domain": domain}
        where = "in " + ", ".join(f"{what} {name}" for what, name in places.items() if name)
        conflicts = _conflicts((*settings.policies, *settings.audited), namespace)
        yield [f._replace(where=where) if not f.namespace or project or domain else f for f in conflicts]


def _own_faults(policy: Policy, namespace: str) -> list[Fault]:
    stops = Stops.ALL if policy.scope else Stops.NONE
    return [_fault(policy, namespace, problem, stops) for problem in policy.problems]


def _certain_conflicts(cluster_policies: Sequence[Policy]) -> Iterator[Sequence[Fault]]:
    """Yield the conflicts that cluster policies have in any namespace, even before one opts in.

    Such a conflict arises both when all policies meet, and when only those meet that select everything.
    """
    if with_all := set(_conflicts(cluster_policies, "")):
        everywhere = [policy for policy in cluster_policies if _selects_everything(policy)]
        blamed = {fault.name for fault in with_all}
        for policy in (policy for policy in cluster_policies if policy.name in blamed):
            found = _conflicts(list(dict.fromkeys([*everywhere, policy])), "")
            yield [fault for fault in found if fault.name == policy.name and fault in with_all]


def _conflicts(policies: Iterable[Policy], namespace: str) -> Iterator[Fault]:
    """Yield the faults that valid policies have only together. Audit policies are judged as if in force."""
    settings = combine([policy for policy in policies if not policy.is_self_contained])
    yield from _conflicts_of(settings, namespace)
    if settings.audited:
        audited = settings.with_in_force(*settings.audited)
        yield from (fault for fault in _conflicts_of(audited, namespace) if fault.stops is Stops.NONE)


def _conflicts_of(settings: Settings, namespace: str) -> Iterator[Fault]:
    for policy in settings.policies:
        for path, _, message in rules_that_set_gpus(policy, settings.gpu):
            yield _fault(policy, namespace, Problem(path, message), Stops.ALL)
        for name in policy.accelerators.asking_for_devices:
            accelerator = settings.accelerators[name]  # A later policy may have replaced it.
            if accelerator.fault and accelerator.origin == policy.origin:
                problem = Problem(("spec", "accelerators", name), accelerator.fault)
                yield _fault(policy, namespace, problem, Stops.SOME)
        for path, fragment in policy.fragments() if policy.spec.substitute and settings.rule_labels else ():
            for key in (key for _, text in references(fragment) for key in text.labels):
                if setter := settings.rule_labels.get(key):
                    yield _fault(policy, namespace, Problem(path, circular_fault(key, setter)), Stops.SOME)


def _fault(policy: Policy, namespace: str, problem: Problem, stops: Stops) -> Fault:
    where = "" if policy.kind == CLUSTER_POLICY else namespace
    return Fault(policy.kind, where, policy.name, problem, Stops.NONE if policy.is_audit else stops)


def _selects_everything(policy: Policy) -> bool:
    spec = policy.spec
    assert isinstance(spec, ClusterPolicySpec)
    return not (spec.namespaces or spec.namespace_selector or spec.projects or spec.domains)


def _example_namespaces(cluster_policies: Iterable[Policy]) -> set[str]:
    specs = [policy.spec for policy in cluster_policies if isinstance(policy.spec, ClusterPolicySpec)]
    return {example_of(glob) or "default" for spec in specs for glob in spec.namespaces or ["*"]}


def _distinct(faults: Iterable[Fault]) -> list[Fault]:
    """Keep the first of each set of faults that differ only in where they were found."""
    first: dict[Fault, Fault] = {}
    for fault in faults:
        first.setdefault(fault._replace(where=""), fault)
    return list(first.values())
