"""Turning a request into a change, against the log as it is now."""

import secrets
import time
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count

from msgspec.structs import replace

from shake_core.model.change import Change, Edit, Fold, Unfold
from shake_core.model.context import Context, Mark, Message, Part, PartKind, Thinking
from shake_core.model.errors import LogError, Refused
from shake_core.model.fragments import STAMP_KEY, Fragment, Kind, Piece, Stamp, make_ref, placeholder
from shake_core.model.records import Record
from shake_core.model.request import Action, Request
from shake_core.model.text import checksum, plural
from shake_core.rules.candidates import OPERATION_DIGITS, Candidate, Cut, part_tokens
from shake_core.rules.plan import THINKING_REFUSAL, Plan, find_thinkers, stale_from
from shake_core.session.reading import crc
from shake_core.session.session import Session

_MAX_OVERHEAD = 50_000
"""The most that a provider's count is believed to exceed ours by, for tools and the system prompt. A counter
that reads low is corrected by the next reply; one that reads high makes the host compact.
"""


def freeze(plan: Plan) -> Request:
    messages = plan.context.messages
    targets = {
        each.key: each.checksum() for chosen in plan.selected for each in messages[chosen.start : chosen.stop]
    }
    return Request(Action.DEEP if plan.deep else Action.SHAKE, plan.settings, targets, saved=plan.saved)


def thaw(session: Session, request: Request) -> Plan:
    """Plan again with the request's settings, and with nothing but its intact targets selected."""
    intact = intact_targets(session.context, request)
    choices = {message.key: message.key in intact for message in session.context.messages}
    return session.plan(deep=request.action is Action.DEEP, settings=request.settings, choices=choices)


def intact_targets(context: Context, request: Request) -> set[str]:
    """The keys of the request's messages that are still in the context, unchanged."""
    targets = request.targets
    return {
        each.key for each in context.messages if each.key in targets and targets[each.key] == each.checksum()
    }


def total_tokens(session: Session, context: Context) -> int:
    parts = [part for message in context.messages for part in message.parts]
    return sum(map(part_tokens, parts, session.count([part.text for part in parts])))


class Draft:
    """A change, with the copy of the originals that must be saved before it is written."""

    def __init__(self, session: Session, request: Request, *, in_turn: bool) -> None:
        self._session = session
        self._context = session.context
        self._transcript = session.transcript
        self._current = cache(self._transcript.current)
        self._now = int(time.time() * 1000)
        self._indexes = count()
        self.copy = ("", b"")
        self.before = total_tokens(session, self._context)
        self.change = Change(
            self._new_operation(), self._transcript.position(in_turn=in_turn), request.settings, in_turn
        )
        if request.action is Action.UNDO:
            self._undo(set(request.refs))
        elif request.action is not Action.DISMISS:
            self._shake(request)
        overhead = min((self._context.usage or 0) - self.before, _MAX_OVERHEAD)
        self.change = replace(self.change, usage=max(1, self.before - self.change.saved + overhead))

    def _new_operation(self) -> str:
        used = {fragment.operation for fragment in self._transcript.ledger.fragments.values()}
        while (operation := f"{secrets.randbelow(10**OPERATION_DIGITS):0{OPERATION_DIGITS}}") in used:
            pass
        return operation

    def _shake(self, request: Request) -> None:
        messages, plan = self._context.messages, thaw(self._session, request)
        if plan.refusal:
            raise Refused(plan.refusal)
        selected = plan.selected if plan.saved else []
        thinking = _thinking_of(
            messages[index] for index in plan.thinkers if selected and plan.loses_thinking(index)
        )
        self._keep_originals([*(m for each in selected for m in messages[each.start : each.stop])], thinking)
        # Edits come first, because DSH's schema numbers their regions from zero.
        edits = [self._edit(each) for each in selected if each.kind is not Kind.STEPS]
        folds = [self._fold(each) for each in selected if each.kind is Kind.STEPS]
        skipped = len(request.targets) - sum(each.stop - each.start for each in selected)
        self.change = replace(self.change, edits=edits, folds=folds, saved=plan.saved, skipped=skipped)
        self._drop(thinking)

    def _edit(self, candidate: Candidate) -> Edit:
        fragments = tuple(map(self._fragment, candidate.cuts))
        rendered = candidate.render([fragment.ref for fragment in fragments])
        texts = {part: text for (part, _), text in zip(candidate.texts, rendered, strict=True) if part}
        return Edit(self._context.messages[candidate.start], texts, fragments)

    def _fold(self, candidate: Candidate) -> Fold:
        fragments = tuple(map(self._fragment, candidate.cuts))
        (text,) = candidate.render([fragment.ref for fragment in fragments])
        messages, earlier = (
            self._context.messages[candidate.start : candidate.stop],
            self._transcript.ledger.fragments,
        )
        return Fold(
            messages, text, fragments, tuple(earlier[ref] for message in messages for ref in message.refs)
        )

    def _fragment(self, cut: Cut) -> Fragment:
        texts = [piece.text_in(self._current(piece.record)) for piece in cut.pieces]
        pieces = tuple(replace(piece, crc=crc(text)) for piece, text in zip(cut.pieces, texts, strict=True))
        ref, text = make_ref(self.change.operation, self.change.seq, next(self._indexes)), "".join(texts)
        return Fragment(
            ref, cut.kind, cut.label, len(text), checksum(text), pieces, self._now, cut.tokens, self.copy[0]
        )

    def _drop(self, thinking: Sequence[Part]) -> None:
        """All the thinking that has to leave becomes one fragment."""
        fragments: tuple[Fragment, ...] = ()
        if readable := [part for part in thinking if part.text]:
            pieces = tuple(Piece(part.record, part.path, "thinking") for part in readable)
            tokens = sum(self._session.count([part.text for part in readable]))
            fragments = (
                self._fragment(Cut(Kind.THINKING, plural(len(readable), "thinking block"), pieces, tokens)),
            )
        self.change = replace(self.change, thinking=thinking, thinking_fragments=fragments)

    def _keep_originals(self, messages: Iterable[Message], thinking: Sequence[Part]) -> None:
        keys = [
            *(key for message in messages for key in message.records),
            *(part.record for part in thinking),
        ]
        if keys and not self._session.host.keeps_originals:
            self.copy = self._session.vault.pack({key: self._current(key) for key in keys})

    def _undo(self, refs: set[str]) -> None:
        context, ledger = self._context, self._transcript.ledger
        touched = [index for index, message in enumerate(context.messages) if refs.intersection(message.refs)]
        if not touched:
            return
        thinkers = find_thinkers(context)
        stale = thinkers[stale_from(context.traits.thinking, thinkers, touched[0]) :]
        if stale and context.traits.thinking is Thinking.BLOCKS:
            raise Refused(THINKING_REFUSAL)
        messages = [context.messages[index] for index in touched]
        edits = [self._restore(message, refs) for message in messages if message.mark is not Mark.DIGEST]
        unfolds = [self._unfold(message) for message in messages if message.mark is Mark.DIGEST]
        self.change = replace(self.change, edits=edits, unfolds=unfolds)
        returning = sum(ledger.fragments[ref].tokens or 0 for ref in self.change.restored)
        self.change = replace(self.change, saved=-returning)
        thinking = _thinking_of(context.messages[index] for index in stale)
        self._keep_originals([], thinking)
        self._drop(thinking)

    def _restore(self, message: Message, refs: set[str]) -> Edit:
        restored = tuple(ref for ref in message.refs if ref in refs)
        texts: dict[Part, str] = {}
        for ref in restored:
            for part in message.parts:
                if part.kind is PartKind.TEXT and placeholder(ref) in part.text:
                    texts[part] = texts.get(part, part.text).replace(
                        placeholder(ref), self._session.text(ref), 1
                    )
        return Edit(message, texts, restored=restored)

    def _unfold(self, digest: Message) -> Unfold:
        stamp = Stamp.parse(self._current(digest.key)[STAMP_KEY])
        for ref in digest.refs:
            self._session.text(ref)  # Fails unless the originals are intact.
        return Unfold(digest, {key: self._folded_record(stamp, key) for key in stamp.folded})

    def _folded_record(self, digest: Stamp, key: str) -> Record:
        if (copy := digest.fragments[0].copy) and (saved := self._session.vault.record(copy, key)):
            return saved
        for record in self._transcript.versions(key):
            if not ((stamp := Stamp.on(record)) and stamp.folded):
                return record
        raise LogError("The folded steps are neither in the log nor in shake's copy, so nothing was written.")


def _thinking_of(messages: Iterable[Message]) -> list[Part]:
    return [part for message in messages for part in message.parts if part.kind is PartKind.THINKING]
