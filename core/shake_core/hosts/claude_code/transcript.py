"""Reading a Claude Code log: from its rows to the messages that it would send."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from sys import intern

from msgspec.structs import replace

from shake_core.hosts.claude_code.attachments import HOOK_REPORTS, REMINDERS
from shake_core.hosts.claude_code.branch import STAND_IN_REPLY, THINKING_STRIPPED, Branch
from shake_core.hosts.claude_code.digests import CALL_NOTES, takes_calls
from shake_core.hosts.claude_code.jobs import Jobs
from shake_core.hosts.claude_code.replies import Replies
from shake_core.hosts.claude_code.rows import SYNTHETIC, messages_of
from shake_core.hosts.claude_code.tree import Row, Tree
from shake_core.hosts.claude_code.usage import metered, provider_usage
from shake_core.hosts.claude_code.versions import CHAIN_TYPES, SIDE_TYPES, too_new
from shake_core.hosts.transcript import Transcript, broken_chain
from shake_core.log.file import LogFile, Place
from shake_core.model.context import Binding, Context, Message, Role, Thinking, Traits
from shake_core.model.families import binding_of
from shake_core.model.fragments import STAMP_KEY, Stamp
from shake_core.model.language import tr
from shake_core.model.records import Record, string
from shake_core.model.usage import Usage

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}


class ClaudeTranscript(Transcript):
    skips_damage = True

    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self.tree = Tree()
        self.rows = self.tree.rows
        self.last_prompt: Record = {}
        self.directories: set[str] = set()
        """Every folder that the session has been in."""
        self._replies = Replies(self.rows)
        self._jobs = Jobs()
        self._messages: dict[str, tuple[Message, ...]] = {}
        self._usages: dict[str, Usage] = {}
        self.model = ""
        """The one that wrote the newest reply."""
        self._replied_at = ""
        self._rows_by_model: dict[str, set[str]] = {}
        self._progress: dict[str, str | None] = {}
        self._version = ""
        self._unknown: set[str] = set()
        self._in_batch = False
        self._shaken_at = 0
        self._sidechain: bool | None = None
        self._named_by_user = False
        # Claude Code resumes by file name, and a resumed log may start with rows of another id.
        self._id_is_known = bool(_UUID.fullmatch(log.path.stem))
        self.session_id = log.path.stem

    @staticmethod
    def mend(line: bytes) -> bytes:
        return line.decode(errors="replace").encode()

    def versions(self, key: str) -> Iterator[Record]:
        row = self.rows.get(key)
        while row:
            yield row.place.fetch()
            row = row.earlier

    @property
    def chain(self) -> list[Row]:
        """From the root to the leaf. After a rewind, only the running host knows which that is."""
        chain = self.tree.chain()
        leaf = self.rows.get(self.live_leaf or "")
        return self.tree.chain(leaf.uuid) if leaf and not self._ends_at(chain, leaf) else chain

    @property
    def notices(self) -> list[str]:
        chain = self.chain
        return [*super().notices, *(broken_chain(row.place) for row in chain[:1] if row.parent)]

    def branch(self) -> Branch:
        return Branch(self.chain, self.tree, self._replies, self._messages_of)

    def context(self) -> Context:
        branch = self.branch()
        others = (rows for model, rows in self._rows_by_model.items() if model != self.model)
        messages = branch.sent(set[str]().union(*others), self._jobs.holders())
        bound = binding_of(self.model, anthropic_api=True) is Binding.REJECTED
        traits = Traits(
            Thinking.DROP_ALL if bound else Thinking.KEEP,
            digest_notes=CALL_NOTES if takes_calls(self.model) else (),
            digest_needs_reply=True,
            stand_in_reply=STAND_IN_REPLY,
            silent_folds=True,
            edits_prompts=True,
        )
        usage = max(map(metered, self.metered_reply(branch.chain)), default=None)
        return Context.of(messages, traits, usage, model=self.model, epoch=self.epoch, cwd=self.cwd)

    def metered_reply(self, chain: list[Row]) -> list[Record]:
        """The rows of the last reply on this chain that has a usage figure."""
        for row in reversed(chain):
            if row.kind == "assistant" and metered(row.place.fetch()):
                return [member.place.fetch() for member in self._replies.members(row)]
        return []

    def _ends_at(self, chain: list[Row], leaf: Row) -> bool:
        """Claude Code names the last message that it shows, and hidden ones of its own may follow that."""
        for row in reversed(chain):
            if row is leaf or (row.reply and row.reply == leaf.reply):
                return True
            if any(message.role is not Role.SYSTEM for message in self._messages_of(row)):
                return False
        return False

    def _messages_of(self, row: Row) -> tuple[Message, ...]:
        if (messages := self._messages.get(row.uuid)) is None:
            record = row.place.fetch()
            messages = messages_of(record, Stamp.on(record), self._usages.get(row.uuid))
            self._messages[row.uuid] = messages
        return messages

    def _feed(self, record: Record, place: Place) -> None:
        stamp = self._enter_batch(record) if STAMP_KEY in record else None
        kind = record["type"]
        if "parentUuid" not in record or "uuid" not in record:
            self._feed_side_row(record, kind)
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
        row = Row(uuid, parent, intern(kind), "", record.get("timestamp"), place, self.rows.get(uuid))
        if not row.earlier:
            self._see_envelope(record)
        if kind == "assistant":
            messages = self._feed_reply(row, record, stamp)
        else:
            messages = messages_of(record, stamp)
            self._classify(row, record, messages)
        self.tree.add(row)
        self._messages[uuid] = messages
        if row.is_message and not row.earlier and not self._in_batch:
            self.live_leaf = None  # A turn has begun since the host named it, and must not be cut off.

    def _feed_reply(self, row: Row, record: Record, stamp: Stamp | None) -> tuple[Message, ...]:
        reply_id = string(record["message"].get("id") or row.uuid)
        model = string(record["message"].get("model", ""))
        if not row.earlier and not self._replies.is_copy(reply_id):
            self._see_usage(row.uuid, record)
        messages = messages_of(record, stamp, self._usages.get(row.uuid))
        row.reply = self._replies.add_block(row.uuid, reply_id, messages)
        if model != SYNTHETIC:
            self._rows_by_model.setdefault(model, set()).add(row.uuid)
            # An undo in a fork writes old replies as new rows.
            if not row.earlier and (newest := str(row.timestamp)) >= self._replied_at:
                self.model, self._replied_at = model, newest
        return messages

    def _classify(self, row: Row, record: Record, messages: tuple[Message, ...]) -> None:
        attached = record["attachment"]["type"] if row.kind == "attachment" else None
        if messages and messages[0].role is Role.TOOL:
            row.kind = "result"
            row.parent = self._replies.add_result(row.uuid, row.parent, messages[0].call_id)
            if not row.earlier:
                self._jobs.see_result(row.uuid, record.get("toolUseResult"))
        elif attached in REMINDERS and messages:
            row.kind = "reminder"
        elif attached in HOOK_REPORTS and not messages:
            row.kind = "system"
        elif attached == THINKING_STRIPPED:
            row.kind = THINKING_STRIPPED
            if not row.earlier and STAMP_KEY not in record:
                self._rewriting()
        elif record.get("subtype") == "compact_boundary":
            if not row.earlier:
                self._compact(row.place, record.get("compactMetadata") or {})
        elif messages:
            self._name_after(messages[0])
            self._jobs.see_text(messages[0].text)
        elif row.kind not in CHAIN_TYPES:
            self._see_unknown(row.kind, chained=True)

    def _feed_side_row(self, record: Record, kind: str) -> None:
        if kind == "last-prompt":
            self._in_batch = False
            leaf, explicit = record.get("leafUuid"), record.get("explicit") is True
            if leaf or (explicit and "leafUuid" in record):
                self.tree.point(self._progress.get(leaf, leaf) if leaf else None, explicit=explicit)
                self.last_prompt = record
        elif kind in _TITLES and (kind == "custom-title" or not self._named_by_user):
            self.title = string(record.get(_TITLES[kind]) or self.title)
            self._named_by_user = kind == "custom-title"
        elif kind not in SIDE_TYPES:
            self._see_unknown(kind, chained=False)

    def _begin(self, record: Record) -> None:
        self.cwd, self._sidechain = string(record.get("cwd", "")), bool(record.get("isSidechain"))
        if self._sidechain:
            self.subagent = True
            self.read_only = tr("This is a subagent's log, which shake only inspects.")

    def _see_envelope(self, record: Record) -> None:
        self.directories.add(record.get("cwd", self.cwd))
        if not self._id_is_known:
            self.session_id = string(record.get("sessionId", self.session_id))
        if (version := record.get("version", self._version)) != self._version:
            waiting, self._version, self._unknown = self._unknown, string(version), set()
            for kind in waiting:
                self._see_unknown(kind, chained=False)

    def _see_unknown(self, kind: str, *, chained: bool) -> None:
        if not self._version:  # Only rows on the chain name the version, and the first has yet to come.
            self._unknown.add(kind)
        elif why := too_new(self._version, kind, chained=chained):
            self.read_only = why

    def _see_usage(self, uuid: str, record: Record) -> None:
        if usage := provider_usage(record, self.epoch):
            # A fork has the shaken rows in their old places, ahead of replies older than the shake.
            predates_shake = self._in_batch and usage.time < self._shaken_at
            self._usages[uuid] = replace(usage, epoch=self.epoch - 1) if predates_shake else usage

    def _enter_batch(self, record: Record) -> Stamp | None:
        """A batch is one rewrite, from its first stamped row to its closing pointer."""
        if not self._in_batch:
            self._rewriting()
            self._in_batch = True
        if (stamp := self._stamp(record)) and stamp.fragments:
            self._shaken_at = max(self._shaken_at, stamp.fragments[-1].time)
        return stamp

    def _compact(self, boundary: Place, metadata: Record) -> None:
        anchor = ""
        preserved: Iterable[str] = ()
        if kept := metadata.get("preservedMessages"):
            anchor, preserved = string(kept["anchorUuid"]), kept["uuids"]
        elif kept := metadata.get("preservedSegment"):
            anchor, preserved = (
                string(kept["anchorUuid"]),
                self.tree.segment(kept["headUuid"], kept["tailUuid"]),
            )
        uuids = list(map(string, preserved))
        self._rewriting()
        self._messages.clear()  # What comes back into the context is read again from its place.
        self._replies.compact(boundary.line)
        self.tree.compact(boundary, anchor, uuids)
