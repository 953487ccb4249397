"""Driving the real pi."""

import json
import subprocess

from tests.support.agents.agent import Agent
from tests.support.story import Call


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
