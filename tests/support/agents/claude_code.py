"""Driving the real Claude Code."""

import json
from uuid import uuid4

from tests.support.agents.agent import Agent
from tests.support.story import Call


class ClaudeCode(Agent):
    name = "claude-code"
    read_tool = "mcp__shake__shake_read"

    def _configure(self):
        quiet = (
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "DISABLE_TELEMETRY",
            "DISABLE_AUTOUPDATER",
            "DISABLE_ERROR_REPORTING",
        )
        self.env |= dict.fromkeys(quiet, "1") | {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
        }
        self.model.binds_thinking = True
        self.flags = []

    def _prompt(self, prompt):
        session = ["--resume", self.id] if self.id else ["--session-id", str(uuid4())]
        options = ["--model", "opus", "--permission-mode", "manual", "--allowedTools", "Bash,Read,mcp__shake"]
        done = self.run("claude", "-p", *options, "--output-format", "json", *self.flags, *session, prompt)
        self.id = json.loads(done.stdout)["session_id"]

    def fork(self):
        self.flags = ["--fork-session"]
        self.say("Carry on in a fork.")
        self.flags = []

    def compact(self):
        self._prompt("/compact")

    def _shell(self, command):
        return Call("Bash", {"command": command})

    def _look(self, path):
        return Call("Read", {"file_path": path})
