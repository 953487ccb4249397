"""What shake's processes for one Codex folder share."""

import os
from pathlib import Path

from shake_core.hosts.callback import core_command
from shake_core.store.home import Home, log_hash


class Desk:
    def __init__(self, home: Home, folder: Path) -> None:
        self.home, self.folder = home, folder
        self.path = home.data / "running" / f"codex-{log_hash(folder.resolve())}"
        self.hook_script = folder / "shake" / "hook.sh"

    def command(self, *arguments: str) -> list[str]:
        return core_command(self.home, "host", "codex", str(self.folder), *arguments)

    def enter(self) -> None:
        """Sockets here go by their bare names, since a socket's path may be only about 100 bytes long."""
        os.chdir(self.path)

    def errand_file(self, thread: str) -> Path:
        return self.path / f"{thread}.json"

    def figure_file(self, thread: str) -> Path:
        return self.path / f"{thread}.figure"
