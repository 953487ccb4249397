"""The request behind each reply: its model, its usage, and whether its reasoning still holds."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from shake_core.hosts.transcript import milliseconds
from shake_core.model.context import Binding, Message, PartKind, Role
from shake_core.model.families import binding_of
from shake_core.model.records import Record, string
from shake_core.model.usage import Usage


class Replies:
    def __init__(self) -> None:
        self.model = ""
        self._bindings: dict[str, Binding] = {}
        self._usages: dict[str, Usage] = {}
        self._written_after: dict[str, int] = {}
        """For bound reasoning, a fingerprint of the history that the model had been sent."""
        self._history = 0
        self._in_reply = False
        self._unmetered = ""
        """The first item of the newest reply, until its usage is known."""
        self._early: Usage | None = None
        """Old versions log the usage before the reply."""
        self._has_usage_records = False
        self._total: object = None

    def follow(self, message: Message) -> None:
        """Take an item that is new to the thread."""
        is_reply = message.role is Role.ASSISTANT
        if is_reply and not self._in_reply:
            self._unmetered = message.key
            if early := self._early:
                self._meter(early)
        elif message.role is Role.USER:
            self._unmetered, self._early = "", None
        if is_reply and (binding := binding_of(self.model, anthropic_api=False)) is not Binding.FREE:
            self._bindings[message.key] = binding
            self._written_after[message.key] = self._history
        self._in_reply = is_reply
        self.carry(message)

    def carry(self, message: Message) -> None:
        """Take an item that the thread has had before."""
        self._history = _fingerprint(self._history, message)

    def rewrite(self, history: Iterable[Message]) -> None:
        self._history, self._in_reply, self._unmetered, self._early = 0, False, "", None
        for message in history:
            self.carry(message)

    def note_usage_record(self, record: Record, epoch: int) -> None:
        self._has_usage_records = True
        payload = record["payload"]
        if self._unmetered:  # Otherwise the request was a compaction's.
            self._meter(_usage(payload["usage"], payload.get("model") or self.model, record, epoch))

    def note_token_count(self, record: Record, epoch: int) -> None:
        """Older versions have only these. They repeat them, and those that shake writes have no input."""
        info = record["payload"]["info"]
        total, self._total = self._total, info.get("total_token_usage")
        counts = info["last_token_usage"]
        if not self._has_usage_records and counts.get("input_tokens") and total != (self._total or ()):
            self._meter(_usage(counts, self.model, record, epoch))

    def _meter(self, usage: Usage) -> None:
        if self._unmetered:
            self._usages[self._unmetered] = usage
        self._unmetered, self._early = "", None if self._unmetered else usage

    def described(self, history: Iterable[Message]) -> Iterator[Message]:
        """Each message with its usage and its binding. Reasoning that an edit has voided binds nothing."""
        before = 0
        for stored in history:
            message = stored
            if usage := self._usages.get(message.key):
                message = replace(message, usage=usage)
            if self._bindings:
                if binding := self._bindings.get(message.key):
                    intact = self._written_after[message.key] == before
                    message = replace(message, binding=binding) if intact else _voided(message)
                before = _fingerprint(before, stored)
            yield message


def _fingerprint(before: int, message: Message) -> int:
    """Every edit changes the refs that stand in a message, and its undo changes them back."""
    return hash((before, message.key, message.refs))


def _voided(message: Message) -> Message:
    parts = (replace(part, sealed=0) if part.kind is PartKind.THINKING else part for part in message.parts)
    return replace(message, parts=tuple(parts))


def _usage(counts: Record, model: str, record: Record, epoch: int) -> Usage:
    return Usage(
        string(model),
        milliseconds(record.get("timestamp")),
        int(counts["input_tokens"]),
        int(counts.get("output_tokens", 0)),
        epoch,
        int(counts.get("cached_input_tokens", 0)),
        int(counts.get("cache_write_input_tokens", 0)),
        int(counts["reasoning_output_tokens"]) if "reasoning_output_tokens" in counts else None,
    )
