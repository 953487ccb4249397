"""The stamps that a fork has lost.

A fork of a thread from an older Codex is a copy of its records, without any key that Codex does not know. The
originals are all in the copy, so only the stamps have to come from the parent.
"""

from pathlib import Path
from typing import NamedTuple

import msgspec

from shake_core.hosts.codex import rollouts
from shake_core.hosts.codex.checkpoint import ITEM_STAMPS, LAYOUT_KEY, SILENT_FOLDS, Label
from shake_core.hosts.codex.history import entry_of
from shake_core.hosts.codex.items import is_loaded, message_of
from shake_core.log.file import LogFile
from shake_core.model.fragments import STAMP_KEY, Fragment, Stamp
from shake_core.model.records import Record

_OURS = (LAYOUT_KEY, STAMP_KEY, ITEM_STAMPS, SILENT_FOLDS)
_MAX_DEPTH = 50


class _Outlined(NamedTuple):
    key: str
    content: list[str]
    ours: Record


def lost_stamps(log: Path, folder: Path) -> dict[str, Record]:
    """By the key of a record, what shake had added to it, or for a `compacted` to its payload."""
    return {each.key: each.ours for each in _outline(log, folder, 0) if each.ours}


def _outline(log: Path, folder: Path, depth: int) -> list[_Outlined]:
    """The records that make up the history, with the stamps that they have or had."""
    file, outline, parent = LogFile(log), [], None
    for number, (record, _) in enumerate(file.read()):
        key, payload = str(number + len(file.damaged)), record.get("payload") or {}
        if not number and payload.get("forked_from_id") and not payload.get("history_base"):
            parent = rollouts.continued_log(log, payload["forked_from_id"], folder)
        elif record["type"] == "compacted":
            outline.append(_outlined(key, payload.get("replacement_history") or [], payload))
        elif record["type"] in ("response_item", "inter_agent_communication") and is_loaded(entry_of(record)):
            outline.append(_outlined(key, [entry_of(record)["payload"]], record))
    if parent and depth < _MAX_DEPTH:
        keys: dict[str, str] = {}
        for own, theirs in zip(outline, _outline(parent, folder, depth + 1), strict=False):
            if own.content != theirs.content:
                break
            keys[theirs.key] = own.key
            own.ours.update(own.ours or _with_own_keys(theirs.ours, keys))
    return outline


def _outlined(key: str, items: list[Record], holder: Record) -> _Outlined:
    content = [message_of(item, key).checksum() for item in items]
    return _Outlined(key, content, {name: holder[name] for name in _OURS if name in holder})


def _with_own_keys(ours: Record, keys: dict[str, str]) -> Record:
    def key(theirs: str) -> str:
        record, dot, index = theirs.partition(".")
        return keys.get(record, record) + dot + index

    def fragments(theirs: tuple[Fragment, ...]) -> tuple[Fragment, ...]:
        replace = msgspec.structs.replace
        return tuple(
            replace(each, pieces=tuple(replace(piece, record=key(piece.record)) for piece in each.pieces))
            for each in theirs
        )

    def label(theirs: Label) -> Label:
        if not isinstance(theirs, dict):
            return theirs and key(theirs)
        stamp = Stamp.parse(theirs)
        return msgspec.structs.replace(
            stamp,
            key=key(stamp.key),
            folded=tuple(map(key, stamp.folded)),
            fragments=fragments(stamp.fragments),
            carried=fragments(stamp.carried),
        ).dump()

    own = dict(ours)
    if STAMP_KEY in ours:
        own[STAMP_KEY] = label(ours[STAMP_KEY])
    if ITEM_STAMPS in ours:
        own[ITEM_STAMPS] = [label(each) for each in ours[ITEM_STAMPS]]
        own[SILENT_FOLDS] = [[before, label(each)] for before, each in ours.get(SILENT_FOLDS, ())]
    return own
