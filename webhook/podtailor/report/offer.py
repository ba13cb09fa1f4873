"""What authors may ask for in one scope. The fields of these classes are `catalog`'s JSON keys."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from podtailor.engine.checks.overrides import OPEN_FIELDS
from podtailor.kube.quantity import Quantity
from podtailor.lint.fragments import in_words
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.fault import Fault, Stops
from podtailor.policy.catalog.faults import faults_in
from podtailor.policy.catalog.objects import Template
from podtailor.policy.catalog.scopes import Scope
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.devices.accelerators import ResolvedAccelerator
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.layers import Origin
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.globs import matches_any
from podtailor.policy.spec.models import ClusterGuardrails
from podtailor.report.usage import PodScope


@dataclass(frozen=True)
class OfferedTemplate:
    name: str
    description: str | None
    resources: dict[str, str]  # of the primary container: each request, or else the limit
    placement: str
    also_sets: list[str]  # the names of other fields, never their values
    origin: Origin


@dataclass(frozen=True)
class OfferedAccelerator:
    name: str
    description: str | None
    resource: str | None  # None where nothing is counted
    claim_template: str | None
    max_count: int | None
    per_gpu: dict[str, str]
    placement: str
    origin: Origin


@dataclass(frozen=True)
class Cap:
    name: str  # a resource, a glob of resources, or activeDeadlineSeconds
    max: str
    origin: Origin


@dataclass(frozen=True)
class FieldRule:
    path: str
    origin: Origin | None  # None if it is built in


@dataclass(frozen=True)
class LeftOut:
    """A policy that may apply too, depending on a project or domain that was not given."""

    origin: Origin
    projects: tuple[str, ...]
    domains: tuple[str, ...]


@dataclass(frozen=True)
class Offer:
    namespace: str
    project: str | None
    domain: str | None
    platform_defaults: dict[str, str]
    templates: list[OfferedTemplate]
    accelerators: list[OfferedAccelerator]
    caps: list[Cap]
    open_fields: list[FieldRule]
    denied_fields: list[FieldRule]
    left_out: list[LeftOut]
    problems: list[str]  # why podtailor would refuse pods here


def faults_for(scope: PodScope, catalog: Catalog) -> list[Fault]:
    """Return the faults that pods in this scope can meet. A project or domain that is None may be any."""
    namespace, project, domain = scope
    examples = () if project and domain else catalog.scopes(namespace)
    scopes = [(project, domain), *((project or one, domain or other) for one, other, _ in examples)]
    distinct = dict.fromkeys(catalog.settings(namespace, *each) for each in scopes)
    return list(dict.fromkeys(fault for settings in distinct for fault in faults_in(settings)))


def offer_for(scope: PodScope, catalog: Catalog, faults: Iterable[Fault]) -> Offer:
    """Return what the scope's policies define, leaving out what their guardrails don't allow."""
    settings = catalog.settings(*scope)
    rails = settings.guardrails
    names = sorted({name for source in settings.templates for name in source})
    allowed = _allowed(names, (each.allowed_templates for _, each in rails))
    templates = {name: template for name in allowed if (template := settings.template(name))}
    allowed = _allowed(sorted(settings.accelerators), (each.allowed_accelerators for _, each in rails))
    accelerators = {name: settings.accelerators[name] for name in allowed}
    denied = [FieldRule(path, origin) for origin, each in rails for path in each.denied_fields or ()]
    opened = [FieldRule(path, None) for path in OPEN_FIELDS]
    for origin, each in rails:
        if isinstance(each, ClusterGuardrails):
            opened += [FieldRule(path, origin) for path in each.allowed_fields or ()]
    return Offer(
        *scope,
        _as_text(settings.platform_defaults),
        [_template(name, each, settings) for name, each in templates.items() if not each.problems],
        [_accelerator(name, each, settings) for name, each in accelerators.items() if not each.fault],
        _caps(settings),
        [rule for rule in opened if rule.path not in {each.path for each in denied}],
        denied,
        list(_left_out(scope, catalog)),
        [str(fault) for fault in faults if fault.stops is not Stops.NONE],
    )


def _left_out(scope: PodScope, catalog: Catalog) -> Iterator[LeftOut]:
    """Yield the policies that only a missing project or domain keeps out. Those of other ones can't apply."""
    _, project, domain = scope
    for policy in catalog.left_out(*scope):
        projects, domains = policy.scope or ((), ())
        if Scope(projects if project else (), domains if domain else ()).selects(project, domain):
            yield LeftOut(policy.origin, projects, domains)


def _placement(fragment: Fragment | None) -> str:
    return in_words(fragment.placement) if fragment and fragment.placement else ""


def _allowed(names: list[str], allow_lists: Iterable[list[str] | None]) -> list[str]:
    for globs in allow_lists:
        names = [name for name in names if globs is None or matches_any(name, globs)]
    return names


def _template(name: str, template: Template, settings: Settings) -> OfferedTemplate:
    fragment = template.over.fragment
    amounts: dict[str, Quantity | None] = {}
    for part in fragment.primary_parts():
        for resource, sides in settings.gpu.repair_names(part.amounts).items():
            amounts[resource] = sides.get("requests", sides.get("limits"))
    others = list(dict.fromkeys(_other_fields(fragment)))
    placement = _placement(fragment)
    return OfferedTemplate(name, template.description, _as_text(amounts), placement, others, template.origin)


def _other_fields(fragment: Fragment) -> Iterator[str]:
    yield from (edit.path[1] for edit in fragment.edits)
    for named in fragment.containers.values():
        for name, part in named.items():
            if name in ("default", "primary"):
                yield from (edit.path[0] for edit in part.edits)
            else:
                yield f"container {name}"
    if fragment.amounts:
        yield "pod-level resources"
    if fragment.removed_labels or fragment.removed_tolerations:
        yield "remove"


def _accelerator(name: str, accelerator: ResolvedAccelerator, settings: Settings) -> OfferedAccelerator:
    spec = accelerator.spec
    return OfferedAccelerator(
        name,
        spec.description,
        spec.counted_resource(settings.gpu.resource),
        spec.claim_template,
        spec.max_count,
        _as_text(spec.per_gpu or {}),
        _placement(spec.fragment),
        accelerator.origin,
    )


def _caps(settings: Settings) -> list[Cap]:
    """Return the lowest cap for each resource, since every policy's cap must hold."""
    lowest: dict[str, tuple[int, Cap]] = {}
    for origin, rails in settings.guardrails:
        limits = [(name, cap.milli, cap.text) for name, cap in (rails.max_resources or {}).items()]
        if seconds := rails.max_active_deadline_seconds:
            limits.append(("activeDeadlineSeconds", seconds, str(seconds)))
        for name, size, text in limits:
            if name not in lowest or size < lowest[name][0]:
                lowest[name] = size, Cap(name, text, origin)
    return [cap for _, cap in lowest.values()]


def _as_text(amounts: Mapping[str, Quantity | None]) -> dict[str, str]:
    return {name: NONE if amount is None else amount.text for name, amount in amounts.items()}
