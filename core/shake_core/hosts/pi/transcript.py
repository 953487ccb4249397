"""Reading a pi log: a tree of entries whose leaf is the last line."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from shake_core.hosts.pi.entries import is_sent_reply, message_of
from shake_core.hosts.transcript import Transcript, broken_chain, stamped
from shake_core.log.file import LogFile, Place
from shake_core.model.context import Binding, Context, Message, Part, PartKind, Thinking, Traits
from shake_core.model.errors import LogError
from shake_core.model.families import binding_of
from shake_core.model.fragments import Stamp
from shake_core.model.records import Record, string

VERSION = 3
USAGE_COUNTS = ("input", "output", "cacheRead", "cacheWrite")


class Entry(Struct, gc=False):
    id: str
    parent: str | None
    key: str
    """The id that it had when it was first written. A shake copies entries under new ids."""
    place: Place
    stamp: Stamp | None
    first_kept: str | None = None
    """For a compaction, the id from which on older entries are still sent."""
    binds_thinking: bool = False
    usage: int | None = None


class PiTranscript(Transcript):
    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self.entries: dict[str, Entry] = {}
        self.path: list[Entry] = []
        """From the root to the leaf, as of the last `context()`."""
        self._on_path: dict[str, Entry] = {}
        self._leaf: Entry | None = None
        self._places: dict[str, list[Place]] = {}
        self._messages: dict[str, Message | None] = {}
        self._linked = True

    def versions(self, key: str) -> Iterator[Record]:
        return (place.fetch() for place in reversed(self._places.get(key, ())))

    def current(self, key: str) -> Record:
        return self._on_path[key].place.fetch()

    def context(self) -> Context:
        path = self.path = self._walk()
        self._on_path = {entry.key: entry for entry in path}
        sent = recent = path
        if compactions := [index for index, entry in enumerate(path) if entry.first_kept is not None]:
            at = compactions[-1]
            kept = next((index for index in range(at) if path[index].id == path[at].first_kept), at)
            sent, recent = (
                [path[at], *(entry for entry in path[kept:] if entry.first_kept is None)],
                path[at:],
            )
        self.ledger.follow(entry.stamp for entry in path if entry.stamp)
        # By the models that thought, not the current one, since the user may switch back.
        bound = any(entry.binds_thinking for entry in sent)
        usage = next((entry.usage for entry in reversed(recent) if entry.usage), None)
        messages = list(filter(None, map(self._message_of, sent)))
        return Context.of(messages, Traits(Thinking.DROP_LATER if bound else Thinking.KEEP), usage)

    def _walk(self) -> list[Entry]:
        path: list[Entry] = []
        entry = self._leaf
        while entry:
            path.append(entry)
            if len(path) > len(self.entries):
                raise self.log.error(entry.place.line, "is its own ancestor")
            entry = self.entries.get(entry.parent) if entry.parent else None
        if path and path[-1].parent:
            self.notice = broken_chain(path[-1].place)
        return path[::-1]

    def _feed(self, record: Record, place: Place) -> None:
        if not self.records:
            self._begin(record)
            return
        if record["type"] == "session":  # pi writes a second header into a file that it found empty.
            return
        if self._linked:
            identity, parent = string(record["id"]), record["parentId"] and string(record["parentId"])
        else:  # Version 1 is a plain list, whose entries go by their index.
            identity, parent = str(self.records), self._leaf.id if self._leaf else None
        stamp = self._stamp(record)
        entry = Entry(identity, parent, stamp.key if stamp and stamp.key else identity, place, stamp)
        match record["type"]:
            case "compaction":
                entry.first_kept = str(record.get("firstKeptEntryId", record.get("firstKeptEntryIndex")))
                self._messages.clear()  # What stays in the context is read again from its place.
            case "session_info":
                self.title = string(record.get("name") or self.title)
            case "message":
                self._note(entry, record["message"])
        if message := _message(record, entry.key, stamp):
            self._name_after(message)
        self._leaf = self.entries[identity] = entry
        self._messages[identity] = message
        self._places.setdefault(entry.key, []).append(place)

    def _begin(self, header: Record) -> None:
        self.session_id, self.cwd = string(header["id"]), string(header.get("cwd", ""))
        version = header.get("version", 1)
        self._linked = version > 1
        if version > VERSION:
            raise LogError(
                f"This session is in pi's format version {version}, which is too new; upgrade shake."
            )
        if version < VERSION:
            self.read_only = (
                f"This session is in pi's old format version {version}, which shake only inspects; "
                "open it once in a current pi, which upgrades it."
            )

    def _note(self, entry: Entry, message: Record) -> None:
        role = message["role"]
        self.in_turn = role in ("user", "toolResult") or message.get("stopReason") == "toolUse"
        if is_sent_reply(message):
            anthropic_api = message.get("api") == "anthropic-messages"
            entry.binds_thinking = (
                binding_of(string(message.get("model", "")), anthropic_api=anthropic_api) is Binding.REJECTED
            )
            entry.usage = sum([message.get("usage", {}).get(name, 0) for name in USAGE_COUNTS])

    def _message_of(self, entry: Entry) -> Message | None:
        if entry.id not in self._messages:
            record = entry.place.fetch()
            self._messages[entry.id] = _message(record, entry.key, entry.stamp)
        return self._messages[entry.id]


def _message(record: Record, key: str, stamp: Stamp | None) -> Message | None:
    if (message := message_of(record, key)) and stamp and stamp.withheld:
        message = replace(message, parts=(*message.parts, Part(PartKind.WITHHELD, "", key, ())))
    return message and stamped(message, stamp)
