import json
from contextlib import contextmanager

import zstandard

from tests.support.scribes.scribe import MILLISECONDS, Scribe
from tests.support.story import Call, Say


class DshScribe(Scribe):
    name = "dsh"

    def _location(self):
        return f"sessions/--{self.cwd.strip('/').replace('/', '-')}--/{self.id}/session.v4.jsonl.zstd"

    def _pack(self, lines):
        return zstandard.ZstdCompressor(write_checksum=True).compress(lines)

    def _begin(self):
        self._seq = self._turns = 0
        self._surface = []
        header = {"type": "session", "version": 4, "id": self.id, "createdAt": MILLISECONDS, "cwd": self.cwd}
        self._pending.append(header | {"isSeeded": False, "delegationDepth": 0})

    def _catch_up(self, transcript):
        self._seq, self._turns, self._surface = (
            transcript.next_seq,
            transcript.turns,
            list(transcript.surface),
        )

    def event(self, kind, data, **placement):
        self._pending.append(
            {"type": kind, "seq": self._seq, "time": MILLISECONDS, "data": data, **placement}
        )
        self._surface += [self._seq] * ("surfaceOp" in placement)
        self._seq += 1
        return self._seq - 1

    def _message(self, role, content, source):
        content = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return {"role": role, "content": content, "source": source, "id": self.uuid()}

    def open_turn(self):
        self._turns += 1
        self.event("turn/start", {"turn": self._turns})

    @contextmanager
    def in_turn(self):
        self.play([]).open_turn()
        self.flush()
        yield
        self.event("turn/end", {"turn": self._turns, "reason": {"kind": "completed"}})
        self.flush()

    def _turn(self, prompt, replies):
        self.open_turn()
        for number, reply in enumerate(replies, 1):
            at = {"turn": self._turns, "step": number}
            self.event("step/start", at)
            if not self._surface:
                system = self._message("system", "You are a coding agent.", {"kind": "system-prompt"})
                self.event("system/message", {**at, "message": system}, surfaceOp="append")
            if number == 1:
                self.event(
                    "user/message", self._message("user", prompt, {"kind": "user"}), surfaceOp="append"
                )
            self._step(at, reply)
            self.event("step/end", at)
            self.flush()
        self.event("turn/end", {"turn": self._turns, "reason": {"kind": "completed"}})

    def _step(self, at, reply):
        ids = self._calls(reply)
        blocks = [
            {
                "type": "tool-call",
                "id": ids[id(act)],
                "name": act.tool,
                "arguments": json.dumps(act.arguments),
            }
            if isinstance(act, Call)
            else {"type": "text" if isinstance(act, Say) else "reasoning", "text": act.text}
            for act in reply
        ]
        source = {"kind": "model", "provider": "deepseek-official", "model": "deepseek-flash"}
        stream = [
            {
                "type": "chunk",
                "time": MILLISECONDS,
                "chunk": {"type": "block-end", "index": index, "block": block},
            }
            for index, block in enumerate(blocks)
        ]
        data = {**at, "message": self._message("assistant", blocks, source), "stream": stream}
        self.event(
            "assistant/message",
            data | {"usage": {"inputTokens": self.usage, "outputTokens": 20}},
            surfaceOp="append",
        )
        self.flush()
        for act, block in zip(reply, blocks, strict=True):
            if isinstance(act, Call):
                call = self.event(
                    "tool/call",
                    {**at, "callId": block["id"], "name": act.tool, "arguments": block["arguments"]},
                )
                image = [
                    {
                        "type": "image",
                        "attachment": {"attachmentId": "sha256:" + "0" * 64, "mediaType": "image/png"},
                    }
                ]
                content = image if isinstance(act.output, bytes) else act.output
                result = self._message("tool", content, {"kind": "tool", "callId": block["id"]})
                result |= {"toolCallId": block["id"], "isError": act.error}
                self.event(
                    "tool/result", {**at, "message": result}, sourceEventSeqs=[call], surfaceOp="append"
                )

    def compact(self):
        self.play([])
        gone, self._surface = self._surface[1:], self._surface[:1]
        summary = self._message("user", "A summary.", {"kind": "compact-checkpoint"})
        self.event(
            "user/message",
            summary,
            sourceEventSeqs=gone,
            surfaceOp={"op": "replace", "startSeq": gone[0], "endSeq": gone[-1]},
        )
        self.flush()
