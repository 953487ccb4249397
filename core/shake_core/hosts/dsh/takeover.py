"""Taking over from the `dsh-shake` plugin."""

import re
from pathlib import Path

from msgspec import Struct

from shake_core.hosts.dsh.patchfile import PATCH, read_text, without_entry
from shake_core.model.language import tr
from shake_core.model.settings import Settings

_PLUGIN = re.compile(r"dsh-shake(?![\w-])")
_SETTING = re.compile(rf"""\b({"|".join(Settings().as_dict())})["']?\s*:\s*(\d+)\b""")


class Plugin(Struct, frozen=True):
    settings: dict[str, int]
    removal: str
    """What the user has to do to be rid of it."""


def find_plugin(folder: Path) -> Plugin | None:
    profiles = folder / "profiles"
    patches = {path: _uncommented(path) for path in (*sorted(profiles.glob(f"*/{PATCH}")), folder / PATCH)}
    steps = [
        tr("run `dsh plugin --profile {profile} remove dsh-shake`", profile=manifest.parent.name)
        for manifest in sorted(profiles.glob("*/package.json"))
        if _PLUGIN.search(read_text(manifest) or "")
    ]
    if not steps and not any(map(_PLUGIN.search, patches.values())):
        return None
    settings: dict[str, int] = {}
    for path, text in patches.items():
        if entries := [entry for entry in re.split(r"(?m)^(?=- )", text) if "shake" in entry]:
            steps.append(tr("delete its entry from {path}", path=path))
            settings |= {key: int(value) for entry in entries for key, value in _SETTING.findall(entry)}
    return Plugin(settings, "; ".join(steps))


def _uncommented(patch: Path) -> str:
    return re.sub(r"(?m)(^|\s)#.*", "", without_entry(read_text(patch)) or "")
