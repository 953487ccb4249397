"""Finding sessions, and telling whose a log is."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from shake_core.hosts import HOSTS
from shake_core.hosts.host import Host
from shake_core.log.file import LogFile
from shake_core.model.errors import LogError, Refused, ShakeError
from shake_core.model.language import tr
from shake_core.store.home import Home
from shake_core.store.originals import Vault

_GLANCE = 60
"""How many records are read to find a title."""

_Logs = Callable[[Path], Iterator[tuple[str, Path]]]


class Glance(Struct, frozen=True):
    """What the start of a log tells. For a log that cannot be read it is all empty."""

    title: str = ""
    cwd: str = ""
    subagent: bool = False


class Listing(Struct, frozen=True):
    """A session as its file shows it, unopened."""

    host: Host
    session_id: str
    path: Path
    modified: float
    size: int

    def glance(self) -> Glance:
        try:
            transcript = self.host.transcript(LogFile(self.path.resolve()), self.host.folder())
            for entry in islice(transcript.log.read(), _GLANCE):
                transcript.take([entry])
                if transcript.title and transcript.cwd:
                    break
        except (ShakeError, OSError):  # It is still listed, and opening it says what is wrong.
            return Glance()
        return Glance(transcript.title, transcript.cwd, transcript.subagent)


def list_sessions() -> list[Listing]:
    """Every host's sessions on this machine, newest first."""
    listings = (listing for host in HOSTS.values() for listing in _listings(host, host.logs))
    return sorted(listings, key=lambda listing: -listing.modified)


def newest_session(folder: Path | None = None) -> Listing:
    """The session last written of those that were started in this folder, by default the current one.

    In a subfolder of a git repository, that of the nearest folder above that has any, up to the root.
    """
    folder = (folder or Path.cwd()).resolve()
    above = [folder, *folder.parents]
    root = next((depth for depth, each in enumerate(above) if (each / ".git").exists()), 0)
    newest: dict[Path, Listing] = {}
    for listing in list_sessions():
        if (glance := listing.glance()).cwd and not glance.subagent:
            newest.setdefault(Path(os.path.realpath(glance.cwd)), listing)
        if folder in newest:
            break
    for each in above[: root + 1]:
        if each in newest:
            return newest[each]
    raise Refused(
        tr("No session was started in {folder}; name one, as `shake list` shows them.", folder=folder)
    )


def searched_folders() -> list[Path]:
    return [host.folder() / host.sessions for host in HOSTS.values()]


def drop_unneeded_copies(home: Home) -> None:
    """Delete the saved originals of sessions that are gone."""
    for host in HOSTS.values():
        Vault(home.originals(host.name)).sweep(log for _, log in host.logs(host.folder()))


def locate(session: str | os.PathLike[str]) -> Path:
    """The log meant by a path, a folder, a session id or a unique prefix of one."""
    name = os.fspath(session)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on "~nobody".
    if name and path.is_file():
        return path.resolve()
    if name and path.is_dir():
        return _log_in(path.resolve()).resolve()
    matches = _named(name, lambda host: host.logs) or _named(name, lambda host: host.older_logs)
    if len(matches) == 1:
        return matches[0].path.resolve()
    if not matches:
        raise Refused(
            tr(
                "There is no log or session called {name}; `shake list` shows the sessions here.",
                name=repr(name),
            )
        )
    raise Refused(
        tr(
            "{name} matches {number} sessions ({some}); give more of the id, or the log's path.",
            name=repr(name),
            number=len(matches),
            some=", ".join(listing.session_id for listing in matches[:4]) + ", …" * (len(matches) > 4),
        )
    )


def host_of(path: Path) -> Host:
    for record, place in LogFile(path).read():
        if host := next((host for host in HOSTS.values() if host.recognises(record)), None):
            return host
        raise LogError(
            tr(
                "Line {line} of {path} does not start a session of any host that shake knows ({hosts}).",
                line=place.line,
                path=path,
                hosts=", ".join(host.title for host in HOSTS.values()),
            )
        )
    raise LogError(tr("{path} holds no whole record, so it is not a session's log.", path=path))


def _named(prefix: str, among: Callable[[Host], _Logs]) -> list[Listing]:
    """An id that is given whole wins over the longer ones that start with it."""
    listings = (listing for host in HOSTS.values() for listing in _listings(host, among(host)))
    matches = [listing for listing in listings if prefix and listing.session_id.startswith(prefix)]
    return [listing for listing in matches if listing.session_id == prefix] or matches


def _listings(host: Host, logs: _Logs) -> Iterator[Listing]:
    with suppress(OSError):
        for session_id, path in logs(host.folder()):
            with suppress(OSError):
                if (stat := path.stat()).st_size:
                    yield Listing(host, session_id, path, stat.st_mtime, stat.st_size)


def _log_in(folder: Path) -> Path:
    if own := next(filter(None, (host.log_in(folder) for host in HOSTS.values())), None):
        return own
    logs = []
    for path in folder.glob("*.jsonl*"):
        with suppress(ShakeError, OSError):
            host_of(path)
            logs.append(path)
    if not logs:
        return newest_session(folder).path
    if len(logs) > 1:
        raise Refused(
            tr(
                "{folder} holds {number} session logs; give the path of the one you mean.",
                folder=folder,
                number=len(logs),
            )
        )
    return logs[0]
