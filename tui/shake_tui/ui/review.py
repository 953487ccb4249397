"""Everything that the review screen draws, worked out away from the screen's thread."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from itertools import accumulate

from shake_core import (
    Fragment,
    Mark,
    Message,
    PartKind,
    Plan,
    Reason,
    Role,
    Session,
    Settings,
    ShakeError,
    Status,
    status,
)
from shake_core.model.callbacks import Progress
from shake_core.model.request import Action
from shake_core.operations.drafting import thaw


class State(Enum):
    """What becomes of a message: its flag in the list, its shade on the map, its ink and its name."""

    KEPT = (" ", "█", "faint", "kept")
    GO = ("●", "▓", "go", "will go")
    REMOVED = ("↩", "░", "removed", "removed")
    PROTECTED = (" ", "▒", "protected", "protected")
    SPARED = ("○", "█", "faint", "candidates kept")

    def __init__(self, flag: str, shade: str, ink: str, title: str) -> None:
        self.flag, self.shade, self.ink, self.title = flag, shade, ink, title


_ROLE_KINDS = {Role.SYSTEM: "system", Role.USER: "you", Role.ASSISTANT: "replies", Role.TOOL: "tool results"}
_PART_KINDS = {PartKind.THINKING: "thinking", PartKind.CALL: "tool calls", PartKind.IMAGE: "images"}


@dataclass(frozen=True)
class Review:
    plan: Plan
    status: Status
    title: str
    host: str
    read_only: str
    notices: Sequence[str]
    fragments: Mapping[str, Fragment]
    index_of: Mapping[str, int]
    was: Sequence[int]
    """For each message, the tokens that earlier shakes took out of it."""
    spans: Sequence[int]
    """Where each message starts on the map, which gives removed text the room that it used to take."""
    largest: int
    by_kind: Mapping[str, int]
    by_tool: Mapping[str, int]
    going: Mapping[str, int]
    """Of each tool's tokens, those in selected candidates."""

    @property
    def messages(self) -> Sequence[Message]:
        return self.plan.context.messages

    @property
    def frozen(self) -> bool:
        """Whether the plan is that of a pending shake, which choices no longer affect."""
        return _is_shake(self.status)

    def state(self, index: int) -> State:
        if candidate := self.plan.candidate_at.get(index):
            return State.GO if self.plan.saved and self.plan.is_selected(candidate) else State.SPARED
        reason = self.plan.reasons[index]
        if self.plan.deep and (reason.is_hold or reason is Reason.CHOSEN):
            return State.SPARED
        if self.messages[index].refs:
            return State.REMOVED
        return State.PROTECTED if index >= self.plan.window else State.KEPT

    def tool(self, index: int) -> str:
        call = self.plan.context.calls[index]
        return call.name if call else ""

    def choose(self, choices: Mapping[str, bool]) -> "Review":
        going = Counter(self.going)
        for candidate, sign in self.plan.flips(choices):
            going[self.tool(candidate.start)] += sign * candidate.tokens
        return replace(self, plan=self.plan.choose(choices), going=going)


def load_review(
    session: Session, settings: Settings, deep: bool, choices: Mapping[str, bool], progress: Progress
) -> Review:
    with session.lock:
        standing = status(session)
        if standing.request and _is_shake(standing):
            plan = thaw(session, standing.request)
        else:
            plan = session.plan(deep=deep, settings=settings, choices=choices, progress=progress)
        messages, transcript = plan.context.messages, session.transcript
        fragments = {fragment.ref: fragment for fragment in session.fragments()}
        sizes = _sizes(
            session,
            [fragments[ref] for each in messages for ref in each.refs + each.carried if ref in fragments],
            progress,
        )
        was = [sum([sizes.get(ref, 0) for ref in message.refs + message.carried]) for message in messages]
        return Review(
            plan,
            standing,
            transcript.title or session.id,
            session.host.title,
            transcript.read_only,
            session.notices,
            fragments,
            {message.key: index for index, message in enumerate(messages)},
            was,
            [0, *accumulate(map(sum, zip(plan.tokens, was, strict=True)))],
            max(plan.tokens, default=0),
            *_shares(plan),
        )


def _is_shake(standing: Status) -> bool:
    return standing.request is not None and standing.request.action in (Action.SHAKE, Action.DEEP)


def _sizes(session: Session, fragments: Sequence[Fragment], progress: Progress) -> dict[str, int]:
    """The `dsh-shake` schema has no room for a fragment's tokens, so those are counted."""
    texts = {}
    for done, fragment in enumerate(fragments):
        if fragment.tokens is None:
            progress(done / len(fragments))
            with suppress(ShakeError):  # The viewer says what is wrong with it.
                texts[fragment.ref] = session.text(fragment.ref)
    counted = dict(zip(texts, session.count(list(texts.values()), progress), strict=True))
    return {fragment.ref: fragment.tokens or counted.get(fragment.ref, 0) for fragment in fragments}


def _shares(plan: Plan) -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
    """Tokens by kind, by tool (a call's arguments and its result), and by tool among those that will go."""
    kinds: Counter[str] = Counter()
    tools: Counter[str] = Counter()
    going: Counter[str] = Counter()
    for index, (message, call) in enumerate(zip(plan.context.messages, plan.context.calls, strict=True)):
        kind = (
            "replies"
            if message.excerpt
            else "digests"
            if message.mark is Mark.DIGEST
            else _ROLE_KINDS[message.role]
        )
        goes = (candidate := plan.candidate_at.get(index)) is not None and plan.is_selected(candidate)
        for part, tokens in zip(message.parts, plan.part_tokens[index], strict=True):
            kinds[_PART_KINDS.get(part.kind, kind)] += tokens
            if tool := (call.name if call else part.name if part.kind is PartKind.CALL else ""):
                tools[tool] += tokens
                going[tool] += tokens * goes
    return dict((+kinds).most_common()), dict((+tools).most_common()), going
