"""`podtailor test`: runs users' own cases against their policies."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import click

from podtailor.cli.console import printable, say
from podtailor.cli.diff import print_diff
from podtailor.cli.options import source_options
from podtailor.cli.sources import Sources
from podtailor.cli.test.checks import CaseResult, judge
from podtailor.cli.test.prepare import Prepared, prepare
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import SUFFIXES, Config, Document, Source, find_files
from podtailor.policy.problems import InputError, Invalid, Problem

EXAMPLES = """\b
Examples:
  # policies/tests.yaml, beside the policies that it tests:
  #   - name: large tasks go to large nodes
  #     ask: {override-template: large}
  #     expect: {fits: [{size: large}], misses: [{size: nano}]}
  podtailor test policies/
\b
  # Policies kept elsewhere, and a report for CI
  podtailor test tests/ --config policies/ --junit report.xml
"""

Ran = tuple[Prepared, CaseResult]


@click.command(epilog=EXAMPLES)
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write a JUnit XML report here."
)
@source_options(is_live_by_variable=False)
def test(paths: tuple[Path, ...], junit: Path | None, sources: Sources) -> None:
    """Run the test cases in files and folders.

    A case runs under the policies in its file's folder, or under those of --config if that is given.
    --values, --preset and --live add to either. The exit status is 1 if a case fails, and 2 if a case or a
    policy is unusable.
    """
    results = _run(paths, sources)
    failed = [(prepared, verdict) for prepared, verdict in results if verdict.faults]
    for prepared, verdict in failed:
        _print_failure(prepared, verdict)
    say((f"{len(results) - len(failed):,} passed, {len(failed):,} failed", "red" if failed else "green"))
    if junit:
        _write_junit(results, junit)
    if failed:
        raise SystemExit(1)


def _run(paths: Sequence[Path], sources: Sources) -> list[Ran]:
    """Run every case. Raises InputError, which lists every unusable case."""
    given = sources.load_files(None, "default").documents
    beside, read_cluster = cache(_objects_in), cache(sources.read_cluster)
    results: list[Ran] = []
    errors: list[str] = []
    for document in _cases(paths):
        objects = given if sources.config else [*beside(Path(document.source.name).parent), *given]
        try:
            prepared = prepare(document, objects, sources.namespace, read_cluster=read_cluster)
            results.append((prepared, judge(prepared)))
        except Invalid as invalid:
            errors += map(document.report, invalid.problems)
        except InputError as error:
            errors.append(str(error))
    if errors or not results:
        nothing = f"{', '.join(map(str, paths))}: there is no test case; a case has `name` and `expect`"
        raise InputError("\n".join(dict.fromkeys(errors)) or nothing)
    return results


def _cases(paths: Sequence[Path]) -> Iterator[Document]:
    for file in find_files(paths):
        for document in Source.read(file).documents():
            if document.is_test_case:
                yield document
            elif not document.kind or "expect" in document.value:  # It may be a case with a typo.
                message = "is neither a case, with `name` and `expect`, nor an object, with `kind`"
                raise document.error(Problem((), message))


def _objects_in(folder: Path) -> list[Document]:
    config = Config(Catalog())
    for file in sorted(folder.glob("[!.]*")):
        if file.suffix.lower() in SUFFIXES and file.is_file():
            config.add_file(file)
    if config.errors:
        raise InputError("\n".join(config.errors))
    return config.documents


def _sections(prepared: Prepared, verdict: CaseResult) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield the lines that describe a failure, each with the diff that goes under it."""
    for fault in verdict.faults:
        yield prepared.document.report(Problem(fault.path, fault.message)), fault.diff
    if verdict.changes:
        yield "podtailor's changes to the pod:", verdict.changes


def _print_failure(prepared: Prepared, verdict: CaseResult) -> None:
    say(("FAIL ", "bold red"), (prepared.case.name, "bold"))
    for line, lines in _sections(prepared, verdict):
        say(f"  {line}")
        print_diff(lines, indent="    ")
    say()


def _write_junit(results: Sequence[Ran], path: Path) -> None:
    def counts(some: Sequence[Ran]) -> dict[str, str]:
        return {"tests": str(len(some)), "failures": str(sum(bool(verdict.faults) for _, verdict in some))}

    # XML can't hold a control character, so all text goes through `printable`.
    root = ElementTree.Element("testsuites", counts(results), name="podtailor")
    for file, group in groupby(results, lambda result: printable(result[0].document.source.name)):
        in_file = list(group)
        suite = ElementTree.SubElement(root, "testsuite", counts(in_file), name=file)
        for prepared, verdict in in_file:
            where = {"classname": file, "file": file, "line": str(prepared.document.line_of())}
            case = ElementTree.SubElement(suite, "testcase", where, name=printable(prepared.case.name))
            if verdict.faults:
                lines = [
                    printable(line) for head, rest in _sections(prepared, verdict) for line in (head, *rest)
                ]
                ElementTree.SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    ElementTree.indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise InputError(f"--junit {path}: {error.strerror}") from None
