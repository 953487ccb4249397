"""The operations as a running host asks for them. It picks the moment, so nothing here asks if it is busy."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.context import Binding, PartKind, Role
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.request import Action, Request
from shake_core.operations import receipts
from shake_core.operations.batch import Batch, append, prepare, save_originals
from shake_core.operations.status import pending
from shake_core.operations.steps import (
    enqueue,
    holding,
    recording_failure,
    request_for,
    require_writable,
    running,
    transition,
)
from shake_core.operations.undoing import plan_undo
from shake_core.session.session import Session
from shake_core.store.home import Home
from shake_core.store.requests import Event, State, slots_of


class Run(Struct, frozen=True):
    batch: Batch
    receipt: str


def request_shake(session: Session, *, deep: bool) -> str:
    """Store a request for the host to run. If there is nothing to run, say why.

    A shake that the user has reviewed and scheduled stays, unless they now ask for more.
    """
    with transition(session, for_user=True):
        require_writable(session)
        waiting = pending(session)
        if waiting and waiting.removes and (waiting.action is Action.DEEP or not deep):
            request: Request | None = replace(waiting, deferred="")
        elif not (request := request_for(plan := session.plan(deep=deep))):
            return receipts.nothing_to_free(session, plan)
        _replace_request(session, request)
        return ""


def request_undo(session: Session) -> str:
    """Like `request_shake`."""
    with transition(session, for_user=True):
        require_writable(session)
        if (waiting := pending(session)) and waiting.removes:
            return tr(
                "The last shake has not run yet; {command} cancel withdraws it.", command=session.host.command
            )
        if not (fragments := plan_undo(session).fragments):
            return tr("Nothing to undo.")
        _replace_request(session, Request(Action.UNDO, refs=tuple(fragment.ref for fragment in fragments)))
        return ""


def is_due(session: Session, *, between_steps: bool) -> bool:
    """Whether a stored request should run now."""
    with transition(session):
        return session.slot.request() is not None and not (between_steps and _thinks_on(session))


def run(session: Session) -> Run | None:
    """Write the stored request to the log, which the host will read again."""
    with transition(session):
        if session.slot.request() is None:
            return None
        with recording_failure(session), holding(session, asked=True), running(session) as request:
            done = _prepare(session, request, in_turn=False)
            append(session, done.batch, asked=True)
            return done


def start(session: Session, *, in_turn: bool) -> Run | None:
    """Prepare the stored request for a host that appends the records itself, and then calls `finish`."""
    with transition(session):
        if (request := session.slot.request()) is None:
            return None
        session.slot.move(Event.START, request)
        with recording_failure(session):
            require_writable(session)
            started = _prepare(session, request, in_turn=in_turn)
            save_originals(session, started.batch)
            return started


def finish(session: Session) -> None:
    with session.lock, session.slot.locked():
        if session.slot.state() is State.STARTED:
            session.slot.move(Event.FINISH)


def abandon(home: Home, log: Path, reason: str) -> None:
    """Give the log's request up as failed. The log is not read, since that may be what failed."""
    for slot in slots_of(home.requests, log):
        with slot.locked():
            slot.fail(reason)


def defer(session: Session, why: str) -> bool:
    """Leave the request for later. It tells whether the user has yet to hear this reason."""
    with session.lock, session.slot.locked():
        if (request := session.slot.request()) is None:
            return False
        session.slot.note(replace(request, deferred=why, started=False))
        return request.deferred != why


def _replace_request(session: Session, request: Request | None) -> None:
    if session.slot.state() is State.STARTED:
        raise Refused(tr("A shake is running at this moment; try again when it is done."))
    enqueue(session, request)


def _prepare(session: Session, request: Request, *, in_turn: bool) -> Run:
    # The receipt speaks of the context as it is before the batch, so that has to be looked at first.
    receipt = receipts.Receipt(session, request)
    batch = prepare(session, request, in_turn=in_turn)
    return Run(batch, receipt.text(batch))


def _thinks_on(session: Session) -> bool:
    """Whether the turn's latest step has thinking that an edit would void. A provider may refuse to go on
    with a turn whose thinking is gone, so the request waits for the turn's end.
    """
    reply = next((each for each in reversed(session.context.messages) if each.role is Role.ASSISTANT), None)
    return (
        reply is not None
        and reply.binding is not Binding.FREE
        and any(part.kind is PartKind.THINKING for part in reply.parts)
    )
