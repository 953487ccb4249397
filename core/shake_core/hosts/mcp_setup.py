"""Setting up a host that has an MCP client and a `SessionEnd` hook: Claude Code and Codex."""

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shake_core.hosts.callback import MODULE, core_command
from shake_core.hosts.host import Host
from shake_core.model.errors import Refused
from shake_core.model.records import Record
from shake_core.model.text import one_line
from shake_core.store.files import make_private_folder, write_atomically
from shake_core.store.home import Home

_EVENT = "SessionEnd"


@dataclass(frozen=True)
class McpSetup:
    host: Host
    folder: Path
    home: Home
    program: str
    scope: Sequence[str]
    hooks_file: Path
    advice: str = ""

    def installed(self) -> bool:
        try:
            return self._hook() in self._read().get("hooks", {}).get(_EVENT, [])
        except Refused:
            return False

    def install(self) -> str:
        settings = self._read()
        make_private_folder(self.folder)
        self._mcp("remove", check=False)
        self._mcp("add", "--", *core_command(self.home, "mcp", self.host.name, str(self.folder)))
        hooks = settings.setdefault("hooks", {})
        hooks[_EVENT] = [*_others(hooks), self._hook()]
        self._write(settings)
        return (
            f"Gave {self.host.title} the shake_read tool, and a hook in {self.hooks_file} that runs a "
            f"scheduled shake when it exits. Both work from its next start.{self.advice}"
        )

    def uninstall(self) -> str:
        settings = self._read()
        hooks = settings.get("hooks", {})
        if (others := _others(hooks)) != hooks.get(_EVENT, []):
            hooks[_EVENT] = others
            if not others:
                del hooks[_EVENT]
            if not hooks:
                del settings["hooks"]
            self._write(settings)
        if shutil.which(self.program):
            self._mcp("remove", check=False)
        return f"{self.host.title} is now without shake."

    def _hook(self) -> Record:
        return {"hooks": [{"type": "command", "command": shlex.join(core_command(self.home, "ended"))}]}

    def _read(self) -> Record:
        try:
            settings: Record = json.loads(self.hooks_file.read_bytes())
            _others(settings.get("hooks", {}))
        except FileNotFoundError:
            return {}
        except (ValueError, AttributeError, TypeError) as error:
            raise Refused(
                f"{self.hooks_file} is not valid ({error}); nothing changed, so mend it first."
            ) from None
        return settings

    def _write(self, settings: Record) -> None:
        if settings or self.hooks_file.is_symlink():
            text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
            write_atomically(self.hooks_file, text.encode("utf-8", "backslashreplace"))
        else:
            self.hooks_file.unlink()

    def _mcp(self, verb: str, *rest: str, check: bool = True) -> None:
        import subprocess

        if not (program := shutil.which(self.program)):
            raise Refused(f"`{self.program}` is not on the PATH; nothing changed, so install it first.")
        command = [program, "mcp", verb, *self.scope, "shake", *rest]
        environment = self.host.environment(self.folder)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
        if check and done.returncode:
            said = one_line((done.stderr or done.stdout).decode(errors="replace"), 300)
            raise Refused(f"`{self.program} mcp {verb}` failed, so shake is not installed: {said}")


def _others(hooks: Record) -> list[Record]:
    """The hook groups that are not ours."""
    return [group for group in hooks.get(_EVENT, []) if MODULE not in json.dumps(group)]
