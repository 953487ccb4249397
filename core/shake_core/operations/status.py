"""Where a session stands: whether its host has it, and what is waiting for it."""

from msgspec import Struct

from shake_core.hosts.host import Activity
from shake_core.model.language import tr
from shake_core.model.request import Action, Request
from shake_core.operations.drafting import intact_targets, thaw
from shake_core.rules.plan import Plan
from shake_core.session.session import Session


class Status(Struct, frozen=True):
    activity: Activity
    request: Request | None
    left_by_plugin: bool
    """The request is another tool's, and waits in the log until it is scheduled, applied or cancelled."""
    failure: str
    """Why the last request failed."""
    installed: bool
    timing: str
    """When a request would take effect."""


def status(session: Session) -> Status:
    with session.lock:
        request, activity = pending(session), session.activity()
        installed = session.setup.installed()
        return Status(
            activity,
            request,
            request is not None and session.slot.request() is None,
            session.slot.failure(),
            installed,
            _timing(session, activity, installed=installed),
        )


def pending(session: Session) -> Request | None:
    """The request that has yet to run."""
    with session.lock:
        stored = session.slot.request()
        if stored is None:
            return left_request(session)
        return None if stored.action is Action.DISMISS or is_done(session, stored) else stored


def pending_plan(session: Session) -> Plan | None:
    """What the pending shake would remove if it ran now."""
    with session.lock:
        request = pending(session)
        return thaw(session, request) if request and request.removes else None


def left_request(session: Session) -> Request | None:
    """A request that another tool left pending in the log."""
    _ = session.context
    return session.transcript.left_request


def is_done(session: Session, request: Request) -> bool:
    """Whether the log leaves the request nothing to do. It may have run, even if its runner died before
    saying so, or its messages may have left the context since.
    """
    if session.read_only or left_request(session) or session.journal.interrupted():
        return False
    if request.action is Action.UNDO:
        return session.transcript.ledger.restored.issuperset(request.refs)
    return not intact_targets(session.context, request)


def timing(session: Session) -> str:
    """When a pending request will take effect."""
    return _timing(session, session.activity(), installed=session.setup.installed())


def _timing(session: Session, activity: Activity, *, installed: bool) -> str:
    host = session.host
    if installed:
        return host.when_it_runs(session.transcript, session.home)
    if activity is Activity.STOPPED:
        return tr("It runs on `shake resume` or `shake apply`.")
    return tr(
        "Nothing will happen until you run `shake install {name}`, or quit {host} and run `shake apply`.",
        name=host.name,
        host=host.title,
    )
