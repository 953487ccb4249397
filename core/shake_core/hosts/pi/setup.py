"""Installing the extension. pi loads every file in its `extensions` folder."""

import json
import re
from pathlib import Path

from shake_core.hosts.callback import MODULE, shim_config
from shake_core.hosts.edits import apply_edits, content_of
from shake_core.hosts.host import Host, Problem
from shake_core.hosts.pi.releases import UPGRADE, require_edits, too_old
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.store.home import Home

_PARTS = ("config", "attempts", "core", "traces", "digests", "live", "events")
_IMPORT = re.compile(rb"^import .*\n", re.MULTILINE)
_CONFIG = re.compile(rb"^function config\(\) \{ return (.*); \}$", re.MULTILINE)


class PiSetup:
    def __init__(self, host: Host, folder: Path, home: Home) -> None:
        self._host, self._folder, self._home = host, folder, home
        self._file = folder / "extensions" / "shake.js"

    def installed(self) -> bool:
        """By any release of shake, for these folders of ours."""
        return json.dumps(str(self._markers)).encode() in (content_of(self._file) or b"")

    def problems(self) -> list[Problem]:
        if reason := too_old(self._host.version()):
            return [Problem(reason, UPGRADE)]
        if self.installed() and (fault := self._fault()):
            return [Problem(fault, "shake install pi")]
        return []

    def install(self) -> str:
        self._require_ours()
        require_edits(self._host.version())
        if not apply_edits({self._file: self._extension()}):
            return tr("{file} is already up to date.", file=self._file)
        return tr("Installed {file}. /shake works from pi's next start, or after /reload.", file=self._file)

    def uninstall(self) -> str:
        self._require_ours()
        if not apply_edits({self._file: None}, tidy_below=self._folder):
            return tr("shake is not installed in pi.")
        return tr("Removed {file}.", file=self._file)

    @property
    def _markers(self) -> Path:
        return self._home.markers(self._host.name)

    def _extension(self) -> bytes:
        config = shim_config(self._home, self._host, self._folder) | {
            "markers": str(self._markers),
            "settings": str(self._home.config_file),
            "automatic": str(self._home.automatic),
            "ended": tr("shake's process ended with {status}", status="{status}"),
            "slow": self._host.labelled(tr("Not ready in time, so this request goes out as it is.")),
        }
        return _source() + f"function config() {{ return {json.dumps(config)}; }}\n".encode()

    def _fault(self) -> str:
        content = content_of(self._file) or b""
        if not (content.startswith(_source()) and (config := _CONFIG.search(content))):
            return tr("pi's extension is from another release of shake.")
        if not Path(python := json.loads(config[1])["command"][0]).exists():
            return tr("pi's extension starts {python}, which is gone.", python=python)
        return ""

    def _require_ours(self) -> None:
        if (content := content_of(self._file)) is not None and MODULE.encode() not in content:
            raise Refused(
                tr("{file} is another extension; nothing changed, so rename it first.", file=self._file)
            )


def _source() -> bytes:
    """One file, so that it is replaced at a stroke. Imports among the parts are left out."""
    folder = Path(__file__).with_name("extension")
    joined = b"\n".join((folder / f"{name}.js").read_bytes() for name in _PARTS)
    imports = dict.fromkeys(line for line in _IMPORT.findall(joined) if b'"./' not in line)
    return b"".join([*imports, _IMPORT.sub(b"", joined)])
