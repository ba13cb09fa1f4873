"""Checks what people write against the pod schema, and converts it to the API server's JSON."""

from enum import Enum, auto
from functools import cache
from typing import Any

from podtailor.kube.names import quote
from podtailor.kube.quantity import MAX_INT64, QuantityError, parse_quantity
from podtailor.kube.schema import STRUCTS, Struct
from podtailor.kube.tree import Json, Location
from podtailor.kube.validity import FIELD_CHECKS, MAX_INT32, NEVER_EMPTY, STRUCT_CHECKS
from podtailor.policy.files.text import Unquoted, as_kubectl_reads
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Problem, nearest, suggest

NONE = "none"  # in place of a quantity, removes that request or limit


class Dialect(Enum):
    """Where a value was written, which decides how strictly it is read."""

    ANNOTATION = auto()  # unquoted scalars are taken as typed
    POLICY = auto()  # kubectl has already converted them
    TEMPLATE = auto()  # a native PodTemplate, which may have fields newer than podtailor
    POD = auto()  # only types are checked: the rest is the API server's business


_OWN_STRUCTS: dict[str, Struct] = {
    "Fragment": {"fields": {"metadata": "ObjectMeta", "spec": "PodSpec", "remove": "Remove"}, "required": []},
    "PodSpec": {"fields": {**STRUCTS["PodSpec"]["fields"], "remove": "Remove"}, "required": []},
    "Remove": {"fields": {"nodeLabels": "[]string", "tolerations": "[]string"}, "required": []},
}
_STRUCTS = STRUCTS | _OWN_STRUCTS

_INT64_FIELDS = frozenset({"tolerationSeconds", "expirationSeconds", "generation"})

# The API server hands a pod to webhooks before it refuses these as missing, but the engine needs them.
_NEEDED_IN_A_POD = {
    "PodSpec": ["containers"],
    "Container": ["name"],
    "NodeSelectorRequirement": ["key", "operator"],
}


def conform(value: Any, kind: str, dialect: Dialect) -> Any:
    """Return `value` in camelCase, with no nulls and with the schema's types. Raise Invalid."""
    reader = SchemaReader(dialect)
    result = reader.read(value, kind, ())
    if reader.problems:
        raise Invalid(reader.problems)
    return result


@cache
def _snake_case_names(kind: str) -> dict[str, str]:
    """Return the struct's fields by lower-case name, since clients disagree on where underscores go."""
    return {name.lower(): name for name in _STRUCTS[kind]["fields"]}


class SchemaReader:
    """Reads values against the schema. It notes each problem, and leaves the faulty part out."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.problems: list[Problem] = []
        self._already_read: dict[tuple[int, str], Any] = {}  # so that YAML aliases are read once

    def refuse(self, path: Location, message: str) -> None:
        self.problems.append(Problem(path, message))
        if len(self.problems) >= MAX_PROBLEMS:
            raise Invalid(self.problems)

    def read(self, value: Any, kind: str, path: Location) -> Any:
        if kind not in _STRUCTS and kind[0] not in "[{":
            return self._scalar(value, kind, path)
        if (id(value), kind) in self._already_read:
            return self._already_read[id(value), kind]
        count = len(self.problems)
        result = self._collection(value, kind, path)
        if len(self.problems) == count:
            self._already_read[id(value), kind] = result
        return result

    def _collection(self, value: Any, kind: str, path: Location) -> Any:
        is_list = kind.startswith("[]")
        if not (isinstance(value, list) if is_list else isinstance(value, dict)):
            return self._mismatch(value, "a list" if is_list else "a mapping", path)
        if kind in _STRUCTS:
            return self._struct(value, kind, path)
        if is_list:
            entries = [self.read(entry, kind[2:], (*path, index)) for index, entry in enumerate(value)]
            return [entry for entry in entries if entry is not None]
        # In a fragment null means "not set". A pod is patched as it is, so there it is an error.
        given = {key: v for key, v in value.items() if v is not None or self.dialect is Dialect.POD}
        read = {key: self.read(entry, kind[2:], (*path, key)) for key, entry in given.items()}
        return {key: entry for key, entry in read.items() if entry is not None}

    def _struct(self, value: Json, kind: str, path: Location) -> Json | None:
        fields, result, count = _STRUCTS[kind]["fields"], {}, len(self.problems)
        for key, entry in value.items():
            name = key if key in fields else self._other_spelling(key, entry, kind, path)
            if name is None or entry is None:
                continue
            if name in result:
                self.refuse((*path, key), f"is a duplicate of {name}; keep one")
            result[name] = self._field(entry, kind, name, (*path, key))
        required = (
            _NEEDED_IN_A_POD.get(kind, []) if self.dialect is Dialect.POD else _STRUCTS[kind]["required"]
        )
        for name in required:
            if name not in result or (result[name] in ("", []) and name != "value"):
                self.refuse((*path, name), "is required")
        if len(self.problems) == count and kind in STRUCT_CHECKS and self.dialect is not Dialect.POD:
            for fault in STRUCT_CHECKS[kind](result):
                self.refuse(path, fault)
        result = {name: entry for name, entry in result.items() if entry is not None}
        # Keep a faulty struct for further checks, unless it lacks a required field such as its name.
        return result if all(name in result for name in required) else None

    def _field(self, value: Any, kind: str, name: str, path: Location) -> Any:
        value = self.read(value, _STRUCTS[kind]["fields"].get(name, "any"), path)
        if value is None or (value == "" and name not in NEVER_EMPTY) or self.dialect is Dialect.POD:
            return value
        check = FIELD_CHECKS.get(kind, {}).get(name)
        fault = check(value) if check else None
        if not fault and type(value) is int and name not in _INT64_FIELDS and abs(value) > MAX_INT32:
            fault = f"{value} is more than {MAX_INT32}"
        return self.refuse(path, fault) if fault else value

    def _other_spelling(self, key: str, value: Any, kind: str, path: Location) -> str | None:
        if self.dialect is Dialect.POD:
            return None
        known = _STRUCTS[kind]["fields"]
        if "_" in key and (name := _snake_case_names(kind).get(key.replace("_", ""))):
            return name
        if self.dialect is Dialect.TEMPLATE and not nearest(key, known, cutoff=0.9):
            return key
        if kind == "EnvVar" and not nearest(key, known, cutoff=0.75):
            # Likely the tail of a value, which must not be echoed.
            self.refuse(path, "has more than name, value and valueFrom; quote a value that holds a comma")
        elif value is not None or "_" not in key:  # `to_dict()` writes all its own version's fields, as null
            self.refuse((*path, key[:80]), f"is not a field; {suggest(key, known)}")
        return None

    def _scalar(self, value: Any, kind: str, path: Location) -> Any:
        if kind == "any":
            return value
        if kind == "quantity":
            return self._quantity(value, path)
        if kind == "string":
            return self._string(value, path)
        if isinstance(value, Unquoted):
            value = as_kubectl_reads(value)
        if kind == "boolean":
            return value if isinstance(value, bool) else self._mismatch(value, "true or false", path)
        if isinstance(value, str) and kind == "int-or-string":
            return value
        if type(value) in (int, float) and value == int(value) and abs(value) <= MAX_INT64:
            return int(value)
        return self._mismatch(value, "a whole number without quotes", path)

    def _string(self, value: Any, path: Location) -> str | None:
        if isinstance(value, str):
            return str(value)
        if isinstance(value, bool) and self.dialect is Dialect.ANNOTATION:
            return str(value).lower()
        if isinstance(value, int | float):
            shown = "a number or a boolean" if "env" in path else str(value).lower()
            self.refuse(path, f"must be text, but YAML read it as {shown}; quote it")
        else:
            self._mismatch(value, "text", path)
        return None

    def _quantity(self, value: Any, path: Location) -> str | None:
        is_removable = path[-2:-1] in (("requests",), ("limits",)) and "volumes" not in path
        if is_removable and str(value).lower() == NONE and self.dialect is not Dialect.POD:
            return NONE
        try:
            return parse_quantity(value).text
        except QuantityError as error:
            self.refuse(path, str(error))
            return None

    def _mismatch(self, value: Any, wanted: str, path: Location) -> None:
        if isinstance(value, dict | list):
            found = "a list" if isinstance(value, list) else "a mapping"
        elif value is None:
            found = "null"
        else:  # text where a structure belongs may be a whole `NAME=secret`
            is_plain = path and "env" not in path and set(str(value)).isdisjoint(":=")
            found = quote(value) if is_plain else "a single value"
        self.refuse(path, f"must be {wanted}, not {found}")
