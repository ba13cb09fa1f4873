"""Headings, paragraphs and rows of columns, wrapped to the terminal's width."""

from collections.abc import Iterable, Sequence

from rich.table import Column, Table
from rich.text import Text

from podtailor.cli.console import console, text

_MIN_WIDTH = 60
_MAX_WIDTH = 120  # longer lines are hard to follow
_UNWRAPPED = 4096

Cell = str | tuple[str, str]  # text, or text and its style


class Page:
    """Prints to the terminal row by row, so that headings of any length can stand between a table's rows."""

    def __init__(self) -> None:
        self._console = console()
        self.width = self._console.width = min(max(self._console.width, _MIN_WIDTH), _MAX_WIDTH)

    def blank(self) -> None:
        self._console.print()

    def heading(self, title: str) -> None:
        self.blank()
        self.paragraph(title, style="bold")

    def paragraph(self, words: str, indent: int = 0, style: str = "") -> None:
        self.row([indent], "", (words, style))

    def command(self, line: str, indent: int) -> None:
        """Print a line that is never wrapped, so that it can be pasted."""
        self._console.print(text(" " * indent + line, "cyan"), soft_wrap=True)

    def row(self, widths: Sequence[int], *cells: Cell) -> None:
        """Print one row. Each width includes the gap after it, and the last cell takes the rest."""
        rooms = [*(width - 1 for width in widths), self.width - sum(widths)]
        shown = [(room, cell) for room, cell in zip(rooms, cells, strict=True) if room > 0]
        grid = Table.grid(*(Column(max_width=room, min_width=room, overflow="fold") for room, _ in shown))
        grid.padding = (0, 1, 0, 0)
        grid.add_row(*(text(cell) if isinstance(cell, str) else text(*cell) for _, cell in shown))
        self._print(grid)

    def table(self, names: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Print a table whose text columns are `names`, followed by `numbers`. A pipe gets no wrapping."""
        columns = [Column(name, overflow="fold") for name in names]
        columns += [Column(name, justify="right", no_wrap=True) for name in numbers]
        table = Table(*columns, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(text, row))
        self._print(table, self.width if self._console.is_terminal else _UNWRAPPED)

    def _print(self, table: Table, width: int | None = None) -> None:
        options = self._console.options.update_width(width or self.width)
        for segments in self._console.render_lines(table, options, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()  # rich pads every cell, which a pipe would keep
            self._console.print(line, soft_wrap=True)
