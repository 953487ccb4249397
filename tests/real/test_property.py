"""After any sequence of turns, shakes, undos, compactions and forks, our context is what the host sends, and
no shake has made it bigger. SHAKE_TEST_SEEDS="2 3 4" tries other sequences.
"""

import os
import random

import pytest

import shake_core as core
from shake_core import Refused, Role, Settings
from shake_core.tokens.counting import count_here
from tests.real.conftest import on
from tests.support.story import REPLY, STORY, Look, Run, Say, Think, bulk
from tests.support.wire import agent_side

pytestmark = pytest.mark.real_host

SEEDS = [int(seed) for seed in os.environ.get("SHAKE_TEST_SEEDS", "1").split()]
ROUNDS = ["shake", "deep", "undo", "mixed", "mixed", "compact", "fork"]
"""Each sequence has all of these, in its own order, with a turn after each."""
TURN_TOKENS = 60
"""A closing reply, a short prompt, and what a host puts around them."""


def size_of(request):
    """Without the note that DSH adds each time that it is started on another port."""
    texts = [item.text for item in request.items if not item.text.startswith("Current runtime context.")]
    return sum(count_here(texts)) + 1000 * len(request.images)


def some_work(agent, chance, name):
    steps = [
        [Think(f"About {name}."), Run(f"{name}.txt", bulk(name.upper()))],
        [Say("Two at once."), Run(f"{name}-a.txt", bulk("A", 40)), Run(f"{name}-b.txt", "tiny\n")],
        [Run(f"{name}-bad.txt", bulk("BAD", 30), error=True)],
        [Say(REPLY), Run(f"{name}-c.txt", "checked\n")],
    ]
    if agent.name != "dsh":  # DSH uploads an image, and adds words to its result that no log holds.
        steps.append([Look()])
    return [*chance.sample(steps, 2), [Say(f"Done with {name}.")]]


def operate(agent, chance, action):
    settings = Settings(
        protected_tokens=chance.choice([0, 500, 4000]), tool_text_min_tokens=chance.choice([0, 1000])
    )
    session = core.Session(agent.log, settings=settings)
    refs = [fragment.ref for fragment in session.fragments()]
    try:
        if action in ("shake", "deep"):
            return core.apply(session, deep=action == "deep").refs
        return core.undo(session, chance.sample(refs, 1) if refs and action == "undo one" else []).refs
    except Refused as refusal:
        assert action.startswith("undo") and "read back" in str(refusal)
        return ()


@on("dsh-web", "claude-code", "codex", "pi")
@pytest.mark.parametrize("seed", SEEDS)
def test_our_context_is_the_request_and_no_shake_grows_it(agent, seed):
    chance = random.Random(f"{agent.name} {seed}")
    agent.play(STORY[:2])
    prompts, changes = [prompt for prompt, _ in STORY[:2]], 0
    for number, round_ in enumerate(chance.sample(ROUNDS, len(ROUNDS))):
        last = agent.model.requests[-1]
        actions = (
            chance.choices(["shake", "deep", "undo", "undo one"], k=3) if round_ == "mixed" else [round_]
        )
        for action in actions:
            print(number, action)
            if action in ("compact", "fork"):
                getattr(agent, action)()
                if (agent.name, action) == ("pi", "compact"):
                    agent.model.binds_thinking = False  # pi itself sends thinking that its compaction voided.
            else:
                changes += bool(operate(agent, chance, action))

        session = agent.session()
        context = session.context
        assert not session.notices and all(session.text(each.ref) for each in session.fragments())
        request = agent.say(prompt := f"Prompt number {number}.", *some_work(agent, chance, f"round{number}"))
        assert request.agent_side() == agent_side(context) and request.is_paired()
        ours = "\n".join(part.text for message in context.messages for part in message.parts)
        assert [each for each in prompts if each in request.text] == [
            each for each in prompts if each in ours
        ]
        assert all(each.text.strip() in request.text for each in context.messages if each.role is Role.USER)
        if set(actions) <= {"shake", "deep"}:
            added = [item.text for item in request.items if item not in last.items]
            assert size_of(request) <= size_of(last) + TURN_TOKENS, added
        prompts.append(prompt)
    assert changes >= 2
