"""A change as Codex records: one `compacted` that holds the whole new history."""

from collections.abc import Iterator
from uuid import uuid4

from shake_core.hosts.codex.transcript import ITEM_STAMPS, CodexTranscript
from shake_core.hosts.transcript import timestamp
from shake_core.model.change import Change
from shake_core.model.fragments import BLANK_STAMP, STAMP_KEY
from shake_core.model.records import Record

_CARRIED = (
    *("retained_context", "resume_metadata"),
    *("window_number", "first_window_id", "previous_window_id", "window_id"),
)
"""What a native compaction records for Codex's own use, and ours must not make it forget."""


def write(transcript: CodexTranscript, change: Change) -> list[Record]:
    if not change:
        return []
    newest = {kind: place.fetch()["payload"] for kind, place in transcript.newest.items()}
    entries = dict(_history(transcript, change))
    compacted = {
        "message": "",
        "replacement_history": [entry["payload"] for entry in entries.values()],
        "replacement_history_metadata": [entry.get("metadata") or {} for entry in entries.values()],
        **{key: value for key, value in newest.get("compacted", {}).items() if key in _CARRIED},
        STAMP_KEY: change.closing_stamp(),
        ITEM_STAMPS: [
            entry.get(STAMP_KEY, BLANK_STAMP.dump()) | {"key": key} for key, entry in entries.items()
        ],
    }
    # Without its world state, Codex sends the environment messages a second time.
    drafts = [
        ("compacted", compacted),
        *(("world_state", place.fetch()["payload"]) for place in transcript.world_states),
    ]
    if context := newest.get("turn_context"):
        drafts.append(("turn_context", context))
    if count := newest.get("token_count"):
        last = count["info"]["last_token_usage"]
        last |= dict.fromkeys(last, 0) | {"total_tokens": change.usage}
        drafts.append(("event_msg", count))
    now, first = timestamp(), transcript.next_ordinal
    return [
        {
            "timestamp": now,
            **({} if first is None else {"ordinal": first + step}),
            "type": kind,
            "payload": payload,
        }
        for step, (kind, payload) in enumerate(drafts)
    ]


def _history(transcript: CodexTranscript, change: Change) -> Iterator[tuple[str, Record]]:
    revised = change.revised(transcript.current)
    digests = {fold.records[0]: fold for fold in change.folds}
    folded = {key for fold in change.folds for key in fold.records}
    unfolds = {unfold.digest.key: unfold for unfold in change.unfolds}
    for key in transcript.history:
        if fold := digests.get(key):
            item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": fold.text}]}
            yield f"digest-{uuid4().hex[:12]}", {"payload": item, STAMP_KEY: fold.stamp()}
        elif key in unfolds:
            yield from unfolds[key].records.items()
        elif key not in folded:
            yield key, revised.get(key) or transcript.current(key)
