"""Writing the demo's story down as DSH would."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from shake_core import Count

Record = dict[str, Any]

_OVERHEAD_TOKENS = 3100
"""Stands for the tool definitions, which a provider counts and shake does not."""
_MODEL = {"provider": "anthropic", "model": "claude-sonnet-4-5"}
_WINDOW = 200_000
_STEP_SECONDS, _BREAK_SECONDS, _STORY_SECONDS = 25, 420, 3600


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Record
    result: str
    error: bool = False


@dataclass(frozen=True)
class Step:
    text: str = ""
    calls: Sequence[Call] = ()
    thinking: str = ""


Turn = tuple[str, Sequence[Step]]


def _lines(records: Sequence[Record]) -> bytes:
    return b"".join(msgspec.json.encode(record) + b"\n" for record in records)


class DemoLog:
    def __init__(self, path: Path, title: str, system_prompt: str, count: Count) -> None:
        self._path, self._title, self._system_prompt, self._count = path, title, system_prompt, count
        self._events: list[Record] = []
        self._seq = self._tokens = self._cached = 0
        self._time = int(time.time() - _STORY_SECONDS) * 1000
        self._said: list[str] = []
        header = {"type": "session", "version": 4, "id": "demo", "createdAt": self._time}
        path.parent.mkdir(parents=True)
        path.write_bytes(_lines([header | {"cwd": "/srv/uploader", "isSeeded": False, "delegationDepth": 0}]))

    def play(self, turns: Sequence[Turn], tokens: int = 0) -> None:
        """`tokens` is the size of the messages so far."""
        written = self._path.read_bytes()
        self._seq, self._events = written.count(b"\n") - 1, []
        self._tokens, self._cached = _OVERHEAD_TOKENS + tokens, 0
        self._said.clear()
        for turn, (prompt, steps) in enumerate(turns, written.count(b'"type":"turn/start"') + 1):
            self._wait(_BREAK_SECONDS * (turn > 1))
            self._add("turn/start", {"turn": turn})
            for number, step in enumerate(steps, 1):
                at = {"turn": turn, "step": number}
                self._add("step/start", at)
                if number == 1:
                    self._open(at, prompt)
                self._step(at, step)
                self._add("step/end", at)
            self._add("turn/end", {"turn": turn, "reason": {"kind": "completed"}})
        with self._path.open("ab") as file:
            file.write(_lines(self._events))

    def _open(self, at: Record, prompt: str) -> None:
        if at["turn"] == 1:
            system = self._message("system", self._system_prompt, {"kind": "system-prompt"})
            self._add("system/message", {**at, "message": system}, surfaceOp="append")
            self._add("request/header", {"header": {"config": _MODEL}, "reason": "initial"})
            self._add("request/context", {**_MODEL, "contextWindow": _WINDOW})
        seq = self._add("user/message", self._message("user", prompt, {"kind": "user"}), surfaceOp="append")
        if at["turn"] == 1:
            self._add(
                "session/title", {"title": self._title, "messageSeqs": [seq], "source": {"kind": "fallback"}}
            )

    def _step(self, at: Record, step: Step) -> None:
        self._wait(_STEP_SECONDS)
        sent = self._size()
        reply = self._message("assistant", step.text, {"kind": "model", **_MODEL})
        calls = [
            {
                "type": "tool-call",
                "id": f"call_{self._seq}_{n}",
                "name": call.tool,
                "arguments": json.dumps(call.arguments),
            }
            for n, call in enumerate(step.calls)
        ]
        thinking = [{"type": "reasoning", "text": step.thinking}] if step.thinking else []
        reply["content"] = [*thinking, *reply["content"], *calls]
        self._said += step.thinking, *(block["arguments"] for block in calls)
        usage = {
            "inputTokens": sent - self._cached,
            "cacheReadTokens": self._cached,
            "outputTokens": self._size() - sent,
        }
        self._cached = sent
        self._add(
            "assistant/message", {**at, "message": reply, "usage": usage, "stream": []}, surfaceOp="append"
        )
        for call, block in zip(step.calls, calls, strict=True):
            seq = self._add(
                "tool/call", {**at, "callId": block["id"], "name": call.tool, "arguments": block["arguments"]}
            )
            result = self._message("tool", call.result, {"kind": "tool", "callId": block["id"]})
            result |= {"toolCallId": block["id"], "isError": call.error}
            self._add("tool/result", {**at, "message": result}, sourceEventSeqs=[seq], surfaceOp="append")

    def _wait(self, seconds: int) -> None:
        """The story is a little longer than the time that it is given, so that it ends at this moment."""
        self._time = min(self._time + seconds * 1000, int(time.time()) * 1000)

    def _size(self) -> int:
        """Of a request with all that has been said."""
        self._tokens += sum(self._count(self._said))
        self._said.clear()
        return self._tokens

    def _message(self, role: str, text: str, source: Record) -> Record:
        self._said.append(text)
        content = [{"type": "text", "text": text}] if text else []
        return {"id": f"message-{self._seq}", "role": role, "content": content, "source": source}

    def _add(self, kind: str, data: Record, **placement: object) -> int:
        self._events.append({"type": kind, "seq": self._seq, "time": self._time, "data": data, **placement})
        self._seq += 1
        return self._seq - 1
