"""Reading a DSH log."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from shake_core.hosts.dsh import control, events
from shake_core.hosts.dsh.control import Operation
from shake_core.hosts.dsh.jobs import Jobs
from shake_core.hosts.dsh.regions import Regions
from shake_core.hosts.dsh.surface import Surface
from shake_core.hosts.dsh.vocabulary import EVENT_TYPES
from shake_core.hosts.transcript import Transcript, stamped
from shake_core.log.file import LogFile, Place
from shake_core.model.context import (
    Binding,
    Context,
    Flight,
    Mark,
    Message,
    Part,
    PartKind,
    Role,
    Thinking,
    Traits,
)
from shake_core.model.errors import LogError
from shake_core.model.language import tr
from shake_core.model.records import Record, string
from shake_core.model.text import one_line

VERSION = 4


class DshTranscript(Transcript):
    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self.version = VERSION
        self.next_seq = 0
        self.turns = 0
        self.compacting = False
        self.surface = Surface()
        self.open_operation: Operation | None = None
        """What the newest control record has as its current request."""
        self._messages: dict[int, Message] = {}
        """Those on the surface."""
        self._places: dict[int, Place] = {}
        self._calls: dict[str, Part] = {}
        """The latest call with each id."""
        self._answered: dict[int, Part | None] = {}
        """For each result on the surface, its call. Some providers use an id again."""
        self._regions = Regions(self.ledger)
        self._jobs = Jobs()
        self._model = ""
        self._windows: dict[str, int] = {}
        self._header_prompt = ""
        """Format v0 keeps the system prompt in the request's header."""
        self._usage: int | None = None
        self._rewrite_under_way = False
        self._has_gap = False

    def position(self, *, in_turn: bool) -> int:
        """The seq of the first control record, which follows our own `turn/start` if no turn is open."""
        return self.next_seq + (not in_turn)

    def versions(self, key: str) -> Iterator[Record]:
        if key.isdecimal() and (place := self._places.get(int(key))):
            yield place.fetch()

    def context(self) -> Context:
        messages = list(self._sent())
        bound = any(message.binding is Binding.REJECTED for message in messages)
        traits = Traits(
            Thinking.BLOCKS if bound else Thinking.KEEP,
            control.EXCERPT_MARKER,
            unfolds=False,
            silent_folds=True,
            edits_prompts=True,
        )
        window = self._windows.get(self._model)
        return Context.of(
            messages, traits, self._usage, model=self._model, window=window, epoch=self.epoch, cwd=self.cwd
        )

    def _sent(self) -> Iterator[Message]:
        if self._header_prompt:
            yield Message("", Role.SYSTEM, (Part(PartKind.TEXT, self._header_prompt, "", ()),))
        job_holders, newest = self._jobs.holders(), -1
        for seq in self.surface:
            message = self._messages[seq]
            # Only a replacement can stand before an older event, so that event's history has been edited.
            if seq > newest:
                newest = seq
            elif message.binding is not Binding.FREE:
                message = _voided(message)
            if seq in job_holders:
                message = replace(message, flight=Flight.JOB)
            if message.parts or message.role in (Role.USER, Role.TOOL):
                yield message

    def _feed(self, record: Record, place: Place) -> None:
        if not self.records:
            self._begin(record)
        elif self.version < VERSION or self._check_envelope(record, place):
            if "surfaceOp" in record:
                self._take_message(record, place)
            else:
                self._take_state(record["type"], record.get("data", {}))

    def _begin(self, header: Record) -> None:
        self.version = header["version"]
        self.session_id, self.cwd = string(header["id"]), string(header.get("cwd", ""))
        self.subagent = header.get("origin") == "subagent"
        if self.version > VERSION:
            raise LogError(
                tr(
                    "This session is in DSH format v{version}, which is too new; upgrade shake.",
                    version=self.version,
                )
            )
        if self.version < VERSION:
            self.read_only = self.read_only or tr(
                "This session is in DSH's old format v{version}, which shake only inspects; "
                "resume it once in DSH 0.2.1 or later, which upgrades it to v{current}.",
                version=self.version,
                current=VERSION,
            )

    def _check_envelope(self, event: Record, place: Place) -> bool:
        """Make the log read-only where DSH would refuse it, and tell whether the event can still be used."""
        seq = event["seq"]
        if type(seq) is not int or seq < 0:
            raise ValueError(f"seq {seq!r} is not an event's")
        if seq != self.next_seq:
            self._has_gap = True
            self.read_only = self.read_only or tr(
                "Line {line} has seq {seq} where DSH expects {expected}, so DSH cannot open this session; "
                "shake only inspects it, and removed text still reads back.",
                line=f"{place.line:,}",
                seq=seq,
                expected=self.next_seq,
            )
        self.next_seq = seq + 1
        if event["type"] not in EVENT_TYPES and not event.get("ignorable"):
            self.read_only = self.read_only or tr(
                "Line {line} is a {type} event, from a DSH newer than 0.2.1, so shake only inspects this "
                "session; upgrade shake to change it.",
                line=f"{place.line:,}",
                type=one_line(repr(event["type"]), 60),
            )
            return False
        return seq not in self._places

    def _take_state(self, kind: str, data: Record) -> None:
        if kind != "compaction/prune":  # One stands before each replacement of a rewrite.
            self._rewrite_under_way = False
        match kind:
            case "turn/start":
                self.in_turn = True
                self.turns += 1
            case "turn/end":
                self.in_turn = False
            case "job/registered":
                self._jobs.registered(data)
            case "job/settled":
                self._jobs.settled(data)
            case "compaction/start" | "compaction/end":
                self.compacting = kind == "compaction/start"
            case "session/end-seed":  # A new process has the session; nothing of the last one still runs.
                self.compacting, self._jobs = False, Jobs()
            case "session/title":
                self.title = string(data["title"])
            case "request/header":
                self._model = string(data["header"]["config"].get("model", ""))
                self._header_prompt = "" if self.version else string(data["header"].get("system", ""))
            case "model/selection":
                self._model = string(data["model"])
            case "request/context" if window := data.get("contextWindow"):
                self._windows[data.get("model", self._model)] = int(window)
            case "image/offload":
                self._rewriting()
                for target in data["targets"]:
                    self._offload(target["seq"], target["imageIndexes"])

    def _take_message(self, event: Record, place: Place) -> None:
        seq, message = event["seq"], self._message_of(event)
        if type(seq) is not int or seq < 0 or seq in self._places:
            raise ValueError(f"seq {seq!r} is not a new event's")
        if message.mark is Mark.CONTROL:
            self._take_control(event)
        if event["surfaceOp"] == "append":
            self._append(seq, message)
        else:
            message = self._replace(event, message)
        self._name_after(message)
        self._messages[seq], self._places[seq] = message, place

    def _message_of(self, event: Record) -> Message:
        if event["type"] == "tool/result":
            return events.result_of(event)
        if event["type"] == "assistant/message":
            return events.reply_of(event, self._model, self.epoch)
        return events.input_of(event)

    def _append(self, seq: int, message: Message) -> None:
        self.surface.append(seq)
        if message.role is Role.TOOL:
            self._answered[seq] = self._calls.get(message.call_id)
            self._jobs.answered(message.call_id, seq)
        elif message.role is Role.ASSISTANT:
            self._calls = {part.call_id: part for part in message.parts if part.kind is PartKind.CALL}
            if message.usage:
                self._usage = message.usage.input + message.usage.output

    def _replace(self, event: Record, message: Message) -> Message:
        seq, placement = event["seq"], event["surfaceOp"]
        start, end = ("startSeq", "endSeq") if "startSeq" in placement else ("start", "end")
        kind, source = events.source_kind(event), events.body_of(event).get("source", {})
        if kind != events.BLANK:
            self._begin_rewrite()
        if kind in (events.DIGEST, events.PROMPT):
            message = stamped(message, self._stamp(source))
        try:
            replaced = self.surface.replace(placement[start], placement[end], seq)
        except ValueError:
            if not self._has_gap:
                raise
            self.surface.append(seq)  # Its place was in the gap, but it may still name fragments.
            return message
        old, *_ = [self._messages.pop(node) for node in replaced]
        call, *_ = [self._answered.pop(node, None) for node in replaced]
        if message.role is Role.TOOL:
            self._answered[seq] = call
            self._jobs.moved(replaced[0], seq)
        if message.role is Role.TOOL or message.excerpt:
            return self._regions.settle(event, old, message, call)
        if kind == events.BLANK:
            self._regions.weigh(source.get("tokens", {}))
            if old.mark is Mark.DIGEST:  # A silent digest still has to be found by its refs.
                return replace(old, key=message.key)
        return message

    def _begin_rewrite(self) -> None:
        """A shake or a pruning is many events, but one rewrite."""
        if not self._rewrite_under_way:
            self._rewriting()
            self._rewrite_under_way = True

    def _take_control(self, event: Record) -> None:
        operation, unstarted = control.read_control(event["data"]["source"])
        if operation and operation.request_seq == event["seq"]:
            self._regions.announce(operation)
        # A fork inherits its parent's records, but not its request.
        self.open_operation = operation if operation and operation.session_id == self.session_id else None
        self.left_request = None
        if self.open_operation and unstarted:
            self.left_request = self.open_operation.as_request(self._messages)

    def _offload(self, seq: int, indexes: list[int]) -> None:
        """DSH no longer sends these images. A replacement made from the event would bring them back."""
        if message := self._messages.get(seq):
            images = [part for part in message.parts if part.kind in (PartKind.IMAGE, PartKind.WITHHELD)]
            gone = [images[index] for index in indexes]
            parts = tuple(
                replace(part, kind=PartKind.WITHHELD) if part in gone else part for part in message.parts
            )
            self._messages[seq] = replace(message, parts=parts, editable=False)


def _voided(reply: Message) -> Message:
    """A reply whose thinking the provider already ignores, so that a further edit loses nothing."""
    return replace(reply, binding=Binding.FREE, parts=tuple(replace(part, sealed=0) for part in reply.parts))
