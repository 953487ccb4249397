import base64
import json
from contextlib import contextmanager

from tests.support.scribes.scribe import TIME, Scribe
from tests.support.story import Call, Say, Think


class CodexScribe(Scribe):
    name = "codex"
    shell = ("exec_command", "cmd")

    def _location(self):
        return f"sessions/2027/01/02/rollout-2027-01-02T09-00-00-{self.id}.jsonl"

    def _begin(self):
        self._ordinal = 0
        origin = {
            "originator": "codex_exec",
            "cli_version": "0.177.4",
            "source": "exec",
            "history_mode": "paginated",
        }
        self.record(
            "session_meta",
            {"id": self.id, "session_id": self.id, "timestamp": TIME, "cwd": self.cwd, **origin},
        )

    def _catch_up(self, transcript):
        self._ordinal = transcript.next_ordinal

    def record(self, kind, payload):
        self._pending.append({"timestamp": TIME, "ordinal": self._ordinal, "type": kind, "payload": payload})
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
        self.record("response_item", self._message("user", prompt))
        for reply in replies:
            ids = self._calls(reply)
            for act in reply:
                match act:
                    case Think(text):
                        summary = [{"type": "summary_text", "text": text}]
                        item = {"type": "reasoning", "summary": summary, "encrypted_content": self.seal(text)}
                    case Say(text):
                        item = self._message("assistant", text)
                    case Call(tool, arguments):
                        item = {
                            "type": "function_call",
                            "name": tool,
                            "arguments": json.dumps(arguments),
                            "call_id": ids[id(act)],
                        }
                self.record("response_item", item)
            for act in reply:
                if isinstance(act, Call):
                    output = act.output
                    if isinstance(output, bytes):
                        output = [
                            {
                                "type": "input_image",
                                "image_url": f"data:image/png;base64,{base64.b64encode(output).decode()}",
                            }
                        ]
                    elif act.error:
                        output = f"Process exited with code 3\n{output}"
                    self.record(
                        "response_item",
                        {"type": "function_call_output", "call_id": ids[id(act)], "output": output},
                    )
        counts = {
            "input_tokens": self.usage,
            "cached_input_tokens": 0,
            "output_tokens": 0,
            "reasoning_output_tokens": 0,
            "total_tokens": self.usage,
        }
        self.record(
            "event_msg",
            {"type": "token_count", "info": {"total_token_usage": counts, "last_token_usage": counts}},
        )

    def compact(self):
        self.play([])
        self.record(
            "compacted",
            {"message": "A summary.", "replacement_history": [self._message("user", "A summary.")]},
        )
        self.flush()
