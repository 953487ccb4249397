import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from shake_core import HOSTS
from shake_core.model.language import use_catalogue
from shake_tui.cli import main
from tests.support.scribes import SCRIBES

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A real host's interface has timing of its own, so its test gets a second try. The summary names it."""
    for item in items:
        if item.get_closest_marker("real_host"):
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch HOME, so that no test can reach a real agent's files."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in (
        *(host.variable for host in HOSTS.values()),
        *("NO_COLOR", "COLORFGBG", "SHAKE_THEME", "LANGUAGE", "LC_ALL", "LC_MESSAGES"),
        *(n for n in os.environ if "XDG_" in n),
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("SHAKE_HOME", str(folder / "shake"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    yield folder
    use_catalogue(None)


@pytest.fixture
def shared():
    """Sample and corpus logs that are not part of the project."""
    folder = os.environ.get("SHAKE_TEST_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SHAKE_TEST_SHARED names no folder of sample logs")
    return Path(folder)


@pytest.fixture(params=SCRIBES)
def scribe(request):
    """An empty session of each host, in that host's own folder."""
    return SCRIBES[request.param]()


@pytest.fixture
def shake(capsys):
    """Run a command in this process, for its exit code, stdout and stderr."""

    def run(*arguments):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        return Ran(code, *capsys.readouterr())

    return run


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)
