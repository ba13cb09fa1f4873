"""Puts the catalog into titled sections of text, for both the terminal and Markdown."""

from collections.abc import Mapping
from typing import NamedTuple

from podtailor.policy.catalog.scopes import Scope
from podtailor.policy.fragments.layers import Origin
from podtailor.report.offer import LeftOut, Offer, OfferedAccelerator, OfferedTemplate

_MAX_LEFT_OUT = 20
_TEMPLATES = "Name one in template, or in override-template to beat the task's own settings."
_ACCELERATORS = "Name one, or several in order of preference, in accelerator."
_SIZES = "Any task may ask for cpu, memory, ephemeral-storage, gpu and shm"
_OPEN_FIELDS = "podtailor.io/override may set these, and also ordinary tolerations, env and emptyDir volumes."
_NONE = "There are none."


class Row(NamedTuple):
    name: str
    description: str
    details: str
    origin: str | None  # empty if it is built in, and None for a row that is itself a policy


class Section(NamedTuple):
    title: str
    note: str
    rows: list[Row]


def sections_of(offer: Offer) -> list[Section]:
    templates = [Row(t.name, t.description or "", _template(t), _name(t.origin)) for t in offer.templates]
    accelerators = [
        Row(a.name, a.description or "", _accelerator(a), _name(a.origin)) for a in offer.accelerators
    ]
    caps = [Row(cap.name, "", f"at most {cap.max}", _name(cap.origin)) for cap in offer.caps]
    opened = [Row(field.path, "", "", _name(field.origin)) for field in offer.open_fields]
    denied = [Row(field.path, "", "", _name(field.origin)) for field in offer.denied_fields]
    sections = [
        Section("Templates", _TEMPLATES if templates else _NONE, templates),
        Section("Accelerators", _ACCELERATORS if accelerators else _NONE, accelerators),
        Section("Caps", f"{_SIZES}, {'up to these for the whole pod' if caps else 'with no cap'}.", caps),
        Section("Open fields", _OPEN_FIELDS, opened),
    ]
    if denied:
        sections.append(Section("Denied fields", "podtailor.io/override may never change these.", denied))
    return [*sections, _left_out(offer.left_out)] if offer.left_out else sections


def _left_out(policies: list[LeftOut]) -> Section:
    shown = policies[:_MAX_LEFT_OUT]
    more = (
        f" There are {len(policies) - len(shown):,} more, which -o json lists." if shown != policies else ""
    )
    return Section(
        "Left out",
        f"These policies select by project or domain. Give --project and --domain to include them.{more}",
        [
            Row(_name(each.origin), "", f"selects {Scope(each.projects, each.domains)}", None)
            for each in shown
        ],
    )


def _name(origin: Origin | None) -> str:
    """Return `Kind/name`. The version is left out, so that a saved page changes only with its content."""
    return f"{origin.kind}/{origin.name}" if origin else ""


def _template(template: OfferedTemplate) -> str:
    return _clauses(
        _amounts(template.resources),
        template.placement and f"on {template.placement}",
        f"sets {', '.join(template.also_sets)}" if template.also_sets else "",
    )


def _accelerator(accelerator: OfferedAccelerator) -> str:
    claims = f"claims from {accelerator.claim_template}" if accelerator.claim_template else ""
    return _clauses(
        accelerator.resource or claims or "no counted resource",
        f"at most {accelerator.max_count}" if accelerator.max_count else "",
        f"{_amounts(accelerator.per_gpu)} for each" if accelerator.per_gpu else "",
        accelerator.placement and f"on {accelerator.placement}",
    )


def _amounts(amounts: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {amount}" for name, amount in amounts.items())


def _clauses(*clauses: str) -> str:
    return "; ".join(filter(None, clauses))
