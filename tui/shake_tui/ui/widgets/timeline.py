"""The context as a list, in time order or by size."""

from rich.segment import Segment

from shake_core import Kind, Role
from shake_core.model.text import clip
from shake_tui.format import messages as wording
from shake_tui.ui.review import Review, State
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.cells import bar, fit, left, right
from shake_tui.ui.widgets.rows import HEADING, Rows

WINDOW_LINE = -1
THINKING_LINE = -2
"""Two lines stand among the messages' indexes."""

FILTERS: dict[str, tuple[State, ...]] = {
    "": tuple(State),
    "candidates": (State.GO, State.SPARED),
    "will go": (State.GO,),
    "kept": (State.KEPT, State.SPARED),
    "removed": (State.REMOVED,),
    "protected": (State.PROTECTED,),
}


class Timeline(Rows):
    def __init__(self) -> None:
        super().__init__(self._row)
        self.review: Review | None = None
        self.by_size = False
        self.filter = ""
        self.order: list[int] = []

    @property
    def index(self) -> int | None:
        """The message under the cursor."""
        return self.line if self.line is not None and self.line >= 0 else None

    @property
    def line(self) -> int | None:
        return self.order[self.cursor] if self.order else None

    def show(self, review: Review) -> None:
        """Take a new reading of the session, and keep the cursor on its message."""
        old, line = self.review, self.line
        if old is None:
            line = review.plan.selected[0].start if review.plan.selected else None
        elif line is not None and line >= 0:
            line = review.index_of.get(old.messages[line].key, self._successor(old, review, line))
        self.review = review
        self._arrange(line)

    def rearrange(self, *, by_size: bool, filter: str) -> None:
        resorted = by_size and not self.by_size
        self.by_size, self.filter = by_size, filter
        self._arrange(None if resorted else self.line)

    def go_to(self, index: int) -> None:
        if index not in self.order:
            self.filter = ""
            self._arrange(index)
        self.move_to(self.order.index(index))

    def next_candidate(self, direction: int) -> bool:
        """Move to the next one, wrapping around, and say whether there is any."""
        starts = self.review.plan.candidate_at if self.review else {}
        for step in range(1, self.count + 1):
            position = (self.cursor + step * direction) % self.count
            if (candidate := starts.get(self.order[position])) and candidate.start == self.order[position]:
                self.move_to(position)
                return True
        return False

    @staticmethod
    def _successor(old: Review, new: Review, index: int) -> int:
        """Where a message that was replaced now stands: after the nearest earlier one that is still there."""
        for before in range(index - 1, -1, -1):
            if (found := new.index_of.get(old.messages[before].key)) is not None:
                same_length = len(new.messages) >= len(old.messages)
                return min(found + (index - before if same_length else 1), len(new.messages) - 1)
        return 0

    def _arrange(self, line: int | None) -> None:
        if (review := self.review) is None:
            return
        plan, order = review.plan, list(range(len(review.messages)))
        if self.filter:
            order = [index for index in order if review.state(index) in FILTERS[self.filter]]
        if self.by_size:
            order.sort(key=plan.tokens.__getitem__, reverse=True)
        elif not self.filter and plan.window < len(order):
            order.insert(plan.window, WINDOW_LINE)
        if plan.thinking_offsets[-1] and plan.candidates and self.filter in ("", "candidates", "will go"):
            larger = (
                sum(plan.tokens[index] > plan.thinking_offsets[-1] for index in order) if self.by_size else 0
            )
            order.insert(larger, THINKING_LINE)
        self.order = order
        self.empty = "Nothing is in this state; f shows the next." if self.filter else "The context is empty."
        parts = (
            "Deep" if plan.deep else "Context",
            "largest first" * self.by_size,
            self.filter and f"only {self.filter}",
        )
        self.border_title = " · ".join(filter(None, parts))
        self.set_rows(len(order), order.index(line) if line is not None and line in order else 0)

    def _row(self, position: int, width: int, ink: Ink) -> list[Segment]:
        assert self.review
        review, plan = self.review, self.review.plan
        who, gauge = (13, 15) if width > 96 else (11, 9) if width > 70 else (9, 6)
        name = width - 2 - who - gauge - 8 - 11

        def columns(
            flag: Segment, speaker: Segment, label: Segment, size: int, tone: str, note: Segment
        ) -> list[Segment]:
            drawn = left(bar(size / (review.largest or 1), gauge - 1), gauge, ink[tone])
            return [flag, speaker, label, drawn, right(f"{size:,}", 8, label.style or ink.plain), note]

        if position == HEADING:
            return [
                left("", width - 19, ink.faint),
                right("~tokens", 8, ink.faint),
                right("saves", 11, ink.faint),
            ]
        index = self.order[position]
        if index == WINDOW_LINE:
            title = f"── protected: the last {plan.settings.protected_tokens:,} tokens (~{plan.protected:,}) "
            return [Segment(fit(title, width - 1).ljust(width - 1, "─"), ink.protected)]
        if index == THINKING_LINE:
            state = State.GO if plan.thinking else State.SPARED
            return columns(
                left(state.flag, 2, ink.go),
                left("thinking", who, ink.go),
                left("leaves with any shake on this model", name, ink.plain),
                plan.thinking_offsets[-1],
                state.ink,
                right(f"−{plan.thinking:,}" if plan.thinking else "", 11, ink.go),
            )
        message, call, state = review.messages[index], plan.context.calls[index], review.state(index)
        candidate = plan.candidate_at.get(index)
        flag, note = (
            left(state.flag, 2, ink.muted if state is State.SPARED else ink[state.ink]),
            right("", 11, ink.plain),
        )
        if message.error:
            flag = left("!", 2, ink.error)
        elif state is State.REMOVED:
            note = right(f"was {review.was[index]:,}"[:10], 11, ink.removed)
        elif candidate and candidate.kind is Kind.STEPS and index != candidate.start:
            flag = left("╰" if index == candidate.stop - 1 else "│", 2, ink.go)
        elif candidate and state is State.GO:
            flag, note = (
                left("◷" if review.frozen else state.flag, 2, ink.go),
                right(f"−{candidate.saved:,}", 11, ink.go),
            )
        elif candidate:
            note = right(f"({candidate.saved:,})", 11, ink.muted)
        spoken = message.role is Role.USER and not message.mark
        tone = (
            ink.error
            if message.error
            else ink.user
            if spoken
            else ink[state.ink]
            if state in (State.GO, State.REMOVED)
            else ink.muted
        )
        text = clip(wording.label(message, call), name - 1)
        label = left(text, name, ink.strong if spoken else ink.plain if candidate else ink.muted)
        return columns(
            flag, left(wording.speaker(message, call), who, tone), label, plan.tokens[index], state.ink, note
        )
