"""Schedule, cancel, apply and undo, as asked for from outside the host."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from shake_core.hosts.host import Activity
from shake_core.model.errors import Held, Refused
from shake_core.model.language import tr, tr_count
from shake_core.model.request import Action, Request
from shake_core.operations import reports
from shake_core.operations.automatic import is_automatic
from shake_core.operations.batch import append, prepare
from shake_core.operations.outcome import Outcome, Result
from shake_core.operations.status import left_request, pending, timing
from shake_core.operations.steps import enqueue, holding, request_for, require_writable, running, transition
from shake_core.operations.undoing import plan_undo
from shake_core.rules.plan import Plan
from shake_core.session.session import Session
from shake_core.store.requests import Event, State


def schedule(session: Session, plan: Plan | None = None, *, deep: bool = False) -> Outcome:
    """Save this plan, or a fresh one, as the session's request. The log is not touched."""
    with transition(session, for_user=True):
        require_writable(session)
        _require_not_busy(session)
        if request := pending(session):
            if session.slot.request() is None:
                enqueue(session, request)
            if request.action is Action.UNDO:
                waiting = tr("An undo is already pending, and stays as it is.")
            else:
                waiting = tr("A shake is already pending, and stays as it is.")
            return Outcome(Result.PENDING, f"{waiting} {timing(session)}", request.saved)
        plan = plan or session.plan(deep=deep)
        if not (request := request_for(plan)):
            return reports.nothing_to_free(session, plan)
        enqueue(session, request)
        return Outcome(Result.SCHEDULED, reports.scheduled(session, plan), request.saved)


def cancel(session: Session) -> Outcome:
    """Withdraw the pending request, or clear the report of a failed one."""
    with transition(session):
        slot, request = session.slot, pending(session)
        if session.journal.interrupted():
            raise Refused(
                tr("A write was cut off halfway, so it cannot be cancelled; run `shake apply` to finish it.")
            )
        if slot.state() is State.STARTED:
            raise Refused(tr("The shake has already started, so it cannot be cancelled."))
        if slot.state() is State.FAILED or (request and slot.state() is State.PENDING):
            slot.move(Event.CANCEL)
        if request is None:
            return Outcome(Result.NOTHING, tr("Nothing is pending."))
        if left_request(session):
            # That one lives in the log, so closing it is a write, which may have to wait for the host.
            enqueue(session, Request(Action.DISMISS))
            with suppress(Refused), holding(session), running(session) as dismissal:
                append(session, prepare(session, dismissal))
        return Outcome(Result.CANCELLED, tr("Cancelled; nothing was removed."))


def apply(session: Session, plan: Plan | None = None, *, deep: bool = False) -> Outcome:
    """Run the pending request now, or else this plan or a fresh one. The host must be stopped."""
    with transition(session, for_user=True):
        return _apply(session, lambda: _apply_plan(session, plan or session.plan(deep=deep)))


def apply_pending(session: Session) -> Outcome:
    """Like `apply`, but it never makes a plan of its own."""
    nothing = Outcome(Result.NOTHING, tr("Nothing is pending."))
    # An automatic request lapses once automatic shakes have been turned off.
    with transition(session, for_user=not is_automatic(session.home, session.path)):
        return (
            _apply(session, lambda: nothing) if pending(session) or session.journal.interrupted() else nothing
        )


def undo(session: Session, refs: Sequence[str] = ()) -> Outcome:
    """Put back these fragments, or the last shake: now if the host is stopped, or else by a request."""
    with transition(session, for_user=True):
        try:
            with holding(session):
                return _undo(session, refs, _carry_out)
        except Held:
            if session.setup.installed() and session.activity() is not Activity.STOPPED:
                return _undo(session, refs, _schedule_undo)
            if not session.activity().running:
                raise
            raise Held(
                tr(
                    "{host} has this session open, so nothing was written; quit it, or run "
                    "`shake install {name}` so that an undo can be scheduled.",
                    host=session.host.title,
                    name=session.host.name,
                )
            ) from None


def _apply(session: Session, otherwise: Callable[[], Outcome]) -> Outcome:
    with holding(session) as recovered:
        if waiting := pending(session):
            if session.slot.request() is None:
                enqueue(session, waiting)
            with running(session) as request:
                return _carry_out(session, request)
        if recovered:
            return Outcome(Result.APPLIED, tr("Finished the write that had been cut off."))
        return otherwise()


def _apply_plan(session: Session, plan: Plan) -> Outcome:
    if not (request := request_for(plan)):
        return reports.nothing_to_free(session, plan)
    outcome = _carry_out(session, request)
    if session.slot.state() is not State.NONE:  # An earlier failure, or a dismissal that this write has done.
        session.slot.move(Event.CANCEL)
    return outcome


def _carry_out(session: Session, request: Request) -> Outcome:
    meter = session.meter()
    batch = prepare(session, request)
    append(session, batch)
    return reports.written(session, batch, meter)


def _undo(session: Session, refs: Sequence[str], run: Callable[[Session, Request], Outcome]) -> Outcome:
    plan = plan_undo(session, refs)
    if not plan.fragments:
        return Outcome(Result.NOTHING, tr("Nothing to undo."))
    outcome = run(session, Request(Action.UNDO, refs=tuple(fragment.ref for fragment in plan.fragments)))
    return Outcome(
        outcome.result, " ".join([outcome.message, *plan.caveats]), outcome.saved_tokens, outcome.refs
    )


def _schedule_undo(session: Session, request: Request) -> Outcome:
    _require_not_busy(session)
    if pending(session):
        raise Refused(tr("Another request is pending; nothing changed, so cancel it or let it run first."))
    enqueue(session, request)
    scheduled = tr_count(
        "Scheduled the undo of {count} fragment.",
        "Scheduled the undo of {count} fragments.",
        len(request.refs),
    )
    return Outcome(Result.SCHEDULED, f"{scheduled} {timing(session)}", refs=request.refs)


def _require_not_busy(session: Session) -> None:
    if session.activity() is Activity.BUSY:
        raise Refused(
            tr(
                "{host} is busy, so nothing was scheduled; try again when it is idle.",
                host=session.host.title,
            )
        )
