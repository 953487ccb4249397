"""Plans carried out on each host's log: what they leave, what reads back, and what an undo returns."""

import pytest

import shake_core as core
from shake_core import Kind, PartKind, Role, Settings, paste_key, turn_key
from shake_core.rules.undone import undone
from tests.support.scribes import SCRIBES
from tests.support.story import CODE, Call, Run, Say, Think, bulk

EVERYTHING = Settings(protected_tokens=0)


def sent(session):
    return [
        (message.role, part.kind, part.text)
        for message in session.context.messages
        for part in message.parts
        if part.kind not in (PartKind.THINKING, PartKind.WITHHELD)
    ]


def text_sent(session):
    return "\n".join(text for _, _, text in sent(session))


def round_of_work(number):
    steps = [[Run(f"r{number}-{step}.txt", bulk(f"ROUND{number}x{step}", 20))] for step in range(3)]
    return f"Do part {number} of the job.", [*steps, [Say(f"Part {number} is done.")]]


def rounds(scribe, numbers):
    """The context's tokens after each round and its deep shake."""
    sizes = []
    for number in numbers:
        session = scribe.play([round_of_work(number)]).session(settings=EVERYTHING)
        promised = session.plan(deep=True)
        assert core.apply(session, promised).saved_tokens == promised.saved
        sizes.append(session.plan().total)
    return sizes


def prompts(session):
    return [
        each for each in session.context.messages if each.role is Role.USER and each.text.startswith("Do ")
    ]


@pytest.mark.slow
def test_over_fifty_rounds_the_floor_grows_by_the_users_words_and_all_is_still_found(scribe):
    sizes = rounds(scribe, range(50))
    session = scribe.session()
    assert len(prompts(session)) == 50
    said = sum(session.count([each.text for each in prompts(session)[15:]]))
    # A ref that carries a position of 1,000 or more is one token longer.
    assert sizes[49] - sizes[14] <= said + text_sent(session).count("shake:1:")
    assert "r0-1.txt" not in text_sent(session) and "r49-1.txt" in text_sent(session)
    assert all(session.text(fragment.ref) for fragment in session.fragments())
    for query in ("ROUND0x1 line 0007", "Part 0 is done."):
        match = session.find(query).matches[0]
        assert query in session.read(match.ref, match.offset).text


@pytest.mark.slow
def test_an_undo_brings_back_the_digests_that_a_later_shake_folded(scribe):
    if not scribe.session().context.traits.unfolds:
        pytest.skip("this host cannot unfold")
    rounds(scribe, range(11))
    session = scribe.play([round_of_work(11)]).session(settings=EVERYTHING)
    before = sent(session)
    core.apply(session, deep=True)
    assert Kind.DIGEST in {each.kind for each in session.fragments()[-6:]}
    core.undo(session)
    assert sent(scribe.session()) == before
    for _ in range(11):
        core.undo(session)
    assert not session.fragments() and all(f"ROUND{n}x2 line 0019" in text_sent(session) for n in range(12))


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("which", [0, 1, 2], ids=["first", "middle", "newest"])
def test_a_chosen_turn_goes_reads_back_and_comes_back(scribe, which, deep):
    session = scribe.play(map(round_of_work, range(3))).session()
    before = sent(session)
    plan = session.plan(deep=deep).choose({turn_key(prompts(session)[which]): True})
    outcome = core.apply(session, plan)
    assert 500 < plan.saved == outcome.saved_tokens
    assert [f"part {n}" in text_sent(session).lower() for n in range(3)] == [n != which for n in range(3)]
    removed = "".join(map(session.text, outcome.refs))
    assert all(text in removed for text in (f"Do part {which}", f"ROUND{which}x2", f"Part {which} is done"))
    if session.context.traits.unfolds:
        core.undo(session)
        assert sent(scribe.session()) == before


def test_a_chosen_paste_goes_reads_back_and_comes_back(scribe):
    pasted = f"Do look at 😀 this:\n{CODE}\nWhy is it slow?"
    session = scribe.play([(pasted, [[Run("a.txt", bulk("A"))], [Say("It is not.")]])]).session(
        settings=EVERYTHING
    )
    before = sent(session)
    core.apply(session, session.plan().choose({paste_key(prompts(session)[0]): True}))
    (paste,) = [each for each in session.fragments() if each.kind is Kind.PROMPT]
    assert session.text(paste.ref) == CODE and len(session.fragments()) == 2
    assert prompts(session)[0].text.endswith('"]\nWhy is it slow?') and "step_7" not in text_sent(session)
    core.undo(session)
    assert sent(scribe.session()) == before


def test_a_failure_in_a_kept_step_loses_its_middle_and_gets_it_back(scribe):
    step = [Run("AGENTS.md", "Be brief."), Run("broken.txt", bulk("BROKEN"), error=True)]
    session = scribe.play([("Go.", [step, [Say("It failed.")]])]).session(settings=EVERYTHING)
    before = sent(session)
    (ref,) = core.apply(session, deep=True).refs
    (result,) = [each for each in session.context.messages if ref in each.refs]
    assert result.error and "line 0129" in result.text and "line 0060" in session.text(ref)
    core.undo(session)
    assert sent(scribe.session()) == before


def test_read_backs_do_not_raise_the_floor(scribe):
    session = scribe.play([round_of_work(0)]).session(settings=EVERYTHING)
    ref, sizes = core.apply(session, deep=True).refs[0], []
    for _ in range(3):
        again = Call("shake_read", {"ref": ref}, bulk("PAGE"))
        session = scribe.play([("Again.", [[again], [Say("Seen.")]])]).session(settings=EVERYTHING)
        core.apply(session, deep=True)
        sizes.append(session.plan().total)
    assert sizes[2] - sizes[0] < 250 and "PAGE line" not in text_sent(session) and session.text(ref)


@pytest.mark.parametrize("deep", [False, True])
def test_what_the_user_has_undone_is_known(scribe, deep):
    session = scribe.play(
        [("Go.", [[Run("a", bulk("A"))], [Run("b", bulk("B", 20))], [Say("Done.")]])]
    ).session(settings=EVERYTHING)
    core.apply(session, deep=deep and session.context.traits.unfolds)
    assert not undone(session.context, session.transcript.ledger)
    core.undo(session)
    session = scribe.play([("More.", [[Run("c", bulk("C"))], [Say("Done.")]])]).session(settings=EVERYTHING)
    kept = dict.fromkeys(undone(session.context, session.transcript.ledger), False)
    core.apply(session, session.plan(deep=True, choices=kept))
    assert bulk("A") in text_sent(session) and bulk("C") not in text_sent(session)


@pytest.mark.parametrize("host", ["claude-code", "pi"])
def test_an_undo_says_how_much_bound_thinking_it_costs(host):
    scribe = SCRIBES[host]().play([("Go.", [[Run("a", bulk("A"))], [Say("Done.")]])])
    core.apply(scribe.session(settings=EVERYTHING))
    session = scribe.play([("More.", [[Think(bulk("PONDER", 10)), Say("Yes.")]])]).session()
    plan = core.plan_undo(session)
    assert plan.thinking >= session.count([bulk("PONDER", 10)])[0]
    assert f"~{plan.thinking} tokens of thinking go for good" in plan.caveats[0]
    core.undo(session)
    assert not any(part.kind is PartKind.THINKING for each in session.context.messages for part in each.parts)
    assert "PONDER" in session.text(session.fragments()[-1].ref)


def after_a_switch(host, *, shaken_first=False):
    """A session whose binding model thought after a large result, and that has gone on with another model."""
    scribe = SCRIBES[host]()
    if host == "pi":
        scribe.route["model"] = "claude-opus-5-6"
    scribe.play([("Go.", [[Run("a", bulk("A"))], [Say("Done.")]])])
    if shaken_first:
        core.apply(scribe.session(settings=EVERYTHING))
    scribe.play([("More.", [[Think(bulk("PONDER", 50)), Run("b", "Small.")], [Say("Yes.")]])])
    size = scribe.log.stat().st_size
    lines = scribe.play([("On.", [[Say("Fine.")]])]).log.read_bytes()
    scribe.log.write_bytes(lines[:size] + lines[size:].replace(b"claude-opus-5-6", b"claude-haiku-4-5"))
    return scribe.session(settings=EVERYTHING)


def pondered(session):
    (fragment,) = [each for each in session.fragments() if each.kind is Kind.THINKING]
    assert bulk("PONDER", 50) in session.text(fragment.ref)
    return fragment.tokens


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("host", ["claude-code", "pi"])
def test_the_earlier_models_thinking_is_lost_and_not_freed_and_reads_back(host, deep):
    session = after_a_switch(host)
    plan = session.plan(deep=deep)
    assert plan.total == sum(session.count([text for _, _, text in sent(session)]))
    assert plan.thinking_loss.freed == 0 and "go for good" in plan.thinking_loss.sentences()[0]
    core.apply(session, plan)
    assert plan.total - session.plan().total == plan.saved
    assert plan.thinking == pondered(session) > 500
    assert core.plan_undo(session).thinking == 0


@pytest.mark.parametrize("host", ["claude-code", "pi"])
def test_an_undo_reports_and_keeps_the_earlier_models_thinking(host):
    session = after_a_switch(host, shaken_first=True)
    plan = core.plan_undo(session)
    core.undo(session)
    assert plan.thinking == pondered(session) and "go for good" in plan.caveats[0]


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("host", ["codex", "pi"])
def test_a_damaged_original_stays_out_and_the_rest_comes_back(host, deep):
    scribe = SCRIBES[host]()
    for words in (["EARLY"], ["HURT", "WHOLE"]):
        scribe.play([("Go.", [[Run(word, bulk(word))], [Say("Done.")]]) for word in words])
        core.apply(scribe.session(settings=EVERYTHING), deep=deep)
    session = scribe.session()
    (hurt,) = [each.ref for each in session.fragments() if "HURT line" in session.text(each.ref)]
    scribe.log.write_bytes(scribe.log.read_bytes().replace(b"HURT line 0100", b"HURT line ????"))
    session = scribe.session()
    with pytest.raises(core.LogError, match=hurt):
        core.undo(session, [hurt])
    assert hurt in core.undo(session).message
    assert [word for word in ("EARLY", "HURT", "WHOLE") if f"{word} line" in text_sent(session)] == ["WHOLE"]
    core.undo(session)
    assert bulk("EARLY") in text_sent(session)
    with pytest.raises(core.LogError, match=hurt):
        core.undo(session)


def test_a_step_whose_call_is_answered_again_later_does_not_fold():
    steps = [[Run("a", bulk("TWICE", 20))], [Run("b", bulk("ONCE", 20))], [Say("Done.")]]
    scribe = SCRIBES["codex"]().play([("Go.", steps)])
    lines = scribe.log.read_bytes()
    scribe.log.write_bytes(lines + next(line for line in lines.splitlines(True) if b"TWICE line" in line))
    session = scribe.session(settings=EVERYTHING)
    core.apply(session, deep=True)
    assert text_sent(session).count(bulk("TWICE", 20)) == 2 and "ONCE line" not in text_sent(session)


@pytest.mark.parametrize("api", ["anthropic-messages", "google-generative-ai"])
def test_a_fold_on_pi_saves_what_was_promised_whether_or_not_a_call_can_carry_it(api):
    scribe = SCRIBES["pi"]()
    scribe.route["api"] = api
    rounds(scribe, range(2))
