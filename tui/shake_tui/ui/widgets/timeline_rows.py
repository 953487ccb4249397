"""How each line of the timeline looks. The sizes of the lines in view always add up to the headline."""

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from shake_core import Candidate, Reason, Role, clip, is_prompt, short, tr, tr_count
from shake_tui.format import messages
from shake_tui.format.numbers import within
from shake_tui.ui.outline import Row, Turn
from shake_tui.ui.review import Review, State
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.cells import bar, fit, left, right, ruled

WINDOW_LINE, THINKING_LINE, FIXED_LINE = -1, -2, -3
"""Lines that stand among the messages' indexes."""

_INDENT, _FLAG, _SIZE, _NOTE, _PROMPT = 2, 2, 8, 11, 36


class Painter:
    def __init__(self, review: Review, width: int, ink: Ink, largest: int) -> None:
        """A gauge is full at `largest` tokens."""
        self._review, self._width, self._ink, self._largest = review, width, ink, largest or 1
        self._who, self._gauge = (13, 15) if width > 96 else (11, 9) if width > 70 else (9, 6)
        self._text = width - self._gauge - _SIZE - _NOTE
        """The room before the gauge."""
        self._label = self._text - _INDENT - _FLAG - self._who

    def heading(self) -> list[Segment]:
        faint = self._ink.faint
        lead = left("", self._width - _SIZE - _NOTE, faint)
        return [lead, right(tr("~tokens"), _SIZE, faint), right(tr("saves"), _NOTE, faint)]

    def special(self, line: int) -> list[Segment]:
        review, ink, plan = self._review, self._ink, self._review.plan
        if line == WINDOW_LINE:
            title = tr("protected: the newest ~{tokens:,} tokens", tokens=review.metered(plan.protected))
            return [Segment(ruled(title, self._width - 1), ink.protected)]
        if line == FIXED_LINE:
            return [
                *self._name(" ", "plain", tr(State.FIXED.title), State.FIXED.ink),
                left(tr("the system prompt and the tools"), self._label, ink.muted),
                *self._figures(plan.forecast.overhead, State.FIXED.ink, "muted"),
            ]
        # Thinking is counted on the rows that it belongs to, so this line has a saving and no size.
        return [
            *self._name((State.GO if plan.thinking else State.SPARED).flag, "go", tr("thinking"), "go"),
            left(tr("leaves with any shake on this model"), self._label + self._gauge + _SIZE, ink.plain),
            right(self._saving(plan.thinking_loss.freed if plan.saved else 0), _NOTE, ink.go),
        ]

    def turn(self, turn: Turn, *, closed: bool) -> list[Segment]:
        """Closed, it has the figures of the whole turn; open, those of the prompt."""
        review, ink = self._review, self._ink
        calls = tr_count("{count} call", "{count} calls", turn.calls) if turn.calls else ""
        style = ink.strong + ink.user
        if review.plan.reasons[turn.prompt] is Reason.TURN:
            style = ink.strong + ink.go + Style(strike=True)
        if closed:
            room, summary = self._text, calls
            saved = sum(each.saved for each in self._going(turn))
            figures = self._figures(
                turn.tokens, "go" if saved else "faint", "strong", self._saving(saved), "go"
            )
        else:
            room, summary = self._text + self._gauge, calls and f"{calls} · {short(turn.tokens)}"
            figures = self._figures(turn.rows[0].tokens, "faint", "muted", *self._marks(turn.rows[0])[2:])[1:]
        prompt = messages.label(review.messages[turn.prompt], None)
        # The prompt matters more than the summary, which gets only the room that is to spare.
        spare = room - _INDENT - min(cell_len(prompt), _PROMPT) - 2
        tail = cell_len(summary) + 1 if 0 < cell_len(summary) <= spare else 0
        prompt = fit(prompt, room - _INDENT - tail - 1)
        return [
            left("▸" if closed else "▾", _INDENT, ink.user),
            Segment(prompt, style),
            Segment(" " * (room - _INDENT - tail - cell_len(prompt))),
            left(summary, tail, ink.faint),
            *figures,
        ]

    def message(self, row: Row) -> list[Segment]:
        review, index = self._review, row.index
        message, call, state = review.messages[index], review.plan.context.calls[index], review.state(index)
        flag, flag_tone, note, note_tone = self._marks(row)
        tone = state.ink if state in (State.GO, State.REMOVED) else "muted"
        text_tone = "plain" if index in review.plan.candidate_at else "muted"
        if message.error:
            tone = "error"
        elif is_prompt(message):
            tone, text_tone = "user", "strong"
        speaker = messages.speaker(message, call)
        if message.role is Role.SYSTEM and len(row.members) > 1:
            speaker += f" ×{len(row.members)}"
        return [
            *self._name(flag, flag_tone, speaker, tone),
            left(
                clip(messages.label(message, call, review.plan.context.cwd), self._label - 1),
                self._label,
                self._ink[text_tone],
            ),
            *self._figures(row.tokens, state.ink, text_tone, note, note_tone),
        ]

    def _marks(self, row: Row) -> tuple[str, str, str, str]:
        """The flag at the start of a row and the note at its end, each with its ink."""
        review = self._review
        state, candidate = review.state(row.index), review.plan.candidate_at.get(row.index)
        if candidate and state is State.GO:
            if candidate.folds and review.outline.row_of[candidate.start] is not row:
                return "╰" if row.index == candidate.stop - 1 else "│", "go", "", "go"
            return "◷" if review.frozen else state.flag, "go", self._saving(candidate.saved), "go"
        if candidate:
            return state.flag, "muted", f"({within(review.metered(candidate.saved), _NOTE - 3)})", "muted"
        if state is State.REMOVED:
            was = tr("was {tokens}", tokens=within(review.was[row.index], _NOTE - 5))
            return state.flag, state.ink, was, state.ink
        return (
            ("!", "error", "", "plain")
            if review.messages[row.index].error
            else (state.flag, "muted", "", "plain")
        )

    def _going(self, turn: Turn) -> list[Candidate]:
        plan = self._review.plan
        found = (plan.candidate_at.get(row.index) for row in turn.rows) if plan.saved else ()
        return list({each.start: each for each in found if each and plan.is_selected(each)}.values())

    def _saving(self, tokens: int) -> str:
        return f"−{within(self._review.metered(tokens), _NOTE - 2)}" if tokens > 0 else ""

    def _name(self, flag: str, flag_tone: str, speaker: str, tone: str) -> list[Segment]:
        return [
            left(" " * _INDENT + flag, _INDENT + _FLAG, self._ink[flag_tone]),
            left(speaker, self._who, self._ink[tone]),
        ]

    def _figures(
        self, tokens: int, gauge_tone: str, tone: str, note: str = "", note_tone: str = "plain"
    ) -> list[Segment]:
        return [
            left(bar(tokens / self._largest, self._gauge - 1), self._gauge, self._ink[gauge_tone]),
            right(within(tokens, _SIZE - 1), _SIZE, self._ink[tone]),
            right(note, _NOTE, self._ink[note_tone]),
        ]
