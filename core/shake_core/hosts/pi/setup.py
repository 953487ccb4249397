"""Installing the extension. pi loads every file in its `extensions` folder."""

import json
from pathlib import Path

from shake_core.hosts.callback import MODULE, plugin_config
from shake_core.model.errors import Refused
from shake_core.store.files import write_atomically
from shake_core.store.home import Home


class PiSetup:
    def __init__(self, folder: Path, home: Home) -> None:
        self._file = folder / "extensions" / "shake.js"
        self._home = home

    def installed(self) -> bool:
        return (
            self._file.is_file()
            and json.dumps(str(self._home.pi_markers)).encode() in self._file.read_bytes()
        )

    def install(self) -> str:
        self._require_ours()
        config = json.dumps(plugin_config(self._home) | {"markers": str(self._home.pi_markers)})
        source = Path(__file__).with_name("extension.js").read_bytes()
        write_atomically(self._file, source + f"function config() {{ return {config}; }}\n".encode())
        return f"Installed {self._file}. It works from pi's next start, or after /reload."

    def uninstall(self) -> str:
        self._require_ours()
        self._file.unlink(missing_ok=True)
        return "pi is now without the extension."

    def _require_ours(self) -> None:
        if self._file.exists() and MODULE.encode() not in self._file.read_bytes():
            raise Refused(f"{self._file} is another extension; nothing changed, so rename it first.")
