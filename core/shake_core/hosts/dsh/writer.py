"""A change as DSH events. Key order matters: the plugin compares replacements as serialised JSON."""

import time
from collections.abc import Iterator
from uuid import uuid4

import msgspec

from shake_core.hosts.dsh import control, events
from shake_core.hosts.dsh.acceptance import check_batch
from shake_core.hosts.dsh.batch import NEXT_STEP, Batch
from shake_core.hosts.dsh.control import Operation, Region
from shake_core.hosts.dsh.events import body_of
from shake_core.hosts.dsh.transcript import DshTranscript
from shake_core.model.change import Change, Edit, Fold
from shake_core.model.context import Role
from shake_core.model.errors import Held
from shake_core.model.fragments import STAMP_KEY
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.model.text import utf16_length

_SILENCE = "…"


def write(transcript: DshTranscript, change: Change) -> list[Record]:
    if transcript.compacting or (transcript.in_turn and not change.in_turn):
        raise Held(
            tr(
                "This session was cut off in the middle of a turn, so nothing was written; "
                "resume it in DSH once, which closes the turn, or schedule instead."
            )
        )
    if change.in_turn and not transcript.in_turn:
        raise Held(tr("The turn has ended meanwhile, so it runs before the model's next request."))
    if not change and not transcript.open_operation:
        return []
    writer = _Writer(transcript, change)
    return writer.for_a_running_turn() if change.in_turn else writer.in_a_turn_of_its_own()


class _Writer:
    def __init__(self, transcript: DshTranscript, change: Change) -> None:
        self._transcript = transcript
        self._change = change
        self._batch = Batch(transcript.next_seq, int(time.time() * 1000))
        self._turn = transcript.turns + (not change.in_turn)
        self._notes: list[Record] = []
        self._silent_digests: list[Record] = []

    def in_a_turn_of_its_own(self) -> list[Record]:
        """DSH accepts a replaced tool result only inside a turn."""
        self._batch.add("turn/start", {"turn": self._turn})
        self._add_change()
        self._add_blanking_step()
        self._batch.add("turn/end", {"turn": self._turn, "reason": {"kind": "completed"}})
        check_batch(self._transcript, self._batch.events)
        return self._batch.events

    def for_a_running_turn(self) -> list[Record]:
        self._add_change()
        now = list(self._batch.events)
        self._add_blanking_step()
        check_batch(self._transcript, self._batch.events)
        if in_step := self._batch.events[len(now) + 1 : -1]:
            now[-1][NEXT_STEP] = in_step
        return now

    def _add_change(self) -> None:
        change, transcript = self._change, self._transcript
        revised = change.revised(self._with_stamp)
        edits = [edit for edit in change.edits if not _is_prompt(edit)]
        regions = tuple(region for edit in edits for region in self._regions(edit))
        operation = Operation(
            change.operation,
            transcript.session_id,
            change.seq,
            transcript.next_seq - 1,
            change.settings,
            regions,
        )
        if regions:
            self._add_control(operation, control.REQUESTED, current=msgspec.to_builtins(operation))
        for edit in change.edits:
            self._add_edit(edit, revised[edit.message.key], operation)
        for fold in change.folds:
            self._add_fold(fold)
        if regions:
            result = operation.result("completed", len(regions), change.skipped, change.saved)
            self._add_control(operation, control.COMPLETED, result=result)
        elif (left := transcript.open_operation) and not change.restored:
            self._add_control(
                left, control.CANCELLED, result=left.result("cancelled", 0, len(left.regions), 0)
            )

    def _with_stamp(self, key: str) -> Record:
        """An event with its stamp where `Change.revised` looks for it. DSH allows no such key there."""
        event = self._transcript.current(key)
        source = body_of(event).get("source", {})
        return event | {STAMP_KEY: source[STAMP_KEY]} if STAMP_KEY in source else event

    def _regions(self, edit: Edit) -> Iterator[Region]:
        body = body_of(self._transcript.current(edit.message.key))
        for fragment in edit.fragments:
            (piece,) = fragment.pieces
            block = int(piece.path[-2])
            start, end = piece.span or (0, utf16_length(body["content"][block]["text"]))
            yield Region(int(piece.record), body["id"], fragment.kind, block, start, end, fragment.checksum)

    def _add_edit(self, edit: Edit, revised: Record, operation: Operation) -> None:
        old, body = self._transcript.current(edit.message.key), body_of(revised)
        request = [operation.request_seq] if edit.fragments and not _is_prompt(edit) else []
        if edit.message.role is Role.TOOL:
            self._batch.replace([old], "tool/result", revised["data"], *request)
            return
        source: Record
        if _is_prompt(edit):
            source = {"kind": events.PROMPT, STAMP_KEY: revised[STAMP_KEY]}
        elif edit.fragments:
            indexes = [int(fragment.ref.rpartition(":")[2]) for fragment in edit.fragments]
            source = operation.excerpt_source(old["seq"], indexes)
        else:
            source = {"kind": events.RESTORED, "format": 1}
        # A reply, too, returns as a user message: DSH refuses an assistant message as a replacement.
        self._batch.replace([old], "user/message", _message(body["id"], body["content"], source), *request)

    def _add_fold(self, fold: Fold) -> None:
        seqs = self._transcript.surface.span(int(fold.messages[0].key), int(fold.messages[-1].key))
        source = {"kind": events.DIGEST, STAMP_KEY: fold.stamp()} | ({} if fold.text else {"silent": True})
        old = [self._transcript.current(str(seq)) for seq in seqs]
        digest = self._batch.replace(old, "user/message", _note(fold.text or _SILENCE, source))
        if not fold.text:
            self._silent_digests.append(digest)

    def _add_control(
        self, operation: Operation, words: str, current: Record | None = None, result: Record | None = None
    ) -> None:
        note = _note(words, operation.control_source(current, result))
        self._notes.append(self._batch.add("user/message", note, surfaceOp="append"))

    def _add_blanking_step(self) -> None:
        if not (self._notes or self._silent_digests):
            return
        step = {"turn": self._turn, "step": 1}
        self._batch.add("step/start", step)
        for digest in self._silent_digests:
            self._batch.blank([digest], self._turn, {})
        if self._notes:
            fragments = [fragment for edit in self._change.edits for fragment in edit.fragments]
            tokens = {each.ref: each.tokens for each in fragments if each.tokens is not None}
            self._batch.blank(self._notes, self._turn, tokens)
        self._batch.add("step/end", step)


def _is_prompt(edit: Edit) -> bool:
    return edit.message.role is Role.USER and not edit.message.excerpt


def _message(identity: str, content: list[Record], source: Record) -> Record:
    return {"id": identity, "role": "user", "content": content, "source": source}


def _note(text: str, source: Record) -> Record:
    return _message(str(uuid4()), [{"type": "text", "text": text}], source)
