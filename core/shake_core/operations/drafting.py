"""Turning a request into a change, against the log as it is now."""

import secrets
import time
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.change import Change, Edit, Fold
from shake_core.model.context import Context, Message, Part, PartKind
from shake_core.model.errors import Refused
from shake_core.model.fragments import Fragment, Kind, Piece, make_ref
from shake_core.model.request import Action, Request
from shake_core.model.text import checksum, plural
from shake_core.operations.undoing import restoring, undo_loss
from shake_core.rules.candidates import OPERATION_DIGITS, Candidate, Cut
from shake_core.rules.optional import is_optional, message_key
from shake_core.rules.plan import Plan
from shake_core.rules.thinking import ThinkingLoss
from shake_core.session.reading import crc
from shake_core.session.session import Session
from shake_core.tokens.weights import weigh


class Drafted(Struct, frozen=True):
    change: Change
    copy: tuple[str, bytes]
    """The name and the bytes of a copy of the originals, which must be saved before the change is written."""
    before: int
    """The context's tokens."""


def freeze(plan: Plan) -> Request:
    """The request that carries out this plan: each message that it changes, and each turn or paste chosen."""
    targets: dict[str, str] = {}
    for candidate in plan.selected:
        messages = plan.context.messages[candidate.start : candidate.stop]
        targets |= {message.key: message.checksum() for message in messages}
        if is_optional(candidate.key):
            targets[candidate.key] = targets[message_key(candidate.key)]
    return Request(Action.DEEP if plan.deep else Action.SHAKE, plan.settings, targets, saved=plan.saved)


def thaw(session: Session, request: Request) -> Plan:
    """Plan again with the request's settings, and with nothing but its intact targets selected."""
    choices = {message.key: False for message in session.context.messages}
    choices |= dict.fromkeys(intact_targets(session.context, request), True)
    return session.plan(deep=request.action is Action.DEEP, settings=request.settings, choices=choices)


def intact_targets(context: Context, request: Request) -> set[str]:
    """The keys of the request's targets whose messages are still in the context, unchanged."""
    targets = request.targets
    intact = {
        each.key for each in context.messages if each.key in targets and targets[each.key] == each.checksum()
    }
    return {key for key in targets if message_key(key) in intact}


def total_tokens(session: Session, context: Context) -> int:
    return sum(map(sum, weigh(context, session.count)))


def draft(session: Session, request: Request, *, in_turn: bool) -> Drafted:
    change = Change(
        _new_operation(session), session.transcript.position(in_turn=in_turn), request.settings, in_turn
    )
    cutter = _Cutter(session, change)
    if request.action is Action.UNDO:
        change = _undo(session, set(request.refs), change, cutter)
    elif request.action is not Action.DISMISS:
        change = _shake(thaw(session, request), request, change, cutter)
    before = total_tokens(session, session.context)
    usage = max(1, session.meter().size(before - change.saved))
    return Drafted(replace(change, usage=usage), cutter.copy, before)


def _new_operation(session: Session) -> str:
    used = {fragment.operation for fragment in session.transcript.ledger.fragments.values()}
    while (operation := f"{secrets.randbelow(10**OPERATION_DIGITS):0{OPERATION_DIGITS}}") in used:
        pass
    return operation


def _shake(plan: Plan, request: Request, change: Change, cutter: "_Cutter") -> Change:
    if plan.refusal:
        raise Refused(plan.refusal)
    messages, selected = plan.context.messages, plan.selected if plan.saved else []
    changed = [message for each in selected for message in messages[each.start : each.stop]]
    thinking = _stale_thinking(plan.context, plan.thinking_loss)
    dormant = _dormant_thinking(plan.context, plan.thinking_loss) if selected else []
    cutter.copy_originals(changed, thinking + dormant)
    # Standard edits take the first refs, because `dsh-shake`'s schema numbers its regions from zero.
    standard_first = sorted(selected, key=lambda candidate: is_optional(candidate.key))
    edits = [cutter.edit(each) for each in standard_first if not each.folds]
    folds = [cutter.fold(each) for each in selected if each.folds]
    return replace(
        change,
        edits=edits,
        folds=folds,
        thinking=thinking,
        thinking_fragments=cutter.thinking_fragments(thinking + dormant),
        saved=plan.saved,
        skipped=sum(not is_optional(key) for key in request.targets) - len(changed),
    )


def _undo(session: Session, refs: set[str], change: Change, cutter: "_Cutter") -> Change:
    loss = undo_loss(session, refs)
    thinking = _stale_thinking(session.context, loss)
    dormant = _dormant_thinking(session.context, loss)
    cutter.copy_originals([], thinking + dormant)
    change = restoring(session, refs, change)
    returning = sum(session.transcript.ledger.fragments[ref].tokens or 0 for ref in change.restored)
    return replace(
        change,
        thinking=thinking,
        thinking_fragments=cutter.thinking_fragments(thinking + dormant),
        saved=loss.freed - returning,
    )


def _stale_thinking(context: Context, loss: ThinkingLoss) -> list[Part]:
    replies = [context.messages[index] for index in loss.removed]
    return [part for reply in replies for part in reply.parts if part.kind is PartKind.THINKING]


def _dormant_thinking(context: Context, loss: ThinkingLoss) -> list[Part]:
    return [part.dormant for index in loss.dormant for part in context.messages[index].parts if part.dormant]


class _Cutter:
    """Turns the cuts of one change into fragments, and numbers their refs in the order that it is asked."""

    def __init__(self, session: Session, change: Change) -> None:
        self._session = session
        self._change = change
        self._current = cache(session.transcript.current)
        self._now = int(time.time() * 1000)
        self._indexes = count()
        self.copy = ("", b"")

    def copy_originals(self, messages: Iterable[Message], thinking: Sequence[Part]) -> None:
        """This comes before any fragment, since each one names the copy."""
        keys = [key for message in messages for key in message.records] + [part.record for part in thinking]
        if keys and not self._session.host.keeps_originals:
            self.copy = self._session.vault.pack({key: self._current(key) for key in keys})

    def edit(self, candidate: Candidate) -> Edit:
        fragments = tuple(map(self._fragment, candidate.cuts))
        rendered = candidate.render([fragment.ref for fragment in fragments])
        texts = {part: text for (part, _), text in zip(candidate.texts, rendered, strict=True) if part}
        return Edit(self._session.context.messages[candidate.start], texts, fragments)

    def fold(self, candidate: Candidate) -> Fold:
        fragments = tuple(map(self._fragment, candidate.cuts))
        (text,) = candidate.render([fragment.ref for fragment in fragments])
        messages = self._session.context.messages[candidate.start : candidate.stop]
        earlier = self._session.transcript.ledger.fragments
        carried = dict.fromkeys(ref for message in messages for ref in message.carried + message.refs)
        return Fold(messages, text, fragments, tuple(earlier[ref] for ref in carried))

    def thinking_fragments(self, thinking: Sequence[Part]) -> tuple[Fragment, ...]:
        """All the readable thinking that has to leave becomes one fragment."""
        if not (readable := [part for part in thinking if part.text]):
            return ()
        pieces = tuple(Piece(part.record, part.path, "thinking") for part in readable)
        tokens = sum(self._session.count([part.text for part in readable]))
        return (self._fragment(Cut(Kind.THINKING, plural(len(readable), "thinking block"), pieces, tokens)),)

    def _fragment(self, cut: Cut) -> Fragment:
        texts = [piece.text_in(self._current(piece.record)) for piece in cut.pieces]
        pieces = tuple(replace(piece, crc=crc(text)) for piece, text in zip(cut.pieces, texts, strict=True))
        ref, text = make_ref(self._change.operation, self._change.seq, next(self._indexes)), "".join(texts)
        return Fragment(
            ref, cut.kind, cut.label, len(text), checksum(text), pieces, self._now, cut.tokens, self.copy[0]
        )
