"""Reading a Claude Code log: from its rows to the messages that it would send."""

import re
from collections.abc import Iterator
from pathlib import Path
from sys import intern

from msgspec.structs import replace

from shake_core.hosts.claude_code.jobs import Jobs
from shake_core.hosts.claude_code.rows import messages_of
from shake_core.hosts.claude_code.tree import Row, Tree
from shake_core.hosts.claude_code.usage import metered, provider_usage
from shake_core.hosts.transcript import Transcript, broken_chain, joined, stamped
from shake_core.log.file import LogFile, Place
from shake_core.model.context import Binding, Context, Flight, Mark, Message, PartKind, Role, Thinking, Traits
from shake_core.model.fragments import STAMP_KEY, Stamp
from shake_core.model.records import Record, string
from shake_core.model.usage import Usage

THINKING_STRIPPED = "thinking_stripped"

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONG_WINDOW = "[1m]"
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}


class ClaudeTranscript(Transcript):
    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self._model = ""
        self.tree = Tree()
        self.rows = self.tree.rows
        self.last_prompt: Record = {}
        self.chain: list[Row] = []
        self._window: int | None = None
        self._jobs = Jobs()
        self._usages: dict[str, Usage] = {}
        self._in_batch = False
        self._shaken_at = 0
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
        stamp = self._enter_batch(record) if STAMP_KEY in record else None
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
        earlier = self.rows.get(uuid)
        if kind == "assistant":
            self._see_usage(uuid, record, earlier)
        messages = messages_of(record, self._usages.get(uuid))
        if stamp:
            messages = _stamped(messages, stamp)
        reply = ""
        if kind == "assistant":
            reply = string(record["message"].get("id") or uuid)
            _enlist(self._replies.setdefault(reply, []), uuid)
            if not earlier and (model := string(record["message"].get("model", ""))) != "<synthetic>":
                self._model = model
        elif messages and messages[0].role is Role.TOOL:
            kind = "result"
            _enlist(self._results.setdefault(parent, []), uuid)
            if not earlier:
                self._jobs.see_result(uuid, record.get("toolUseResult"))
        elif kind == "attachment" and record["attachment"]["type"] == THINKING_STRIPPED:
            kind = THINKING_STRIPPED
            if not stamp and not earlier:
                self._rewriting()
        elif kind == "attachment" and record["attachment"]["type"] == "model":
            self._see_model(string(record["attachment"].get("identity", {}).get("modelId", "")))
        elif record.get("subtype") == "compact_boundary":
            self._compact(place, record.get("compactMetadata") or {})
        elif messages:
            self._name_after(messages[0])
            self._jobs.see_text(messages[0].text)
        self.tree.add(Row(uuid, parent, intern(kind), reply, place, earlier))
        self._messages[uuid] = messages
        if earlier is None and not self._id_is_known:
            self.session_id = string(record.get("sessionId", self.session_id))

    def _enter_batch(self, record: Record) -> Stamp | None:
        """A batch is one rewrite, from its first stamped row to its closing pointer."""
        if not self._in_batch:
            self._rewriting()
            self._in_batch = True
        if (stamp := self._stamp(record)) and stamp.fragments:
            self._shaken_at = max(self._shaken_at, stamp.fragments[-1].time)
        return stamp

    def _see_usage(self, uuid: str, record: Record, earlier: Row | None) -> None:
        if earlier and (self._in_batch or uuid in self._usages):
            return
        if usage := provider_usage(record, self.epoch):
            # A fork has the shaken rows in their old places, ahead of replies older than the shake.
            predates_shake = usage.time < self._shaken_at and self._in_batch
            self._usages[uuid] = replace(usage, epoch=self.epoch - 1) if predates_shake else usage

    def _see_model(self, name: str) -> None:
        self._model = name.removesuffix(_LONG_WINDOW) or self._model
        self._window = 1_000_000 if name.endswith(_LONG_WINDOW) else None

    def _begin(self, record: Record) -> None:
        self.cwd, self._sidechain = string(record.get("cwd", "")), bool(record.get("isSidechain"))
        if self._sidechain:
            self.read_only = "This is a subagent's log, which shake only inspects."

    def _note(self, record: Record, kind: str) -> None:
        if kind == "last-prompt":
            self._in_batch = False
            leaf, explicit = record.get("leafUuid"), record.get("explicit") is True
            if leaf or (explicit and "leafUuid" in record):
                self.last_prompt = record
                self.tree.point(self._progress.get(leaf, leaf) if leaf else None, explicit=explicit)
        elif kind in _TITLES and (kind == "custom-title" or not self._named_by_user):
            self.title = string(record.get(_TITLES[kind]) or self.title)
            self._named_by_user = kind == "custom-title"

    def _compact(self, boundary: Place, metadata: Record) -> None:
        self._rewriting()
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
        traits = Traits(Thinking.DROP_ALL if any(map(_has_bound_thinking, messages)) else Thinking.KEEP)
        facts = {"model": self._model, "window": self._window, "epoch": self.epoch, "cwd": self.cwd}
        return Context.of(messages, traits, self._usage(chain), **facts)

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
        running = self._jobs.holders()
        for index, message in enumerate(messages):
            if running and message.key.partition("#")[0] in running:
                message = messages[index] = replace(message, flight=Flight.JOB)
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
            messages = _stamped(messages_of(record, self._usages.get(row.uuid)), Stamp.on(record))
            self._messages[row.uuid] = messages
        return messages

    def newest_reply(self, chain: list[Row]) -> Iterator[Record]:
        """The rows of the last reply on this chain that has a usage figure."""
        for row in reversed(chain):
            if row.kind == "assistant" and metered(row.place.fetch()):
                rows = (self.rows[uuid] for uuid in self._replies[row.reply])
                yield from (each.place.fetch() for each in rows if each.reply == row.reply)
                return

    def _usage(self, chain: list[Row]) -> int | None:
        return max(map(metered, self.newest_reply(chain)), default=None)


def _has_bound_thinking(message: Message) -> bool:
    return message.binding is Binding.REJECTED and PartKind.THINKING in [part.kind for part in message.parts]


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
        replace(part, kind=PartKind.WITHHELD, text="", sealed=0) if part.kind is PartKind.THINKING else part
        for part in message.parts
    )
    return replace(message, parts=tuple(parts))
