import base64

from tests.support.scribes.scribe import MILLISECONDS, TIME, Scribe
from tests.support.story import Call, Say, Think


class PiScribe(Scribe):
    name = "pi"

    def _location(self):
        return (
            f"sessions/--{self.cwd.strip('/').replace('/', '-')}--/2027-01-02T09-00-00-000Z_{self.id}.jsonl"
        )

    def _begin(self):
        self._leaf = None
        self.route = {"api": "anthropic-messages", "provider": "loopback", "model": "claude-scripted"}
        self._pending.append(
            {"type": "session", "version": 3, "id": self.id, "timestamp": TIME, "cwd": self.cwd}
        )

    def _catch_up(self, transcript):
        self._leaf = transcript.branch.path[-1].id

    def entry(self, kind, /, **fields):
        parent, self._leaf = self._leaf, self.uuid()[:8]
        self._pending.append(
            {"type": kind, "id": self._leaf, "parentId": parent, "timestamp": TIME, **fields}
        )

    def add(self, kind, /, **fields):
        """Append one entry to the log as it is now, and return its id."""
        self.play([]).entry(kind, **fields)
        self.flush()
        return self._leaf

    def _turn(self, prompt, replies):
        self.entry(
            "message",
            message={
                "role": "user",
                "content": [{"type": "text", "text": prompt}],
                "timestamp": MILLISECONDS,
            },
        )
        for reply in replies:
            ids = self._calls(reply)
            content = [self._block(act, ids) for act in reply]
            counts = {"input": self.usage, "output": 0, "cacheRead": 0, "cacheWrite": 0}
            usage = counts | {"totalTokens": self.usage, "cost": dict.fromkeys([*counts, "total"], 0)}
            ending = {"usage": usage, "stopReason": "toolUse" if ids else "stop", "timestamp": MILLISECONDS}
            self.entry("message", message={"role": "assistant", "content": content, **self.route, **ending})
            for act in reply:
                if isinstance(act, Call):
                    block = {"type": "text", "text": act.output}
                    if isinstance(act.output, bytes):
                        block = {
                            "type": "image",
                            "data": base64.b64encode(act.output).decode(),
                            "mimeType": "image/png",
                        }
                    result = {
                        "role": "toolResult",
                        "toolCallId": ids[id(act)],
                        "toolName": act.tool,
                        "content": [block],
                    }
                    self.entry("message", message=result | {"isError": act.error, "timestamp": MILLISECONDS})

    def _block(self, act, ids):
        match act:
            case Think(text):
                return {"type": "thinking", "thinking": text, "thinkingSignature": self.seal(text)}
            case Say(text):
                return {"type": "text", "text": text}
        return {"type": "toolCall", "id": ids[id(act)], "name": act.tool, "arguments": act.arguments}

    def compact(self, first_kept="none"):
        self.add("compaction", summary="A summary.", firstKeptEntryId=first_kept, tokensBefore=self.usage)
