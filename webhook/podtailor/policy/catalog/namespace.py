"""The policies that reach one namespace, and the Settings for each set of them that a pod can select."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, product

from podtailor.policy.catalog.budget import selection_over_budget
from podtailor.policy.catalog.fault import Fault
from podtailor.policy.catalog.objects import Policy
from podtailor.policy.catalog.scopes import ScopeIndex
from podtailor.policy.catalog.settings import Settings, combine

# The names of the selected policies that have `projects` or `domains`: the cluster's, and the namespace's.
Selection = tuple[frozenset[str], frozenset[str]]

_NONE: frozenset[str] = frozenset()
_BYTES_PER_POLICY = 128  # roughly its kind and metadata, which an empty policy has too
# Projects times domains can be millions. No real namespace nears this many.
_MAX_EXAMPLES = 20_000


class PolicySet:
    """Policies of one kind that select a namespace."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self.all = {policy.name: policy for policy in policies}
        scopes = {name: p.scope for name, p in self.all.items() if p.scope and p.scope.is_narrow}
        self._wide = [policy for name, policy in self.all.items() if name not in scopes]
        audited = [name for name in scopes if self.all[name].is_audit]
        self.index = ScopeIndex.of(scopes, audited) if scopes else None

    def select(self, project: str | None, domain: str | None) -> frozenset[str]:
        return self.index.select(project, domain) if self.index else _NONE

    def selected(self, names: frozenset[str]) -> list[Policy]:
        """Return the policies of these names, and those that select every project and domain."""
        return [*self._wide, *map(self.all.__getitem__, names)]


class NamespaceView:
    """A namespace's configuration at one moment. What it compiles is freed with it."""

    def __init__(
        self, base: Settings, cluster: PolicySet, own: PolicySet, from_files: Collection[str]
    ) -> None:
        """`base` has everything but the policies. `from_files` names the own policies that have no budget."""
        self.base = replace(base, scopes=tuple(filter(None, (cluster.index, own.index))))
        self.cluster, self.own, self._from_files = cluster, own, from_files
        # By the set of policies, never by label values, which anyone can make up.
        self.cached: dict[Selection, Settings] = {}
        self.size = base.native.size  # the JSON that it may have compiled, in bytes
        self._copies: dict[Policy, Policy] = {}

    def select(self, project: str | None, domain: str | None) -> Selection:
        return self.cluster.select(project, domain), self.own.select(project, domain)

    def over_budget(self, selection: Selection) -> Fault | None:
        stored = [policy for policy in self.own.selected(selection[1]) if policy.name not in self._from_files]
        return self.base.over_budget or selection_over_budget(self.base.namespace, stored)

    def combine(self, selection: Selection, *, keep: bool = False) -> Settings:
        """Return new settings. With `keep`, cache them, and let them share what other settings compiled."""
        base, own = self.base, self.own.selected(selection[1])
        if fault := self.over_budget(selection):
            base, own = replace(base, over_budget=fault), []
        own_size = base.native.size + sum(map(_size_of, own))
        copies = [self._copy(policy) if keep else policy.uncompiled() for policy in own]
        settings = combine([*self.cluster.selected(selection[0]), *copies], replace(base, own_size=own_size))
        if keep:
            # Settings have tables of their own, which take up to a quarter of what their policies do.
            self.size += _BYTES_PER_POLICY + own_size // 4 if self.cached else 0
            self.cached[selection] = settings
        return settings

    def examples(self, policies: Iterable[Policy] | None = None) -> Iterator[tuple[str, str, Selection]]:
        """Yield a project, a domain and their selection, for each set of policies that pods can select.

        The names are made from the globs of `policies`, or of all. The first pair is two empty strings,
        which stand for a project and a domain that no policy names.
        """
        policies = chain(self.cluster.all.values(), self.own.all.values()) if policies is None else policies
        scopes = (policy.scope.examples() for policy in policies if policy.scope)
        pairs = dict.fromkeys(islice(chain([("", "")], *scopes), _MAX_EXAMPLES))
        projects = [project for project, domain in pairs if not domain]
        domains = [domain for project, domain in pairs if not project]
        seen = set()
        for project, domain in islice(chain(pairs, product(projects, domains)), _MAX_EXAMPLES):
            if (selection := self.select(project, domain)) not in seen:
                seen.add(selection)
                yield project, domain, selection

    def _copy(self, policy: Policy) -> Policy:
        if policy not in self._copies:
            self._copies[policy] = policy.uncompiled()
            self.size += _size_of(policy)
        return self._copies[policy]


def _size_of(policy: Policy) -> int:
    return policy.size + _BYTES_PER_POLICY
