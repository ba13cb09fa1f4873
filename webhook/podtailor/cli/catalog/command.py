"""`podtailor catalog`: lists what authors may ask for in a namespace."""

import click

from podtailor.cli.catalog.markdown import to_markdown
from podtailor.cli.catalog.sections import Section, sections_of
from podtailor.cli.console import camel_case_fields, say, warn, write, write_json
from podtailor.cli.offline_warnings import opt_in_warnings, selector_warnings
from podtailor.cli.options import output_option, source_options
from podtailor.cli.page import Page
from podtailor.cli.sources import Sources
from podtailor.kube.names import label_value_fault
from podtailor.policy.catalog.fault import Stops
from podtailor.report.offer import faults_for, offer_for
from podtailor.report.usage import PodScope

EXAMPLES = """\b
Examples:
  # What may I ask for in my project?
  podtailor catalog --live -n vision-development
\b
  # The same on Flyte 2, where all projects share a namespace
  podtailor catalog --live -n flyte --project vision --domain development
\b
  # A page for the team's wiki, from the chart's values
  podtailor catalog --values values.yaml -o markdown > sizes.md
"""


def _label_value(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is not None and (fault := label_value_fault(value) if value else "can't be empty"):
        raise click.BadParameter(fault)
    return value


@click.command(epilog=EXAMPLES)
@click.option("--project", metavar="NAME", callback=_label_value, help="The tasks' Flyte project.")
@click.option("--domain", metavar="NAME", callback=_label_value, help="The tasks' Flyte domain.")
@output_option("json", "markdown")
@source_options()
def catalog(project: str | None, domain: str | None, output: str, sources: Sources) -> None:
    """List the templates, accelerators, caps and open fields of the namespace that -n names.

    With --live, -n defaults to the context's namespace. Flyte 2 runs every project in one namespace, so give
    --project and --domain there. The exit status is 1 if a broken policy or template makes podtailor refuse
    pods.
    """
    if sources.is_empty:
        raise click.UsageError("Say where the policies are: --live, --config, --values or --preset.")
    namespace = sources.cluster_namespace() if sources.live else sources.namespace or "default"
    config = sources.load(only=namespace, default_namespace=namespace, with_sizing=False)
    for warning in (*selector_warnings(config, sources, [namespace]), *opt_in_warnings(config, namespace)):
        warn(warning)
    scope = PodScope(namespace, project, domain)
    faults = faults_for(scope, config.catalog)
    offer = offer_for(scope, config.catalog, faults)
    labels = " and ".join(
        f"{what} {name}" for what, name in (("project", project), ("domain", domain)) if name
    )
    title = f"What tasks {f'of {labels} ' if labels else ''}in {namespace} may ask for"
    if output == "json":
        write_json(offer, camel_case_fields)
    elif output == "markdown":
        write(to_markdown(title, sections_of(offer)).encode())
    else:
        _print(title, sections_of(offer))
    for fault in faults:
        if fault.stops is Stops.NONE:
            warn(f"{fault} (this stops no pod today)")
        else:
            say(("Failed: ", "bold red"), f"{fault} (podtailor refuses {fault.stops})", stderr=True)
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
            if origin is not None:
                page.paragraph(f"From {origin}:" if origin else "Built in:", 2, "dim")
            for row in (row for row in section.rows if row.origin == origin):
                first, *others = [*row.description.strip().splitlines(), *filter(None, [row.details])] or [""]
                page.row([4, width] if first else [4], "", (row.name, "cyan"), *filter(None, [first]))
                for line in others:
                    page.paragraph(line, 4 + width)
