"""Where the context went, by kind and by tool."""

from collections.abc import Mapping

from rich.segment import Segment

from shake_core import short, short_name, tr
from shake_tui.format.numbers import percent
from shake_tui.ui.review import Review
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import left, right


class Breakdown(Canvas):
    def __init__(self, review: Review | None = None) -> None:
        super().__init__(self._lines)
        self.review = review
        self.border_title = tr("Where it went")

    def show(self, review: Review) -> None:
        self.review = review
        self.refresh()

    def _lines(self, width: int, height: int, ink: Ink) -> Lines:
        if (review := self.review) is None:
            return []
        half, total = width // 2, review.plan.forecast.before
        by_kind = {tr(kind): tokens for kind, tokens in review.by_kind.items()}
        kinds = _table(tr("By kind"), by_kind, {}, total, half, height, ink)
        tools = _table(tr("By tool"), review.by_tool, review.going, total, half, height, ink)
        blank = [Segment(" " * half)]
        return [[*(kinds[y:] or [blank])[0], *(tools[y:] or [blank])[0]] for y in range(height)]


def _table(
    title: str,
    shares: Mapping[str, int],
    going: Mapping[str, int],
    total: int,
    width: int,
    height: int,
    ink: Ink,
) -> list[list[Segment]]:
    rows = [(short_name(name), tokens, going.get(name, 0)) for name, tokens in shares.items()]
    if len(rows) >= height > 2:
        rest = rows[height - 2 :]
        rows[height - 2 :] = [
            (tr("{count} more", count=len(rest)), sum(row[1] for row in rest), sum(row[2] for row in rest))
        ]
    gauge, largest = width - 13 - 6 - 5 - 1, max((row[1] for row in rows), default=1)
    lines = [[left(title, width, ink.strong)]]
    for name, tokens, goes in rows:
        cells = round(tokens / largest * gauge + 0.3)
        shaded = min(cells, round(cells * goes / tokens))
        numbers = [
            left(name, 13, ink.plain),
            right(short(tokens), 6, ink.plain),
            right(percent(tokens, total), 5, ink.muted),
        ]
        lines.append(
            [
                *numbers,
                Segment("━" * shaded, ink.go),
                left("━" * (cells - shaded), gauge + 1 - shaded, ink.faint),
            ]
        )
    return lines
