"""Reads Kubernetes objects from files and folders into a catalog."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from podtailor.kube.names import quote, subdomain_fault
from podtailor.kube.tree import Json, Location
from podtailor.policy.catalog.catalog import KINDS, NAMESPACED_KINDS, Catalog
from podtailor.policy.catalog.limit_ranges import LIMIT_RANGE
from podtailor.policy.catalog.objects import API_VERSION, POLICY_SPECS
from podtailor.policy.files.text import LineFinder, OnRead, TextError, read_file_text
from podtailor.policy.fragments.schema_reader import Dialect, conform
from podtailor.policy.problems import InputError, Invalid, Problem, nearest, raise_if_any, suggest
from podtailor.policy.redaction import without_env_values
from podtailor.policy.spec.profile import TASK_PROFILE

SUFFIXES = (".yaml", ".yml", ".json")

_CONFIG_KINDS = (*KINDS, "Node")
_OUR_KINDS = (*POLICY_SPECS, TASK_PROFILE)
_TOP_FIELDS = {
    **dict.fromkeys((*_OUR_KINDS, LIMIT_RANGE), ("apiVersion", "kind", "metadata", "spec", "status")),
    "PodTemplate": ("apiVersion", "kind", "metadata", "template"),
}


class FileError(InputError):
    """A mistake in a file. It prints as `file:line: message`."""

    def __init__(self, file: str, line: int | None, message: str) -> None:
        super().__init__(f"{file}:{line}: {message}" if line else f"{file}: {message}")
        self.file, self.line, self.message = file, line, message


@dataclass(frozen=True)
class Source:
    """The bytes of one file, or of standard input."""

    name: str
    data: bytes
    is_the_charts: bool = False  # a preset or a mounted file, which Helm rolls back with the chart

    @classmethod
    def read(cls, path: Path) -> "Source":
        try:
            return cls(str(path), path.read_bytes())
        except OSError as error:
            raise FileError(str(path), None, str(error.strerror)) from None

    @cached_property
    def lines(self) -> LineFinder:
        return LineFinder(self.data)

    def documents(self, on_read: OnRead | None = None) -> list["Document"]:
        """Return the file's objects. A list is replaced by its items, and empty documents are skipped."""
        try:
            values = read_file_text(self.data, on_read)
        except TextError as error:
            [problem] = without_env_values([Problem((), error.message)], [self.data.decode(errors="replace")])
            raise FileError(self.name, error.line or 1, problem.message) from None
        return [found for index, value in enumerate(values) for found in self._items(value, index, ())]

    def _items(self, value: Any, index: int, path: Location) -> Iterator["Document"]:
        if isinstance(value, list):
            for number, item in enumerate(value):
                yield from self._items(item, index, (*path, number))
        elif isinstance(value, dict) and str(value.get("kind")).endswith("List"):
            # The API server's own lists leave out each item's kind.
            shared = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
            items = value.get("items") or []
            if shared["kind"] and isinstance(items, list):
                items = [shared | item if isinstance(item, dict) else item for item in items]
            yield from self._items(items, index, (*path, "items"))
        elif isinstance(value, dict):
            yield Document(value, self, index, path)
        elif value is not None:
            stray = Document({}, self, index, path)
            raise stray.error(Problem((), "must be a Kubernetes object, not a single value"))


@dataclass(frozen=True)
class Document:
    """One object, with its position in its file."""

    value: Json
    source: Source
    index: int = 0
    path: Location = ()

    @property
    def kind(self) -> str:
        return str(self.value.get("kind") or "")

    @property
    def is_test_case(self) -> bool:
        """Whether this is a case for `podtailor test`, even one with a misspelt key."""
        keys = self.value.keys()
        return keys.isdisjoint(("apiVersion", "kind")) and not keys.isdisjoint(("name", "expect"))

    def namespace(self, default: str) -> str:
        """Return a valid configuration object's namespace, or the empty string for a cluster-scoped kind."""
        if self.kind not in NAMESPACED_KINDS:
            return ""
        return str(self.value["metadata"].get("namespace") or default)

    def line_of(self, path: Location = ()) -> int:
        return self.source.lines.line_of(self.index, (*self.path, *path))

    def locate(self, path: Location = ()) -> str:
        """Return `file:line` for a field of the object."""
        return f"{self.source.name}:{self.line_of(path)}"

    def error(self, problem: Problem) -> FileError:
        line = self.line_of(problem.path) if self.source.data else None  # A stored object has no text.
        return FileError(self.source.name, line, str(problem))

    def report(self, problem: Problem) -> str:
        return str(self.error(problem))


def find_files(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Yield the given files, and the YAML and JSON files in the given folders. Each comes once."""
    seen = set()
    for path in map(Path, paths):
        files = [path]
        if path.is_dir():
            # A mounted ConfigMap holds every file a second time, under `..data`.
            files = [
                file
                for file in sorted(path.rglob("*"))
                if file.suffix.lower() in SUFFIXES
                and file.is_file()
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            ]
            if not files:
                raise InputError(f"{path}: the folder has no {', '.join(SUFFIXES)} file")
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def config_problems(document: Document) -> Iterator[Problem]:
    """Yield the problems of a document's kind, apiVersion, top-level fields and metadata."""
    value, kind = document.value, document.kind
    if document.is_test_case:
        return
    if kind not in _CONFIG_KINDS:
        is_ours = str(value.get("apiVersion")).startswith("podtailor.io/")
        if not kind:
            yield Problem((), "has no `kind`; a policy starts with apiVersion, kind and metadata")
        elif is_ours or nearest(kind, _CONFIG_KINDS, cutoff=0.85):
            yield Problem(("kind",), f"{quote(kind)} is not known; {suggest(kind, _CONFIG_KINDS)}")
        return
    version = API_VERSION if kind in _OUR_KINDS else "v1"
    if value.get("apiVersion") != version:
        yield Problem(("apiVersion",), f"must be {version} for a {kind}")
    for name in value if kind in _TOP_FIELDS else ():
        if name not in _TOP_FIELDS[kind]:
            fix = suggest(name, _TOP_FIELDS[kind])
            yield Problem((name,), f"is not a field here; check its indentation, or {fix}")
    try:
        metadata = conform(value.get("metadata") or {}, "ObjectMeta", Dialect.POLICY)
    except Invalid as invalid:
        yield from (problem.under("metadata") for problem in invalid.problems)
    else:
        if fault := subdomain_fault(metadata["name"]) if "name" in metadata else "is required":
            yield Problem(("metadata", "name"), fault)


@dataclass
class Config:
    catalog: Catalog
    documents: list[Document] = field(default_factory=list)  # of the kinds that podtailor reads
    errors: list[FileError] = field(default_factory=list)
    warnings: list[FileError] = field(default_factory=list)  # of invalid TaskProfiles, which are only skipped
    _first_of: dict[tuple[str, str, str], Document] = field(default_factory=dict)

    @property
    def nodes(self) -> list[Json]:
        return [document.value for document in self.documents if document.kind == "Node"]

    def copy(self) -> "Config":
        """Return an independent Config, without checking any object again."""
        lists = self.documents.copy(), self.errors.copy(), self.warnings.copy()
        return Config(self.catalog.copy(), *lists, self._first_of.copy())

    def not_replaced(self, stored: Iterable[Document]) -> Iterator[Document]:
        """Yield the cluster's objects, skipping any whose name is taken by a file or by an earlier one."""
        taken = set(self._first_of)
        for document in stored:
            key = document.kind, document.namespace("default"), document.value["metadata"]["name"]
            if key not in taken:
                taken.add(key)
                yield document

    def add_stored(self, stored: Iterable[Document]) -> None:
        """Add the cluster's objects. As in a replica, an invalid policy is kept, and fails its pods."""
        documents = list(self.not_replaced(stored))
        self.documents += documents
        self.catalog.put_listed(document.value for document in documents)

    def add_file(self, file: Path, namespace: str = "default") -> list[Document]:
        """Add a file's objects, and return all of its documents, including those that were skipped."""
        try:
            documents = Source.read(file).documents()
        except FileError as error:
            self.errors.append(error)
            return []
        for document in documents:
            self.add(document, namespace)
        return documents

    def add(self, document: Document, namespace: str = "default") -> None:
        """Add an object, if podtailor reads its kind, and note its problems. `namespace` is a default."""
        problems = list(config_problems(document))
        if not problems and document.kind in _CONFIG_KINDS:
            problems += self._put(document, document.namespace(namespace))
        is_skipped = document.kind == TASK_PROFILE and document in self.documents[-1:]
        (self.warnings if is_skipped else self.errors).extend(map(document.error, problems))

    def _put(self, document: Document, namespace: str) -> Sequence[Problem]:
        metadata = document.value["metadata"]
        first = self._first_of.setdefault((document.kind, namespace, metadata["name"]), document)
        if first is not document:
            message = f"this {document.kind} is a duplicate of the one at {first.locate()}"
            return [Problem(("metadata", "name"), f"{message}; rename or remove one")]
        self.documents.append(document)
        if document.kind not in KINDS:
            return ()
        placed = document.value | {"metadata": metadata | {"namespace": namespace}}
        return self.catalog.put(placed, pinned=True)


def load_config(
    paths: Iterable[str | Path], shared_namespace: str | None = None, namespace: str = "default"
) -> Config:
    """Read the files, or raise InputError with every error."""
    config = Config(Catalog(shared_namespace))
    read: dict[Path, list[Document]] = {}  # paths may overlap
    for path in paths:
        errors, held = len(config.errors), []
        for file in find_files([path]):
            if file.resolve() not in read:
                read[file.resolve()] = config.add_file(file, namespace)
            held += read[file.resolve()]
        if held and len(config.errors) == errors and not any(d.kind in _CONFIG_KINDS for d in held):
            found, kinds = held[0].kind or "test case", ", ".join(_CONFIG_KINDS)
            message = f"holds a {found}, and none of the kinds that are read: {kinds}"
            config.errors.append(FileError(str(path), 1, message))
    raise_if_any(config.errors)
    return config
