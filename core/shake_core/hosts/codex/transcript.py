"""Reading a Codex rollout: items append to the history, and a `compacted` record replaces it."""

import re
from collections.abc import Iterator
from glob import escape
from itertools import groupby, takewhile
from pathlib import Path

from msgspec import Struct

from shake_core.hosts.codex.items import message_of
from shake_core.hosts.codex.outcomes import Outcomes
from shake_core.hosts.transcript import Transcript, joined, stamped
from shake_core.log.file import LogFile, Place
from shake_core.model.callbacks import Progress
from shake_core.model.context import Context, Message, Part, PartKind, Role, Traits
from shake_core.model.errors import LogError
from shake_core.model.fragments import STAMP_KEY
from shake_core.model.records import Record, compact, parse_exactly, string

ROLLOUT_NAME = re.compile(
    r"rollout-.*?-(?P<thread>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:_.*)?\.jsonl"
)
ITEM_STAMPS = "shakeItems"
"""Codex drops unknown keys from items, so their stamps ride in a list beside the replacement history."""

_MAX_FORK_DEPTH = 200
_OLD_RECORD = (
    "This thread has a compaction or rollback from an old Codex, which shake can only approximate; "
    "run /compact on it in a current Codex first."
)


class _Version(Struct, gc=False):
    place: Place
    index: int | None
    """Its position in a replacement history."""
    earlier: "_Version | None"


class CodexTranscript(Transcript):
    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self.history: dict[str, Message | None] = {}
        """Every item by key, with its message unless it is never sent."""
        self.next_ordinal: int | None = None
        self.world_states: list[Place] = []
        self.newest: dict[str, Place] = {}
        """The latest record of each kind that a shake has to repeat."""
        self._versions: dict[str, _Version] = {}
        self._fetched: tuple[Place, Record] | None = None
        self._outcomes = Outcomes()
        self._usage: int | None = None
        self._approximate = False

    def read(self, progress: Progress | None = None) -> None:
        if not self.records:
            self._inherit(self.log.path, 0)
        super().read(progress)
        if self._approximate:
            self.read_only = self.notice = _OLD_RECORD

    def versions(self, key: str) -> Iterator[Record]:
        """Each as `{payload, metadata}` with its stamp. Items of one replacement history share one parse."""
        version = self._versions.get(key)
        while version:
            if version.index is None:
                yield version.place.fetch()
            else:
                if not self._fetched or self._fetched[0] is not version.place:
                    self._fetched = version.place, version.place.fetch()["payload"]
                yield parse_exactly(compact(_item_at(self._fetched[1], version.index)))
            version = version.earlier

    def context(self) -> Context:
        messages: list[Message] = []
        sent = filter(None, self.history.values())
        for is_reply, group in groupby(sent, lambda message: message.role is Role.ASSISTANT):
            items = [self._outcomes.judged(item) for item in group]
            messages += [joined(items)] if is_reply else items
        return Context.of(messages, Traits(), self._usage)

    def _inherit(self, path: Path, depth: int) -> None:
        """Forks and reverts copy nothing: their header names a prefix of another file."""
        header, _ = next(LogFile(path).read(), ({}, None))
        payload = header.get("payload")
        if not isinstance(payload, dict) or not isinstance(base := payload.get("history_base"), dict):
            return
        thread, end = str(base.get("thread_id")), base.get("end_ordinal_exclusive")
        pattern = f"rollout-*{escape(Path(thread).name)}.jsonl"
        places = (self.folder / "sessions", self.folder / "archived_sessions")
        found = (
            log
            for logs in (path.parent.glob(pattern), *(place.rglob(pattern) for place in places))
            for log in logs
        )
        if depth > _MAX_FORK_DEPTH or type(end) is not int or not (parent := next(found, None)):
            raise LogError(
                f"{path} continues thread {thread}, whose log was not found; put it in the same folder."
            )
        self._inherit(parent, depth + 1)
        self.take(takewhile(lambda entry: entry[0].get("ordinal", 0) < end, LogFile(parent).read()))
        if (self.next_ordinal or 0) < end:
            raise LogError(f"{path} continues {parent}, which is shorter than it should be.")

    def _feed(self, record: Record, place: Place) -> None:
        kind, payload = record["type"], record.get("payload", {})
        self.next_ordinal = record["ordinal"] + 1 if "ordinal" in record else None
        match kind:
            case "response_item":
                if message := self._add(str(self.records), record, place, None):
                    self._outcomes.follow(payload, message)
            case "event_msg":
                self._note(payload, place)
            case "compacted":
                self._replace_history(record, place)
            case "world_state":
                self.world_states = [place] if payload.get("full") else [*self.world_states, place]
            case "turn_context" | "token_usage_record":
                self.newest[kind] = place
            case "session_meta" if place.log is self.log and not self.session_id:
                self.session_id, self.cwd = string(payload["id"]), string(payload.get("cwd", ""))
                self.in_turn = False

    def _add(self, key: str, entry: Record, place: Place, index: int | None) -> Message | None:
        stamp = self._stamp(entry)
        key = stamp.key if stamp and stamp.key else key
        if message := message_of(entry["payload"], key):
            message = stamped(message, stamp)
            self._name_after(message)
        self.history[key] = message
        self._versions[key] = _Version(place, index, self._versions.get(key))
        return message

    def _replace_history(self, record: Record, place: Place) -> None:
        payload = record["payload"]
        self.newest["compacted"] = place
        self._stamp(payload)
        self._approximate = payload.get("replacement_history") is None
        if self._approximate:
            key = str(self.records)
            summary = Part(PartKind.TEXT, string(payload["message"]), key, ("payload", "message"))
            self.history = {
                name: item for name, item in self.history.items() if item and item.role is Role.USER
            }
            self.history[key] = Message(key, Role.SYSTEM, (summary,))
            return
        self.history = {}
        for index in range(len(payload["replacement_history"])):
            self._add(f"{self.records}.{index}", _item_at(payload, index), place, index)

    def _note(self, event: Record, place: Place) -> None:
        match event["type"]:
            case "task_started":
                self.in_turn = True
            case "task_complete" | "turn_aborted":
                self.in_turn = False
            case "token_count" if event.get("info"):
                self.newest["token_count"] = place
                self._usage = int(event["info"]["last_token_usage"]["total_tokens"])
            case "item_completed":
                self._outcomes.note(event["item"], event["item"].get("id", ""))
            case "exec_command_end" | "patch_apply_end" | "mcp_tool_call_end":
                self._outcomes.note({**event.get("invocation", {}), **event}, event["call_id"])
            case "thread_rolled_back":
                self._approximate = True
                prompts = [key for key, item in self.history.items() if item and item.role is Role.USER]
                for prompt in prompts[::-1][: event["num_turns"]]:
                    while self.history.popitem()[0] != prompt:
                        pass


def _item_at(compacted: Record, index: int) -> Record:
    entry = {"payload": compacted["replacement_history"][index]}
    if metadata := compacted.get("replacement_history_metadata"):
        entry["metadata"] = metadata[index]
    if stamps := compacted.get(ITEM_STAMPS):
        entry[STAMP_KEY] = stamps[index]
    return entry
