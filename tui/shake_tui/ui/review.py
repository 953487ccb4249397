"""Everything that the review screen draws, worked out away from the screen's thread.

Its sizes are in meter tokens, as the host shows them; the plan's own are shake's count of the messages.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from itertools import accumulate, chain, islice

import shake_core as core
from shake_core import (
    Fragment,
    Mark,
    Message,
    PartKind,
    Plan,
    Progress,
    Reason,
    Role,
    Session,
    Settings,
    ShakeError,
    Status,
    tr_later,
)
from shake_tui.ui.outline import Outline, make_outline


class State(Enum):
    """What becomes of a message: its flag in the list, its shade on the map, its ink and its name."""

    FIXED = (" ", "▄", "user", tr_later("fixed"))
    """Of no message, but of the system prompt and the tools, which the log does not hold."""
    KEPT = (" ", "█", "faint", tr_later("kept"))
    GO = ("●", "▓", "go", tr_later("will go"))
    REMOVED = ("↩", "░", "removed", tr_later("removed"))
    PROTECTED = (" ", "▒", "protected", tr_later("protected"))
    SPARED = ("○", "█", "faint", tr_later("candidates kept"))

    def __init__(self, flag: str, shade: str, ink: str, title: str) -> None:
        self.flag, self.shade, self.ink, self.title = flag, shade, ink, title


RESULTS, CALLS, IMAGES = tr_later("tool results"), tr_later("tool calls"), tr_later("images")
_REPLIES, _DIGESTS = tr_later("replies"), tr_later("digests")
_ROLE_KINDS = {
    Role.SYSTEM: tr_later("system"),
    Role.USER: tr_later("you"),
    Role.ASSISTANT: _REPLIES,
    Role.TOOL: RESULTS,
}
_PART_KINDS = {PartKind.THINKING: tr_later("thinking"), PartKind.CALL: CALLS, PartKind.IMAGE: IMAGES}


@dataclass(frozen=True)
class Standing:
    """What may change about a session while its context stays the same."""

    status: Status
    read_only: str
    notices: Sequence[str]

    @classmethod
    def of(cls, session: Session) -> "Standing":
        return cls(core.status(session), session.read_only, session.notices)


@dataclass(frozen=True)
class Review:
    plan: Plan
    standing: Standing
    title: str
    host: str
    fragments: Mapping[str, Fragment]
    undoable: frozenset[str]
    """The refs that an undo would put back."""
    binds_thinking: bool
    """Whether the context has thinking that an edit before it would cost."""
    deep_saving: int
    """What a deep shake would free, where the standard one finds nothing."""
    index_of: Mapping[str, int]
    outline: Outline
    was: Sequence[int]
    """For each message, the tokens that earlier shakes took out of it."""
    spans: Sequence[int]
    """Where each message starts on the map, which gives removed text the room that it used to take."""
    by_kind: Mapping[str, int]
    by_tool: Mapping[str, int]
    going: Mapping[str, int]
    """Of each tool's tokens, those in selected candidates."""

    @property
    def messages(self) -> Sequence[Message]:
        return self.plan.context.messages

    @property
    def status(self) -> Status:
        return self.standing.status

    @property
    def read_only(self) -> str:
        return self.standing.read_only

    @property
    def frozen(self) -> bool:
        """Whether the plan is that of a pending shake, which choices no longer affect."""
        return self.status.request is not None and self.status.request.removes

    def metered(self, tokens: int) -> int:
        return self.plan.forecast.meter.scale(tokens)

    def state(self, index: int) -> State:
        if candidate := self.plan.candidate_at.get(index):
            return State.GO if self.plan.saved and self.plan.is_selected(candidate) else State.SPARED
        reason = self.plan.reasons[index]
        if self.plan.deep and (reason.is_hold or reason is Reason.CHOSEN):
            return State.SPARED
        if self.messages[index].refs:
            return State.REMOVED
        return State.PROTECTED if index >= self.plan.window else State.KEPT

    def taken_out(self, index: int) -> bool:
        """Whether this message goes only because the user chose its turn, or what they pasted into it."""
        return self.plan.reasons[index] in (Reason.TURN, Reason.PASTE)

    def can_undo(self, refs: Sequence[str]) -> bool:
        return not self.read_only and not self.undoable.isdisjoint(refs)

    @property
    def can_undo_last(self) -> bool:
        """The last shake is the newest of which anything still stands in the context."""
        standing = {ref for message in self.messages for ref in message.refs}
        last = next(
            (each.operation for each in reversed([*self.fragments.values()]) if each.ref in standing), ""
        )
        return self.can_undo([ref for ref, each in self.fragments.items() if each.operation == last])

    def tool(self, index: int) -> str:
        call = self.plan.context.calls[index]
        return call.name if call else ""

    def choose(self, choices: Mapping[str, bool]) -> "Review":
        going = Counter(self.going)
        for candidate, sign in self.plan.flips(choices):
            going[self.tool(candidate.start)] += sign * self.metered(candidate.tokens)
        return replace(self, plan=self.plan.choose(choices), going=going)


def load_review(
    session: Session, settings: Settings, deep: bool, choices: Mapping[str, bool], progress: Progress
) -> Review:
    with session.lock:
        standing = Standing.of(session)
        plan = core.pending_plan(session) or session.plan(
            deep=deep, settings=settings, choices=choices, progress=progress
        )
        deeper = None
        if not (plan.deep or plan.saved or plan.refusal):
            deeper = session.plan(deep=True, settings=settings, choices=choices, progress=progress)
        messages, forecast = plan.context.messages, plan.forecast
        fragments = {fragment.ref: fragment for fragment in session.fragments()}
        was = [
            forecast.meter.scale(tokens) if tokens else 0 for tokens in _removed(session, fragments, progress)
        ]
        metered = iter(forecast.meter.rows(list(chain.from_iterable(plan.part_tokens))))
        parts = [list(islice(metered, len(message.parts))) for message in messages]
        room = (sum(now) + before for now, before in zip(parts, was, strict=True))
        return Review(
            plan,
            standing,
            session.title or session.id,
            session.host.title,
            fragments,
            _undoable(session),
            plan.thinking_at_stake > 0,
            deeper.forecast.saved if deeper else 0,
            {message.key: index for index, message in enumerate(messages)},
            make_outline(plan.context, parts),
            was,
            list(accumulate(room, initial=forecast.overhead)),
            *_shares(plan, parts),
        )


def _undoable(session: Session) -> frozenset[str]:
    shaken = (message for message in session.context.messages if message.refs)
    return frozenset(ref for each in shaken if not core.undo_obstacle(session, each) for ref in each.refs)


def _removed(session: Session, fragments: Mapping[str, Fragment], progress: Progress) -> list[int]:
    """For each message, our count of what has been taken out of it."""
    held = [
        [ref for ref in each.refs + each.carried if ref in fragments] for each in session.context.messages
    ]
    sizes = {ref: fragments[ref].tokens for refs in held for ref in refs}
    # The `dsh-shake` schema has no room for a fragment's tokens, so those are counted.
    texts = {}
    for done, (ref, tokens) in enumerate(sizes.items()):
        if tokens is None:
            progress(done / len(sizes))
            with suppress(ShakeError):  # The viewer says what is wrong with it.
                texts[ref] = session.text(ref)
    sizes.update(zip(texts, session.count(list(texts.values()), progress), strict=True))
    return [sum([sizes[ref] or 0 for ref in refs]) for refs in held]


def _shares(
    plan: Plan, part_tokens: Sequence[Sequence[int]]
) -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
    """Tokens by kind, by tool (a call's arguments and its result), and by tool among those that will go."""
    kinds = Counter({State.FIXED.title: plan.forecast.overhead})
    tools: Counter[str] = Counter()
    going: Counter[str] = Counter()
    for index, (message, call) in enumerate(zip(plan.context.messages, plan.context.calls, strict=True)):
        if message.mark in (Mark.DIGEST, Mark.CONTROL):
            kinds[_DIGESTS if message.mark is Mark.DIGEST else _ROLE_KINDS[Role.SYSTEM]] += sum(
                part_tokens[index]
            )
            continue
        kind = _REPLIES if message.excerpt else _ROLE_KINDS[message.role]
        goes = (candidate := plan.candidate_at.get(index)) is not None and plan.is_selected(candidate)
        for part, tokens in zip(message.parts, part_tokens[index], strict=True):
            kinds[_PART_KINDS.get(part.kind, kind)] += tokens
            if tool := (call.name if call else part.name if part.kind is PartKind.CALL else ""):
                tools[tool] += tokens
                going[tool] += tokens * goes
    return dict((+kinds).most_common()), dict((+tools).most_common()), going
