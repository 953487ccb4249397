import os

import pytest

import shake_core as core
from shake_core import Refused
from tests.support.scribes import SCRIBES
from tests.support.story import Say


def started_in(folder, host, seed, age):
    folder.mkdir(parents=True, exist_ok=True)
    scribe = SCRIBES[host](seed, str(folder)).play([("Hello.", [[Say("Hi.")]])])
    os.utime(scribe.log, (1_000_000 - age, 1_000_000 - age))
    return scribe


def test_the_default_is_the_folders_newest_session_on_any_host(tmp_path, monkeypatch):
    project = tmp_path / "project"
    started_in(tmp_path / "other", "pi", 1, age=0)
    newest = started_in(project, "codex", 2, age=10)
    started_in(project, "dsh", 3, age=20)
    (tmp_path / "link").symlink_to(project)
    monkeypatch.chdir(tmp_path / "link")
    assert core.newest_session().path == core.locate(".") == newest.log


def test_a_subfolder_goes_by_its_repository_and_never_beyond(tmp_path):
    above = started_in(tmp_path / "project", "claude-code", 1, age=0)
    (inner := tmp_path / "project" / "src" / "deep").mkdir(parents=True)
    with pytest.raises(Refused, match="No session was started in"):
        core.newest_session(inner)
    (tmp_path / "project" / ".git").mkdir()
    assert core.newest_session(inner).path == above.log
    (inner.parent / ".git").mkdir()
    with pytest.raises(Refused, match="No session was started in"):
        core.newest_session(inner)


def test_a_session_that_is_named_before_its_first_message_has_its_folder():
    scribe = SCRIBES["claude-code"]().play()
    title = f'{{"type":"custom-title","customTitle":"mywork","sessionId":"{scribe.id}"}}\n'
    scribe.log.write_bytes(title.encode() + scribe.log.read_bytes())
    assert core.list_sessions()[0].glance() == core.Glance("mywork", "/srv/demo")
