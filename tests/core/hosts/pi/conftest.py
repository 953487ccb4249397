import os

import pytest

from tests.support.scribes import PiScribe


@pytest.fixture
def pi():
    return PiScribe().play()


@pytest.fixture
def pi_on_path(tmp_path, monkeypatch):
    """Put a stand-in for pi of some version on the PATH, laid out as npm does it."""

    def put(version):
        package = tmp_path / "package"
        (package / "dist").mkdir(parents=True, exist_ok=True)
        (package / "package.json").write_text(f'{{"name": "@any/pi-coding-agent", "version": "{version}"}}')
        (package / "dist" / "pi").touch(0o755)
        monkeypatch.setenv("PATH", str(package / "dist"), prepend=os.pathsep)

    return put
