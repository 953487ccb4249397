"""The figures of docs/numbers.md and docs/auto.md, on real sessions."""

from statistics import median

import pytest

from shake_core import Policy
from tests.benchmark import meter, replay

pytestmark = pytest.mark.slow


def test_the_first_half_of_a_log_predicts_the_second(shared):
    rows = list(meter.measure(shared / "corpus"))
    assert len(rows) > 10 and median(row.error for row in rows) < 0.05
    assert max(row.next_error for row in rows) < 0.03


def test_automatic_shakes_halve_the_bill_and_never_cost_much(shared):
    replays = replay.measure(shared / "corpus")
    totals = replay.totals(replays)
    assert totals[0].saving >= 0.5
    for total in totals:
        assert total.saving > 2 * max(1 - replay.share(total, other) for other in replay.OTHERS)
        assert total.auto.blind_edits <= 0.05 * total.auto.edits
    assert max(replay.share(each, Policy.AUTO) for columns in replays.values() for each in columns) <= 1.05
