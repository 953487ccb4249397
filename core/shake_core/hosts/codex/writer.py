"""A change as Codex records: a `compacted` that holds the new history, and what Codex needs to hear again."""

from collections.abc import Iterator
from typing import NamedTuple
from uuid import uuid4

import msgspec

from shake_core.hosts.codex.checkpoint import ITEM_STAMPS, LAYOUT, LAYOUT_KEY, SILENT_FOLDS, Label
from shake_core.hosts.codex.cutting import BYTES_PER_TOKEN, LIMIT_KEY, OUTPUTS, output_bytes
from shake_core.hosts.codex.transcript import DIGEST_ARGUMENTS, CodexTranscript
from shake_core.hosts.transcript import timestamp
from shake_core.model.change import Change, Fold
from shake_core.model.context import Mark
from shake_core.model.fragments import BLANK_STAMP, STAMP_KEY, Stamp
from shake_core.model.records import Record

_CARRIED = (
    *("retained_context", "guardian_history", "mcp_resource_origins"),
    *("window_number", "first_window_id", "previous_window_id", "window_id"),
)
"""What a native compaction records for Codex's own use. Not its `resume_metadata`, which has gone stale:
without that, Codex finds the last turn's settings in the records before ours.
"""
_STAMP_COPIES = 2
"""A stamp is spelled out by this many shakes, so that one damaged line cannot strand its text."""
_CALL_SUFFIX = "-call"


class _Item(NamedTuple):
    entry: Record
    label: Label
    whole: Record | None
    """For an output that only Codex can cut, because it depends on the model, the uncut item."""


def write(transcript: CodexTranscript, change: Change) -> list[Record]:
    if not change:
        return []
    newest = {kind: place.fetch()["payload"] for kind, place in transcript.newest.items()}
    items = [_item(transcript, key, entry) for key, entry in _history(transcript, change)]
    # Codex cuts only records of their own, so from the first output that it has to cut, items are written so.
    split = next((index for index, item in enumerate(items) if item.whole), len(items))
    drafts = [
        {"type": "compacted", "payload": _compacted(items[:split], newest, change)},
        *map(_own_record, items[split:]),
        # Without these two, Codex sends its environment messages a second time.
        *({"type": "world_state", "payload": place.fetch()["payload"]} for place in transcript.baseline),
        *([{"type": "turn_context", "payload": newest["turn_context"]}] if "turn_context" in newest else []),
    ]
    if count := newest.get("token_count"):
        last = count["info"]["last_token_usage"]
        last |= dict.fromkeys(last, 0) | {"total_tokens": change.usage}
        drafts.append({"type": "event_msg", "payload": count})
    now, first = timestamp(), transcript.next_ordinal
    return [
        {"timestamp": now, **({} if first is None else {"ordinal": first + step}), **draft}
        for step, draft in enumerate(drafts)
    ]


def _history(transcript: CodexTranscript, change: Change) -> Iterator[tuple[str, Record]]:
    revised = change.revised(transcript.current, text_type="input_text")
    digests = {fold.records[0]: fold for fold in change.folds}
    unfolds = {unfold.digest.key: unfold for unfold in change.unfolds}
    gone = {key for fold in change.folds for key in fold.records} | {key + _CALL_SUFFIX for key in unfolds}
    for message in transcript.history:
        key = message.key
        if key in digests:
            yield from _digest(digests[key])
        elif key in unfolds:
            yield from unfolds[key].records.items()
        elif key not in gone:
            yield key, revised.get(key) or transcript.current(key)


def _digest(fold: Fold) -> Iterator[tuple[str, Record]]:
    """As the result of a call. In the user's role it would push prompts out of Codex's own compaction, and in
    the assistant's it would teach the model to write calls as text.
    """
    name = uuid4().hex[:12]
    key, call_id = f"digest-{name}", f"call_shake{name}"
    result = None
    if fold.text:
        call = {"type": "function_call", "name": "shake_find", "namespace": "mcp__shake"}
        call |= {"arguments": DIGEST_ARGUMENTS, "call_id": call_id}
        control = msgspec.structs.replace(BLANK_STAMP, mark=Mark.CONTROL)
        yield key + _CALL_SUFFIX, {"payload": call, STAMP_KEY: control.dump()}
        result = {"type": "function_call_output", "call_id": call_id, "output": fold.text}
    yield key, {"payload": result, STAMP_KEY: fold.stamp()}


def _item(transcript: CodexTranscript, key: str, entry: Record) -> _Item:
    known, item = transcript.history.newest(key), entry["payload"]
    stamp = Stamp.on(entry)
    is_output = known and item and item["type"] in OUTPUTS
    whole = transcript.history.left_to_the_model(key, item) if is_output else None
    if known and known.stamp == stamp and (not stamp or not stamp.mark or known.copies >= _STAMP_COPIES):
        return _Item(entry, key, whole)
    return _Item(entry, msgspec.structs.replace(stamp or BLANK_STAMP, key=key).dump(), whole)


def _compacted(items: list[_Item], newest: dict[str, Record], change: Change) -> Record:
    sent: list[_Item] = []
    silent = []
    for item in items:
        if item.entry["payload"] is None:
            silent.append([len(sent), item.label])
        else:
            sent.append(item)
    carried = {key: value for key, value in newest.get("compacted", {}).items() if key in _CARRIED}
    if retained := carried.get("retained_context"):
        retained["user_messages_incomplete"] = True  # It lacks the prompts since, which the history has.
    return {
        "message": "",
        "replacement_history": [item.entry["payload"] for item in sent],
        "replacement_history_metadata": [item.entry.get("metadata") or {} for item in sent],
        "latest_token_usage_record": newest.get("token_usage_record"),
        **carried,
        LAYOUT_KEY: LAYOUT,
        STAMP_KEY: change.closing_stamp(),
        ITEM_STAMPS: [item.label for item in sent],
        SILENT_FOLDS: silent,
    }


def _own_record(item: _Item) -> Record:
    payload, metadata = item.whole or item.entry["payload"], item.entry.get("metadata") or {}
    if payload is None:
        payload = {"type": "other"}  # Codex passes over it.
    elif item.whole:
        metadata = {name: value for name, value in metadata.items() if name != LIMIT_KEY}
    elif payload["type"] in OUTPUTS:  # It is as it should be sent, so its limit must cut nothing.
        metadata = {**metadata, LIMIT_KEY: output_bytes(payload) // BYTES_PER_TOKEN + 1}
    return {"type": "response_item", "payload": payload, "metadata": metadata, STAMP_KEY: item.label}
