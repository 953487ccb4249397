"""Reading a DSH log."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from shake_core.hosts.dsh import control
from shake_core.hosts.dsh.control import Operation
from shake_core.hosts.dsh.events import body_of, message_of
from shake_core.hosts.dsh.surface import Surface
from shake_core.hosts.transcript import Transcript, stamped
from shake_core.log.file import LogFile, Place
from shake_core.model.context import Binding, Context, Mark, Message, Part, PartKind, Role, Thinking, Traits
from shake_core.model.errors import LogError
from shake_core.model.families import binding_of
from shake_core.model.fragments import Fragment, Kind, Piece, make_ref, placeholder
from shake_core.model.records import Record, string
from shake_core.rules.blocks import find_blocks
from shake_core.rules.candidates import block_label
from shake_core.rules.tools import result_label

VERSION = 4


class DshTranscript(Transcript):
    def __init__(self, log: LogFile, folder: Path) -> None:
        super().__init__(log, folder)
        self._model = ""
        self.version = VERSION
        self.next_seq = 0
        self.turns = 0
        self.compacting = False
        self.surface = Surface()
        self.open_operation: Operation | None = None
        """What the newest control record has as its current request."""
        self._unstarted = False
        self._messages: dict[int, Message] = {}
        self._places: dict[int, Place] = {}
        self._callers: dict[str, int] = {}
        self._regions: dict[tuple[int, int], list[tuple[str, control.Region]]] = {}
        """By the seqs of their request and of their message, with their refs."""
        self._header_prompt = ""
        self._usage: int | None = None
        self._bound: set[int] = set()

    def position(self, *, in_turn: bool) -> int:
        """The seq of the first control record, which follows our own `turn/start` if no turn is open."""
        return self.next_seq + (not in_turn)

    def versions(self, key: str) -> Iterator[Record]:
        if key.isdecimal() and (place := self._places.get(int(key))):
            yield place.fetch()

    def context(self) -> Context:
        nodes = map(self._messages.__getitem__, self.surface)
        messages = [message for message in nodes if message.parts or message.role in (Role.USER, Role.TOOL)]
        if self._header_prompt:
            messages.insert(0, Message("", Role.SYSTEM, (Part(PartKind.TEXT, self._header_prompt, "", ()),)))
        operation = self.open_operation
        self.left_request = operation.as_request(self._messages) if operation and self._unstarted else None
        bound = any(seq in self._messages for seq in self._bound)
        traits = Traits(
            Thinking.BLOCKS if bound else Thinking.KEEP,
            control.EXCERPT_MARKER,
            (control.REQUESTED, control.COMPLETED),
            unfolds=False,
        )
        return Context.of(messages, traits, self._usage)

    def _feed(self, record: Record, place: Place) -> None:
        if not self.records:
            self._begin(record)
            return
        if self.version == VERSION and record["seq"] != self.next_seq:
            raise self.log.error(place.line, f"has seq {record['seq']!r} where DSH expects {self.next_seq}")
        self.next_seq += 1
        if "surfaceOp" in record:
            self._place(record, place)
            return
        match record["type"]:
            case "turn/start":
                self.in_turn = True
                self.turns += 1
            case "turn/end":
                self.in_turn = False
            case "compaction/start":
                self.compacting = True
            case "compaction/end" | "session/end-seed":
                self.compacting = False
            case "session/title":
                self.title = string(record["data"]["title"])
            case "request/header":
                header = record["data"]["header"]
                self._model = string(header["config"].get("model", ""))
                self._header_prompt = string(header.get("system", "")) if not self.version else ""
            case "image/offload":
                for target in record["data"]["targets"]:
                    self._offload(target["seq"], target["imageIndexes"])

    def _begin(self, header: Record) -> None:
        self.version = header["version"]
        self.session_id, self.cwd = string(header["id"]), string(header.get("cwd", ""))
        if self.version > VERSION:
            raise LogError(f"This session is in DSH format v{self.version}, which is too new; upgrade shake.")
        if self.version < VERSION and not self.read_only:
            self.read_only = (
                f"This session is in DSH's old format v{self.version}, which shake only inspects; "
                f"resume it once in DSH 0.2.1 or later, which upgrades it to v{VERSION}."
            )

    def _place(self, event: Record, place: Place) -> None:
        seq, placement, message = event["seq"], event["surfaceOp"], message_of(event)
        if type(seq) is not int or seq < 0 or seq in self._places:
            raise ValueError(f"seq {seq!r} is not a new event's")
        if placement == "append":
            self.surface.append(seq)
        else:
            start, end = ("startSeq", "endSeq") if "startSeq" in placement else ("start", "end")
            replaced = self.surface.replace(placement[start], placement[end], seq)
            gone = [self._messages.pop(node) for node in replaced]
            if message.role is Role.TOOL or message.excerpt:
                message = self._rewritten(event, replaced[0], gone[0], message)
        if message.role is Role.ASSISTANT:
            self._note_reply(event, message)
        elif message.mark is Mark.CONTROL:
            self._note_control(event)
        elif message.mark is Mark.DIGEST:
            message = stamped(message, self._stamp(body_of(event)["source"]))
        self._name_after(message)
        self._messages[seq], self._places[seq] = message, place

    def _note_reply(self, event: Record, message: Message) -> None:
        for part in message.parts:
            if part.kind is PartKind.CALL:
                self._callers[part.call_id] = event["seq"]
        if usage := event["data"].get("usage"):
            counts = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
            self._usage = sum([usage.get(name) or 0 for name in counts])
        response = (body_of(event).get("source", {}).get("replayState") or {}).get("response", {})
        model, anthropic_api = (
            string(response.get("model", self._model)),
            response.get("api") == "anthropic-messages",
        )
        # By the model that thought, not the current one, since the user may switch back.
        if binding_of(model, anthropic_api=anthropic_api) is Binding.REJECTED:
            self._bound.add(event["seq"])

    def _note_control(self, event: Record) -> None:
        operation, self._unstarted = control.read_control(event["data"]["source"])
        self.open_operation = operation if operation and operation.session_id == self.session_id else None
        if operation and operation.request_seq == event["seq"]:
            for index, region in enumerate(operation.regions):
                ref = make_ref(operation.operation_id, operation.request_seq, index)
                self._regions.setdefault((operation.request_seq, region.event_seq), []).append((ref, region))

    def _rewritten(self, event: Record, old_seq: int, old: Message, new: Message) -> Message:
        """A replacement can carry no stamp, so what it removed or put back is read from its text."""
        text = new.text
        request_seq = next(
            (seq for seq in event["sourceEventSeqs"] if seq != old_seq and type(seq) is int), -1
        )
        fragments = [
            Fragment(
                ref,
                region.kind,
                self._label(old, region.kind, removed),
                len(removed),
                region.checksum,
                (Piece(old.key, old.parts[region.block_index].path, span=(region.start, region.end)),),
                int(event["time"]),
            )
            for ref, region in self._regions.pop((request_seq, old_seq), ())
            if placeholder(ref) in text and (removed := region.text_in(old)) is not None
        ]
        restored = [ref for ref in old.refs if placeholder(ref) not in text]
        self.ledger.enter(fragments, restored)
        refs = (*(ref for ref in old.refs if ref not in restored), *(fragment.ref for fragment in fragments))
        mark = Mark.SHAKEN if fragments else Mark.RESTORED if restored else new.mark or old.mark
        return replace(new, mark=mark, refs=refs)

    def _label(self, message: Message, kind: Kind, text: str) -> str:
        if kind is not Kind.TOOL_TEXT:
            return next(map(block_label, find_blocks(text)), "block")
        caller = self._messages.get(self._callers.get(message.call_id, -1))
        calls = [part for part in caller.parts if part.call_id == message.call_id] if caller else []
        return result_label(calls[0] if calls else None)

    def _offload(self, seq: int, indexes: list[int]) -> None:
        """DSH no longer sends these images. A replacement made from the event would bring them back."""
        if message := self._messages.get(seq):
            images = [part for part in message.parts if part.kind in (PartKind.IMAGE, PartKind.WITHHELD)]
            gone = [images[index] for index in indexes]
            parts = tuple(
                replace(part, kind=PartKind.WITHHELD) if part in gone else part for part in message.parts
            )
            self._messages[seq] = replace(message, parts=parts, editable=False)
