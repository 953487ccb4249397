"""Driving the real DSH runtime, in its `sdk` and `web` profiles."""

import json
import os
from contextlib import contextmanager
from unittest.mock import patch
from uuid import uuid4

from deepseek_harness import DeepSeekHarness

from shake_core import Activity, status
from shake_core.log.file import LogFile
from tests.support.agents.agent import Agent, until
from tests.support.agents.dsh_web import Server, opened
from tests.support.story import Call

NO_UPLOADS = (
    "- id: session-log-deepseek\n  disabled: true\n- id: "
    "plugin-package-inventory-deepseek\n  disabled: true\n"
)


class Dsh(Agent):
    """Outside `running()`, each turn starts and stops the runtime."""

    name = "dsh"

    def _program_folders(self):
        return []

    def _configure(self):
        self.patch = self.folder / "cordis.patch.yml"
        self.patch.write_text(NO_UPLOADS)
        self.env |= {
            "DEEPSEEK_BASE_URL": self.model.url,
            "DEEPSEEK_SEARCH_BASE_URL": self.model.url,
            "DEEPSEEK_API_KEY": "dummy",
            "DSH_TELEMETRY_DISABLED": "1",
            "DSH_PERMISSION_MODE": "danger-full-access",
        }
        self.route = {"model": "deepseek-flash"}
        self.process = None

    @contextmanager
    def running(self):
        if self.process:
            yield
            return
        self._start()
        try:
            yield
        finally:
            self._stop()
            self.process = None

    @contextmanager
    def interactive(self):
        server = Server(self)
        try:
            with opened(self, server) as page:
                yield page
        finally:
            server.stop()

    def play(self, *arguments):
        with self.running():
            return super().play(*arguments)

    def _prompt(self, prompt):
        with self.running():
            self._send(prompt)
            # The file lags the live session.
            until(
                lambda: (
                    self.process.poll() is not None or status(self.session()).activity is not Activity.BUSY
                )
            )

    def _start(self):
        self._harness = DeepSeekHarness(
            cwd=str(self.work),
            initialize_timeout_seconds=120,
            request_timeout_seconds=120,
            shutdown_timeout_seconds=10,
            **self.route,
        )
        with patch.dict(os.environ, self.env, clear=True):
            self._harness.start()
        self.process = self._harness.client._proc
        try:
            self._session = (
                self._harness.resume_session(self.id) if self.id else self._harness.start_session()
            )
        except BaseException:
            self._stop()
            self.process = None
            raise
        self.id = self._session.id

    def _stop(self):
        self._harness.close()

    def rows(self):
        """What commands, and shake, have said in the chat."""
        events = (event for event, _ in LogFile(self.log).read())
        return [event["data"].get("text") for event in events if event["type"] == "command/done"]

    def use_model(self, name, api="anthropic-messages", provider="loopback", **traits):
        """Go through DSH's adapter for other providers."""
        model = {"id": name, "reasoningEfforts": {"high": "high"}, **traits}
        route = {"api": api, "baseURL": self.model.url, "apiKeyEnv": "DEEPSEEK_API_KEY", "models": [model]}
        self.configure("llm-pi-ai", providers={provider: route})
        self.route = {"provider": provider, "model": name}

    def configure(self, plugin, **config):
        self.patch.write_text(f"{self.patch.read_text()}- {json.dumps({'id': plugin, 'config': config})}\n")

    def printed(self):
        return "\n".join(self._harness.client._stderr_lines)

    def _send(self, prompt):
        self._session.run(prompt)

    def _shell(self, command):
        return Call("bash", {"command": command, "description": "Print a file"})

    def _look(self, path):
        return Call("read_image", {"file_path": path})


class DshWeb(Dsh):
    def _start(self):
        self.server = Server(self)
        self.process, self.rpc = self.server.process, self.server.rpc

    def _stop(self):
        self.server.stop()

    def printed(self):
        return self.server.printed()

    def commands(self):
        return [command["name"] for command in self.rpc("commands/list", agentId=self.id)]

    def command(self, line, attachments=()):
        return self.rpc(
            "commands/execute", agentId=self.id, line=line, submittedAttachments=list(attachments)
        )["result"]

    def fork(self):
        with self.running():
            self.id = self.rpc("session/fork", request={"sessionId": self.id})["sessionId"]
            until(self._turns)

    def compact(self):
        with self.running():
            assert self.command("/compact")["kind"] == "success"

    def _turns(self):
        return self.id in dict(self.host.logs(self.folder)) and self.session().transcript.turns

    def _send(self, prompt):
        before = self._turns()
        self.submit(prompt)
        until(lambda: self.process.poll() is not None or self._turns() > before)

    def submit(self, prompt, *attachments):
        content = [{"type": "text", "text": prompt}, *attachments]
        self.rpc(
            "session/prompt",
            request={"requestId": str(uuid4()), "sessionId": self.id, "mode": "queue", "content": content},
        )
