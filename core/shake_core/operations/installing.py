"""Installing shake into hosts, and taking it out again."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from shake_core.hosts import HOSTS
from shake_core.hosts.host import Host, Setup
from shake_core.model.errors import Refused, explain
from shake_core.model.language import tr
from shake_core.store.config import wants_auto
from shake_core.store.home import Home


class SetupReport(Struct, frozen=True):
    done: Sequence[str]
    """What was changed in each host, and then what the user can do next."""
    failed: Sequence[str]
    """Why a host was left as it was. One that fails does not stop the others."""


def install(host: str | None = None, home: Home | None = None) -> SetupReport:
    """Into the host of this name, or into each that is on this machine."""
    home = home or Home.default()
    hosts = [HOSTS[host]] if host else [each for each in HOSTS.values() if is_present(each)]
    if not hosts:
        titles = ", ".join(each.title for each in HOSTS.values())
        raise Refused(tr("None of {hosts} is on this machine; install one first.", hosts=titles))
    report = _for_each(hosts, home, lambda setup: setup.install())
    if not report.done or wants_auto(home.config_file):
        return report
    offer = tr(
        "`shake auto on` has long sessions shaken by themselves; "
        "`shake replay` shows what that would have saved."
    )
    return SetupReport([*report.done, offer], report.failed)


def uninstall(host: str | None = None, home: Home | None = None) -> SetupReport:
    """From the host of this name, or from each that has a folder."""
    home = home or Home.default()
    hosts = [HOSTS[host]] if host else [each for each in HOSTS.values() if each.folder().is_dir()]
    report = _for_each(hosts, home, lambda setup: setup.uninstall())
    if report.failed and not report.done:
        return report
    return SetupReport(
        [*report.done, tr("Shaken sessions still open, and `shake read` still works.")], report.failed
    )


def is_present(host: Host) -> bool:
    """A host that is started through npx or an SDK has a folder, but no program on the PATH."""
    import shutil

    return bool(shutil.which(host.program or host.name)) or host.folder().is_dir()


def _for_each(hosts: Iterable[Host], home: Home, change: Callable[[Setup], str]) -> SetupReport:
    done, failed = [], []
    for host in hosts:
        try:
            done.append(change(host.setup(host.folder(), home)))
        except (Refused, OSError) as error:
            failed.append(f"{host.title}: {explain(error)}")
    return SetupReport(done, failed)
