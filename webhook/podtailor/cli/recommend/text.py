"""`podtailor recommend` for people: the tasks that would change most, with bars, and the totals."""

from collections.abc import Callable, Sequence

from podtailor.cli.console import console, counted, say
from podtailor.cli.page import Cell, Page
from podtailor.history.method import MIN_RUNS
from podtailor.history.runs import DAY_SECONDS
from podtailor.history.savings import Estimate, Hours, by_gain, total
from podtailor.policy.spec.profile import rounded_memory

MAX_SAVERS = 15
MAX_GROWERS = 10
_BAR_CELLS = 20


def print_estimates(estimates: Sequence[Estimate], seconds: int, *, suggest_next_step: bool = False) -> None:
    period = f"the last {_period(seconds)}"
    if not estimates:
        say(f"No run of a Flyte task ended in {period}.")
        return
    page, ranked = Page(), by_gain(estimates)
    growers = [each for each in reversed(ranked) if each.needs_more]
    savers = [each for each in ranked if each.gain > 0 and not each.needs_more]
    runs = counted(sum(each.runs for each in ranked), "run")
    say((f"{runs} of {counted(len(ranked), 'task')}", "bold"), f" in {period}")
    used, kept, freed, added = _cells()
    say(
        used, " used (peak memory, mean cpu)   ", kept, " headroom   ", freed, " to free   ", added, " to add"
    )

    growers.sort(key=lambda each: -each.kills)
    _print_tasks(page, "Reserve more than they use", savers, MAX_SAVERS)
    _print_tasks(page, "Need more memory", growers, MAX_GROWERS)
    _print_totals(page, ranked)

    page.blank()
    if young := sum(len(each.history) < MIN_RUNS for each in ranked):
        tasks = counted(young, "task keeps its requests", "tasks keep their requests")
        page.paragraph(f"{tasks} until {MIN_RUNS} runs have lasted a minute or more.", style="dim")
    if suggest_next_step:
        next_step = (
            "-o yaml prints the profiles, --apply stores them, and a rule with `sizeFromHistory` uses them."
        )
        page.paragraph(f"Nothing was changed. {next_step}", style="dim")


def _print_tasks(page: Page, title: str, estimates: Sequence[Estimate], limit: int) -> None:
    if estimates:
        page.blank()
        say((f"{title:<31}", "bold"), (f"{'used':>7}{'request':>13}{'change':>21}", "dim"))
    for estimate in estimates[:limit]:
        _print_task(estimate)
    if len(estimates) > limit:
        say((f"and {len(estimates) - limit:,} more, which -o json lists", "dim"))


def _print_task(estimate: Estimate) -> None:
    task, usual, granted = estimate.task, estimate.usual, estimate.granted
    place = f"{task.project}/{task.domain}"
    if task.namespace != f"{task.project}-{task.domain}":
        place += f" in {task.namespace}"
    notes: list[Cell] = [(f", {estimate.kills:,} killed", "red")] if estimate.kills else []
    say((task.name, "bold cyan"), (f"  {place}, {counted(estimate.runs, 'run')}", "dim"), *notes)

    peak = max((run.peak_bytes for run in estimate.history), default=0)
    _print_resource(
        "memory", "GiB-h", rounded_memory, peak, usual.memory_bytes, granted.memory_bytes, estimate.memory
    )
    if usual.millicores:
        mean = estimate.mean_millicores
        _print_resource("cpu", "core-h", _cores, mean, usual.millicores, granted.millicores, estimate.cpu)
    if estimate.sizes.memory_limit and usual.has_memory_limit:
        before, after = rounded_memory(task.asked.memory_bytes), rounded_memory(estimate.sizes.memory_limit)
        say((f"  Its memory limit would be raised from {before} to {after}.", "yellow"))
    if usual.has_gpu:
        say(("  Its requests are not lowered, since it has a GPU.", "dim"))


def _print_resource(
    name: str, unit: str, spell: Callable[[float], str], used: float, before: int, after: int, hours: Hours
) -> None:
    arrow = ">" if console().options.ascii_only else "→"
    parts = [f"  {name:<8}", *_bar(used, before, after), f" {spell(used):>7} {spell(before):>7}"]
    if hours.saved:
        change = f"{_signed(-hours.saved):>10} {unit}", "green" if hours.saved > 0 else "yellow"
        parts += [f" {arrow} {spell(after):<7}", change]
    say(*parts)


def _print_totals(page: Page, estimates: Sequence[Estimate]) -> None:
    page.blank()
    say((f"{'All tasks':<31}", "bold"), (f"{'used':>7}{'reserved':>18}{'change':>21}", "dim"))
    for name, unit, hours in (
        ("memory", "GiB-hours", total(each.memory for each in estimates)),
        ("cpu", "core-hours", total(each.cpu for each in estimates)),
    ):
        if hours.reserved:
            change = f"{_signed(-hours.saved)} ({-hours.saved / hours.reserved:+.0%})"
            say(
                f"  {name:<8}",
                *_bar(hours.used, hours.reserved, hours.with_profile),
                f" {hours.used / hours.reserved:>7.0%} {_figure(hours.reserved):>10} {unit:<10}",
                (f"{change:>17}", "bold green" if hours.saved > 0 else "bold yellow"),
            )
    if kills := sum(each.kills for each in estimates):
        say("  ", (f"{counted(kills, 'run was', 'runs were')} killed for lack of memory", "red"))


def _cells() -> tuple[tuple[str, str], ...]:
    """Return the characters and styles of a bar: for what is used, kept, freed and added."""
    characters = "#=.+" if console().options.ascii_only else "█▒·+"
    return tuple(zip(characters, ("cyan", "cyan", "green", "yellow"), strict=True))


def _bar(used: float, before: float, after: float) -> list[Cell]:
    """Draw the larger of the two requests, divided at what was used and at the smaller request."""
    whole = max(before, after) or 1
    common = round(_BAR_CELLS * min(before, after) / whole)
    in_use = min(round(_BAR_CELLS * used / whole), _BAR_CELLS if after > before else common)
    rest = _BAR_CELLS - max(common, in_use)
    lengths = in_use, max(common - in_use, 0), rest * (after <= before), rest * (after > before)
    return [(character * length, style) for (character, style), length in zip(_cells(), lengths, strict=True)]


def _cores(millicores: float) -> str:
    return _figure(millicores / 1000)


def _figure(number: float) -> str:
    """Spell a number to three digits, or whole where it has more."""
    return f"{number:,.0f}" if number >= 99.95 else f"{round(number, 2):.3g}"


def _signed(number: float) -> str:
    return f"{'-' if number < 0 else '+'}{_figure(abs(number))}"


def _period(seconds: int) -> str:
    units = ((DAY_SECONDS, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
    length, unit = next(each for each in units if seconds % each[0] == 0)
    return counted(seconds // length, unit).removeprefix("1 ")
