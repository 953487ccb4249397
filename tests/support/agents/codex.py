"""Driving the real Codex."""

import json

import tomlkit

from tests.support.agents.agent import Agent
from tests.support.story import Call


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
