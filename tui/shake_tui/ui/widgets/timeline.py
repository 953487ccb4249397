"""The context as a list: under the user's turns in time order, or flat by size or by state."""

from bisect import bisect_left

from rich.segment import Segment

from shake_core import tr, tr_later
from shake_tui.ui.outline import Row, Turn
from shake_tui.ui.review import Review, State
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.rows import HEADING, Rows
from shake_tui.ui.widgets.timeline_rows import FIXED_LINE, THINKING_LINE, WINDOW_LINE, Painter

FILTERS: dict[str, tuple[State, ...]] = {
    "": tuple(State),
    tr_later("candidates"): (State.GO, State.SPARED),
    State.GO.title: (State.GO,),
    State.KEPT.title: (State.KEPT, State.SPARED),
    State.REMOVED.title: (State.REMOVED,),
    State.PROTECTED.title: (State.PROTECTED,),
}
_MOST_ROWS, _FEWEST_TURNS = 150, 4
"""A session with more rows, and enough turns to tell apart, opens with its turns closed."""


class Timeline(Rows):
    def __init__(self) -> None:
        super().__init__(self._row)
        self.review: Review | None = None
        self.by_size = False
        self.filter = ""
        self.order: list[int] = []
        """For each line, the index of its row's message, or one of the negative `_LINE` constants."""
        self.closed: set[str] = set()
        """The keys of the prompts whose turns show as one line."""
        self._largest = 0

    @property
    def line(self) -> int | None:
        return self.order[self.cursor] if self.order else None

    @property
    def index(self) -> int | None:
        """The message under the cursor."""
        return self.line if self.line is not None and self.line >= 0 else None

    @property
    def grouped(self) -> bool:
        return not (self.by_size or self.filter)

    @property
    def turn(self) -> Turn | None:
        """The one that the cursor is in."""
        return self.review.outline.row_of[self.index].turn if self.review and self.index is not None else None

    @property
    def heading(self) -> Turn | None:
        """The turn whose heading the cursor is on."""
        return turn if (turn := self.turn) and self.grouped and turn.prompt == self.index else None

    @property
    def span(self) -> range:
        """The messages that the line under the cursor stands for."""
        if self.review is None or self.index is None:
            return range(0)
        rows = turn.rows if (turn := self.heading) else [self.review.outline.row_of[self.index]]
        return range(rows[0].members[0], rows[-1].index + 1)

    def show(self, review: Review) -> None:
        """Take a new reading of the session, and keep the cursor on its message."""
        old, line = self.review, self.line
        if old is None:
            line = review.plan.selected[0].start if review.plan.selected else None
            if len(review.outline.rows) > _MOST_ROWS and len(review.outline.turns) >= _FEWEST_TURNS:
                self.closed = _prompts(review)
        elif line is not None and line >= 0:
            line = review.index_of.get(old.messages[line].key, _successor(old, review, line))
        self.review = review
        self._arrange(line)

    def rearrange(self, *, by_size: bool, filter: str) -> None:
        resorted = by_size and not self.by_size
        self.by_size, self.filter = by_size, filter
        self._arrange(None if resorted else self.line)

    def set_open(self, wanted: bool) -> None:
        """Open or close the turn that the cursor is in."""
        if self.review and self.grouped and (turn := self.turn):
            (self.closed.discard if wanted else self.closed.add)(self.review.messages[turn.prompt].key)
            self._arrange(self.line)

    def toggle_all(self) -> None:
        if self.review:
            prompts = _prompts(self.review)
            self.closed = set() if self.grouped and self.closed >= prompts else prompts
            self.rearrange(by_size=False, filter="")

    def is_closed(self, turn: Turn | None) -> bool:
        return bool(
            self.review and self.grouped and turn and self.review.messages[turn.prompt].key in self.closed
        )

    def go_to(self, index: int) -> None:
        """Put the cursor on a message's row, whatever hides it."""
        assert self.review
        row = self.review.outline.row_of[index]
        if row.index not in self.order:
            self.filter = ""
            if row.turn:
                self.closed.discard(self.review.messages[row.turn.prompt].key)
            self._arrange(index)
        self.move_to(self.order.index(row.index))

    def next_candidate(self, direction: int) -> bool:
        """Move to the next one, wrapping around, and say whether there is any."""
        if (review := self.review) is None:
            return False
        lines = self._lines(review, closed=set())
        here = lines.index(self.line) if self.line in lines else 0
        for step in range(1, len(lines) + 1):
            line = lines[(here + step * direction) % len(lines)]
            candidate = review.plan.candidate_at.get(line)
            if candidate and review.outline.row_of[candidate.start].index == line:
                self.go_to(line)
                return True
        return False

    def _arrange(self, line: int | None) -> None:
        if (review := self.review) is None:
            return
        self.order = self._lines(review, self.closed)
        self._largest = max(
            (self._tokens(review.outline.row_of[at]) for at in self.order if at >= 0), default=0
        )
        self.empty = (
            tr("Nothing is in this state; f shows the next.") if self.filter else tr("The context is empty.")
        )
        parts = (
            tr("Deep") if review.plan.deep else tr("Context"),
            tr("largest first") * self.by_size,
            self.filter and tr("only {state}", state=tr(self.filter)),
        )
        self.border_title = " · ".join(filter(None, parts))
        closable = self.grouped and len(review.outline.turns) > 1
        self.border_subtitle = tr("← → close or open a turn · z all") if closable else ""
        if line is not None and 0 <= line < len(review.messages):
            row = review.outline.row_of[line]
            line = row.turn.prompt if row.turn and self.is_closed(row.turn) else row.index
        self.set_rows(
            len(self.order), self.order.index(line) if line is not None and line in self.order else 0
        )

    def _lines(self, review: Review, closed: set[str]) -> list[int]:
        plan, rows = review.plan, review.outline.rows
        if self.filter:
            rows = [row for row in rows if review.state(row.index) in FILTERS[self.filter]]
        if self.by_size:
            rows = sorted(rows, key=lambda row: -row.tokens)
        if self.grouped and closed:
            hidden = {id(turn) for turn in review.outline.turns if review.messages[turn.prompt].key in closed}
            rows = [
                row for row in rows if not row.turn or id(row.turn) not in hidden or row is row.turn.rows[0]
            ]
        lines = [row.index for row in rows]
        if self.grouped and plan.window < len(review.messages):
            lines.insert(bisect_left(lines, plan.window), WINDOW_LINE)
        if review.binds_thinking and plan.candidates and State.GO in FILTERS[self.filter]:
            lines.insert(0, THINKING_LINE)
        if plan.forecast.overhead and not self.filter:
            larger = sum(row.tokens > plan.forecast.overhead for row in rows) if self.by_size else 0
            lines.insert(larger + (THINKING_LINE in lines[:1] and larger > 0), FIXED_LINE)
        return lines

    def _tokens(self, row: Row) -> int:
        return row.turn.tokens if row.turn and self.is_closed(row.turn) else row.tokens

    def _row(self, position: int, width: int, ink: Ink) -> list[Segment]:
        assert self.review
        painter = Painter(self.review, width, ink, self._largest)
        if position == HEADING:
            return painter.heading()
        if (line := self.order[position]) < 0:
            return painter.special(line)
        row = self.review.outline.row_of[line]
        if self.grouped and row.turn and row is row.turn.rows[0]:
            return painter.turn(row.turn, closed=self.is_closed(row.turn))
        return painter.message(row)


def _prompts(review: Review) -> set[str]:
    return {review.messages[turn.prompt].key for turn in review.outline.turns}


def _successor(old: Review, new: Review, index: int) -> int:
    """Where a message that was replaced now stands: after the nearest earlier one that is still there."""
    for before in range(index - 1, -1, -1):
        if (found := new.index_of.get(old.messages[before].key)) is not None:
            same_length = len(new.messages) >= len(old.messages)
            return min(found + (index - before if same_length else 1), len(new.messages) - 1)
    return 0
