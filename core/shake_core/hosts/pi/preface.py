"""The entry that opens each batch of shake's edits, and says what they are.

pi keeps no field of ours on a `context_edit` that it appends, but it does keep the data of a `custom` entry.
"""

import msgspec
from msgspec import Struct

from shake_core.model.errors import LogError
from shake_core.model.fragments import Stamp
from shake_core.model.language import tr
from shake_core.model.records import Record

CUSTOM_TYPE = "shake-edits"
FORMAT = 1


class Note(Struct, frozen=True, gc=False, omit_defaults=True):
    """What is to be said about one edit."""

    stamp: Stamp
    earlier: dict[str, str] = {}
    """For a digest: by the id of each folded entry that had been edited before, the id of that edit."""


class Preface(Struct, frozen=True):
    format: int
    stamp: Stamp
    """What none of the edits says."""
    notes: dict[str, Note]
    """By the id of the edited entry."""

    @classmethod
    def on(cls, entry: Record) -> "Preface | None":
        if entry.get("customType") != CUSTOM_TYPE:
            return None
        data = entry["data"]
        if data["format"] > FORMAT:
            raise LogError(tr("A newer shake has changed this session; upgrade shake to open it."))
        notes = {
            target: Note(Stamp.parse(note["stamp"]), msgspec.convert(note.get("earlier", {}), dict[str, str]))
            for target, note in data["notes"].items()
        }
        return cls(data["format"], Stamp.parse(data["stamp"]), notes)

    def entry(self) -> Record:
        return {"type": "custom", "customType": CUSTOM_TYPE, "data": msgspec.to_builtins(self)}
