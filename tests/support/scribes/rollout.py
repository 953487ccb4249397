import base64
import json
from contextlib import contextmanager

from tests.support.scribes.scribe import TIME, Scribe
from tests.support.story import Call, Say, Think


class CodexScribe(Scribe):
    name = "codex"
    shell = ("exec_command", "cmd")
    model = "gpt-5.5"
    output_limit = 10_000_000
    """In tokens, and high enough that Codex cuts nothing. Older versions recorded none."""

    def _location(self):
        return f"sessions/2027/01/02/rollout-2027-01-02T09-00-00-{self.id}.jsonl"

    def _begin(self):
        self._ordinal = self._spent = 0
        origin = {
            "originator": "codex_exec",
            "cli_version": "0.177.4",
            "source": "exec",
            "model_provider": "loopback",
            "history_mode": "paginated",
        }
        self.record(
            "session_meta",
            {"id": self.id, "session_id": self.id, "timestamp": TIME, "cwd": self.cwd, **origin},
        )

    def _catch_up(self, transcript):
        self._ordinal = transcript.next_ordinal

    def record(self, kind, payload, **beside):
        line = {"timestamp": TIME, "ordinal": self._ordinal, "type": kind, "payload": payload, **beside}
        self._pending.append(line)
        self._ordinal += 1

    @staticmethod
    def _message(role, text):
        return {
            "type": "message",
            "role": role,
            "content": [{"type": "input_text" if role == "user" else "output_text", "text": text}],
        }

    @contextmanager
    def in_turn(self):
        self.play([]).record("event_msg", {"type": "task_started"})
        self.flush()
        yield
        self.record("event_msg", {"type": "task_complete"})
        self.flush()

    def _turn(self, prompt, replies):
        self.record("turn_context", {"cwd": self.cwd, "model": self.model})
        self.record("response_item", self._message("user", prompt))
        for reply in replies:
            sent, ids = self.usage, self._calls(reply)
            for act in reply:
                self.record("response_item", self._item(act, ids))
            self._count_tokens(sent)
            for call in (act for act in reply if isinstance(act, Call)):
                result = {
                    "type": "function_call_output",
                    "call_id": ids[id(call)],
                    "output": self._output(call),
                }
                limit = {"fallback_token_limit_override": self.output_limit} if self.output_limit else {}
                self.record("response_item", result, metadata=limit)

    def _item(self, act, ids):
        match act:
            case Think(text):
                summary = [{"type": "summary_text", "text": text}]
                return {"type": "reasoning", "summary": summary, "encrypted_content": self.seal(text)}
            case Say(text):
                return self._message("assistant", text)
            case Call(tool, arguments):
                call = {"name": tool, "arguments": json.dumps(arguments), "call_id": ids[id(act)]}
                return {"type": "function_call", **call}

    @staticmethod
    def _output(call):
        if isinstance(call.output, bytes):
            url = f"data:image/png;base64,{base64.b64encode(call.output).decode()}"
            return [{"type": "input_image", "image_url": url}]
        return "Process exited with code 3\n" * call.error + call.output

    def _count_tokens(self, sent):
        self._spent += sent
        last, total = (
            dict.fromkeys(("cached_input_tokens", "output_tokens", "reasoning_output_tokens"), 0)
            | dict.fromkeys(("input_tokens", "total_tokens"), tokens)
            for tokens in (sent, self._spent)
        )
        info = {"total_token_usage": total, "last_token_usage": last, "model_context_window": 258_400}
        self.record("event_msg", {"type": "token_count", "info": info})

    def compact(self):
        self.play([])
        self.record(
            "compacted",
            {"message": "A summary.", "replacement_history": [self._message("user", "A summary.")]},
        )
        self.flush()
