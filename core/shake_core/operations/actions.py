"""Schedule, cancel, apply and undo: everything that changes a request or a log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum

from msgspec import Struct

from shake_core.hosts.host import Activity
from shake_core.model.errors import Held, Refused, Unconfirmed, explain
from shake_core.model.request import Action, Request
from shake_core.model.text import plural
from shake_core.operations.batch import Batch, append, prepare
from shake_core.operations.drafting import freeze
from shake_core.operations.status import is_done, left_request, pending, timing
from shake_core.operations.undoing import plan_undo
from shake_core.rules.plan import Plan
from shake_core.session.session import Session
from shake_core.store.requests import Event, State


class Result(StrEnum):
    NOTHING = "nothing"
    SCHEDULED = "scheduled"
    PENDING = "already-pending"
    CANCELLED = "cancelled"
    APPLIED = "applied"
    UNDONE = "undone"


class Outcome(Struct, frozen=True, rename="camel"):
    result: Result
    message: str
    saved_tokens: int = 0
    refs: Sequence[str] = ()
    """The fragments removed, or put back."""


_NO_CLEANUP = Outcome(Result.NOTHING, "No cleanup needed.")


def schedule(session: Session, plan: Plan | None = None, *, deep: bool = False) -> Outcome:
    """Save this plan, or a fresh one, as the session's request. The log is not touched."""
    with _transition(session):
        _require_writable(session)
        activity = _require_not_busy(session)
        if request := pending(session):
            if request is session.transcript.left_request:
                _enqueue(session, request)
            what = "An undo" if request.action is Action.UNDO else "A shake"
            message = f"{what} is already pending, and stays as it is. {timing(session, activity)}"
            return Outcome(Result.PENDING, message, request.saved)
        if not (request := _freeze(plan or session.plan(deep=deep))):
            return _NO_CLEANUP
        _enqueue(session, request)
        what = "a deep shake" if request.action is Action.DEEP else "a shake"
        message = f"Scheduled {what} of ~{request.saved:,} tokens. {timing(session, activity)}"
        if request.action is Action.DEEP and not session.context.traits.unfolds:
            message += (
                f" {session.host.title} cannot undo it once it has run; until then it can be cancelled."
            )
        return Outcome(Result.SCHEDULED, message, request.saved)


def cancel(session: Session) -> Outcome:
    """Withdraw the pending request, or clear the report of a failed one."""
    with _transition(session):
        slot, request = session.slot, pending(session)
        if session.journal.interrupted():
            raise Refused(
                "A write was cut off halfway, so it cannot be cancelled; run `shake apply` to finish it."
            )
        if slot.state() is State.STARTED:
            raise Refused("The shake has already started, so it cannot be cancelled; undo it afterwards.")
        if slot.state() is State.FAILED or (request and slot.state() is State.PENDING):
            slot.move(Event.CANCEL)
        if request is None:
            return Outcome(Result.NOTHING, "Nothing is pending.")
        if left_request(session):
            # That one lives in the log, so closing it is a write, which may have to wait for the bridge.
            _enqueue(session, Request(Action.DISMISS))
            with suppress(Refused), _holding(session), _running(session) as dismissal:
                append(session, prepare(session, dismissal))
        return Outcome(Result.CANCELLED, "Cancelled; nothing was removed.")


def apply(session: Session, plan: Plan | None = None, *, deep: bool = False) -> Outcome:
    """Run the pending request now, or else this plan or a fresh one. The host must be stopped."""
    with _transition(session):
        return _apply(session, lambda: _freeze(plan or session.plan(deep=deep)))


def apply_pending(session: Session) -> Outcome:
    """Like `apply`, but it never makes a plan of its own."""
    with _transition(session):
        return (
            _apply(session, lambda: None)
            if pending(session) or session.journal.interrupted()
            else _NO_CLEANUP
        )


def _apply(session: Session, otherwise: Callable[[], Request | None]) -> Outcome:
    with _holding(session) as recovered:
        if pending(session):
            if session.slot.request() is None:
                _enqueue(session, left_request(session))
            with _running(session) as request:
                return _carry_out(session, request)
        if recovered:
            return Outcome(Result.APPLIED, "Finished the write that had been cut off.")
        if not (fresh := otherwise()):
            return _NO_CLEANUP
        outcome = _carry_out(session, fresh)
        if session.slot.state() is not State.NONE:
            session.slot.move(Event.CANCEL)
        return outcome


def undo(session: Session, refs: Sequence[str] = ()) -> Outcome:
    """Put back these fragments, or the last shake: now if the host is stopped, or else by a request."""
    with _transition(session):
        try:
            with _holding(session):
                request, caveats = _undo_request(session, refs)
                outcome = _carry_out(session, request) if request.refs else None
        except Held:
            if not session.setup.installed():
                raise Held(
                    f"{session.host.title} may have this session open, so nothing was written; quit it, "
                    f"or run `shake install {session.host.name}` so that an undo can be scheduled."
                ) from None
            request, caveats = _undo_request(session, refs)
            outcome = _schedule_undo(session, request) if request.refs else None
    if outcome is None:
        return Outcome(Result.NOTHING, "Nothing to undo.")
    return Outcome(outcome.result, " ".join([outcome.message, *caveats]), outcome.saved_tokens, outcome.refs)


def start_for_host(session: Session) -> Batch | None:
    """Start the pending request for a running host that appends the records itself and then finishes it."""
    with session.lock, session.slot.locked():
        session.refresh()
        if (request := session.slot.request()) is None:
            return None
        session.slot.move(Event.START, request)
        with _reporting_failure(session):
            _require_writable(session)
            return prepare(session, request, in_turn=True)


@contextmanager
def _transition(session: Session) -> Iterator[None]:
    """Lock the request, and bring it up to date with the log."""
    with session.lock, session.slot.locked():
        session.refresh()
        session.journal.tidy()
        _settle(session)
        yield


def _settle(session: Session) -> None:
    request = session.slot.request()
    # While a running host is in a turn, it may be carrying the request out at this moment.
    if (
        request
        and request.started
        and session.host.activity(session.transcript, session.home) is not Activity.BUSY
    ):
        session.slot.move(Event.FINISH if is_done(session, request) else Event.DEFER, request)


@contextmanager
def _holding(session: Session) -> Iterator[bool]:
    """Keep the host out, and read the log to its end. Tells whether a cut-off write had to be finished."""
    _require_writable(session)
    with session.host.hold(session.transcript, session.home):
        recovered = session.journal.recover()
        session.refresh()
        if session.transcript.log.torn:
            raise Refused(
                f"The log ends in an unfinished record, so nothing was written; {session.host.torn_advice}."
            )
        if recovered and (request := session.slot.request()):
            session.slot.move(Event.START, request)
            _settle(session)
        yield recovered


@contextmanager
def _running(session: Session) -> Iterator[Request]:
    slot, request = session.slot, session.slot.request()
    assert request
    slot.move(Event.START, request)
    with _reporting_failure(session):
        yield request
    slot.move(Event.FINISH)


@contextmanager
def _reporting_failure(session: Session) -> Iterator[None]:
    try:
        yield
    except Held:  # Not the request's fault: it waits for a better moment.
        session.slot.move(Event.DEFER, session.slot.request())
        raise
    except Unconfirmed:  # It stays started, and the log will tell.
        raise
    except Exception as error:
        with suppress(OSError):
            session.slot.move(Event.FAIL, reason=explain(error))
        raise


def _carry_out(session: Session, request: Request) -> Outcome:
    batch = prepare(session, request)
    append(session, batch)
    change, host = batch.change, session.host
    if not change:
        return Outcome(Result.NOTHING, "No cleanup needed: what was chosen has changed or left the context.")
    sizes = f"~{batch.before:,} → ~{batch.after:,} tokens"
    effect = f"It takes effect when {host.title} next opens the session."
    if request.action is Action.UNDO:
        message = f"Put back {plural(len(change.restored), 'fragment')}: {sizes}. {effect}"
        return Outcome(Result.UNDONE, message, batch.before - batch.after, change.restored)
    message = f"Removed {plural(len(change.fragments), 'fragment')}: {sizes}. {effect}"
    if change.skipped:
        message += f" Skipped {plural(change.skipped, 'message')} that no longer qualified."
    if not session.setup.installed():
        message += f" The model cannot read them back until you run `shake install {host.name}`."
    return Outcome(
        Result.APPLIED, message, batch.before - batch.after, [each.ref for each in change.fragments]
    )


def _freeze(plan: Plan) -> Request | None:
    if plan.refusal:
        raise Refused(plan.refusal)
    return freeze(plan) if plan.saved else None


def _enqueue(session: Session, request: Request | None) -> None:
    if session.slot.state() is State.PENDING:  # Only a dismissal can be waiting, and any write does its job.
        session.slot.move(Event.CANCEL)
    session.slot.move(Event.SCHEDULE, request)


def _undo_request(session: Session, refs: Sequence[str]) -> tuple[Request, Sequence[str]]:
    plan = plan_undo(session, refs)
    return Request(Action.UNDO, refs=tuple(fragment.ref for fragment in plan.fragments)), plan.caveats


def _schedule_undo(session: Session, request: Request) -> Outcome:
    activity = _require_not_busy(session)
    if pending(session):
        raise Refused("Another request is pending; nothing changed, so cancel it or let it run first.")
    _enqueue(session, request)
    message = f"Scheduled the undo of {plural(len(request.refs), 'fragment')}. {timing(session, activity)}"
    return Outcome(Result.SCHEDULED, message, refs=request.refs)


def _require_writable(session: Session) -> None:
    if reason := session.transcript.read_only:
        raise Refused(f"{reason} Nothing was changed.")


def _require_not_busy(session: Session) -> Activity:
    if (activity := session.host.activity(session.transcript, session.home)) is Activity.BUSY:
        raise Refused(
            f"{session.host.title} is busy with a turn, so nothing was scheduled; try again when it is idle."
        )
    return activity
