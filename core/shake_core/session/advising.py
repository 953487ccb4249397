"""Asking the automatic policy about a session as it is now."""

import time

from shake_core.rules import auto
from shake_core.rules.auto import Advice, Moment, Situation, subjects_of
from shake_core.rules.undone import undone
from shake_core.session.session import Session
from shake_core.tokens.weights import weigh


def advise(session: Session, moment: Moment, now: int | None = None) -> Advice:
    """`now` is in milliseconds since the epoch."""
    with session.lock:
        if session.read_only or session.transcript.subagent:
            return Advice()
        context, ledger = session.context, session.transcript.ledger
        weights = weigh(context, session.count)
        kept = {key for key, remove in session.choices().items() if not remove}
        situation = Situation(
            context,
            weights,
            list(map(sum, weights)),
            moment,
            time.time_ns() // 1_000_000 if now is None else now,
            session.measurer.prices(context),
            session.settings,
            frozenset(kept | undone(context, ledger)),
            subjects_of(fragment.label for fragment in reversed(ledger.fragments.values())),
        )
        advice = auto.advise(situation, session.count)
        if moment is not Moment.STEP:  # The file grows with the session, and is written whole.
            session.save_counts()
        return advice
