"""Tables for a terminal."""

from rich.cells import cell_len

Table = list[list[str]]
"""The first row is the heading, and the first column names the row."""


def as_text(table: Table) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for name, *cells in table:
        numbers = "".join(cell.rjust(w + 2) for cell, w in zip(cells, widths[1:], strict=True))
        lines.append((name + " " * (widths[0] - cell_len(name)) + numbers).rstrip())
    return "\n".join(lines)
