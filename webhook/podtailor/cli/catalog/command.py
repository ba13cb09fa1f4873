"""`podtailor catalog`: lists what authors may ask for in a namespace."""

import click

from podtailor.cli.catalog.markdown import to_markdown
from podtailor.cli.catalog.sections import Section, sections_of
from podtailor.cli.console import camel_case_fields, say, warn, write, write_json
from podtailor.cli.offline_warnings import selector_warnings
from podtailor.cli.options import source_options
from podtailor.cli.page import Page
from podtailor.cli.sources import Sources
from podtailor.report.offer import offer_in

EXAMPLES = """\b
Examples:
  # What may I ask for in my project?
  podtailor catalog --live -n vision-development
\b
  # A page for the team's wiki, from the chart's values
  podtailor catalog --values values.yaml -o markdown > sizes.md
"""


@click.command(epilog=EXAMPLES)
@click.option(
    "-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True
)
@source_options()
def catalog(output: str, sources: Sources) -> None:
    """List the templates, accelerators, caps and open fields of the namespace that -n names.

    With --live, -n defaults to the context's namespace. The exit status is 1 if a policy there is invalid.
    """
    if sources.is_empty:
        raise click.UsageError("Say where the policies are: --live, --config, --values or --preset.")
    namespace = sources.cluster_namespace() if sources.live else sources.namespace or "default"
    config = sources.load(only=namespace, default_namespace=namespace)
    for warning in selector_warnings(config, sources, [namespace]):
        warn(warning)
    offer = offer_in(namespace, config.catalog.settings(namespace))
    title = f"What tasks in {namespace} may ask for"
    if output == "json":
        write_json(offer, camel_case_fields)
    elif output == "markdown":
        write(to_markdown(title, sections_of(offer)).encode())
    else:
        _print(title, sections_of(offer))
    for problem in offer.problems:
        say(("Failed: ", "bold red"), f"no pod can be admitted here: {problem}", stderr=True)
    if offer.problems:
        raise SystemExit(1)


def _print(title: str, sections: list[Section]) -> None:
    page = Page()
    page.paragraph(title, style="bold")
    for section in sections:
        page.heading(section.title)
        page.paragraph(section.note)
        width = min(max((len(row.name) for row in section.rows), default=0) + 2, page.width * 2 // 5)
        for origin in dict.fromkeys(row.origin for row in section.rows):
            page.paragraph(f"From {origin}:" if origin else "Built in:", 2, "dim")
            for row in (row for row in section.rows if row.origin == origin):
                first, *others = [*row.description.strip().splitlines(), *filter(None, [row.details])] or [""]
                page.row([4, width] if first else [4], "", (row.name, "cyan"), *filter(None, [first]))
                for line in others:
                    page.paragraph(line, 4 + width)
