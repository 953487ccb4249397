"""One contract over all four hosts, on logs that the real programs wrote."""

import json
import shutil
from pathlib import Path

import pytest

import shake_core as core
from shake_core import HOSTS, Kind, Reason, Refused, Result, Role, Session, Settings
from shake_core.model.fragments import STAMP_FORMAT
from shake_core.model.text import checksum
from shake_core.store.home import file_name
from tests import fixtures
from tests.support.story import CODE, REPLY, XML
from tests.support.wire import agent_side

pytestmark = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture
def session(host, tmp_path):
    return Session(fixtures.recorded(host, tmp_path))


def test_the_context_is_what_the_host_sent_next(host, session):
    assert session.host.name == host and session.transcript.cwd == "/srv/demo"
    assert agent_side(session.context) == fixtures.sent_next(host)


def test_the_plan_is_the_same_on_every_host(session):
    plan = session.plan()
    assert sorted((each.kind, plan.is_selected(each)) for each in plan.candidates) == [
        (Kind.CODE, True),
        (Kind.TOOL_TEXT, False),
        (Kind.TOOL_TEXT, True),
        (Kind.TOOL_TEXT, True),
    ]
    assert plan.reasons.count(Reason.ERROR) == 1 and plan.context.usage


@pytest.mark.parametrize("deep", [False, True])
def test_a_shake_appends_saves_what_it_promised_and_is_done_once(session, deep):
    before, plan = session.path.read_bytes(), session.plan(deep=deep)
    outcome = core.apply(session, deep=deep)
    after = Session(session.path)
    assert after.path.read_bytes().startswith(before) and after.id == session.id
    assert plan.saved == outcome.saved_tokens == plan.total - after.plan().total
    assert [fragment.ref for fragment in after.fragments()] == outcome.refs
    assert core.apply(after, deep=deep).result is Result.NOTHING
    if session.host.name not in ("dsh", "pi"):  # These two work the size out from the edits.
        assert after.context.usage == plan.forecast.after < plan.context.usage


def test_fragments_page_back_exactly(session):
    results = [message.text for message in session.context.messages if message.role is Role.TOOL]
    core.apply(session)
    for fragment in session.fragments():
        pages = [session.read(fragment.ref, limit=333)]
        while not pages[-1].done:
            pages.append(session.read(fragment.ref, pages[-1].next_offset, 333))
        text = "".join(page.text for page in pages)
        assert text in (*results, CODE, XML) or "Three at once." in text
        assert len(text) == fragment.length == pages[0].total_length
        assert session.read(fragment.ref, len(text)) == core.Page("", len(text), len(text), None, True)
        with pytest.raises(Refused, match="offset"):
            session.read(fragment.ref, len(text) + 1)


def test_one_fragment_comes_back_and_can_go_again(session):
    core.apply(session)
    (code,) = [fragment for fragment in session.fragments() if fragment.kind is Kind.CODE]
    assert core.undo(session, [code.ref]).refs == [code.ref]
    (reply,) = [message for message in session.context.messages if CODE in message.text]
    assert XML not in reply.text and code not in session.fragments()
    assert core.undo(session, [code.ref]).result is Result.NOTHING

    again = core.apply(session)
    assert session.text(again.refs[0]) == session.text(code.ref) == CODE
    core.undo(session)
    core.undo(session)
    (reply,) = [message for message in session.context.messages if CODE in message.text]
    assert reply.text == session.context.traits.excerpt_marker + REPLY


def test_deep_works_after_a_shake_and_after_itself(session):
    texts = {}
    for options in ({}, {"deep": True}, {"deep": True, "settings": Settings(protected_tokens=0)}):
        texts |= {ref: session.text(ref) for ref in core.apply(session, session.plan(**options)).refs}
    assert any("RECENT2 line 0124" in text for text in texts.values())
    assert {ref: Session(session.path).text(ref) for ref in texts} == texts


def test_what_the_first_release_stored_still_opens(host, tmp_path):
    stored = shutil.copytree(fixtures.FOLDER / "format-1" / host, tmp_path / "stored")
    session = Session(stored / "log.jsonl")
    name = file_name(session.id, session.path)
    for kind, folder in (("request", "requests"), ("choices", "choices")):
        (session.home.data / folder).mkdir(parents=True)
        shutil.copy(stored / f"{kind}.json", session.home.data / folder / f"{name}.json")
    shutil.copytree(stored, session.home.data / "originals" / host)

    expected = json.loads((stored / "fragments.json").read_text())
    assert {fragment.ref: fragment.checksum for fragment in session.fragments()} == expected
    assert all(session.text(ref) for ref in expected)
    assert all(
        session.vault.record(each.copy, each.pieces[0].record) for each in session.fragments() if each.copy
    )
    assert list(session.choices().values()) == [False]
    promised = core.status(session).request.saved
    # DSH's notes, which that release reckoned with, are no longer sent.
    assert 0 <= core.apply(session).saved_tokens - promised <= 6


def test_a_log_with_records_of_format_2_still_opens(host, tmp_path):
    stored = shutil.copytree(fixtures.FOLDER / "format-2" / host, tmp_path / "stored")
    session = Session(stored / "log.jsonl")
    expected = json.loads((stored / "fragments.json").read_text())
    assert {
        fragment.ref: checksum(session.text(fragment.ref)) for fragment in session.fragments()
    } == expected
    context = [message.checksum() for message in session.context.messages]
    assert context == json.loads((stored / "context.json").read_text())
    assert host == "dsh" or core.undo(session).refs


def test_the_records_of_a_newer_shake_are_not_written_to(session):
    core.apply(session, deep=True)
    data = session.path.read_bytes()
    newer = data.replace(b'"format":%d' % STAMP_FORMAT, b'"format":%d' % (STAMP_FORMAT + 1))
    session.path.write_bytes(newer)
    with pytest.raises(core.ShakeError, match="upgrade shake"):
        core.undo(Session(session.path))
    assert session.path.read_bytes() == newer != data


def test_the_example_in_the_library_page_runs(session, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs" / "library.md").read_text("utf-8")
    monkeypatch.setattr("sys.argv", ["example", str(session.path)])
    exec(page.partition("```python\n")[2].partition("```")[0], {})
    assert "Removed" in capsys.readouterr().out and Session(session.path).fragments()
