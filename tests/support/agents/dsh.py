"""Driving the real DSH runtime, in its `sdk` and `web` profiles."""

import json
import os
import re
import subprocess
import urllib.request
from contextlib import contextmanager
from unittest.mock import patch
from uuid import uuid4

from deepseek_harness import DeepSeekHarness
from deepseek_harness_runtime import resolve_bundled_launch_args

from shake_core import Activity, status
from tests.support.agents.agent import Agent, until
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

    def printed(self):
        return "\n".join(self._harness.client._stderr_lines)

    def _send(self, prompt):
        self._session.run(prompt)

    def _shell(self, command):
        if "exit 3" in command:  # A failing command is no error result to DSH, but a failing read is.
            return Call("read", {"file_path": "missing.txt"})
        return Call("bash", {"command": command, "description": "Print a file"})

    def _look(self, path):
        return Call("read_image", {"file_path": path})


class DshWeb(Dsh):
    def _start(self):
        self.output = self.folder / "web.out"
        command = [*resolve_bundled_launch_args(), "web", "--no-open", "--host", "127.0.0.1", "--port", "0"]
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                command, env=self.env, cwd=self.work, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            login = until(lambda: re.search(r"(http://127\.0\.0\.1:\d+)/\S*\s", self.output.read_text()), 120)
            self._browser = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
            )
            self._browser.open(login[0].strip()).close()
            self._url = login[1]
            self.id = self.id or self.rpc("session/create", request={"cwd": str(self.work)})["sessionId"]
            self.commands()  # Listing them loads the session.
        except BaseException:
            self._stop()
            raise

    def _stop(self):
        self.process.terminate()
        self.process.wait()

    def printed(self):
        return self.output.read_text()

    def rpc(self, method, **arguments):
        body = {
            "type": "client-request",
            "rpcId": str(uuid4()),
            "method": method,
            "payload": {"args": arguments},
        }
        request = urllib.request.Request(
            f"{self._url}/api/{method}", json.dumps(body).encode(), {"content-type": "application/json"}
        )
        with self._browser.open(request, timeout=120) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result.get("value")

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

    def submit(self, prompt):
        content = [{"type": "text", "text": prompt}]
        self.rpc(
            "session/prompt",
            request={"requestId": str(uuid4()), "sessionId": self.id, "mode": "queue", "content": content},
        )
