"""Changing several of a host's files, all or none."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.store.files import write_atomically

Edits = Mapping[Path, bytes | None]
"""Each file's new content. None deletes it."""


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _refusal(path, error.strerror) from None


def apply_edits(edits: Edits, *, tidy_below: Path | None = None) -> list[Path]:
    """Make the edits in order, and return the files that changed. If one fails, the others are taken back.

    Folders below `tidy_below` that a deletion leaves empty are removed.
    """
    before = {path: old for path, new in edits.items() if (old := content_of(path)) != new}
    for path, old in before.items():
        # Replacing a file takes only the right to its folder, so its own mode has to be asked.
        if old is not None and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise _refusal(path, tr("it is read-only"))
    new_folders = {folder for path in before for folder in path.parents if not folder.exists()}
    done: list[Path] = []
    for path in before:
        try:
            _set(path, edits[path])
        except OSError as error:
            for written in reversed(done):
                _set(written, before[written])
            _remove_if_empty(new_folders)
            raise _refusal(path, error.strerror) from None
        done.append(path)
    if tidy_below:
        around = {folder for path in done if edits[path] is None for folder in path.parents}
        _remove_if_empty({folder for folder in around if tidy_below in folder.parents})
    return done


def _set(path: Path, content: bytes | None) -> None:
    if content is None:
        path.resolve().unlink()  # A link stays, as it did when the file was made through it.
    else:
        write_atomically(path, content)


def _remove_if_empty(folders: set[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _refusal(path: Path, cause: str | None) -> Refused:
    return Refused(
        tr(
            "Cannot change {path} ({cause}); nothing changed, so put that right and try again.",
            path=path,
            cause=cause,
        )
    )
