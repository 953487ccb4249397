"""Writing files whole or not at all, and the versioned JSON that shake stores."""

import json
import os
from pathlib import Path
from typing import TypeVar

import msgspec

from shake_core.log.drafts import sync_folder
from shake_core.model.errors import Refused
from shake_core.model.language import tr

FORMAT = 1

_Stored = TypeVar("_Stored")


def make_private_folder(folder: Path) -> None:
    # mkdir(parents=True) would give the folders on the way the default mode.
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replace a file's content. A link is followed, an old file keeps its mode and a new one is private."""
    from tempfile import mkstemp

    path = path.resolve()
    make_private_folder(path.parent)
    descriptor, name = mkstemp(dir=path.parent, prefix=".shake-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(descriptor)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def store(path: Path, value: msgspec.Struct) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **msgspec.to_builtins(value)}).encode())


def load(path: Path, kind: type[_Stored]) -> _Stored | None:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise Refused(tr("A newer shake wrote {path}; upgrade shake.", path=path))
        return msgspec.convert(data, kind)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError, KeyError, msgspec.ValidationError):
        raise Refused(
            tr("{path} is damaged; delete it and try again. No log was changed.", path=path)
        ) from None
