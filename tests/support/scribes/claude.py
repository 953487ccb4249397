import base64
import re

from tests.support.scribes.scribe import TIME, Scribe
from tests.support.story import Call, Say, Think


class ClaudeScribe(Scribe):
    name = "claude-code"
    shell = ("Bash", "command")

    def _location(self):
        return f"projects/{re.sub(r'[^A-Za-z0-9]', '-', self.cwd)}/{self.id}.jsonl"

    def _begin(self):
        self._leaf = None
        self._pending.append({"type": "mode", "mode": "normal", "sessionId": self.id})

    def _catch_up(self, transcript):
        self._leaf = transcript.chain[-1].uuid

    def row(self, kind, parent, **fields):
        self._leaf = self.uuid()
        envelope = {
            "userType": "external",
            "cwd": self.cwd,
            "sessionId": self.id,
            "version": "2.1.358",
            "gitBranch": "main",
        }
        self._pending.append(
            {
                "parentUuid": parent,
                "isSidechain": False,
                "type": kind,
                **fields,
                "uuid": self._leaf,
                "timestamp": TIME,
                **envelope,
            }
        )
        return self._leaf

    def _turn(self, prompt, replies):
        self.row("user", self._leaf, message={"role": "user", "content": prompt})
        for reply in replies:
            ids, rows = self._calls(reply), []
            usage = {
                "input_tokens": 4,
                "cache_creation_input_tokens": 100,
                "cache_read_input_tokens": self.usage,
                "output_tokens": 20,
            }
            message = {
                "id": f"msg_{self.uuid()[-12:]}",
                "type": "message",
                "role": "assistant",
                "model": "claude-opus-5-6",
            }
            for act in reply:
                match act:
                    case Think(text):
                        block = {"type": "thinking", "thinking": text, "signature": self.seal(text)}
                    case Say(text):
                        block = {"type": "text", "text": text}
                    case Call(tool, arguments):
                        block = {"type": "tool_use", "id": ids[id(act)], "name": tool, "input": arguments}
                content = {
                    "content": [block],
                    "stop_reason": "tool_use" if ids else "end_turn",
                    "usage": usage,
                }
                rows.append(self.row("assistant", self._leaf, message=message | content))
            for act, row in zip(reply, rows, strict=True):
                if isinstance(act, Call):
                    self._result(act, ids[id(act)], row)
        self._pending.append(
            {"type": "last-prompt", "lastPrompt": prompt, "leafUuid": self._leaf, "sessionId": self.id}
        )

    def _result(self, act, call, row):
        content, again = act.output, {"stdout": act.output, "stderr": "", "interrupted": False}
        if isinstance(content, bytes):
            source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(content).decode()}
            content, again = (
                [{"type": "image", "source": source}],
                {"type": "image", "file": {"base64": source["data"]}},
            )
        block = {"tool_use_id": call, "type": "tool_result", "content": content, "is_error": act.error}
        self.row(
            "user",
            row,
            message={"role": "user", "content": [block]},
            toolUseResult=again,
            sourceToolAssistantUUID=row,
        )

    def compact(self):
        self.play([])
        metadata = {"trigger": "auto", "preTokens": self.usage}
        boundary = self.row(
            "system", None, subtype="compact_boundary", logicalParentUuid=self._leaf, compactMetadata=metadata
        )
        self.row("user", boundary, message={"role": "user", "content": "A summary."}, isCompactSummary=True)
        self.flush()
