"""Open a coding agent's session, plan a shake, carry it out and read back. See docs/library.md."""

from shake_core.hosts import HOSTS
from shake_core.hosts.host import Activity
from shake_core.model.context import Context, Mark, Message, Part, PartKind, Role
from shake_core.model.errors import Held, LogError, Refused, ShakeError, Unconfirmed
from shake_core.model.fragments import Fragment, Kind
from shake_core.model.settings import Settings
from shake_core.operations.actions import Outcome, Result, apply, apply_pending, cancel, schedule, undo
from shake_core.operations.status import Status, status
from shake_core.operations.undoing import UndoPlan, plan_undo
from shake_core.rules.candidates import Candidate
from shake_core.rules.plan import Plan
from shake_core.rules.reasons import Reason
from shake_core.session.discovery import Listing, list_sessions
from shake_core.session.reading import Page
from shake_core.session.session import Session
from shake_core.store.home import Home

__all__ = [
    "HOSTS",
    "Activity",
    "Candidate",
    "Context",
    "Fragment",
    "Held",
    "Home",
    "Kind",
    "Listing",
    "LogError",
    "Mark",
    "Message",
    "Outcome",
    "Page",
    "Part",
    "PartKind",
    "Plan",
    "Reason",
    "Refused",
    "Result",
    "Role",
    "Session",
    "Settings",
    "ShakeError",
    "Status",
    "Unconfirmed",
    "UndoPlan",
    "apply",
    "apply_pending",
    "cancel",
    "list_sessions",
    "plan_undo",
    "schedule",
    "status",
    "undo",
]
