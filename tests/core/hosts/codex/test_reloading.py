"""Taking a thread from Codex's daemon and giving it back, against a stand-in for the daemon."""

import json
from contextlib import ExitStack

import pytest

import shake_core as core
from shake_core import HOSTS, Held, Refused
from shake_core.hosts.codex import holding, locks
from shake_core.hosts.codex.live import chat
from shake_core.hosts.codex.live.daemon import Daemon
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.errand import Errand
from shake_core.hosts.codex.live.recovery import recover
from shake_core.hosts.flock import flock, is_locked
from shake_core.store.home import Home
from tests.support.scribes.rollout import CodexScribe


class FakeDaemon(Daemon):
    """It has the scribe's thread loaded, and so holds its lock."""

    def __init__(self, scribe):
        self.scribe, self.folder = scribe, HOSTS["codex"].folder()
        self.archived = self.folder / "archived_sessions" / scribe.log.name
        self.state, self.terminals, self.others, self.parent = "idle", [], [], None
        self.calls, self.lock, self.on_archive = [], ExitStack(), lambda: self.lock.close()
        for folder in (self.archived.parent, locks.lock_file(self.folder, scribe.id).parent):
            folder.mkdir()
        self.lock.enter_context(flock(locks.lock_file(self.folder, scribe.id)))

    def call(self, method, **params):
        if method in ("thread/archive", "thread/unarchive", "thread/queue/add", "turn/start"):
            self.calls.append((method, params.get("input")))
        if method == "thread/archive":
            self.on_archive()
            self.scribe.log.rename(self.archived)
        elif method == "thread/unarchive":
            self.archived.rename(self.scribe.log)
        data = {"thread/loaded/list": [self.scribe.id], "thread/list": self.others}.get(
            method, self.terminals
        )
        thread = {"status": {"type": self.state}, "parentThreadId": self.parent}
        return {"data": data, "nextCursor": None, "thread": thread}

    def close(self):
        pass


@pytest.fixture
def daemon(monkeypatch):
    fake = FakeDaemon(CodexScribe().play())
    monkeypatch.setattr(holding.Daemon, "of", lambda _: fake)
    with fake.lock:
        yield fake


def errand(daemon):
    return Errand(Desk(Home.default(), daemon.folder), daemon, daemon.scribe.id, daemon.scribe.log)


def last_line(log):
    return json.loads(log.read_bytes().splitlines()[-2])["payload"]["item"]["content"][0]["text"]


def subagent(status, path=None):
    return {
        "id": "child",
        "status": {"type": status},
        "source": {"subAgent": {"thread_spawn": {"agent_path": path}}},
    }


@pytest.mark.parametrize("others", [[], [subagent("notLoaded")], [subagent("idle", "/root/a")]])
def test_an_idle_thread_is_archived_for_the_write_and_given_back(daemon, others):
    daemon.others = others
    assert core.apply(daemon.scribe.session()).refs
    assert [method for method, _ in daemon.calls] == ["thread/archive", "thread/unarchive"]
    assert daemon.scribe.session().fragments() and not list(
        Desk(Home.default(), daemon.folder).path.iterdir()
    )


@pytest.mark.parametrize(
    "state",
    [
        {"state": "active"},
        {"terminals": ["a server"]},
        {"others": [subagent("active", "/root/a")]},
        {"others": [subagent("idle")]},
        {"parent": "another"},
    ],
)
def test_a_thread_that_would_lose_something_is_left_alone(daemon, state):
    vars(daemon).update(state)
    with pytest.raises(Held):
        core.apply(daemon.scribe.session())
    assert not daemon.calls


def test_a_turn_that_has_begun_since_is_not_archived(daemon):
    late, daemon.state = errand(daemon), "active"
    with pytest.raises(Held), late.holding():
        pass
    late.finish()
    assert not daemon.calls


def test_a_thread_that_stays_locked_is_given_back_unwritten(daemon):
    before, daemon.on_archive = daemon.scribe.log.read_bytes(), lambda: None
    with pytest.raises(Held, match="has not let go"):
        core.apply(daemon.scribe.session())
    assert daemon.scribe.log.read_bytes() == before


def test_a_resume_has_to_wait_for_the_write(daemon):
    lock = locks.lock_file(daemon.folder, daemon.scribe.id)
    with (one := errand(daemon)).holding():
        assert is_locked(lock) and is_locked(lock.with_name(".coordination.lock"))
        with pytest.raises(Held, match="Another shake"):
            errand(daemon)
    one.finish()


def test_recovery_gives_back_the_thread_the_turn_and_the_prompt(daemon):
    killed, asked = errand(daemon), []
    killed.owed.prompts, killed.owed.unfinished_turn = ["Held back."], True
    with killed.holding():
        pass
    killed._resources.close()
    ask = lambda question: asked.append(question["op"]) or {"text": "It *failed*."}  # noqa: E731
    recover(ask, Desk(Home.default(), daemon.folder), daemon, daemon.scribe.id)
    prompt = [{"type": "text", "text": "Held back."}]
    assert daemon.calls[1:] == [("thread/unarchive", None), ("turn/start", []), ("thread/queue/add", prompt)]
    assert asked == ["done"] and last_line(daemon.scribe.log) == r"It \*failed\*."


def test_a_prompt_that_the_archive_has_cut_off_is_mentioned(daemon):
    def start_a_turn():
        with daemon.scribe.in_turn():
            daemon.lock.close()

    daemon.on_archive, before = start_a_turn, daemon.scribe.session().context.messages
    one = errand(daemon)
    assert one.say("Done.")
    one.finish()
    assert (
        "was cut off" in last_line(daemon.scribe.log) and daemon.scribe.session().context.messages == before
    )


@pytest.mark.parametrize(
    ("item", "awaits"),
    [
        (None, False),
        ({"type": "message", "role": "user", "content": []}, True),
        ({"type": "function_call_output", "call_id": "c", "output": ""}, True),
        ({"type": "message", "role": "assistant", "content": [], "phase": "commentary"}, True),
        ({"type": "message", "role": "assistant", "content": []}, False),
        ({"type": "message", "role": "developer", "content": []}, False),
    ],
)
def test_only_a_turn_that_is_short_of_its_answer_goes_on(item, awaits):
    scribe = CodexScribe()
    scribe.record("response_item", scribe._message("user", "An earlier turn, interrupted."))
    scribe.record("event_msg", {"type": "task_started", "turn_id": "T"})
    if item:
        scribe.record("response_item", item)
    scribe.flush()
    assert chat.awaits_reply(scribe.log, "T") is awaits


def test_a_file_that_a_revert_has_left_behind_is_not_written():
    scribe = CodexScribe().play()
    scribe.log.with_name(f"{scribe.log.stem}_later.jsonl").write_bytes(scribe.log.read_bytes())
    with pytest.raises(Refused, match="now uses"):
        core.apply(scribe.session())


def test_the_lock_is_found_through_a_linked_sessions_folder(home):
    (home / "disk").mkdir()
    HOSTS["codex"].folder().mkdir()
    (HOSTS["codex"].folder() / "sessions").symlink_to(home / "disk")
    daemon = FakeDaemon(CodexScribe().play())
    with daemon.lock, pytest.raises(Held):
        core.apply(daemon.scribe.session())
