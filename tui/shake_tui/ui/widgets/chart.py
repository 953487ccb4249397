"""The context's size at each request of a replay, with and without automatic shakes."""

from collections.abc import Sequence
from datetime import datetime

from rich.cells import cell_len
from rich.segment import Segment

from shake_core import Point, short, tr
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import right

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS = 7
"""The width of the figures on the left."""


class Chart(Canvas):
    def __init__(self) -> None:
        super().__init__(self._lines)
        self.series: Sequence[Point] = ()

    def show(self, series: Sequence[Point]) -> None:
        self.series = series
        self.refresh()

    def _lines(self, width: int, height: int, ink: Ink) -> Lines:
        rows = height - 3
        if not self.series or rows < 2 or width < 30:
            return []
        columns = _columns(self.series, width - _AXIS - 1)
        top = max(max(column.size, column.auto_size) for column in columns) or 1
        lines = [_legend(ink)]
        for row in reversed(range(rows)):
            figure = short(top * (row + 1) / rows) if (rows - 1 - row) % 4 == 0 else ""
            cells = (
                _cell(each.size / top * rows - row, each.auto_size / top * rows - row, ink)
                for each in columns
            )
            lines.append(
                [right(figure, _AXIS, ink.muted), Segment("┤" if figure else "│", ink.faint), *cells]
            )
        marks = (Segment("▲", ink.go) if column.shaken else Segment("─", ink.faint) for column in columns)
        lines.append([right("0", _AXIS, ink.muted), Segment("└", ink.faint), *marks])
        return [*lines, [Segment(" " * (_AXIS + 1) + _times(self.series, len(columns)), ink.muted)]]


def _columns(series: Sequence[Point], width: int) -> list[Point]:
    """A point for each cell: the peak of the requests that share it."""
    columns, done = [], 0
    for cell in range(width):
        start = cell * len(series) // width
        points = series[start : max(start + 1, (cell + 1) * len(series) // width)]
        shaken = start >= done and any(point.shaken for point in points)  # Once, if it spans several cells.
        done = start + len(points)
        size, auto_size = max(point.size for point in points), max(point.auto_size for point in points)
        columns.append(Point(points[0].time, size, auto_size, shaken))
    return columns


def _cell(plain: float, auto: float, ink: Ink) -> Segment:
    """Each is how far its area reaches into this cell, in cells."""
    if (eighths := round(min(auto, 1) * 8)) > 0:
        return Segment(_EIGHTHS[eighths], ink.removed + ink.cursor if plain >= 1 else ink.removed)
    return Segment("░", ink.faint + ink.cursor) if plain >= 0.5 else Segment(" ")


def _legend(ink: Ink) -> list[Segment]:
    return [
        Segment(" " * (_AXIS + 1)),
        Segment("░", ink.faint + ink.cursor),
        Segment(f" {tr('no pruning')}   ", ink.muted),
        Segment("█", ink.removed),
        Segment(f" {tr('with automatic shakes')}   ", ink.muted),
        Segment("▲", ink.go),
        Segment(f" {tr('a shake')}", ink.muted),
    ]


def _times(series: Sequence[Point], width: int) -> str:
    first, last = (
        f"{datetime.fromtimestamp(point.time / 1000):%m-%d %H:%M}" if 0 < point.time < 1e13 else ""
        for point in (series[0], series[-1])
    )
    middle = tr("tokens in each request")
    gap = max(2, width - cell_len(first + middle + last))
    return first + " " * (gap // 2) + middle + " " * (gap - gap // 2) + last
