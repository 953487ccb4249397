"""Where the real Codex has rules of its own: code mode, forks of forks, and logs of old versions."""

import json
import re
from uuid import uuid4

import pytest

import shake_core as core
from shake_core import Settings
from shake_core.store.home import Home
from tests.real.conftest import on
from tests.real.test_every_host import resumes_as_read
from tests.support.story import STORY, Call, Run, bulk
from tests.support.wire import agent_side

pytestmark = [pytest.mark.real_host, on("codex")]

CODE_MODE = ["-m", "gpt-6.2-sol"]


def shake(agent, *, deep=False):
    assert core.apply(core.Session(agent.log, settings=Settings(protected_tokens=0)), deep=deep).refs


def printing(agent, word, status=0):
    (agent.work / word).write_text(bulk(word))
    return f'text((await tools.exec_command({{cmd: "cat {word}; exit {status}"}})).output);'


def script(code, *, slow=False):
    """The replies that run it. A slow one answers with a cell id first, and has to be waited for."""
    if not slow:
        return [[Call("exec", {"js": code})]]
    delay = '// @exec: {"yield_time_ms": 100}\nawait new Promise(done => setTimeout(done, 1500));'
    return [[Call("exec", {"js": delay + code})], wait]


def wait(request):
    return [Call("wait", {"cell_id": re.findall(r"cell ID (\S+)", request.text)[-1]})]


@pytest.mark.parametrize("slow", [False, True], ids=["quick", "slow"])
def test_a_script_that_failed_inside_or_read_back_is_protected(agent, slow):
    agent.shake("install", agent.name)
    agent.flags = CODE_MODE
    agent.say("Print it.", *script(printing(agent, "FIRST"), slow=slow), [])
    shake(agent)
    (ref,) = [ref for ref in resumes_as_read(agent).refs if "FIRST" in agent.session().text(ref)]
    read = f'text(await tools.mcp__shake__shake_read({{ref: "{ref}", limit: 4096}}));'
    codes = (read, printing(agent, "BROKEN", 3), printing(agent, "FINE"))
    agent.say("More.", *(reply for code in codes for reply in script(code, slow=slow)), [])
    shake(agent)
    text = resumes_as_read(agent).text
    assert "FIRST line 0050" in text and "BROKEN line" in text and "FINE line" not in text


def test_a_late_notification_keeps_its_call(agent):
    agent.flags = CODE_MODE
    late = script('notify("NEWS");' + printing(agent, "LATE"), slow=True)
    agent.say("Print them.", *script(printing(agent, "FIRST")), *late, [])
    shake(agent, deep=True)
    request = agent.say("Go on.")
    (news,) = [item for item in request.of("result") if item.text == "NEWS"]
    assert news.id in [item.id for item in request.of("call")] and "FIRST line" not in request.text


def test_a_fork_of_a_fork_unfolds_what_its_ancestors_folded(agent):
    first = agent.play(STORY[:1]).of("result")
    shake(agent, deep=True)
    agent.fork()
    second = agent.play(STORY[:1]).of("result")[-2:]
    shake(agent)
    agent.fork()
    assert "ALPHA line" not in resumes_as_read(agent).text
    while core.undo(agent.session()).refs:
        pass
    assert resumes_as_read(agent).of("result") == first + second


def test_logs_of_old_versions_resume_as_read(agent, shared):
    day = agent.folder / "sessions" / "2025" / "11" / "17"
    day.mkdir(parents=True)
    for log in sorted((shared / "corpus" / "codex").glob("*.jsonl")):
        # The scripted model does not know web searches, and Codex does not change a thread's provider.
        first, *rest = (
            line for line in log.read_bytes().splitlines(True) if b'"web_search_call"' not in line
        )
        for deep in (False, True):
            agent.id, header = str(uuid4()), json.loads(first)
            header["payload"] |= {"id": agent.id, "model_provider": "loopback", "cwd": str(agent.work)}
            copy = day / f"rollout-2025-11-17T15-30-28-{agent.id}.jsonl"
            copy.write_bytes(json.dumps(header).encode() + b"\n" + b"".join(rest))
            shake(agent, deep=deep)
            for shaken in (True, False):
                expected, request = agent_side(agent.session().context), agent.say("Go on.")
                assert outline(request.agent_side()) == outline(expected)
                assert request.is_paired() and bool(request.refs) is shaken
                core.undo(agent.session())


def outline(view):
    """Codex shortens long results of old versions, and makes one up for a call that has none."""
    return [(kind, text[:200]) for kind, text in view if kind != "thinking" and text != "aborted"]


def test_uninstalling_takes_back_the_trust_that_codex_has_noted(agent):
    config = agent.folder / "config.toml"
    before = config.read_bytes()
    agent.shake("install", "codex")
    agent.trust_hooks()
    assert not agent.host.setup(agent.folder, Home.default()).problems()
    agent.shake("uninstall", "codex")
    assert config.read_bytes() == before and not (agent.folder / "hooks.json").exists()


def test_deep_shakes_add_less_to_the_log_than_codex_does(agent):
    agent.flags, added = CODE_MODE, 0
    for turn in range(5):
        agent.say("Work.", *([Run(f"{turn}-{step}.txt", bulk("FILE", 60))] for step in range(15)), [])
        size = agent.log.stat().st_size
        assert core.apply(agent.session(), deep=True).refs
        added += agent.log.stat().st_size - size
    written = agent.log.stat().st_size - added
    print(f"Codex wrote {written:,} bytes, and shake {added:,}")
    assert added < written
