import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from shake_core import HOSTS

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch HOME, so that no test can reach a real agent's files."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in (
        *(host.variable for host in HOSTS.values()),
        "NO_COLOR",
        *(n for n in os.environ if "XDG_" in n),
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("SHAKE_HOME", str(folder / "shake"))
    return folder


@pytest.fixture
def shared():
    """Sample and corpus logs that are not part of the project."""
    folder = os.environ.get("SHAKE_TEST_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SHAKE_TEST_SHARED names no folder of sample logs")
    return Path(folder)
