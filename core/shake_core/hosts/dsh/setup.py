"""Installing the bridge, and taking over from the `dsh-shake` plugin."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from shake_core.hosts.callback import plugin_config
from shake_core.hosts.dsh.patchfile import with_entry, without_entry
from shake_core.model.errors import Refused
from shake_core.model.settings import Settings
from shake_core.store.config import read_config, save_settings
from shake_core.store.files import write_atomically
from shake_core.store.home import Home

_PATCH = "cordis.patch.yml"
_PLUGIN = re.compile(r"dsh-shake(?![\w-])")
_SETTING = re.compile(rf"""\b({"|".join(Settings().as_dict())})["']?\s*:\s*(\d+)\b""")


class DshSetup:
    def __init__(self, folder: Path, home: Home) -> None:
        self._folder = folder
        self._home = home
        self._patch = folder / _PATCH
        self._bridge = folder / "shake" / "bridge.mjs"

    def installed(self) -> bool:
        requests = json.dumps(str(self._home.requests), ensure_ascii=False)
        return self._bridge.is_file() and requests in (_read(self._patch) or "")

    def install(self) -> str:
        entry = ["- insert:", "    - id: shake-bridge", "      name: ./shake/bridge.mjs", "      config:"]
        config = plugin_config(self._home)
        entry += [f"        {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in config.items()]
        patched = self._patched(lambda text: with_entry(text, entry))
        takeover = self._take_over()
        write_atomically(self._bridge, Path(__file__).with_name("bridge.mjs").read_bytes())
        self._write(patched)
        return (
            f"Installed the bridge in {self._patch}. A running `dsh web` picks it up in a few seconds; "
            f"other profiles do at their next start.{takeover}"
        )

    def uninstall(self) -> str:
        self._write(self._patched(without_entry))
        self._bridge.unlink(missing_ok=True)
        with suppress(OSError):
            self._bridge.parent.rmdir()
        return "DSH is now without the bridge."

    def _patched(self, edit: Callable[[str | None], str | None]) -> str | None:
        try:
            return edit(_read(self._patch))
        except Refused as error:
            raise Refused(f"Cannot edit {self._patch}, because {error}; nothing changed.") from None

    def _write(self, text: str | None) -> None:
        if text is None:
            self._patch.unlink(missing_ok=True)
        elif text != _read(self._patch):
            write_atomically(self._patch, text.encode("utf-8", "surrogateescape"))

    def _take_over(self) -> str:
        """Adopt the plugin's settings, where shake has none of its own, and say how to remove the plugin."""
        profiles = self._folder / "profiles"
        patches = {path: _uncommented(path) for path in (*sorted(profiles.glob(f"*/{_PATCH}")), self._patch)}
        steps = [
            f"run `dsh plugin --profile {manifest.parent.name} remove dsh-shake`"
            for manifest in sorted(profiles.glob("*/package.json"))
            if _PLUGIN.search(_read(manifest) or "")
        ]
        if not steps and not any(map(_PLUGIN.search, patches.values())):
            return ""
        values: dict[str, int] = {}
        for path, text in patches.items():
            if entries := [entry for entry in re.split(r"(?m)^(?=- )", text) if "shake" in entry]:
                steps.append(f"delete its entry from {path}")
                values |= {key: int(value) for entry in entries for key, value in _SETTING.findall(entry)}
        own = read_config(self._home.config_file)
        if values := {key: value for key, value in values.items() if key not in own}:
            save_settings(self._home.config_file, values)
        taken = (
            f" Took over its {', '.join(f'{key} = {value}' for key, value in values.items())}."
            if values
            else ""
        )
        removal = ", then ".join(steps)
        return f"\nFound the dsh-shake plugin.{taken} Both register shake_read, so remove it: {removal}."


def _read(path: Path) -> str | None:
    return path.read_bytes().decode("utf-8", "surrogateescape") if path.is_file() else None


def _uncommented(patch: Path) -> str:
    return re.sub(r"(?m)(^|\s)#.*", "", without_entry(_read(patch)) or "")
