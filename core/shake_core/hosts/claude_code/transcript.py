"""Reading a Claude Code log: from its rows to the messages that it would send."""

import re
from collections.abc import Iterator
from pathlib import Path
from sys import intern

from msgspec.structs import replace

from shake_core.hosts.claude_code.rows import messages_of
from shake_core.hosts.claude_code.tree import Row, Tree
from shake_core.hosts.transcript import Transcript, broken_chain, joined, stamped
from shake_core.log.file import LogFile, Place
from shake_core.model.context import Binding, Context, Mark, Message, PartKind, Role, Thinking, Traits
from shake_core.model.families import binding_of
from shake_core.model.fragments import STAMP_KEY, Stamp
from shake_core.model.records import Record, string

THINKING_STRIPPED = "thinking_stripped"
INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}


class ClaudeTranscript(Transcript):
    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self._model = ""
        self.tree = Tree()
        self.rows = self.tree.rows
        self.last_prompt: Record = {}
        self.chain: list[Row] = []
        """From the root to the leaf, as of the last `context()`."""
        self._replies: dict[str, list[str]] = {}
        self._results: dict[str | None, list[str]] = {}
        self._progress: dict[str, str | None] = {}
        self._messages: dict[str, tuple[Message, ...]] = {}
        self._sidechain: bool | None = None
        self._named_by_user = False
        # Claude Code resumes by file name, and a resumed log may start with rows of another id.
        self._id_is_known = bool(_UUID.fullmatch(log.path.stem))
        self.session_id = log.path.stem

    def versions(self, key: str) -> Iterator[Record]:
        row = self.rows.get(key)
        while row:
            yield row.place.fetch()
            row = row.earlier

    def _feed(self, record: Record, place: Place) -> None:
        stamp = self._stamp(record) if STAMP_KEY in record else None
        kind = record["type"]
        if "parentUuid" not in record or "uuid" not in record:
            self._note(record, kind)
            return
        uuid, parent = string(record["uuid"]), record["parentUuid"]
        parent = self._progress.get(parent, parent)
        if kind == "progress":  # Old versions chained these in; Claude Code links across them.
            self._progress[uuid] = parent
            return
        if self._sidechain is None:
            self._begin(record)
        if bool(record.get("isSidechain")) != self._sidechain:
            return
        messages = messages_of(record)
        if stamp:
            messages = _stamped(messages, stamp)
        reply = ""
        if kind == "assistant":
            reply = string(record["message"].get("id") or uuid)
            _enlist(self._replies.setdefault(reply, []), uuid)
            if (model := string(record["message"].get("model", ""))) != "<synthetic>":
                self._model = model
        elif messages and messages[0].role is Role.TOOL:
            kind = "result"
            _enlist(self._results.setdefault(parent, []), uuid)
        elif kind == "attachment" and record["attachment"]["type"] == THINKING_STRIPPED:
            kind = THINKING_STRIPPED
        elif record.get("subtype") == "compact_boundary":
            self._compact(place, record.get("compactMetadata") or {})
        elif messages:
            self._name_after(messages[0])
        earlier = self.rows.get(uuid)
        self.tree.add(Row(uuid, parent, intern(kind), reply, place, earlier))
        self._messages[uuid] = messages
        if earlier is None and not self._id_is_known:
            self.session_id = string(record.get("sessionId", self.session_id))

    def _begin(self, record: Record) -> None:
        self.cwd, self._sidechain = string(record.get("cwd", "")), bool(record.get("isSidechain"))
        if self._sidechain:
            self.read_only = "This is a subagent's log, which shake only inspects."

    def _note(self, record: Record, kind: str) -> None:
        if kind == "last-prompt":
            leaf, explicit = record.get("leafUuid"), record.get("explicit") is True
            if leaf or (explicit and "leafUuid" in record):
                self.last_prompt = record
                self.tree.point(self._progress.get(leaf, leaf) if leaf else None, explicit=explicit)
        elif kind in _TITLES and (kind == "custom-title" or not self._named_by_user):
            self.title = string(record.get(_TITLES[kind]) or self.title)
            self._named_by_user = kind == "custom-title"

    def _compact(self, boundary: Place, metadata: Record) -> None:
        self._messages.clear()  # What comes back into the context is read again from its place.
        anchor, uuids = "", []
        if kept := metadata.get("preservedMessages"):
            anchor, uuids = string(kept["anchorUuid"]), list(map(string, kept["uuids"]))
        elif kept := metadata.get("preservedSegment"):
            anchor, uuids = string(kept["anchorUuid"]), self.tree.segment(kept["headUuid"], kept["tailUuid"])
        self.tree.compact(boundary, anchor, uuids)

    def context(self) -> Context:
        chain = self.tree.chain()
        self.notice = ""
        if chain and chain[0].parent:
            self.notice = broken_chain(chain[0].place)
        self.chain = chain
        messages = self._assemble(chain, set(self.tree.preserved))
        bound = binding_of(self._model, anthropic_api=True) is Binding.REJECTED
        return Context.of(messages, Traits(Thinking.DROP_ALL if bound else Thinking.KEEP), self._usage(chain))

    def _assemble(self, chain: list[Row], pinned: set[str]) -> list[Message]:
        """`pinned` rows cannot be folded, because Claude Code would bring them back from its list."""
        messages: list[Message] = []
        replies: dict[str, str] = {}  # Of each row that was sent with a reply, that reply's key.
        unbroken = ""  # The reply whose rows the chain is in, with nothing else since it began.
        barrier = False
        stripped = 0
        chained = {row.uuid for row in chain}
        for row in chain:
            if row.uuid in replies:
                if replies[row.uuid] != unbroken:
                    pinned.add(replies[row.uuid])
                continue
            if row.kind == "assistant":
                added, notes = self._step(row, replies, chained)
                unbroken = added[0].key if added else ""
                for note in notes:
                    added += (said := self._messages_of(note))
                    if note.kind == THINKING_STRIPPED:
                        stripped = len(messages) + len(added)
                    if said or note.kind == THINKING_STRIPPED:
                        pinned.add(unbroken)  # It would leave with the step that it hangs off.
            else:
                added = list(self._messages_of(row))
                if added or row.kind != "system":
                    unbroken, barrier = "", not added
                if row.kind == THINKING_STRIPPED:
                    stripped = len(messages)
            if barrier and added:
                added[0], barrier = replace(added[0], barrier=True), False
            messages += added
        messages[:stripped] = map(_without_thinking, messages[:stripped])
        # A log that ends in a digest would look like an interrupted prompt, which Claude Code repairs.
        pinned.add(next((each.key for each in reversed(messages) if each.role is Role.ASSISTANT), ""))
        for index, message in enumerate(messages):
            if message.key in pinned:
                messages[index] = replace(message, foldable=False)
        return messages

    def _step(
        self, reached: Row, replies: dict[str, str], chained: set[str]
    ) -> tuple[list[Message], list[Row]]:
        """A whole reply with its results, and the attachments that Claude Code sends with them.

        Parallel results hang off their own calls, away from the chain, and so does what hooks add to a call.
        """
        rows = self.rows
        members = [rows[uuid] for uuid in self._replies[reached.reply] if rows[uuid].reply == reached.reply]
        results = [
            rows[uuid]
            for member in members
            for uuid in self._results.get(member.uuid, ())
            if rows[uuid].kind == "result" and rows[uuid].parent == member.uuid and uuid not in replies
        ]
        if len(results) > 1:
            results.sort(key=lambda row: row.first_line)
        blocks = [message for member in members for message in self._messages_of(member)]
        messages, key = ([joined(blocks)], blocks[0].key) if blocks else ([], "")
        for row in results:
            messages += self._messages_of(row)
        notes: list[Row] = []
        for row in members + results:
            replies[row.uuid] = key
            if results:
                notes += self.tree.trailing(row, chained)
        return messages, notes

    def _messages_of(self, row: Row) -> tuple[Message, ...]:
        if (messages := self._messages.get(row.uuid)) is None:
            record = row.place.fetch()
            messages = self._messages[row.uuid] = _stamped(messages_of(record), Stamp.on(record))
        return messages

    def newest_reply(self, chain: list[Row]) -> Iterator[Record]:
        """The rows of the last reply on this chain that has a usage figure."""
        for row in reversed(chain):
            if row.kind == "assistant" and input_tokens(row.place.fetch()):
                rows = (self.rows[uuid] for uuid in self._replies[row.reply])
                yield from (each.place.fetch() for each in rows if each.reply == row.reply)
                return

    def _usage(self, chain: list[Row]) -> int | None:
        return max(map(input_tokens, self.newest_reply(chain)), default=None)


def input_tokens(row: Record) -> int:
    usage = row["message"].get("usage")
    counts = [usage.get(name) for name in INPUT_COUNTS] if isinstance(usage, dict) else []
    return sum(count for count in counts if type(count) is int)


def _enlist(uuids: list[str], uuid: str) -> None:
    if uuid not in uuids:
        uuids.append(uuid)


def _stamped(messages: tuple[Message, ...], stamp: Stamp | None) -> tuple[Message, ...]:
    """A row may hold several results; the stamp concerns those that its fragments came from."""
    if stamp is None or len(messages) == 1:
        return tuple(stamped(message, stamp) for message in messages)
    owned = []
    for message in messages:
        paths = {part.path for part in message.parts}
        fragments = tuple(fragment for fragment in stamp.fragments if fragment.pieces[0].path in paths)
        own = replace(stamp, fragments=fragments)
        mark = Mark.SHAKEN if own.refs and fragments[-1].ref in own.refs else Mark.RESTORED
        owned.append(stamped(message, replace(own, mark=mark) if fragments else None))
    return tuple(owned)


def _without_thinking(message: Message) -> Message:
    if message.role is not Role.ASSISTANT:
        return message
    parts = (
        replace(part, kind=PartKind.WITHHELD, text="") if part.kind is PartKind.THINKING else part
        for part in message.parts
    )
    return replace(message, parts=tuple(parts))
