"""Reading a pi log: a tree of entries, in which a `context_edit` replaces the content of an earlier one."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path

from msgspec.structs import replace

from shake_core.hosts.pi import sending
from shake_core.hosts.pi.branch import Branch, Entry
from shake_core.hosts.pi.entries import (
    IN_ENTRY,
    IN_MESSAGE,
    as_stored,
    is_sent_reply,
    message_of,
    usage_of,
    with_content,
)
from shake_core.hosts.pi.preface import Note, Preface
from shake_core.hosts.transcript import Transcript, broken_chain, milliseconds, stamped
from shake_core.log.file import LogFile, Place
from shake_core.model.context import Binding, Context, Mark, Message, Part, PartKind, Role, Thinking, Traits
from shake_core.model.fragments import STAMP_KEY, Ledger, Stamp
from shake_core.model.language import tr
from shake_core.model.records import JsonPath, Record, as_text, put, string

VERSION = 3
DIGEST_CALL = {"name": "shake_find", "arguments": {"query": ""}}

_TRAITS = Traits(
    Thinking.DROP_LATER,
    digest_notes=(as_text(DIGEST_CALL["arguments"]),),
    digest_needs_result=True,
    silent_folds=True,
    edits_prompts=True,
)
_KNOWN_TYPES = {
    *("message", "custom_message", "compaction", "branch_summary", "context_edit"),
    *("model_change", "thinking_level_change", "usage", "custom", "label", "session_info"),
}


class PiTranscript(Transcript):
    skips_damage = True

    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self.entries: dict[str, Entry] = {}
        self.unknown_type = ""
        """The type of an entry that no pi known to shake writes."""
        self._last: Entry | None = None
        self._branch = Branch()
        self._followed = (self._branch, 0, 0)
        self._versions: dict[str, tuple[Entry, ...]] = {}
        """By key, each entry that has it and each edit of those, oldest first."""
        self._messages: dict[str, Message | None] = {}
        """By id, the message of each entry or edit that may be in the context. Others are read again."""
        self._notes: dict[str, Note] = {}
        """Those of the batch that is being read."""
        self._linked = True
        self._warmed = 0

    @staticmethod
    def mend(line: bytes) -> bytes:
        return line.decode(errors="replace").encode()

    @property
    def branch(self) -> Branch:
        """The one that pi is on: where a running pi says it is, or else that of the last line."""
        leaf = self.entries.get(self.live_leaf or "", self._last)
        self._branch = self._branch.leading_to(leaf, self.entries)
        return self._branch

    @property
    def ledger(self) -> Ledger:
        """What counts as removed depends on the branch."""
        branch = self.branch
        if (state := (branch, len(branch.stamps), len(self._ledger.fragments))) != self._followed:
            self._ledger.follow(branch.stamps)
            self._followed = state
        return self._ledger

    @ledger.setter
    def ledger(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def notices(self) -> list[str]:
        path = self.branch.path
        return [*super().notices, *(broken_chain(root.place) for root in path[:1] if root.parent)]

    def twin(self) -> "PiTranscript":
        """A running pi appends each batch under ids of its own, so a rehearsal cannot be carried on from."""
        twin = copy(self)
        twin._logs, twin._ledger, twin._branch = [], Ledger(), Branch()
        twin.log = twin._adopt(copy(self.log))
        twin.log.damaged = list(self.log.damaged)
        twin._ledger.enter(self._ledger.fragments.values())
        twin.entries, twin._messages, twin._notes = dict(self.entries), dict(self._messages), {}
        twin._versions = dict(self._versions)
        return twin

    def versions(self, key: str) -> Iterator[Record]:
        if key not in self._versions and key in self.entries:  # An entry with no message has one version.
            yield self.entries[key].place.fetch()
        entries = reversed(self._versions.get(key, ()))
        yield from (self.record_of(entry) for entry in entries if entry.stamp or not entry.omits)

    def current(self, key: str) -> Record:
        entry = self.entry_of(key)
        return self.record_of(self.branch.edits.get(entry.id, entry))

    def undo_obstacle(self, holder: Message) -> str:
        copied = self.entry_of(holder.key).stamp
        if copied and copied.mark is Mark.DIGEST and copied.refs == holder.refs:
            return tr(
                "An earlier shake release folded these steps by copying the branch, so they cannot be put "
                "back here; /tree in pi has the old branch"
            )
        return ""

    def entry_of(self, key: str) -> Entry:
        """The entry on the branch that has this key."""
        return self.branch.by_key[key]

    def record_of(self, entry: Entry) -> Record:
        """An entry's record. For an edit, its target's record with the edit's content and stamp."""
        if not entry.target:
            return entry.place.fetch()
        target = self.entries[entry.target]
        record, replacement = target.place.fetch(), entry.place.fetch()["replacement"]
        content = as_stored(replacement["content"], target.role or Role.SYSTEM) if replacement else []
        put(record, content_path(target), content)
        record.pop(STAMP_KEY, None)
        return record | {STAMP_KEY: entry.stamp.dump()} if entry.stamp else record

    def context(self) -> Context:
        branch = self.branch
        return Context.of(
            list(sending.with_missing_results(self._sent(branch))),
            _TRAITS,
            branch.usage,
            model=branch.model[1],
            epoch=self.epoch,
            cwd=self.cwd,
            warmed=self._warmed,
        )

    def _sent(self, branch: Branch) -> Iterator[Message]:
        model, edits = branch.model, branch.edits
        for entry in branch.shown:
            message = self._message_of(edits.get(entry.id, entry))
            if not message or not (message.parts or message.call_id):
                continue
            if entry.model and entry.model != model:
                message = message.for_another_model()
            if message.binding is Binding.DROPPED and entry.id in branch.outdated:
                message = sending.already_dropped(message)
            yield message

    def _message_of(self, entry: Entry) -> Message | None:
        if entry.id not in self._messages:
            self._messages[entry.id] = self._read_message(entry, entry.place.fetch())
        return self._messages[entry.id]

    def _read_message(self, entry: Entry, record: Record) -> Message | None:
        if not entry.target:
            message = message_of(record, entry.key)
            if message and entry.usage:
                message = replace(message, usage=entry.usage)
            return message and _marked(message, entry.stamp)
        target = self.entries[entry.target]
        original = self._messages.get(target.id) or self._read_message(target, target.place.fetch())
        if not (original and original.editable):  # pi ignores new content for a summary or a shell command.
            return original
        if entry.omits:  # A fold that sends nothing. Undo finds it by this message.
            silence = (Part(PartKind.WITHHELD, "", original.key, ()),)
            return stamped(Message(original.key, Role.SYSTEM, silence), entry.stamp)
        edited = with_content(original, record["replacement"]["content"], content_path(target))
        return _marked(replace(edited, mark=None, refs=(), carried=()), entry.stamp)

    def _feed(self, record: Record, place: Place) -> None:
        if not self.records:
            self._begin(record)
            return
        kind = string(record["type"])
        if kind == "session":  # pi writes a second header into a file that it found empty.
            return
        if self._linked:
            identity, parent = string(record["id"]), record.get("parentId") and string(record["parentId"])
        else:  # Version 1 is a plain list, whose entries go by their index.
            identity, parent = str(self.records), self._last.id if self._last else None
        entry = Entry(identity, parent, identity, kind, place)
        if STAMP_KEY in record:
            self._take_copy(entry, record)
        if kind == "context_edit":
            self._take_edit(entry, record)
        else:
            self._notes = {}
            self._take_entry(entry, record)
        if identity in self.entries:  # The last version of an id wins, wherever it stood.
            self._branch = Branch()
        self._last = self.entries[identity] = entry
        if place.drafted:  # A running pi moves on to what it appends.
            self.live_leaf = None

    def _begin(self, header: Record) -> None:
        self.session_id, self.cwd = string(header["id"]), string(header.get("cwd", ""))
        version = header.get("version", 1)
        self._linked = version > 1
        if version > VERSION:
            self.read_only = tr(
                "This session is in pi's format version {version}, which is too new for shake to write to; "
                "upgrade shake.",
                version=version,
            )
        elif version < VERSION:
            self.read_only = tr(
                "This session is in pi's old format version {version}, which shake only inspects; "
                "open it once in a current pi, which upgrades it.",
                version=version,
            )

    def _take_copy(self, entry: Entry, record: Record) -> None:
        """Format 1 shook a session by copying its branch. A copy's usage is shake's, not the provider's."""
        stamp = entry.stamp = Stamp.parse(record[STAMP_KEY])
        entry.key = stamp.key or entry.id
        if original := self.entries.get(entry.key):
            entry.usage = original.usage
        if self._last and entry.parent != self._last.id:
            self._rewriting()
        self._ledger.enter(stamp.carried + stamp.fragments)

    def _take_edit(self, entry: Entry, record: Record) -> None:
        if not (target := self.entries.get(string(record["targetId"]))):
            return
        entry.target, entry.omits = target.id, record["replacement"] is None
        entry.note = self._notes.pop(target.id, None)
        entry.stamp = entry.note.stamp if entry.note else None
        if not target.role:
            return
        message = self._read_message(entry, record) if entry.stamp or not entry.omits else None
        if not self._in_batch(entry):
            self._rewriting()
        self._messages.pop(self._versions[target.key][-1].id, None)
        self._versions[target.key] += (entry,)
        if message:
            self._messages[entry.id] = message

    def _in_batch(self, edit: Entry) -> bool:
        """Whether the history was already being rewritten by the entry before this edit."""
        parent = self.entries.get(edit.parent or "")
        return bool(parent and (parent.target or (parent.type == "custom" and parent.stamp)))

    def _take_entry(self, entry: Entry, record: Record) -> None:
        match entry.type:
            case "message":
                self._take_message(entry, record)
            case "compaction":
                entry.first_kept = str(record.get("firstKeptEntryId", record.get("firstKeptEntryIndex")))
                if not entry.stamp:
                    self._rewriting()
                self._messages.clear()
            case "model_change":
                entry.model = _model(record, "modelId")
            case "usage" if record.get("kind") == "cache_warm":
                self._warmed = milliseconds(record.get("timestamp"))
            case "session_info":
                self.title = string(record.get("name") or self.title)
            case "custom" if preface := Preface.on(record):
                self._take_preface(entry, preface)
            case unknown if unknown not in _KNOWN_TYPES:
                self.unknown_type = unknown
        if message := self._read_message(entry, record):
            entry.role, entry.binding = message.role, message.binding
            self._name_after(message)
            self._messages[entry.id] = message
            self._versions[entry.key] = (*self._versions.get(entry.key, ()), entry)

    def _take_message(self, entry: Entry, record: Record) -> None:
        message = record["message"]
        role, ending = message["role"], message.get("stopReason")
        if role == "assistant":
            entry.model, entry.failed = _model(message, "model"), ending == "error"
            if is_sent_reply(message) and not entry.stamp:
                entry.usage = usage_of(record, self.epoch)
        if role in ("user", "assistant", "toolResult"):
            self.in_turn = role != "assistant" or ending == "toolUse"

    def _take_preface(self, entry: Entry, preface: Preface) -> None:
        self._rewriting()
        entry.stamp, self._notes = preface.stamp, dict(preface.notes)
        for stamp in (*(note.stamp for note in preface.notes.values()), preface.stamp):
            self._ledger.enter(stamp.carried + stamp.fragments)


def content_path(entry: Entry) -> JsonPath:
    return IN_ENTRY if entry.type == "custom_message" else IN_MESSAGE


def _model(record: Record, field: str) -> tuple[str, str]:
    return string(record.get("provider") or ""), string(record.get(field) or "")


def _marked(message: Message, stamp: Stamp | None) -> Message:
    if stamp and stamp.withheld:
        message = replace(message, parts=(*message.parts, Part(PartKind.WITHHELD, "", message.key, ())))
    return stamped(message, stamp)
