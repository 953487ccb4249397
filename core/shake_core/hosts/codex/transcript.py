"""Reading a Codex rollout: items append to the history, and a `compacted` record replaces it."""

from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import Path

from msgspec.structs import replace

from shake_core.hosts.codex.checkpoint import Label, entry_at, labelled
from shake_core.hosts.codex.copies import lost_stamps
from shake_core.hosts.codex.cutting import limit_of_model
from shake_core.hosts.codex.history import OWN_RECORD, History, Version, entry_of
from shake_core.hosts.codex.items import KNOWN_ITEMS, is_loaded
from shake_core.hosts.codex.jobs import Jobs
from shake_core.hosts.codex.outcomes import Outcomes
from shake_core.hosts.codex.replies import Replies
from shake_core.hosts.codex.rollouts import ContinuedLog, continued_log
from shake_core.hosts.transcript import Transcript, joined
from shake_core.hosts.versions import release
from shake_core.log.file import LogFile, Place
from shake_core.model.callbacks import Progress
from shake_core.model.context import Context, Flight, Mark, Message, Part, PartKind, Role, Traits
from shake_core.model.errors import LogError
from shake_core.model.fragments import STAMP_KEY, Fragment, Kind
from shake_core.model.language import tr
from shake_core.model.records import Record, string
from shake_core.model.text import one_line

KNOWN_RELEASE = (0, 177, 4)
DIGEST_ARGUMENTS = '{"query":""}'

_TRAITS = Traits(digest_notes=(DIGEST_ARGUMENTS,), silent_folds=True, edits_prompts=True)
_NEVER_SENT = {
    *("dynamic_tools_updated", "inter_agent_communication_metadata", "retained_context"),
    *("security_risk_score", "realtime_item"),
}
_MAX_FORK_DEPTH = 200


class CodexTranscript(Transcript):
    skips_damage = True

    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self.history = History()
        self.next_ordinal: int | None = None
        self.baseline: list[Place] = []
        """The records that say what the model has been told of its environment since the last compaction."""
        self.newest: dict[str, Place] = {}
        """The latest record of each kind that a shake draws on."""
        self._outcomes, self._jobs, self._replies = Outcomes(), Jobs(), Replies()
        self._versions_of_codex: list[str] = []
        self._unknown = ""
        """The type of a record that a newer Codex may send."""
        self._approximate = self._is_a_copy = False
        self._lost: dict[str, Record] | None = None
        self._usage: int | None = None
        self._window: int | None = None
        self._working_folder = ""

    def read(self, progress: Progress | None = None) -> None:
        if not self.records:
            self._inherit(self.log.path, 0)
        super().read(progress)
        self.read_only = self.notice = self._why_not_writable()

    def versions(self, key: str) -> Iterator[Record]:
        return self.history.versions(key)

    def as_sent(self, fragment: Fragment, text: str) -> str:
        """Format 1 removed a long output whole, of which Codex had sent only the two ends."""
        piece = fragment.pieces[0]
        if fragment.kind is not Kind.TOOL_TEXT or piece.span or len(fragment.pieces) > 1:
            return text
        return self.history.cut_as_first_sent(piece.record, piece.path, text)

    def context(self) -> Context:
        holders = self._jobs.holders
        items = [
            replace(item, flight=Flight.JOB) if item.key in holders else item
            for item in map(self._outcomes.judged, self._replies.described(self.history))
        ]
        return Context.of(
            list(_messages(_without_orphans(items))),
            _TRAITS,
            self._usage,
            model=self._replies.model,
            window=self._window,
            epoch=self.epoch,
            cwd=self._working_folder or self.cwd,
        )

    def _why_not_writable(self) -> str:
        if self._approximate:
            return tr(
                "This thread has a compaction or rollback from an old Codex, which shake can only "
                "approximate; run /compact on it in a current Codex first."
            )
        version = max(self._versions_of_codex, key=release, default="")
        if self._unknown and release(version) > KNOWN_RELEASE:
            return tr(
                "Codex {version} wrote a record of type {kind}, which shake does not know, so it will not "
                "write to this session; upgrade shake.",
                version=one_line(version, 40),
                kind=one_line(self._unknown, 60),
            )
        return ""

    def _inherit(self, path: Path, depth: int) -> None:
        """Forks and reverts copy nothing: their header names a prefix of another file."""
        header, _ = next(LogFile(path).read(), ({}, None))
        payload = header.get("payload")
        if not isinstance(payload, dict) or not isinstance(base := payload.get("history_base"), dict):
            return
        thread, end = str(base.get("thread_id")), base.get("end_ordinal_exclusive")
        parent = continued_log(path, thread, self.folder)
        if depth > _MAX_FORK_DEPTH or type(end) is not int or not parent:
            raise LogError(
                tr(
                    "{path} continues thread {thread}, whose log was not found; put it in the same folder.",
                    path=path,
                    thread=one_line(thread),
                )
            )
        self._inherit(parent, depth + 1)
        log = self._adopt(ContinuedLog(parent, self.folder))
        self.take(takewhile(lambda entry: entry[0].get("ordinal", 0) < end, log.read()))
        if (self.next_ordinal or 0) + len(log.damaged) < end:
            raise LogError(
                tr("{path} continues {parent}, which is shorter than it should be.", path=path, parent=parent)
            )

    def _feed(self, record: Record, place: Place) -> None:
        kind, payload = record["type"], record.get("payload", {})
        if "ordinal" in record:
            self.next_ordinal = record["ordinal"] + 1
        match kind:
            case "response_item" | "inter_agent_communication":
                self._append(entry_of(record), place)
            case "event_msg":
                self._note(record, place)
            case "token_usage_record":
                self.newest[kind] = place
                self._replies.note_usage_record(record, self.epoch)
            case "compacted":
                self._replace_history(payload, place)
            case "world_state":
                self.baseline = [place] if payload.get("full") else [*self.baseline, place]
            case "turn_context":
                self.newest[kind] = place
                self._use_settings(payload)
            case "session_meta":
                self._read_header(payload, place)
            case _ if kind not in _NEVER_SENT:
                self._unknown = string(kind)

    def _read_header(self, header: Record, place: Place) -> None:
        self._versions_of_codex.append(string(header.get("cli_version", "")))
        if place.log is self.log and not self.session_id:
            self.session_id, self.cwd = string(header["id"]), string(header.get("cwd", ""))
            self.subagent = "subagent" in header.get("source", "")
            self._is_a_copy = bool(header.get("forked_from_id")) and not header.get("history_base")
            self.in_turn = False

    def _new_key(self) -> str:
        """A record's number. Garbled lines count, so that a key outlives damage to an earlier line."""
        return str(self.records + sum(each.garbled for log in self._logs for each in log.damaged))

    def _append(self, entry: Record, place: Place) -> None:
        item, label = entry["payload"], entry.get(STAMP_KEY)
        if self._lost and not label:
            label = self._lost.get(self._new_key(), {}).get(STAMP_KEY)
        if not (label or is_loaded(entry)):
            if item["type"] not in KNOWN_ITEMS:
                self._unknown = string(item["type"])
            return
        message = self._add(self._new_key(), entry, label, place, OWN_RECORD)
        if label:  # shake wrote it again, behind a replacement history.
            self._replies.carry(message)
        else:
            self._replies.follow(message)
            self._outcomes.follow(item, message)
            self._jobs.follow(item, message)

    def _add(self, key: str, entry: Record, label: Label, place: Place, index: int | None) -> Message:
        stamp, copies = None, 0
        if isinstance(label, str):
            key = label
            if earlier := self.history.newest(key):
                stamp, copies = earlier.stamp, earlier.copies
        elif label and (stamp := self._stamp({STAMP_KEY: label})):
            key = stamp.key or key
            earlier = self.history.newest(key)
            copies = earlier.copies + 1 if earlier and earlier.stamp == stamp else 1
        message = self.history.add(key, entry, Version(place, index, stamp, copies))
        self._name_after(message)
        return message

    def _replace_history(self, payload: Record, place: Place) -> None:
        self._rewriting()
        # Codex forgets what it has told the model of its environment, unless records that follow say so
        # again.
        self.baseline = []
        self.newest.pop("turn_context", None)
        self.newest["compacted"] = place
        self._unknown, self._approximate = "", payload.get("replacement_history") is None
        key = self._new_key()
        if self._approximate:
            summary = Part(PartKind.TEXT, string(payload["message"]), key, ("payload", "message"))
            prompts = [message for message in self.history if message.role is Role.USER]
            self.history.keep_only([*prompts, Message(key, Role.SYSTEM, (summary,))])
        else:
            self._load(payload, key, place)
            if self._is_a_copy and not payload["message"] and STAMP_KEY not in payload:
                if self._lost is None:
                    self._lost = lost_stamps(self.log.path, self.folder)
                # It has been read without them too, as fragments taken from it may go by those keys.
                self._load(payload | self._lost.get(key, {}), key, place)
        self._replies.rewrite(self.history)

    def _load(self, compacted: Record, key: str, place: Place) -> None:
        self._stamp(compacted)
        self.history.keep_only([])
        for index, label in labelled(compacted):
            self._add(f"{key}.{index}", entry_at(compacted, index), label, place, index)

    def _use_settings(self, settings: Record) -> None:
        self._replies.model = string(settings.get("model") or self._replies.model)
        self._working_folder = string(settings.get("cwd") or self._working_folder)
        self.history.limit = limit_of_model(self._replies.model)

    def _note(self, record: Record, place: Place) -> None:
        event = record["payload"]
        match event["type"]:
            case "task_started":
                self.in_turn = True
                self._outcomes.end_turn()
                self._window = int(event.get("model_context_window") or 0) or self._window
            case "task_complete" | "turn_aborted":
                self.in_turn = False
            case "thread_settings_applied":
                self._use_settings(event["thread_settings"])
            case "token_count" if info := event.get("info"):
                self.newest["token_count"] = place
                self._usage = int(info["last_token_usage"]["total_tokens"])
                self._window = int(info.get("model_context_window") or 0) or self._window
                self._replies.note_token_count(record, self.epoch)
            case "item_completed":
                self._outcomes.note(event["item"], event["item"].get("id", ""))
                self._jobs.note(event["item"])
            case "exec_command_end" | "patch_apply_end" | "mcp_tool_call_end":
                self._outcomes.note({**event.get("invocation", {}), **event}, event["call_id"])
                self._jobs.note(event)
            case "thread_rolled_back":
                self._roll_back(event["num_turns"])

    def _roll_back(self, turns: int) -> None:
        self._rewriting()
        self._approximate = True
        messages = list(self.history)
        prompts = [index for index, message in enumerate(messages) if message.role is Role.USER]
        if dropped := prompts[::-1][:turns]:
            self.history.keep_only(messages[: dropped[-1]])
        self._replies.rewrite(self.history)


def _messages(items: Iterable[Message]) -> Iterator[Message]:
    """Neighbouring items of the model's are one reply. The call that carries a digest is not the model's."""
    for is_reply, group in groupby(items, _is_the_models):
        neighbours = list(group)
        yield from [joined(neighbours)] if is_reply else neighbours


def _is_the_models(item: Message) -> bool:
    return item.role is Role.ASSISTANT and item.mark is not Mark.CONTROL


def _without_orphans(items: list[Message]) -> Iterator[Message]:
    """Codex leaves out a result that has no call."""
    calls = {item.parts[0].call_id for item in items if item.role is Role.ASSISTANT and item.parts}
    return (item for item in items if item.role is not Role.TOOL or item.call_id in calls)
