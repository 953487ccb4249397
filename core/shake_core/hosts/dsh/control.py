"""The two record kinds of the `dsh-shake` plugin, schema version 1. It rejects any extra key."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from shake_core.hosts.dsh import events
from shake_core.model.context import Message, PartKind
from shake_core.model.errors import LogError
from shake_core.model.fragments import Kind
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.model.request import Action, Request
from shake_core.model.settings import Settings
from shake_core.model.text import checksum, utf16_slice

SCHEMA_VERSION = 1
EXCERPT_MARKER = "[Historical assistant excerpt; removed text is available through shake_read.]\n"
REQUESTED, COMPLETED, CANCELLED = "Shake requested.", "Shake completed.", "Shake cancelled."


class Region(Struct, frozen=True, rename="camel"):
    event_seq: int
    message_id: str
    kind: Kind
    block_index: int
    start: int
    end: int
    checksum: str

    def text_in(self, message: Message | None) -> str | None:
        """The region's text, if this message has it."""
        parts = message.parts[self.block_index : self.block_index + 1] if message else ()
        if parts and parts[0].kind is PartKind.TEXT:
            return utf16_slice(parts[0].text, self.start, self.end)
        return None


class Operation(Struct, frozen=True, rename="camel"):
    operation_id: str
    session_id: str
    request_seq: int
    cutoff_seq: int
    policy: Settings
    regions: tuple[Region, ...]

    def as_request(self, messages: Mapping[int, Message]) -> Request:
        intact: dict[str, str] = {}
        for region in self.regions:
            message = messages.get(region.event_seq)
            if (
                message
                and message.key not in intact
                and checksum(region.text_in(message) or "") == region.checksum
            ):
                intact[message.key] = message.checksum()
        return Request(Action.SHAKE, self.policy, intact)

    def control_source(self, current: Record | None, result: Record | None) -> Record:
        return {
            "kind": events.CONTROL,
            "schemaVersion": SCHEMA_VERSION,
            "operationId": self.operation_id,
            "sessionId": self.session_id,
            "current": current,
            "lastResult": result,
        }

    def excerpt_source(self, original_seq: int, region_indexes: list[int]) -> Record:
        return {
            "kind": events.EXCERPT,
            "schemaVersion": SCHEMA_VERSION,
            "operationId": self.operation_id,
            "requestSeq": self.request_seq,
            "sessionId": self.session_id,
            "originalEventSeq": original_seq,
            "regionIndices": region_indexes,
        }

    def result(self, status: str, removed: int, skipped: int, saved: int) -> Record:
        return {
            "operationId": self.operation_id,
            "sessionId": self.session_id,
            "requestSeq": self.request_seq,
            "status": status,
            "removedRegions": removed,
            "skippedRegions": skipped,
            "estimatedTokensSaved": saved,
        }


def read_control(source: Record) -> tuple[Operation | None, bool]:
    """The operation that a control record is about, and whether that has yet to start."""
    if source["schemaVersion"] > SCHEMA_VERSION:
        raise LogError(tr("A newer dsh-shake has changed this session; upgrade shake to open it."))
    if source["current"] is None:
        return None, False
    operation = msgspec.convert(source["current"], Operation)
    return operation, (source["lastResult"] or {}).get("operationId") != operation.operation_id
