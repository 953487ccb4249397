"""The size that shake promises, against what a provider with a meter of its own counts next."""

import pytest

import shake_core as core
from shake_core import Session
from tests.real.conftest import every_host
from tests.support.story import REPLY, STORY, Run, Say, bulk

pytestmark = pytest.mark.real_host

WORK = (
    "Go through the logs.",
    [*([Run(f"log{n}.txt", bulk(f"LOG{n}", 60 + 40 * (n % 4)))] for n in range(8)), [Say(REPLY)]],
)


def meter(request):
    """No tokenizer of ours: it goes by the bytes of the whole request, with its tools and its framing."""
    return 9000 + request.size / 2.1


@every_host
def test_the_next_request_is_the_size_that_was_promised(agent):
    agent.model.meter = meter
    agent.play([WORK, STORY[3]])
    errors = {}

    def check(name, promised):
        # A new process has to find the same line from the log alone.
        assert Session(agent.log).plan().forecast.before == pytest.approx(promised, rel=0.02)
        errors[name] = round(promised / meter(agent.say("Go on.")) - 1, 4)

    forecast = agent.session().plan().forecast
    assert not forecast.rough and forecast.overhead > 9000
    assert forecast.saved > 0.25 * forecast.before
    core.apply(agent.session())
    check("shake", forecast.after)

    core.undo(agent.session())
    check("undo", agent.session().plan().forecast.before)

    forecast = agent.session().plan(deep=True).forecast
    core.apply(agent.session(), deep=True)
    check("deep", forecast.after)

    print(agent.name, errors)
    assert max(map(abs, errors.values())) < 0.1
