"""Which releases of pi shake works with."""

import shutil
from contextlib import suppress
from pathlib import Path

from shake_core.hosts.versions import release
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.records import parse

UPGRADE = "npm install -g @earendil-works/pi-coding-agent"
_FIRST_WITH_EDITS = (0, 87)
_NEWEST_KNOWN = (1, 12)


def packaged_version() -> str:
    """That in the package of the pi on the PATH, if it lies in one. Asking pi takes half a second."""
    program = shutil.which("pi")
    for folder in Path(program).resolve().parents[:3] if program else ():
        with suppress(OSError, ValueError, LookupError):
            package = parse((folder / "package.json").read_bytes())
            if package["name"].endswith("pi-coding-agent"):
                return str(package["version"])
    return ""


def too_old(version: str | None) -> str:
    """Why this pi would ignore a shake, if it would."""
    if version and release(version) < _FIRST_WITH_EDITS:
        return tr("pi {version} is too old: shake needs 0.87 or later.", version=version)
    return ""


def require_edits(version: str | None) -> None:
    if reason := too_old(version):
        advice = tr("Nothing was changed; upgrade pi with `{command}`.", command=UPGRADE)
        raise Refused(f"{reason} {advice}")


def is_newer_than_known(version: str | None) -> bool:
    """A pi whose version cannot be told may be."""
    return not version or release(version)[:2] > _NEWEST_KNOWN
