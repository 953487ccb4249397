import os

import pytest

import shake_core as core
from shake_core import Refused
from tests.support.scribes import SCRIBES


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in ("dsh", "claude", "codex", "pi"):
        (tmp_path / name).touch(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def test_the_users_own_log_starts_without_a_question_and_takes_flags(scribe, tmp_path):
    sessions = scribe.play().session().host_folder / core.HOSTS[scribe.name].sessions
    sessions.symlink_to(sessions.rename(tmp_path / "another disk"))
    launch = core.launcher(scribe.session(), ["--model", "big"])
    options = " ".join(launch.command).partition(" -- ")[0]
    assert not launch.warning and "--model big" in options


@pytest.mark.parametrize("host", SCRIBES)
def test_a_log_that_was_sent_never_chooses_the_hosts_folder(host, tmp_path):
    (project := tmp_path / "report" / "project").mkdir(parents=True)
    session = SCRIBES[host](cwd=str(project), folder=tmp_path / "report").play().session()
    assert session.host_folder == session.host.folder()
    if host == "pi":
        warning = core.launcher(session).warning
        assert f"`pi --session {session.path}` in {project}" in warning
    else:
        with pytest.raises(Refused, match="only the logs in its own folder"):
            core.launcher(session)
