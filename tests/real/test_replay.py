"""Automatic shakes on each real host: the bill from its requests, against what replay says."""

import pytest

from tests.benchmark.relive import HOSTS, relive
from tests.support.story import Call, Say, bulk

pytestmark = pytest.mark.real_host


def turn(number):
    steps = [
        [Call("", {"words": f"part {part}"}, bulk(f"T{number}S{step}P{part}", 200)) for part in range(2)]
        for step in range(3)
    ]
    return f"Next is turn number {number}", [*steps, [Say("Done.")]]


@pytest.mark.parametrize("host", HOSTS)
def test_the_bill_falls_by_what_replay_says(host):
    outcome = relive(host, [turn(number) for number in range(7)])
    assert outcome.shakes and outcome.billed < 0.9
    assert outcome.billed == pytest.approx(outcome.replayed, abs=0.1)
