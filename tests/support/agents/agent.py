"""Driving the real hosts: our own copies, a scratch HOME, an empty environment, a dummy key, no telemetry."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import pytest

from shake_core import HOSTS, Session
from tests.support.model import ScriptedModel
from tests.support.story import STORY, Call, Look, Run, Say

ROOT = Path(__file__).parents[3]


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


class Agent:
    name = ""
    read_tool = "shake_read"

    def __init__(self, home):
        self.host = HOSTS[self.name]
        self.model = ScriptedModel()
        self.work = home / "work"
        self.folder = home / self.host.default_folder.removeprefix("~/")
        self.work.mkdir(exist_ok=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.id = None
        self.env = {
            "HOME": str(home),
            "PATH": os.pathsep.join([*self._program_folders(), "/usr/bin", "/bin"]),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "SHAKE_HOME": os.environ["SHAKE_HOME"],
            self.host.variable: str(self.folder),
        }
        self._configure()

    def _program_folders(self):
        programs = Path(os.environ.get("SHAKE_TEST_HOSTS") or ROOT / ".hosts") / "node_modules"
        native = next(programs.glob("@anthropic-ai/claude-code-*/claude"), None)
        node = programs.with_name("node") / "bin" / "node"
        if not (native and node.exists() and (programs / ".bin" / "codex").exists()):
            unavailable("Claude Code, Codex and pi are not installed for the tests; run .ci/install-hosts")
        return [str(native.parent), str(programs / ".bin"), str(node.parent)]

    @property
    def log(self):
        return dict(self.host.logs(self.folder))[self.id]

    def session(self):
        return Session(self.log)

    def run(self, *command, check=True):
        done = subprocess.run(
            command,
            env=self.env,
            cwd=self.work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def shake(self, *arguments, check=True):
        return self.run(sys.executable, "-m", "shake_tui", *map(str, arguments), check=check)

    def say(self, prompt, *replies):
        """Take one turn, and return the first request of it."""
        first = len(self.model.requests)
        self.model.script = [self._acted(reply) for reply in replies]
        self._prompt(prompt)
        assert not self.model.script, "the host stopped before the script's end"
        assert not self.model.rejections
        return self.model.requests[first]

    def play(self, story=STORY):
        for prompt, replies in story:
            self.say(prompt, *replies)
        return self.model.requests[-1]

    def read_back(self, *calls):
        """Have the model call shake_read once for each set of arguments, and return the results."""
        self.say("Read it back.", *([Call(self.read_tool, arguments)] for arguments in calls), [])
        return self.model.requests[-1].of("result")[-len(calls) :]

    @staticmethod
    def page(result):
        return json.JSONDecoder().raw_decode(result.text[result.text.index('{"text"') :])[0]

    def _acted(self, reply):
        if callable(reply):
            return lambda request: self._acted(reply(request))
        return [self._act(act) for act in reply] or [Say("OK.")]

    def _act(self, act):
        if isinstance(act, Look):
            (self.work / act.file).write_bytes(act.data)
            return self._look(str(self.work / act.file))
        if not isinstance(act, Run):
            return act
        # In a subfolder, so that no host takes AGENTS.md for its own instructions.
        (self.work / "files").mkdir(exist_ok=True)
        (self.work / "files" / act.file).write_text(act.output)
        return self._shell(f"cat files/{act.file}" + "; exit 3" * act.error)

    @contextmanager
    def mid_turn(self):
        """The host is up, and waiting for the model, for as long as this lasts."""
        reached, release = Event(), Event()

        def stall(_):
            reached.set()
            release.wait(120)
            return []

        with ThreadPoolExecutor(1) as pool:
            turn = pool.submit(self.say, "Take your time.", stall)
            try:
                assert reached.wait(90)
                yield
            finally:
                release.set()
            turn.result()

    def close(self):
        self.model.close()
