"""`podtailor test`: runs users' own cases against their policies."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import click

from podtailor.cli.console import say, warn
from podtailor.cli.diff import print_diff
from podtailor.cli.options import source_options
from podtailor.cli.sources import Sources
from podtailor.cli.test.checks import CaseResult, judge
from podtailor.cli.test.configuration import CaseConfiguration
from podtailor.cli.test.prepare import prepare
from podtailor.kube.names import printable
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import SUFFIXES, Config, Document, Source, find_files
from podtailor.policy.problems import InputError, Invalid, Problem, raise_if_any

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

Ran = tuple[Document, CaseResult]  # a case, and its result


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
    failed = [(document, result) for document, result in results if result.faults]
    for document, result in failed:
        _print_failure(document, result)
    say((f"{len(results) - len(failed):,} passed, {len(failed):,} failed", "red" if failed else "green"))
    if junit:
        _write_junit(results, junit)
    if failed:
        raise SystemExit(1)


def _run(paths: Sequence[Path], sources: Sources) -> list[Ran]:
    """Run every case. Raises InputError, which lists every unusable case."""
    given = sources.load_files(None, "default").documents
    read_cluster = cache(sources.read_cluster)

    @cache
    def configuration_of(folder: Path | None) -> CaseConfiguration:
        return CaseConfiguration([*(_objects_in(folder) if folder else ()), *given], read_cluster)

    results: list[Ran] = []
    errors: list[str] = []
    for document in _cases(paths):
        configuration = configuration_of(None if sources.config else Path(document.source.name).parent)
        try:
            results.append((document, judge(prepare(document, configuration, sources.namespace))))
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
    for warning in config.warnings:
        warn(str(warning))
    raise_if_any(config.errors)
    return config.documents


def _sections(document: Document, result: CaseResult) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield the lines that describe a failure, each with the diff that goes under it."""
    for fault in result.faults:
        yield document.report(Problem(fault.path, fault.message)), fault.diff
    if result.changes:
        yield "podtailor's changes to the pod:", result.changes


def _print_failure(document: Document, result: CaseResult) -> None:
    say(("FAIL ", "bold red"), (str(document.value["name"]), "bold"))
    for line, lines in _sections(document, result):
        say(f"  {line}")
        print_diff(lines, indent="    ")
    say()


def _write_junit(results: Sequence[Ran], path: Path) -> None:
    def counts(some: Sequence[Ran]) -> dict[str, str]:
        return {"tests": str(len(some)), "failures": str(sum(bool(result.faults) for _, result in some))}

    # XML can't hold a control character, so all text goes through `printable`.
    root = ElementTree.Element("testsuites", counts(results), name="podtailor")
    for file, group in groupby(results, lambda ran: printable(ran[0].source.name)):
        in_file = list(group)
        suite = ElementTree.SubElement(root, "testsuite", counts(in_file), name=file)
        for document, result in in_file:
            where = {"classname": file, "file": file, "line": str(document.line_of())}
            case = ElementTree.SubElement(
                suite, "testcase", where, name=printable(str(document.value["name"]))
            )
            if result.faults:
                lines = [
                    printable(line) for head, rest in _sections(document, result) for line in (head, *rest)
                ]
                ElementTree.SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    ElementTree.indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise InputError(f"--junit {path}: {error.strerror}") from None
