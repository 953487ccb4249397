"""The steps that all operations share: locking the request, holding the host off, and recording the end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shake_core.hosts.host import Activity
from shake_core.model.errors import Held, Refused, Unconfirmed, explain
from shake_core.model.language import tr
from shake_core.model.request import Request
from shake_core.operations.drafting import freeze
from shake_core.operations.status import is_done
from shake_core.rules.plan import Plan
from shake_core.session.session import Session
from shake_core.store.requests import Event, State

_HANDOVER_SECONDS = 5
"""How long an idle host may take to append the records that it was handed, and to say so."""


@contextmanager
def transition(session: Session, *, for_user: bool = False) -> Iterator[None]:
    """Lock the request, and bring it up to date with the log.

    What the user asks for takes the place of an automatic request that is still waiting.
    """
    with session.lock, session.slot.locked():
        session.refresh()
        session.journal.tidy()
        _settle(session)
        if for_user and (request := session.slot.request()) and request.automatic and not request.started:
            session.slot.move(Event.CANCEL)
        yield


@contextmanager
def holding(session: Session, *, asked: bool = False) -> Iterator[bool]:
    """Keep the host out, unless it has `asked` for the write, and read the log to its end.

    It tells whether a write that was cut off had to be finished first.
    """
    require_writable(session)
    hold = session.host.hold_when_asked if asked else session.host.hold
    with hold(session.transcript, session.home) as location, session.moved_to(location):
        recovered = session.journal.recover()
        session.refresh()
        require_writable(session)
        if session.transcript.log.torn:
            raise Refused(
                tr(
                    "The log ends in an unfinished record, so nothing was written; {advice}.",
                    advice=tr(session.host.torn_advice),
                )
            )
        if recovered and (request := session.slot.request()):
            session.slot.move(Event.START, request)
            _settle(session)
        yield recovered


@contextmanager
def running(session: Session) -> Iterator[Request]:
    """Start the stored request, and finish it unless the block fails."""
    request = session.slot.request()
    assert request
    session.slot.move(Event.START, request)
    with recording_failure(session):
        yield request
    session.slot.move(Event.FINISH)


@contextmanager
def recording_failure(session: Session) -> Iterator[None]:
    try:
        yield
    except Held:  # Not the request's fault: it waits for a better moment.
        if session.slot.state() is State.STARTED:
            session.slot.move(Event.DEFER, session.slot.request())
        raise
    except Unconfirmed:  # It stays started, and the log will tell.
        raise
    except Exception as error:
        with suppress(OSError):
            session.slot.fail(explain(error))
        raise


def enqueue(session: Session, request: Request | None) -> None:
    """Store a request, in the place of any that has not started."""
    if session.slot.state() is State.PENDING:
        session.slot.move(Event.CANCEL)
    session.slot.move(Event.SCHEDULE, request)


def request_for(plan: Plan) -> Request | None:
    """None if the plan frees nothing."""
    if plan.refusal:
        raise Refused(plan.refusal)
    return freeze(plan) if plan.saved else None


def require_writable(session: Session) -> None:
    # A write that was cut off may itself be what makes the log look damaged.
    if (reason := session.read_only) and not session.journal.interrupted():
        raise Refused(tr("{reason} Nothing was changed.", reason=reason))


def _settle(session: Session) -> None:
    """Close a request that has nothing left to do, and free one whose runner has died."""
    if (request := session.slot.request()) is None:
        return
    if not request.started:
        if is_done(session, request):
            session.slot.move(Event.CANCEL)
    elif not _may_be_running(session):
        session.slot.move(Event.FINISH if is_done(session, request) else Event.DEFER, request)


def _may_be_running(session: Session) -> bool:
    """A host that appends the records itself does so without the request's lock."""
    activity, age = session.activity(), time.time() - session.slot.path.stat().st_mtime
    return activity is Activity.BUSY or (activity is Activity.IDLE and 0 <= age < _HANDOVER_SECONDS)
