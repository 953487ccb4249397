"""Driving the real Claude Code, headless and in its interactive interface."""

import json
import re
import time
from contextlib import closing, contextmanager
from uuid import uuid4

import psutil

from tests.support.agents.agent import Agent
from tests.support.story import STORY, Call, Say
from tests.support.tmux import Tmux

_OPTIONS = ["--model", "opus", "--permission-mode", "manual", "--allowedTools", "Bash,Read"]
_QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
)


class ClaudeCode(Agent):
    name = "claude-code"
    read_tool = "mcp__shake__shake_read"
    find_tool = "mcp__shake__shake_find"

    def _configure(self):
        self.env |= dict.fromkeys(_QUIET, "1")
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "dummy"}
        self.model.binds_thinking = True
        self.flags = []

    def _session_flags(self):
        return ["--resume", self.id] if self.id else ["--session-id", str(uuid4())]

    def _prompt(self, prompt):
        options = [*_OPTIONS, "--output-format", "json", *self.flags, *self._session_flags()]
        outcome = json.loads(self.run("claude", "-p", *options, prompt).stdout)
        self.id = outcome["session_id"]
        return outcome.get("result")

    def command(self, text):
        """What a headless run prints for a slash command."""
        return self._prompt(text)

    def fork(self):
        flags, self.flags = self.flags, [*self.flags, "--fork-session"]
        self.say("Carry on in a fork.")
        self.flags = flags

    def compact(self):
        self._prompt("/compact")

    def configure(self, **settings):
        path = self.folder / "settings.json"
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))

    @contextmanager
    def interactive(self, size=(150, 120)):
        """The session, open in a terminal."""
        self._skip_first_questions()
        session = self._session_flags()
        self.id = session[1]
        with closing(Terminal(self, ["claude", *_OPTIONS, *self.flags, *session], size)) as terminal:
            terminal.wait_for("manual mode")
            yield terminal
            terminal.quit()

    def _skip_first_questions(self):
        path = self.folder / ".claude.json"
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(self.work): {"hasTrustDialogAccepted": True}},
        }
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | answered))

    def _shell(self, command):
        return Call("Bash", {"command": command})

    def _look(self, path):
        return Call("Read", {"file_path": path})


class Terminal(Tmux):
    def __init__(self, agent, command, size):
        super().__init__(command, agent.env, agent.work, size)
        self._agent = agent
        self.process = psutil.Process(int(self._call("display-message", "-p", "#{pane_pid}")))

    def expect(self, *replies):
        """Script a turn. The result waits for its end, and gives its requests."""
        model, end = self._agent.model, f"Finished {uuid4().hex[:6]}."
        first = len(model.requests)
        model.script = [*map(self._agent._acted, replies)]
        last = model.script[-1] if replies else None
        if isinstance(last, list) and not any(isinstance(act, Call) for act in last):
            last.append(Say(end))
        else:
            model.script.append([Say(end)])

        def finished():
            self.until(lambda: end in self.screen() and "esc to interrupt" not in self.screen())
            self.until(lambda: end.encode() in self._log_bytes())
            return model.requests[first:]

        return finished

    def turn(self, prompt, *replies):
        finished = self.expect(*replies)
        self.enter(prompt)
        return finished()

    def say(self, prompt, *replies):
        """Take one turn, and return the first request of it."""
        return self.turn(prompt, *replies)[0]

    def play(self, story=STORY):
        for prompt, replies in story:
            self.turn(prompt, *replies)
        return self._agent.model.requests[-1]

    def shake(self, words=""):
        """Type the command. The result is its receipt, and the seconds from Enter until that shows."""
        seen = self.notices()
        self.enter(f"/shake {words}")
        start = time.monotonic()
        return self.wait_for_notice(seen=seen), time.monotonic() - start

    def notices(self):
        """By uuid, shake's lines in the chat. They come from the log, since a reload redraws the screen."""
        lines = re.findall(rb'(?m)^.{0,200}"informational".*}$', self._log_bytes())
        rows = map(json.loads, lines)
        return {row["uuid"]: row["content"] for row in rows if row["content"].startswith("shake:")}

    def _log_bytes(self):
        logs = (log for _, log in self._agent.host.logs(self._agent.folder))
        newest = max(logs, key=lambda log: log.stat().st_mtime, default=None)
        return newest.read_bytes() if newest else b""

    def wait_for_notice(self, text="", seen=()):
        def fresh():
            return [line for uuid, line in self.notices().items() if uuid not in seen and text in line]

        return self.until(fresh)[0]

    def cores(self):
        return [child for child in self.process.children() if "live" in _arguments(child)]

    def quit(self):
        self.press("C-u")
        self.enter("/exit")
        self.until(lambda: not self.running)

    def close(self):
        """Claude Code outlives its terminal while it runs its exit hooks."""
        super().close()
        psutil.wait_procs([self.process], timeout=5)


def _arguments(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []
