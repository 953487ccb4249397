"""Where a session stands: whether its host has it, and what is waiting for it."""

from msgspec import Struct

from shake_core.hosts.host import Activity, Host
from shake_core.model.request import Action, Request
from shake_core.operations.drafting import intact_targets
from shake_core.session.session import Session


class Status(Struct, frozen=True):
    activity: Activity
    request: Request | None
    left_by_plugin: bool
    """The request is `dsh-shake`'s, and waits in the log until it is scheduled, applied or cancelled."""
    failure: str
    """Why the last request failed."""
    installed: bool
    timing: str
    """When a request would take effect."""


def status(session: Session) -> Status:
    with session.lock:
        request, activity = pending(session), session.host.activity(session.transcript, session.home)
        installed = session.setup.installed()
        return Status(
            activity,
            request,
            request is not None and request is session.transcript.left_request,
            session.slot.failure(),
            installed,
            _timing(session.host, activity, installed=installed),
        )


def pending(session: Session) -> Request | None:
    """The request that has yet to run."""
    with session.lock:
        stored = session.slot.request()
        if stored is None:
            return left_request(session)
        return None if stored.action is Action.DISMISS or is_done(session, stored) else stored


def left_request(session: Session) -> Request | None:
    _ = session.context  # Deriving the context is what finds it.
    return session.transcript.left_request


def is_done(session: Session, request: Request) -> bool:
    """Whether the log shows that a started request has run, even if its runner died before saying so."""
    if not request.started or left_request(session) or session.journal.interrupted():
        return False
    if request.action is Action.UNDO:
        return session.transcript.ledger.restored.issuperset(request.refs)
    return not intact_targets(session.context, request)


def timing(session: Session, activity: Activity) -> str:
    """When a pending request will take effect."""
    return _timing(session.host, activity, installed=session.setup.installed())


def _timing(host: Host, activity: Activity, *, installed: bool) -> str:
    install = f"`shake install {host.name}`"
    if host.applies_live and installed:
        return f"It runs before {host.title}'s next model request."
    if host.applies_live and activity is not Activity.STOPPED:
        return f"Nothing will happen until the bridge is installed: run {install}."
    if host.applies_live:
        return f"It runs on `shake apply`, or before {host.title}'s next request once you have run {install}."
    if installed and activity.running:
        return f"It runs once {host.title} has left this session, and takes effect when you resume it."
    if activity.running:
        return f"Nothing will happen until you quit {host.title} and run `shake resume` or `shake apply`."
    also = f", or after {host.title} next leaves this session" if installed else ""
    return f"It runs on `shake resume` or `shake apply`{also}."
