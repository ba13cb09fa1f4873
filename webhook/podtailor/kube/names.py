"""Kubernetes' rules for names. Each check returns what is wrong, or None."""

import re

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_is_dns_label = re.compile(_DNS_LABEL).fullmatch
_is_subdomain = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*").fullmatch
_is_label_text = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?").fullmatch

_LABEL_TEXT = "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit"


def quote(value: object, limit: int = 80) -> str:
    """Return a user's value quoted and shortened, so that it is safe to show on one line."""
    text = str(value)
    return repr(text) if len(text) <= limit else f"{text[:limit]!r}..."


def printable(value: object) -> str:
    """Return the value as text, with control characters and newlines escaped, as in `\\x1b`."""
    shown = str(value)
    return shown if shown.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def dns_label_fault(name: str) -> str | None:
    if len(name) <= 63 and _is_dns_label(name):
        return None
    return f"{quote(name)} is not a valid name; use at most 63 lower-case letters, digits or inner '-'"


def subdomain_fault(name: str) -> str | None:
    if len(name) <= 253 and _is_subdomain(name):
        return None
    return f"{quote(name)} is not a valid name; use lower-case letters, digits, and inner '-' or '.'"


def label_key_fault(key: str) -> str | None:
    prefix, slash, name = key.rpartition("/")
    if len(name) <= 63 and _is_label_text(name) and not (slash and subdomain_fault(prefix)):
        return None
    return f"{quote(key)} is not a valid key; use an optional lower-case domain and '/', then {_LABEL_TEXT}"


def label_value_fault(value: str) -> str | None:
    if not value or (len(value) <= 63 and _is_label_text(value)):
        return None
    return f"{quote(value)} is not a valid label value; use {_LABEL_TEXT}"
