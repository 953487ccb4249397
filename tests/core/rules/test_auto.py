"""The automatic policy, with an agent that goes on working in whatever context the policy leaves it."""

import pytest

from shake_core import Mark, PartKind, Prices, Role, Settings
from shake_core.model.context import Binding
from shake_core.rules import auto
from shake_core.rules.aftermath import shaken
from shake_core.rules.auto import WORTHWHILE, Moment, Situation, subjects_of
from shake_core.tokens.weights import weigh
from tests.core.tokens.building import Talk, count, thinking, words

PRICES = Prices(cache_write=1.25, cache_read=0.1, cache_seconds=300, window=400_000)


class Agent(Talk):
    def __init__(self, prices=PRICES, **options):
        super().__init__(**options)
        self.prices, self.kept, self.removed, self.shakes = prices, frozenset(), set(), []

    def advice(self, moment=Moment.STEP, pause=0):
        weights = weigh(self.context, count)
        tokens, now = list(map(sum, weights)), self.now + 1000 * pause
        situation = Situation(
            self.context, weights, tokens, moment, now, self.prices, Settings(), self.kept, self.removed
        )
        return auto.advise(situation, count)

    def check(self, moment=Moment.STEP, pause=0):
        if plan := self.advice(moment, pause).plan:
            self.epoch += 1
            self.shakes.append(plan)
            self.removed |= subjects_of(cut.label for each in plan.selected for cut in each.cuts)
            self.messages = shaken(plan, self.epoch)
        return plan

    def work(self, steps, size):
        for _ in range(steps):
            self.step(size).check()
        return self

    def until_shaken(self, size=600):
        shakes = len(self.shakes)
        for _ in range(200):
            if len(self.work(1, size).shakes) > shakes:
                return self.shakes[-1]
        pytest.fail("It never shook.")

    def read(self, path, size):
        return self.step(size, tool="read", arguments={"path": path}).messages[-1].key

    def sees(self, key):
        return any(message.key == key and not message.mark for message in self.messages)

    @property
    def size(self):
        return sum(map(sum, weigh(self.context, count)))


def test_it_shakes_when_the_rent_has_reached_the_price():
    agent = Agent().prompt(5000)
    plan = agent.until_shaken(size=1000)
    steps = len(plan.tokens) // 2
    # At the nth request, n - 5 results had left the window. The newest step is not cached yet.
    # By now the policy looks at every other step.
    rent = [0.1 * 1000 * sum(range(each - 4)) for each in (steps - 2, steps)]
    assert rent[0] < 1.15 * (plan.recache - 1000) <= 1.02 * rent[1]


def test_the_cheaper_the_cache_the_longer_it_waits():
    freed = [Agent(Prices(cache_read=read)).prompt().until_shaken().saved for read in (0.1, 0.02)]
    assert freed[1] > 2 * freed[0]


@pytest.mark.parametrize("prices", [PRICES, Prices(cache_read=0.02), Prices(cache_read=1)])
@pytest.mark.parametrize("model", ["claude-opus-5-0", "deepseek-flash"])
def test_guessing_first_changes_no_decision(prices, model, monkeypatch):
    def moments():
        agent = Agent(prices, model=model).prompt(3000)
        return [len(agent.work(1, 200 + 977 * step % 3000).shakes) for step in range(70)]

    guessed = moments()
    monkeypatch.setattr(auto._Account, "may_be_due", lambda *_: True)
    assert guessed == moments() and guessed[-1]


def test_a_long_wait_is_not_planned_anew_at_every_step(monkeypatch):
    plans, make_plan = [], auto.make_plan
    monkeypatch.setattr(
        auto, "make_plan", lambda *given, **named: plans.append(1) or make_plan(*given, **named)
    )
    monkeypatch.setattr(auto._Account, "may_be_due", lambda *_: True)
    assert not Agent().prompt().work(128, 5).shakes and 0 < len(plans) <= 25


def test_an_expired_cache_makes_a_shake_due_at_once():
    agent = Agent().prompt(50_000).steps(5, 2500).answer().prompt()
    assert not agent.advice(Moment.PROMPT, pause=290).plan
    assert agent.advice(Moment.PROMPT, pause=310).plan


def test_nothing_is_due_for_a_trifle_or_twice_in_a_row():
    assert not Agent().prompt().steps(7, 1000).advice(pause=9999).plan
    agent = Agent().prompt().steps(30, 1000)
    assert agent.check(pause=9999) and not agent.check(pause=9999)


def test_after_an_undo_it_waits_for_a_request():
    agent = Agent().prompt().steps(30, 1000)
    agent.epoch += 1
    assert not agent.advice(pause=9999).plan


@pytest.mark.parametrize("binding", [Binding.REJECTED, Binding.DROPPED])
def test_on_a_binding_model_it_waits_for_the_turns_end_unless_the_host_would_compact(binding):
    agent = Agent().prompt()
    for _ in range(40):
        agent.step(1000, thinking(20), binding=binding)
    assert not agent.advice(pause=9999).plan and agent.advice(Moment.COMPACTION).plan
    assert agent.answer(binding=binding).advice(Moment.TURN_END).plan


def test_what_the_user_keeps_stays_even_before_a_compaction():
    agent = Agent().prompt()
    agent.kept = frozenset([kept := agent.read("notes.txt", 9000)])
    agent.work(60, 1000).steps(20, 1000)
    assert agent.shakes and agent.check(Moment.COMPACTION) and agent.sees(kept)


def test_the_file_being_edited_stays_while_other_reads_go():
    agent = Agent().prompt()
    edited, other = agent.read("a.py", 2000), agent.read("b.py", 2000)
    agent.step(5, tool="edit", arguments={"path": "/srv/demo/a.py"}).until_shaken()
    assert agent.sees(edited) and not agent.sees(other)


def test_a_parallel_batch_larger_than_the_window_is_seen_whole():
    agent = Agent().prompt().steps(20, 1000)
    agent.reply(*[(PartKind.CALL, "{}", {"name": "bash", "call_id": f"p{n}"}) for n in range(6)])
    keys = [
        agent.add(Role.TOOL, (PartKind.TEXT, words(3000), {}), call_id=f"p{n}").messages[-1].key
        for n in range(6)
    ]
    assert agent.check(Moment.COMPACTION) and all(map(agent.sees, keys))


@pytest.mark.parametrize(("files", "size"), [(15, 3000), (15, 9000), (3, 30_000), (40, 1500)])
def test_an_agent_that_needs_all_its_files_at_once_gets_them(files, size):
    agent, keys, reads = Agent().prompt(), dict.fromkeys(f"{n}.py" for n in range(files)), 0
    while missing := [path for path, key in keys.items() if not agent.sees(key)]:
        keys[missing[0]] = agent.read(missing[0], size)
        agent.check()
        reads += 1
        assert reads <= 2 * files


def test_what_was_fetched_again_outlives_the_next_shake_but_not_for_ever():
    agent = Agent().prompt()
    agent.read("a.py", 6000)
    agent.until_shaken()
    again = agent.read("a.py", 6000)
    agent.until_shaken()
    assert agent.sees(again)
    agent.until_shaken()
    assert not agent.sees(again)


def test_reading_back_widens_the_window_and_leaves_a_bounded_floor():
    agent, floors = Agent().prompt(), []
    assert agent.until_shaken().settings.protected_tokens == 4000
    for turn in range(20):
        agent.step(3000, tool="shake_read", arguments={"ref": f"shake:1:000000:{turn}:0"})
        assert agent.until_shaken().settings.protected_tokens > 7000
        floors.append(agent.size)
    assert max(floors[10:]) < 1.1 * max(floors[:10]) < 30_000
    assert [agent.until_shaken().settings.protected_tokens for _ in range(3)][-1] == 4000


def test_small_steps_bring_few_shakes_that_are_each_worthwhile():
    agent = Agent().prompt(21_000).work(100, 300)
    assert 1 <= len(agent.shakes) <= 2 and all(plan.saved >= WORTHWHILE for plan in agent.shakes)


def test_with_too_little_to_free_it_lets_the_host_compact():
    agent = Agent().prompt(150_000).steps(12, 1000)
    advice = agent.advice(Moment.COMPACTION)
    assert advice.stuck and not advice.plan and not agent.advice().stuck


def test_a_real_call_stays_in_view_behind_a_long_prompt():
    agent = Agent().prompt().steps(40, 400).answer().prompt(6000)
    assert agent.check(Moment.PROMPT, pause=9999)
    assert [each.role for each in agent.messages if each.mark is not Mark.DIGEST].count(Role.TOOL) == 2


def test_what_is_no_longer_spared_pays_rent_like_the_rest():
    agent = Agent().prompt()
    agent.read("a.py", 60_000)
    agent.until_shaken()
    again = agent.read("a.py", 60_000)
    agent.until_shaken()
    assert agent.sees(again) and not agent.work(8, 600).sees(again)


def test_before_a_compaction_what_was_fetched_again_goes_only_if_it_must():
    agent = Agent().prompt()
    agent.read("a.py", 60_000)
    agent.until_shaken()
    again = agent.read("a.py", 60_000)
    assert agent.steps(20, 1000).check(Moment.COMPACTION) and agent.sees(again)
    assert agent.steps(1, 1000).check(Moment.COMPACTION) and not agent.sees(again)
