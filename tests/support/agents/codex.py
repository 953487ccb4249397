"""Driving the real Codex."""

import json
import os
import re
import shutil
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import psutil
import tomlkit

from shake_core.hosts.codex.live.daemon import Daemon
from tests.support.agents.agent import Agent, until
from tests.support.story import Call, Say
from tests.support.tmux import Tmux

CODE_MODE = "gpt-6.2-sol"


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
            "projects": {str(self.work): {"trust_level": "trusted"}},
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
        # The interface asks for the thread's title beside its first turn, and in code mode with tools.
        scripted = self.model.reply_to
        self.model.reply_to = lambda request: (
            [Say("A title")] if (request.body.get("text") or {}).get("format") else scripted(request)
        )

    def configure(self, **settings):
        file = self.folder / "config.toml"
        config = tomlkit.parse(file.read_text())
        config.update(settings)
        file.write_text(tomlkit.dumps(config))

    def trust_hooks(self):
        """As the user does when Codex asks."""
        with self.run_app_server() as call:
            hooks = call("hooks/list", cwds=[str(self.work)])["data"][0]["hooks"]
            state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
            call(
                "config/batchWrite",
                edits=[{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state}],
            )

    @contextmanager
    def run_app_server(self):
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL, "text": True}
        with Popen(["codex", "app-server"], env=self.env, cwd=self.work, **pipes) as server:

            def call(method, **params):
                print(
                    json.dumps({"id": 1, "method": method, "params": params}), file=server.stdin, flush=True
                )
                return next(each for each in map(json.loads, server.stdout) if "id" in each)["result"]

            call("initialize", clientInfo={"name": "tests", "version": "1"})
            yield call

    def _prompt(self, prompt):
        session = [self._verb, self.id] if self.id else []
        # Or a loaded machine can start the turn before the MCP server is up.
        installed = "mcp_servers.shake" in (self.folder / "config.toml").read_text()
        flags = [*self.flags, *["-c", "mcp_servers.shake.required=true"] * installed]
        done = self.run("codex", "exec", "--skip-git-repo-check", "--json", *flags, *session, prompt)
        self.id = json.loads(done.stdout.partition("\n")[0])["thread_id"]

    @contextmanager
    def interactive(self, *flags, size=(120, 100)):
        """Leaving it quits the interface. The daemon stays, as it does for a user."""
        if (self.folder / "hooks.json").exists() and "trusted_hash" not in (
            self.folder / "config.toml"
        ).read_text():
            self.trust_hooks()
        command = ["codex", *(["resume", self.id] if self.id else []), *flags]
        with closing(Interface(self, command, size)) as ui:
            ui.until(ui.is_ready)
            if "--no-daemon" not in flags:
                ui.wait_for_servers()
            yield ui
            ui.enter("/quit")
            ui.until(lambda: not ui.running)

    def processes(self):
        """Those that this agent has caused: its daemon, and shake's beside it."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get("HOME") == self.env["HOME"] and process.pid != os.getpid()
                if ours and any(word.startswith(str(self.folder)) for word in process.cmdline()):
                    found.append(process)
        return found

    def close(self):
        # Killing the keeper may start its recovery, which has to go too.
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.05)
        for link in self.folder.glob("app-server-*/*.sock"):
            link.resolve().unlink(missing_ok=True)
        shutil.rmtree(self.folder / "packages", ignore_errors=True)  # The daemon's copy of Codex is 400 MB.
        super().close()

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
        if CODE_MODE in self.flags or f'"{CODE_MODE}"\n' in (self.folder / "config.toml").read_text():
            return Call(
                "exec", {"js": f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)"}
            )
        return Call("exec_command", {"cmd": command})

    def _look(self, path):
        return Call("view_image", {"path": path})


class Interface(Tmux):
    """Codex's interactive interface."""

    def __init__(self, agent, command, size):
        super().__init__(command, agent.env, agent.work, size)
        self._agent = agent

    def is_ready(self):
        screen = self.screen()
        return "Ask Codex to do anything" in screen and "Resuming" not in screen

    def enter(self, text):
        self._compose(text)
        self.press("Enter")

    def _compose(self, text):
        """As a paste, since Codex takes fast typing for one, and then an Enter for part of it."""
        self.type(f"\x1b[200~{text}\x1b[201~")
        self.until(lambda: text[-20:] in self.screen().rpartition("─\n›")[2])

    def turn(self, prompt, *replies):
        """Take a turn, and return its requests."""
        with self.replying(*replies) as requests:
            before = len(self._agent.model.requests)
            self.enter(prompt)
            self.until(lambda: self._is_sent(prompt, before))
        return requests

    def _is_sent(self, prompt, before):
        """Codex ignores Enter during a reload. A user whose prompt stays in the composer presses it again."""
        with suppress(AssertionError):
            return until(lambda: len(self._agent.model.requests) > before, 5)
        if prompt[-20:] in self.screen().rpartition("─\n›")[2].partition("─" * 20)[0]:
            self.press("Enter")
        return False

    @contextmanager
    def replying(self, *replies):
        """Leaving it waits until the model has given these replies, and the turn has ended."""
        model, requests = self._agent.model, []
        first, model.script = len(model.requests), [self._agent._acted(reply) for reply in replies or [[]]]
        yield requests
        self.until(lambda: not model.script and self._has_ended_turn())
        requests += model.requests[first:]

    def _has_ended_turn(self):
        agent = self._agent
        agent.id = agent.id or next(iter(dict(agent.host.logs(agent.folder))))
        with suppress(KeyError, FileNotFoundError):  # It is in the archive for a moment during a reload.
            log = agent.log.read_bytes()
            return (
                log.rfind(b'"task_complete"') > log.rfind(b'"task_started"')
                and "esc to interrupt)" not in self.screen()
            )
        return False

    def lines(self):
        """shake's lines in the chat, oldest first."""
        chat = self.screen().rpartition("─" * 20 + "\n›")[0]
        found = re.findall(r"(shake: .*(?:\n {2,}\S.*)*)", chat)
        return [
            " ".join(line.partition("\n  Worked")[0].split()) for line in found if "Reloading the" not in line
        ]

    def shake(self, words=""):
        """Type the command. It returns the line that answers it, and the seconds until that showed."""
        before = self.lines()
        self._compose(f"shake {words}".strip())
        start = time.monotonic()
        self.press("Enter")
        # A reload erases what hooks have said, so the number of lines need not grow.
        self.until(lambda: (lines := self.lines()) and lines != before[: len(lines)] and self.is_ready())
        return self.lines()[-1], time.monotonic() - start

    def wait_for_servers(self):
        """Or a loaded machine can start the first turn before the thread's MCP servers are up."""
        with self.daemon() as daemon:
            self.until(lambda: self._agent.id in daemon.loaded() if self._agent.id else daemon.loaded())
            thread = self._agent.id or daemon.loaded()[0]
            if "mcp_servers.shake" in (self._agent.folder / "config.toml").read_text():
                daemon.call("mcpServer/tool/call", threadId=thread, server="shake", tool="shake_find")
                self.until(lambda: any(Path(self._agent.env["SHAKE_HOME"]).glob("running/*/nursery.sock")))

    @contextmanager
    def daemon(self):
        with closing(until(lambda: Daemon.of(self._agent.folder))) as daemon:
            yield daemon
