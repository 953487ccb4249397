"""A change as pi entries: a new branch that copies the path from the first changed entry on."""

from collections.abc import Iterator
from secrets import token_hex

from shake_core.hosts.pi.entries import is_sent_reply
from shake_core.hosts.pi.transcript import USAGE_COUNTS, Entry, PiTranscript
from shake_core.hosts.transcript import timestamp
from shake_core.model.change import Change
from shake_core.model.context import Thinking
from shake_core.model.fragments import BLANK_STAMP, STAMP_KEY
from shake_core.model.records import Record

_LINKS = ("firstKeptEntryId", "targetId", "fromId")


def write(transcript: PiTranscript, change: Change) -> list[Record]:
    if not change:
        return []
    drops_thinking = transcript.context().traits.thinking is Thinking.DROP_LATER
    path = transcript.path
    revised = change.revised(transcript.current)
    folded = {key for fold in change.folds for key in fold.records}
    changed = {*revised, *folded, *(unfold.digest.key for unfold in change.unfolds)}
    # The newest reply that stays is copied too, since pi's counter goes by its usage.
    counted = [entry.key for entry in path if entry.usage is not None and entry.key not in folded][-1:]
    start = next(index for index, entry in enumerate(path) if entry.key in changed or entry.key in counted)
    stale = {part.record for part in change.thinking}
    if drops_thinking:
        stale |= {key for unfold in change.unfolds for key in unfold.records}

    batch: list[Record] = []
    taken = set(transcript.entries)
    new_ids: dict[str, str] = {}
    parent = path[start].parent

    def add(record: Record) -> str:
        nonlocal parent
        while (identity := token_hex(4)) in taken:
            pass
        taken.add(identity)
        links = {link: new_ids[record[link]] for link in _LINKS if record.get(link) in new_ids}
        batch.append(record | links | {"id": identity, "parentId": parent})
        parent = identity
        return identity

    successors = _Successors(change, revised)
    for entry in path[start:]:
        ids = [add(_copy(key, record, strip=key in stale)) for key, record in successors.of(entry)]
        new_ids[entry.id] = ids[0] if ids else parent or ""
    # An overflow error at the end would make pi compact the shaken session. Errors are never sent anyway.
    while batch and batch[-1].get("message", {}).get("stopReason") == "error":
        parent = batch.pop()["parentId"]
    _set_usage([record["message"] for record in batch if record["type"] == "message"], change.usage)
    add(
        {"type": "custom", "customType": "shake", "timestamp": timestamp(), STAMP_KEY: change.closing_stamp()}
    )
    return batch


class _Successors:
    """What stands in each entry's place on the new branch, by key."""

    def __init__(self, change: Change, revised: dict[str, Record]) -> None:
        self._replaced: dict[str, dict[str, Record]] = {key: {key: record} for key, record in revised.items()}
        self._replaced |= {unfold.digest.key: dict(unfold.records) for unfold in change.unfolds}
        for fold in change.folds:
            digest = {
                "type": "custom_message",
                "customType": "shake-digest",
                "content": fold.text,
                "display": True,
                "timestamp": timestamp(),
                STAMP_KEY: fold.stamp(),
            }
            self._replaced |= {key: {} for key in fold.records} | {fold.records[0]: {"": digest}}

    def of(self, entry: Entry) -> Iterator[tuple[str, Record]]:
        if entry.key in self._replaced:
            yield from self._replaced[entry.key].items()
        else:
            yield entry.key, entry.place.fetch()


def _copy(key: str, record: Record, *, strip: bool) -> Record:
    stamp = record.get(STAMP_KEY, BLANK_STAMP.dump()) | {"key": key}
    if strip and record["message"]["role"] == "assistant":
        content = record["message"]["content"]
        record["message"]["content"] = [block for block in content if block["type"] != "thinking"]
        if content != record["message"]["content"]:
            stamp["withheld"] = True
    return record | {STAMP_KEY: stamp}


def _set_usage(messages: list[Record], tokens: int) -> None:
    """pi's totals add up every branch, so a copy must not count what its original has already counted."""
    replies = [message for message in messages if message["role"] == "assistant" and message.get("usage")]
    for reply in replies:
        usage = reply["usage"]
        usage |= dict.fromkeys((*USAGE_COUNTS, "totalTokens"), 0) | {
            "cost": dict.fromkeys(usage.get("cost", ()), 0)
        }
    for reply in list(filter(is_sent_reply, replies))[-1:]:
        reply["usage"] |= {"cacheRead": tokens, "totalTokens": tokens}
