"""Driving the real pi: headless, over its RPC mode, and in its interactive interface."""

import json
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Queue
from threading import Thread

import psutil

from tests.support.agents.agent import Agent, until
from tests.support.story import Call
from tests.support.tmux import Tmux

_MODELS = {
    "loopback": (
        "anthropic-messages",
        ["claude-scripted", "claude-sonnet-4-5", "claude-opus-5-6", "text-only"],
    ),
    "responses": ("openai-responses", ["gpt-5.5", "gpt-6.2-sol"]),
}


class Pi(Agent):
    name = "pi"

    def _configure(self):
        self.model_name = "claude-scripted"
        """One of `_MODELS`. This one binds its thinking."""
        self.flags = []
        self.set_window(200_000)
        (self.folder / "settings.json").write_text(
            json.dumps({"enableInstallTelemetry": False, "compaction": {"keepRecentTokens": 2000}})
        )
        self.env |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        self.model.binds_thinking = True
        self._flag = "--session"

    @property
    def package(self):
        return Path(shutil.which("pi", path=self.env["PATH"])).resolve().parents[2]

    def set_window(self, tokens):
        def model(name):
            senses = ["text"] if name == "text-only" else ["text", "image"]
            return {
                "id": name,
                "reasoning": True,
                "input": senses,
                "contextWindow": tokens,
                "maxTokens": 8000,
            }

        providers = {
            provider: {
                "baseUrl": self.model.url,
                "api": api,
                "apiKey": "dummy",
                "models": [*map(model, names)],
            }
            for provider, (api, names) in _MODELS.items()
        }
        (self.folder / "models.json").write_text(json.dumps({"providers": providers}))

    def command(self, *flags):
        provider = next(name for name, (_, models) in _MODELS.items() if self.model_name in models)
        session = [self._flag, str(self.log)] if self.id else []
        model = ["--provider", provider, "--model", self.model_name, "--thinking", "low"]
        return ["pi", *model, *session, *self.flags, *flags]

    def _prompt(self, prompt):
        known = self.ids()
        self.last_run = self.run(*self.command("-p", prompt))
        self.take_new_session(known)

    def ids(self):
        return set(dict(self.host.logs(self.folder)))

    def take_new_session(self, known):
        self.id = next(iter(self.ids() - known), self.id)

    def fork(self):
        self._flag = "--fork"
        self.say("Carry on in a fork.")
        self._flag = "--session"

    def compact(self):
        with self.rpc() as pi:
            pi.call("compact")

    @contextmanager
    def rpc(self, command=None, cwd=None):
        with closing(Rpc(self, command or self.command("--mode", "rpc"), cwd or self.work)) as pi:
            pi.call("get_state")
            yield pi

    @contextmanager
    def interactive(self, size=(120, 200)):
        with closing(Interface(self, size)) as ui:
            ui.wait_until_ready()
            yield ui
            ui.quit()

    def _shell(self, command):
        return Call("bash", {"command": command})

    def _look(self, path):
        return Call("read", {"path": path})


class _Running:
    """A pi that stays up from turn to turn."""

    def turn(self, prompt, *replies, **fields):
        """Take one turn, and return its requests."""
        agent, known = self._agent, self._agent.ids()
        first = len(agent.model.requests)
        agent.model.script = [agent._acted(reply) for reply in replies]
        self._play(prompt, first + max(1, len(replies)), **fields)
        assert not agent.model.script, "pi stopped before the script's end"
        assert not agent.model.rejections
        agent.take_new_session(known)
        return agent.model.requests[first:]

    def cores(self):
        """The processes of shake's that this pi has started."""
        children = psutil.Process(self.pid).children()
        return [
            each for each in children if each.status() != "zombie" and "shake_core.serve" in each.cmdline()
        ]


class Rpc(_Running):
    def __init__(self, agent, command, cwd):
        self._agent, self._lines = agent, Queue()
        self.notices = []
        """What extensions have told the user."""
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, env=agent.env, cwd=cwd, stdin=pipe, stdout=pipe)
        self.pid = self._process.pid
        self._reader = Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for event in map(json.loads, self._process.stdout):
            if event.get("method") == "notify":
                self.notices.append(event["message"])
            elif event["type"] in ("response", "agent_settled"):
                self._lines.put(event)
        self._lines.put({"type": "end"})

    def _next(self, kind, seconds=120):
        while (event := self._lines.get(timeout=seconds))["type"] != kind:
            assert event["type"] != "end", "pi has gone"
        return event

    def call(self, kind, **fields):
        self._process.stdin.write(json.dumps({"type": kind, **fields}).encode() + b"\n")
        self._process.stdin.flush()
        answer = self._next("response")
        assert answer["success"], answer
        return answer.get("data")

    def _play(self, prompt, requests, **fields):
        self.call("prompt", message=prompt, **fields)
        self._next("agent_settled", 120 + requests)

    def shake(self, words=""):
        """Send the command, and return what it said."""
        told = len(self.notices)
        self.call("prompt", message=f"/shake {words}".strip())
        return "\n".join(self.notices[told:])

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(60)
        finally:
            self._process.kill()
            self._reader.join(10)
            self._process.stdout.close()


class Interface(Tmux, _Running):
    def __init__(self, agent, size):
        self._agent = agent
        super().__init__(agent.command(), agent.env, agent.work, size)
        self.pid = int(self._call("display-message", "-p", "#{pane_pid}"))

    def wait_until_ready(self):
        self.wait_for(self._agent.model_name)

    def write(self, text):
        """Type a line, up to but not including Enter."""
        self.type(text)
        self.until(lambda: text[-40:] in self._parts()[1])

    def enter(self, text):
        self.write(text)
        self.press("Enter")

    def _parts(self):
        """The chat, the editor and the footer."""
        return ["", "", *re.split(r"(?m)^─.*─$", self.screen())][-3:]

    @property
    def footer(self):
        return self._parts()[2]

    def said(self):
        """shake's lines in the chat, oldest first."""
        paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", self._parts()[0]))
        return [
            each.removeprefix("Warning: ") for each in paragraphs if re.match("(Warning: )?shake: ", each)
        ]

    def _play(self, prompt, requests):
        self.enter(prompt)
        self.wait_for_requests(requests)

    def wait_for_requests(self, count):
        """Until the model has had this many in all, and the turn is over."""
        self.until(lambda: len(self._agent.model.requests) >= count and "Working" not in self.screen())

    def shake(self, words=""):
        """Type the command, and return its line and the seconds from Enter until that shows."""
        before = self.said()
        self.write(f"/shake {words}".strip())
        start = time.monotonic()
        self.press("Enter")
        said = self.until(lambda: (now := self.said()) != before and now)
        return said[-1], time.monotonic() - start

    def quit(self):
        if self.running:
            self.enter("/quit")
        until(lambda: not self.running)
