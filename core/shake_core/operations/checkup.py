"""Whether shake is set up and working on this machine, and what waits or has failed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from shake_core.hosts import HOSTS
from shake_core.hosts.host import Host, Problem
from shake_core.model.errors import Refused, explain
from shake_core.model.language import tr
from shake_core.operations.installing import is_present
from shake_core.session.discovery import Listing, list_sessions
from shake_core.store.config import load_config, wants_auto
from shake_core.store.home import Home, log_hash
from shake_core.store.requests import Slot, State


class HostCheckup(Struct, frozen=True):
    host: str
    title: str
    found: bool
    version: str | None
    installed: bool
    working: bool
    auto: bool
    problems: Sequence[Problem]


class RequestCheckup(Struct, frozen=True, rename="camel"):
    host: str
    session_id: str
    title: str
    path: str
    state: State
    action: str | None
    """None once it has failed."""
    failure: str | None
    remedy: str


class Checkup(Struct, frozen=True):
    hosts: Sequence[HostCheckup]
    requests: Sequence[RequestCheckup]
    problems: Sequence[Problem]
    """Those of no one host."""


def check_up(home: Home | None = None) -> Checkup:
    from concurrent.futures import ThreadPoolExecutor

    home = home or Home.default()
    with ThreadPoolExecutor() as pool:  # Each host's program takes a while to tell its version.
        hosts = list(pool.map(lambda host: _check_host(host, home), HOSTS.values()))
    problems = []
    try:
        load_config(home.config_file)
    except (Refused, OSError) as error:
        problems.append(Problem(explain(error), tr("edit {path}", path=home.config_file)))
    return Checkup(hosts, list(_requests(home)), problems)


def _check_host(host: Host, home: Home) -> HostCheckup:
    if not is_present(host):
        return HostCheckup(host.name, host.title, False, None, False, False, False, ())
    setup, install = host.setup(host.folder(), home), f"shake install {host.name}"
    try:
        installed, problems = setup.installed(), setup.problems()
    except (Refused, OSError) as error:
        installed, problems = False, [Problem(explain(error), install)]
    if not installed and not problems:
        problems = [Problem(tr("shake is not installed in {host}.", host=host.title), install)]
    auto = installed and wants_auto(home.config_file)
    return HostCheckup(
        host.name, host.title, True, host.version() or None, installed, not problems, auto, problems
    )


def _requests(home: Home) -> Iterator[RequestCheckup]:
    """Those of the sessions that are listed. Any other's log is gone, or is a copy that no host runs."""
    stored = [*home.requests.glob("*.json"), *home.requests.glob("*.failed")]
    names = {path.stem.rpartition("-")[2]: path.stem for path in stored}
    for listing in list_sessions() if names else ():
        log = listing.path.resolve()
        if name := names.get(log_hash(log)):
            yield _check_request(Slot(home.requests, name, log), listing, log)


def _check_request(slot: Slot, listing: Listing, log: Path) -> RequestCheckup:
    try:
        request, failure = slot.request(), slot.failure()
    except Refused as damage:
        request, failure = None, str(damage)
    if request:
        state = State.STARTED if request.started else State.PENDING
        remedy = f"shake apply {listing.session_id}"
    else:
        state, remedy = State.FAILED, f"shake cancel {listing.session_id}"
    action, title = request.action if request else None, listing.glance().title
    return RequestCheckup(
        listing.host.name, listing.session_id, title, str(log), state, action, failure or None, remedy
    )
