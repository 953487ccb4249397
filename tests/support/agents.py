"""Driving the real hosts: our own copies, a scratch HOME, an empty environment, a dummy key, no telemetry."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from uuid import uuid4

import pytest
import tomlkit

from shake_core import HOSTS, Session
from tests.support.model import ScriptedModel
from tests.support.story import STORY, Call, Look, Run, Say

ROOT = Path(__file__).parents[2]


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
        node = shutil.which("node")
        if not (native and node and (programs / ".bin" / "codex").exists()):
            unavailable("Claude Code, Codex and pi are not installed for the tests; run .ci/install-hosts")
        return [str(native.parent), str(programs / ".bin"), str(Path(node).parent)]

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


class Codex(Agent):
    name = "codex"
    read_tool = "mcp__shake__shake_read"

    def _configure(self):
        off = ("plugins", "remote_plugin", "apps", "daemon_updates", "api_key_model_discovery")
        config = {
            "model": "scripted",
            "model_provider": "loopback",
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "features": dict.fromkeys(off, False),
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "otel": {"exporter": "none", "metrics_exporter": "none"},
            "model_providers": {
                "loopback": {
                    "name": "loopback",
                    "base_url": f"{self.model.url}/v1",
                    "env_key": "DUMMY_KEY",
                    "wire_api": "responses",
                }
            },
        }
        (self.folder / "config.toml").write_text(tomlkit.dumps(config))
        self.env["DUMMY_KEY"] = "dummy"
        self.flags, self._verb = [], "resume"

    def _prompt(self, prompt):
        session = [self._verb, self.id] if self.id else []
        # Or a loaded machine can start the turn before the MCP server is up.
        installed = "mcp_servers.shake" in (self.folder / "config.toml").read_text()
        flags = [*self.flags, *["-c", "mcp_servers.shake.required=true"] * installed]
        done = self.run("codex", "exec", "--skip-git-repo-check", "--json", *flags, *session, prompt)
        self.id = json.loads(done.stdout.partition("\n")[0])["thread_id"]

    def fork(self):
        self._verb = "fork"
        self.say("Carry on in a fork.")
        self._verb = "resume"

    def compact(self):
        self.model.usage = 250_000
        self.say("Fill the window.")
        self.model.usage = None
        self.say("Compact it.")

    def _shell(self, command):
        return Call("exec_command", {"cmd": command})

    def _look(self, path):
        return Call("view_image", {"path": path})


class Pi(Agent):
    name = "pi"

    def _configure(self):
        model = {
            "id": "claude-scripted",
            "reasoning": True,
            "input": ["text", "image"],
            "contextWindow": 200_000,
            "maxTokens": 8000,
        }
        provider = {
            "baseUrl": self.model.url,
            "api": "anthropic-messages",
            "apiKey": "dummy",
            "models": [model],
        }
        (self.folder / "models.json").write_text(json.dumps({"providers": {"loopback": provider}}))
        (self.folder / "settings.json").write_text(
            json.dumps({"enableInstallTelemetry": False, "compaction": {"keepRecentTokens": 2000}})
        )
        self.env |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        self.model.binds_thinking = True
        self._flag = "--session"

    def _command(self):
        session = [self._flag, str(self.log)] if self.id else []
        return ["pi", "--provider", "loopback", "--model", "claude-scripted", "--thinking", "low", *session]

    def _prompt(self, prompt):
        known = set(dict(self.host.logs(self.folder)))
        self.run(*self._command(), "-p", prompt)
        self.id = next(iter(set(dict(self.host.logs(self.folder))) - known), self.id)

    def fork(self):
        self._flag = "--fork"
        self.say("Carry on in a fork.")
        self._flag = "--session"

    def compact(self):
        command = [*self._command(), "--mode", "rpc"]
        with subprocess.Popen(
            command, env=self.env, cwd=self.work, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as pi:
            pi.stdin.write(b'{"type":"compact"}\n')
            pi.stdin.flush()
            answer = next(line for line in map(json.loads, pi.stdout) if line.get("command") == "compact")
            pi.stdin.close()
        assert answer["success"], answer

    def _shell(self, command):
        return Call("bash", {"command": command})

    def _look(self, path):
        return Call("read", {"path": path})
