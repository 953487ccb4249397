"""The end of a rollout as the chat sees it: where its turn has stopped, and adding a line that is never
sent.
"""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from uuid import uuid4

from shake_core.hosts.codex.items import message_of
from shake_core.hosts.transcript import timestamp
from shake_core.model.context import Role
from shake_core.model.records import Record, encode_lines, parse

_MARKDOWN = re.compile(r"[\\`*_\[\]<>&$~|#]")


def awaits_reply(log: Path, turn: str) -> bool:
    """Whether this turn has begun, and has not come to its final answer."""
    for record in _backwards(log):
        payload = record["payload"]
        if payload.get("type") == "task_started" and payload.get("turn_id") == turn:
            break
        if record["type"] == "response_item" and (role := message_of(payload, "").role) is not Role.SYSTEM:
            is_answer = role is Role.ASSISTANT and payload["type"] == "message"
            return not is_answer or payload.get("phase") == "commentary"
    return False


def began_a_turn(log: Path, since: int) -> bool:
    """After this many bytes."""
    with log.open("rb") as file:
        file.seek(since)
        return b'"type":"task_started"' in file.read()


def add_line(log: Path, thread: str, text: str) -> None:
    """Append a turn of events only. Codex draws the chat from events, and its requests from other records."""
    last = next((record for record in islice(_backwards(log), 100) if "ordinal" in record), {})
    turn = str(uuid4())
    text = _MARKDOWN.sub(r"\\\g<0>", text)
    line: Record = {"type": "agent_message", "message": text}
    if "ordinal" in last:
        item = {"type": "AgentMessage", "id": f"shake-{turn}", "content": [{"type": "Text", "text": text}]}
        line = {"type": "item_completed", "thread_id": thread, "turn_id": turn, "item": item}
    events = [{"type": "task_started", "turn_id": turn}, line, {"type": "task_complete", "turn_id": turn}]
    records = [
        {
            "timestamp": timestamp(),
            **({"ordinal": last["ordinal"] + step} if "ordinal" in last else {}),
            "type": "event_msg",
            "payload": event,
        }
        for step, event in enumerate(events, 1)
    ]
    with log.open("r+b", buffering=0) as file:
        file.seek(-1, os.SEEK_END)
        file.write((b"" if file.read(1) == b"\n" else b"\n") + encode_lines(records))


def _backwards(log: Path) -> Iterator[Record]:
    with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = len(data)
        while end > 0:
            start = data.rfind(b"\n", 0, end - 1) + 1
            with suppress(ValueError):
                if isinstance(record := parse(data[start:end]), dict) and "payload" in record:
                    yield record
            end = start
