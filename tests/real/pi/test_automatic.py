"""Automatic shakes on the real pi: the moments at which they act, and what they must survive."""

import json
import re
from contextlib import contextmanager
from itertools import pairwise

import pytest

import shake_core as core
from shake_core.model.fragments import placeholder
from tests.support.billing import PromptCache
from tests.support.story import Call, Run, Say, Think, bulk

pytestmark = pytest.mark.real_host

RESERVE = 16_384
"""pi compacts this far below the window."""


@contextmanager
def automatic(pi, *, compacts_at=None, model="claude-sonnet-4-5"):
    """A running pi with automatic shakes on, and a core that has already loaded what it needs."""
    pi.model_name, pi.model.cache = model, PromptCache()
    if compacts_at:
        pi.set_window(compacts_at + RESERVE)
    pi.host.setup(pi.folder, core.Home.default()).install()
    with pi.rpc() as running:
        if not pi.id:
            running.turn("Hello.")
        running.shake("status")
        running.shake("auto on")
        running.notices.clear()
        yield running
    assert all(request.is_paired() for request in pi.model.requests)


def work(name, count, lines=130):
    return [[Run(f"{name}{n}.txt", bulk(f"{name.upper()}{n}", lines))] for n in range(count)]


def receipts(running):
    return [notice for notice in running.notices if "→" in notice]


def rewrites(requests):
    """Each pair of requests in which the second does not start with the first."""
    return [(old, new) for old, new in pairwise(requests) if new.items[: len(old.items)] != old.items]


def first_sightings(requests):
    seen = {}
    for request in requests:
        for result in request.of("result"):
            seen.setdefault(result.id, result.text)
    return list(seen.values())


def test_between_steps_with_a_receipt_an_undo_that_lasts_and_a_total(pi):
    with automatic(pi) as running:
        requests = running.turn("Work.", *work("a", 30), [])
        assert len(receipts(running)) == len(rewrites(requests)) > 0
        assert all(request.items[-1].kind == "result" for request in requests[1:])
        assert "put back" in running.shake("undo")
        restored = set(running.turn("Again.")[0].of("result")) - set(requests[-1].of("result"))
        returned = {each for each in restored if "shake:1:" not in each.text}
        assert returned and returned <= set(running.turn("Work.", *work("b", 30), [])[-1].of("result"))
        assert "saved" in running.shake("status")


def test_a_model_that_binds_its_thinking_is_shaken_only_when_its_turn_is_over(pi):
    with automatic(pi, model="claude-opus-5-6") as running:
        requests = running.turn("Work.", *([Think("Next."), *step] for step in work("a", 45)), [])
        assert not rewrites(requests)
        assert running.turn("Go on.")[0].size < requests[-1].size / 2


def test_the_first_request_after_the_cache_has_expired_is_the_smaller_one(pi):
    pi.model_name, pi.model.cache = "claude-sonnet-4-5", PromptCache()
    pi.say("Work.", [act for step in work("a", 8) for act in step], [])
    with automatic(pi) as running:
        assert not running.turn("Still warm.")[0].refs
    pi.log.write_text(re.sub(r'"timestamp":"\d{4}', '"timestamp":"2020', pi.log.read_text()))
    with automatic(pi) as running:
        assert running.turn("Back again.")[0].refs and len(receipts(running)) == 1


def test_a_shake_takes_the_place_of_a_compaction_even_in_a_bound_turn(pi):
    with automatic(pi, compacts_at=25_000, model="claude-opus-5-6") as running:
        requests = running.turn("Work.", *([Think("Next."), *step] for step in work("a", 30)), [])
        assert rewrites(requests) and not pi.model.summaries
        running.shake("auto off")
        running.turn("Work.", *work("b", 16), [])
        assert pi.model.summaries


def test_a_parallel_batch_larger_than_the_window_is_seen_whole(pi):
    batch = [act for step in work("wide", 12) for act in step]
    with automatic(pi, compacts_at=36_000) as running:
        requests = running.turn("Work.", *work("a", 10), batch, *work("b", 10), [])
    assert rewrites(requests) and not pi.model.summaries
    assert [text.count("\n") for text in first_sightings(requests)] == [130] * 32


def test_a_working_set_larger_than_the_window_gets_edited(pi):
    names, edited, reads = [f"F{n:02}" for n in range(15)], [], []
    for name in names:
        (pi.work / name).write_text(bulk(name))

    def read(name):
        reads.append(name)
        return [Call("read", {"path": name})]

    def edit_with_all_in_view(request):
        if len(edited) == len(names) or len(reads) > 100:
            return []
        pi.model.script.append(edit_with_all_in_view)
        if missing := [name for name in names if f"{name} line 0100" not in request.text]:
            return read(missing[0])
        edited.append(name := names[len(edited)])
        return [Call("edit", {"path": name, "edits": [{"oldText": "line 0001", "newText": "changed"}]})]

    with automatic(pi) as running:
        running.turn("Look around.", *work("a", 20), [])
        running.turn("Edit them all.", edit_with_all_in_view)
        assert receipts(running)
    assert all("changed" in (pi.work / name).read_text() for name in names)
    assert max(map(reads.count, names)) <= 2, "what it had just fetched again was taken again"


def test_reading_back_over_and_over_leaves_a_bounded_floor(pi):
    def read_back(request):
        return [Call("shake_read", {"ref": request.refs[-1], "limit": 4096})]

    floors = []
    with automatic(pi) as running:
        running.turn("Start.", *work("s", 6), [])
        for number in range(20):
            running.shake("deep")
            first, *_, last = running.turn(f"Round {number}.", read_back, *work(f"r{number}x", 3), [])
            assert not any(result.error for result in last.of("result"))
            floors.append(first.size // 4)
    assert max(floors[10:]) < max(floors[:10]) + 1000, floors


def test_a_context_that_hovers_at_the_trigger_is_shaken_seldom_and_to_some_purpose(pi):
    with automatic(pi, compacts_at=20_000) as running:
        requests = running.turn("Work.", *work("a", 7), *work("small", 100, lines=15), [])
    shakes = rewrites(requests)
    assert 0 < len(shakes) == len(receipts(running)) <= 6 and not pi.model.summaries
    assert all(old.size - new.size > 3000 * 4 for old, new in shakes)


def test_with_nothing_to_free_it_says_so_once_and_lets_pi_compact(pi):
    with automatic(pi, compacts_at=10_000) as running:
        for number in range(6):
            running.turn(bulk(f"PROMPT{number}", 300))
    written = [entry.type for entry in pi.session().transcript.branch.path]
    assert written.count("compaction") > 1 and not {"custom", "context_edit"} & set(written)
    assert ["Too little" in notice for notice in running.notices] == [True]


def test_a_model_that_imitates_a_placeholder_is_reported_once(pi):
    def imitate(request):
        return [Call("write", {"path": "copy.txt", "content": placeholder(request.refs[0])})]

    with automatic(pi) as running:
        requests = running.turn("Work.", *work("a", 30), [])
        assert (
            requests[-1].refs and len([call for call in requests[-1].of("call") if "cat " in call.text]) >= 2
        )
        assert not any(
            "shake:1:" in item.text for each in requests for item in each.items if item.role == "assistant"
        )
        running.notices.clear()
        running.turn("Copy.", imitate, *work("b", 2), [])
        assert len([notice for notice in running.notices if "copy.txt" in notice or "write" in notice]) == 1


def test_a_subagent_is_left_alone_and_its_report_ends_with_its_own_words(pi):
    with automatic(pi) as running:
        running.turn("Work.", *work("a", 30), [])
        parent, (ref, *_) = pi.id, pi.model.requests[-1].refs
        child = "pi --provider loopback --model claude-sonnet-4-5 -p Explore </dev/null 2>&1"
        script = [*work("child", 30), [Call("shake_read", {"ref": ref})], [Say("The report.")]]
        _, *childs, last = running.turn("Delegate.", [Call("bash", {"command": child})], *script, [])
    assert pi.id != parent and not rewrites(childs) and b"context_edit" not in pi.log.read_bytes()
    assert "has no fragment" in childs[-1].items[-1].text
    assert last.items[-1].text.strip() == "The report."


TOOLS = """
export default (pi) => pi.registerTool({
  name: "weather", label: "weather", description: "The weather.", exposure: "deferred",
  parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: "Rain." }] }),
});
"""


def test_work_in_flight_outlives_shakes_that_nobody_reviewed(pi):
    (pi.work / "tools.js").write_text(TOOLS)
    pi.flags = ["-e", "tools.js", "-e", str(pi.package / "examples" / "extensions" / "todo.ts")]
    settings = pi.folder / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"defaultTools": ["+tool_search"]}))
    in_flight = [
        [Call("todo", {"action": "add", "text": "Water the ferns"})],
        [Call("tool_search", {"query": "weather"})],
        [Run("SKILL.md", bulk("SKILL", 40))],
        [Run("tests.txt", bulk("FAILING"), error=True)],
    ]
    with automatic(pi) as running:
        last = running.turn("Work.", *in_flight, *work("a", 40), [])[-1]
        assert receipts(running)
    assert "Water the ferns" in last.text and "SKILL line 0039" in last.text
    assert re.search(r"tests\.txt.*(fail|exit)", last.text) and '"weather"' in json.dumps(last.tools)
    pi.say("After a restart.", [Call("todo", {"action": "list"}), Call("weather")], [])
    tasks, weather = pi.model.requests[-1].of("result")[-2:]
    assert "Water the ferns" in tasks.text and weather.text == "Rain."
