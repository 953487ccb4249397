"""A change as DSH events. Key order matters: the plugin compares replacements as serialised JSON."""

import time
from collections.abc import Iterator, Sequence
from uuid import uuid4

import msgspec

from shake_core.hosts.dsh import control, events
from shake_core.hosts.dsh.acceptance import check_batch
from shake_core.hosts.dsh.control import Operation, Region
from shake_core.hosts.dsh.events import body_of
from shake_core.hosts.dsh.meter import message_tokens
from shake_core.hosts.dsh.transcript import DshTranscript
from shake_core.model.change import Change, Edit, Fold
from shake_core.model.context import Role
from shake_core.model.errors import Held
from shake_core.model.fragments import STAMP_KEY
from shake_core.model.records import Record, put
from shake_core.model.text import utf16_length


def write(transcript: DshTranscript, change: Change) -> list[Record]:
    if transcript.compacting or (transcript.in_turn and not change.in_turn):
        raise Held(
            "This session was cut off in the middle of a turn, so nothing was written; "
            "resume it in DSH once, which closes the turn, or schedule instead."
        )
    drafts = list(_drafts(transcript, change))
    if drafts and not change.in_turn:
        # DSH accepts a replaced tool result only inside a turn.
        turn = transcript.turns + 1
        drafts.insert(0, {"type": "turn/start", "data": {"turn": turn}})
        drafts.append({"type": "turn/end", "data": {"turn": turn, "reason": {"kind": "completed"}}})
    now = int(time.time() * 1000)
    batch = [
        {"type": draft["type"], "seq": seq, "time": now, **draft}
        for seq, draft in enumerate(drafts, transcript.next_seq)
    ]
    check_batch(transcript, batch)
    return batch


def _drafts(transcript: DshTranscript, change: Change) -> Iterator[Record]:
    originals = [transcript.current(edit.message.key) for edit in change.edits]
    regions = tuple(
        region
        for edit, event in zip(change.edits, originals, strict=True)
        for region in _regions(edit, event)
    )
    operation = Operation(
        change.operation, transcript.session_id, change.seq, transcript.next_seq - 1, change.settings, regions
    )
    if regions:
        yield _control(operation, control.REQUESTED, current=msgspec.to_builtins(operation))
    first = 0
    for edit, event in zip(change.edits, originals, strict=True):
        yield _prune([event])
        yield _replacement(edit, event, operation, range(first, first + len(edit.fragments)))
        first += len(edit.fragments)
    for fold in change.folds:
        yield from _fold(transcript, fold)
    if regions:
        result = _result(operation, "completed", len(regions), change.skipped, change.saved)
        yield _control(operation, control.COMPLETED, result=result)
    elif (left := transcript.open_operation) and not change.restored:
        yield _control(left, control.CANCELLED, result=_result(left, "cancelled", 0, len(left.regions), 0))


def _regions(edit: Edit, event: Record) -> Iterator[Region]:
    body = body_of(event)
    for fragment in edit.fragments:
        (piece,) = fragment.pieces
        block = int(piece.path[-2])
        start, end = piece.span or (0, utf16_length(body["content"][block]["text"]))
        yield Region(event["seq"], body["id"], fragment.kind, block, start, end, fragment.checksum)


def _replacement(edit: Edit, event: Record, operation: Operation, regions: range) -> Record:
    for part, text in edit.texts.items():
        put(event, part.path, text)
    seq, body = event["seq"], body_of(event)
    placement = _replacing([seq], [seq, operation.request_seq] if regions else [seq])
    if edit.message.role is Role.TOOL:
        return {"type": "tool/result", "data": event["data"], **placement}
    source: Record = {"kind": events.RESTORED, "format": 1}
    if regions:
        source = {
            "kind": events.EXCERPT,
            "schemaVersion": control.SCHEMA_VERSION,
            "operationId": operation.operation_id,
            "requestSeq": operation.request_seq,
            "sessionId": operation.session_id,
            "originalEventSeq": seq,
            "regionIndices": list(regions),
        }
    # DSH refuses an assistant message as a replacement.
    return _user_message(body["id"], body["content"], source) | placement


def _fold(transcript: DshTranscript, fold: Fold) -> Iterator[Record]:
    seqs = transcript.surface.span(int(fold.messages[0].key), int(fold.messages[-1].key))
    yield _prune([transcript.current(str(seq)) for seq in seqs])
    source = {"kind": events.DIGEST, STAMP_KEY: fold.stamp()}
    yield _user_message(str(uuid4()), [{"type": "text", "text": fold.text}], source) | _replacing(seqs, seqs)


def _prune(shadowed: Sequence[Record]) -> Record:
    seqs = [event["seq"] for event in shadowed]
    tokens = sum(message_tokens(body_of(event)) for event in shadowed)
    data = {
        "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
        "shadowedSeqs": seqs,
        "shadowedTokenCount": tokens,
    }
    return {"type": "compaction/prune", "data": data}


def _replacing(seqs: list[int], sources: list[int]) -> Record:
    return {
        "sourceEventSeqs": sources,
        "surfaceOp": {"op": "replace", "startSeq": seqs[0], "endSeq": seqs[-1]},
    }


def _user_message(identity: str, content: list[Record], source: Record) -> Record:
    return {
        "type": "user/message",
        "data": {"id": identity, "role": "user", "content": content, "source": source},
    }


def _control(
    operation: Operation, note: str, current: Record | None = None, result: Record | None = None
) -> Record:
    source = {
        "kind": events.CONTROL,
        "schemaVersion": control.SCHEMA_VERSION,
        "operationId": operation.operation_id,
        "sessionId": operation.session_id,
        "current": current,
        "lastResult": result,
    }
    return _user_message(str(uuid4()), [{"type": "text", "text": note}], source) | {"surfaceOp": "append"}


def _result(operation: Operation, status: str, removed: int, skipped: int, saved: int) -> Record:
    return {
        "operationId": operation.operation_id,
        "sessionId": operation.session_id,
        "requestSeq": operation.request_seq,
        "status": status,
        "removedRegions": removed,
        "skippedRegions": skipped,
        "estimatedTokensSaved": saved,
    }
