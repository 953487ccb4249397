"""Billing a session again: what automatic shakes would have saved, and what its own shakes have saved."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import isfinite

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.callbacks import Progress
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.rules.billing import Bill, Biller
from shake_core.rules.replay import Replay, replay_stretch, total_of
from shake_core.rules.replay_pruning import Stretch
from shake_core.session.history import History
from shake_core.session.session import Session


def replay(
    session: Session,
    *,
    cache_write: float | None = None,
    cache_read: float | None = None,
    cache_seconds: int | None = None,
    progress: Progress | None = None,
) -> Replay:
    """What the session's input would have cost. The options replace the model's own prices, as multiples of
    its input price, and its cache's lifetime.
    """
    given = {"cache_write": cache_write, "cache_read": cache_read, "cache_seconds": cache_seconds}
    overrides = {name: value for name, value in given.items() if value is not None}
    if not all(isfinite(value) and value >= 0 for value in overrides.values()):
        raise Refused(tr("The cache's prices and its lifetime must be numbers, 0 or more."))
    with session.lock:
        try:
            stretches = [repriced(each, overrides) for each in History(session).stretches()]
            return replay_all(session, stretches, progress)
        finally:
            session.save_counts()


def repriced(stretch: Stretch, overrides: Mapping[str, float]) -> Stretch:
    return replace(
        stretch, prices={model: replace(each, **overrides) for model, each in stretch.prices.items()}
    )


def replay_all(session: Session, stretches: Sequence[Stretch], progress: Progress | None = None) -> Replay:
    parts: list[Replay] = []

    def report(share: float) -> None:
        if progress:
            progress((len(parts) + share) / len(stretches))

    for stretch in stretches:
        parts.append(replay_stretch(stretch, session.settings, session.count, report))
    return replace(total_of(parts), series=[point for part in parts for point in part.series])


class Savings(Struct, frozen=True):
    shakes: int = 0
    """Those that have not been undone."""
    tokens: int = 0
    """The meter tokens that were not sent, over all requests."""
    dollars: float | None = None
    """At list prices, and net of caching again, so it is negative until the shakes have paid back."""


def saved_so_far(session: Session) -> Savings:
    with session.lock:
        if not session.transcript.ledger.fragments:
            return Savings()
        history, unshaken, actual = History(session), Bill(), Bill()
        for stretch in history.stretches():
            without, with_shakes = _both_bills(stretch, history)
            unshaken, actual = unshaken + without, actual + with_shakes
        session.save_counts()
        return Savings(
            len({fragment.operation for fragment in session.fragments()}),
            max(0, unshaken.tokens - actual.tokens),
            None if unshaken.dollars is None else unshaken.dollars - (actual.dollars or 0),
        )


def _both_bills(stretch: Stretch, history: History) -> tuple[Bill, Bill]:
    unshaken, actual = (Biller(stretch.prices, stretch.context.model) for _ in range(2))
    offsets = accumulate(map(sum, stretch.weights), initial=0)
    for reply, offset in list(zip(stretch.context.messages, offsets, strict=False))[stretch.carried :]:
        if sent := history.sent.get(reply.key):
            unshaken.wait_for(reply.usage)
            unshaken.send(stretch.meter.size(offset))
            actual.wait_for(reply.usage)
            if sent.reusable is not None:
                actual.edit(stretch.meter.size(sent.reusable))
            actual.send(stretch.meter.size(min(offset, sent.tokens)))
    return unshaken.bill, actual.bill
