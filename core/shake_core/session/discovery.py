"""Finding sessions, and telling whose a log is."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from shake_core.hosts import HOSTS
from shake_core.hosts.dsh import newest_generation
from shake_core.hosts.host import Host
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.errors import LogError, Refused, ShakeError
from shake_core.store.home import Home
from shake_core.store.originals import Vault

_GLANCE = 60
"""How many records are read to find a title."""


class Listing(Struct, frozen=True):
    """A session as its file shows it, unopened."""

    host: Host
    session_id: str
    path: Path
    modified: float
    size: int

    def glance(self) -> Transcript:
        """The start of the log: enough for its `title` and `cwd`."""
        transcript = self.host.transcript(LogFile(self.path.resolve()), self.host.folder())
        for entry in islice(transcript.log.read(), _GLANCE):
            transcript.take([entry])
            if transcript.title:
                break
        return transcript


def list_sessions() -> list[Listing]:
    """Every host's sessions on this machine, newest first."""
    return sorted(_listings(), key=lambda listing: -listing.modified)


def searched_folders() -> list[Path]:
    return [host.folder() / host.sessions for host in HOSTS.values()]


def drop_unneeded_copies(home: Home) -> None:
    """Delete the saved originals of sessions that are gone."""
    for host in HOSTS.values():
        if not host.keeps_originals:
            Vault(home.originals(host.name)).sweep(log for _, log in host.logs(host.folder()))


def locate(session: str | os.PathLike[str]) -> Path:
    """The log meant by a path, a folder, a session id or a unique prefix of one."""
    name = os.fspath(session)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on "~nobody".
    if name and path.is_file():
        return path.resolve()
    if name and path.is_dir():
        return _log_in(path).resolve()
    matches = [listing for listing in _listings() if name and listing.session_id.startswith(name)]
    matches = [listing for listing in matches if listing.session_id == name] or matches
    if len(matches) == 1:
        return matches[0].path.resolve()
    if not matches:
        raise Refused(f"There is no log or session called {name!r}; `shake list` shows the sessions here.")
    some = ", ".join(listing.session_id for listing in matches[:4]) + ", …" * (len(matches) > 4)
    raise Refused(
        f"{name!r} matches {len(matches)} sessions ({some}); give more of the id, or the log's path."
    )


def host_of(path: Path) -> Host:
    for record, place in LogFile(path).read():
        if host := next((host for host in HOSTS.values() if host.recognises(record)), None):
            return host
        titles = ", ".join(host.title for host in HOSTS.values())
        raise place.log.error(place.line, f"does not start a session of any host that shake knows ({titles})")
    raise LogError(f"{path} holds no whole record, so it is not a session's log.")


def _listings() -> Iterator[Listing]:
    for host in HOSTS.values():
        with suppress(OSError):
            for session_id, path in host.logs(host.folder()):
                with suppress(OSError):
                    if (stat := path.stat()).st_size:
                        yield Listing(host, session_id, path, stat.st_mtime, stat.st_size)


def _log_in(folder: Path) -> Path:
    # Claude Code keeps a session's other files in a folder named like its log.
    beside = folder.resolve().parent / f"{folder.resolve().name}.jsonl"
    if log := newest_generation(folder) or (beside if beside.is_file() else None):
        return log
    logs = []
    for path in folder.glob("*.jsonl*"):
        with suppress(ShakeError, OSError):
            host_of(path)
            logs.append(path)
    if len(logs) != 1:
        raise Refused(f"{folder} holds {len(logs) or 'no'} session logs; give the path of the one you mean.")
    return logs[0]
