"""Turning automatic shakes on and off, and storing the request when the policy says that one is due."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from shake_core.hosts import HOSTS
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.operations.drafting import freeze
from shake_core.operations.status import pending
from shake_core.operations.steps import enqueue, transition
from shake_core.rules.auto import Moment
from shake_core.rules.markers import find_imitations
from shake_core.session.advising import advise
from shake_core.session.session import Session
from shake_core.store.automatic import AutoState, load_auto_state, save_auto_state
from shake_core.store.config import load_config, save_settings, wants_auto
from shake_core.store.home import Home
from shake_core.store.requests import Event

_DEFERRED = "deferred: "


def set_auto(on: bool, home: Home | None = None) -> str:
    """Turn automatic shakes on or off for every session that has no choice of its own, and say so."""
    home = home or Home.default()
    was_on = load_config(home.config_file).auto
    save_settings(home.config_file, {"auto": on})
    if not on:
        return tr("Automatic shakes are off.")
    if not (hosts := [host.title for host in HOSTS.values() if host.setup(host.folder(), home).installed()]):
        where = tr(
            "Automatic shakes are on, but shake is not installed in any host yet; run `shake install`."
        )
    else:
        where = tr("Automatic shakes are on in {hosts}.", hosts=", ".join(hosts))
    return where if was_on else f"{where} {_what_stays_out()}"


def set_session_auto(home: Home, log: Path, on: bool) -> str:
    """The same for one session, whose log need not exist yet."""
    save_auto_state(home, log, replace(load_auto_state(home, log), on=on))
    if not on:
        return tr("Automatic shakes are off for this session.")
    done = tr("Automatic shakes are on for this session.")
    return f"{done} {_what_stays_out()}" if first_time(home, log, "stays-out") else done


def turn_off(home: Home, log: Path) -> bool:
    """After a failure. It tells whether automatic shakes were on."""
    with suppress(Refused):  # If what shake stored is damaged, they may have been.
        if not is_automatic(home, log):
            return False
    save_auto_state(home, log, AutoState(on=False))
    return True


def is_automatic(home: Home, log: Path) -> bool:
    own = load_auto_state(home, log).on
    return wants_auto(home.config_file) if own is None else own


def first_time(home: Home, log: Path, remark: str) -> bool:
    """Whether this remark has yet to be made in the session. From now on it has been."""
    state = load_auto_state(home, log)
    if remark in state.told:
        return False
    save_auto_state(home, log, replace(state, told=(*state.told, remark)))
    return True


def consider(session: Session, moment: str) -> tuple[bool, str]:
    """Store an automatic request if one is due. It tells whether it did, and any remark for the user."""
    with transition(session):
        remarks = _imitations(session)
        if pending(session):  # The user's own comes first.
            return False, " ".join(remarks)
        advice = advise(session, Moment(moment))
        if advice.plan:
            enqueue(session, replace(freeze(advice.plan), automatic=True, deferred=_last_deferral(session)))
        fragments = len(session.transcript.ledger.fragments)
        if advice.stuck and first_time(session.home, session.path, f"stuck with {fragments}"):
            remarks.append(tr("Too little can be freed, so {host} may compact.", host=session.host.title))
        return advice.plan is not None, " ".join(remarks)


def withdraw(session: Session, moment: str) -> bool:
    """Take back an automatic request that the host could not run when it was due, so that the policy decides
    anew on the context as it is now. It tells whether there was one.
    """
    with transition(session):
        request = session.slot.request()
        if not request or not request.automatic or request.started:
            return False
        if moment == "idle" and is_automatic(session.home, session.path):  # Nothing has happened since.
            return False
        if request.deferred:
            first_time(session.home, session.path, _DEFERRED + request.deferred)
        session.slot.move(Event.CANCEL)
        return True


def _last_deferral(session: Session) -> str:
    """Why automatic requests have had to wait, which the user need not hear again at every turn."""
    told = reversed(load_auto_state(session.home, session.path).told)
    return next((each.removeprefix(_DEFERRED) for each in told if each.startswith(_DEFERRED)), "")


def _imitations(session: Session) -> list[str]:
    found = find_imitations(session.context) if session.transcript.ledger.fragments else []
    news = [each for each in found if first_time(session.home, session.path, f"imitated in {each.key}")]
    return [each.sentence for each in news[-1:]]


def _what_stays_out() -> str:
    return tr(
        "Two things cannot be put back: thinking that the model ties to its history, "
        "and steps that were folded on {hosts}.",
        hosts=", ".join(host.title for host in HOSTS.values() if not host.unfolds),
    )
