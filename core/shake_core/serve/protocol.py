"""The one protocol between a running host's shim and the core. docs/architecture.md lists its questions."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from shake_core.hosts.host import Host
from shake_core.model.errors import Held, Refused, explain
from shake_core.model.language import tr
from shake_core.model.records import Record, parse_exactly
from shake_core.model.text import printable
from shake_core.operations import automatic, live, receipts
from shake_core.operations.actions import cancel
from shake_core.serve.exit_hook import session_ended
from shake_core.serve.tools import call_tool
from shake_core.session.discovery import drop_unneeded_copies
from shake_core.session.session import Session
from shake_core.store.home import Home
from shake_core.store.requests import slots_of

_OPEN_SESSIONS = 4
"""One process of a host may serve many sessions."""

_VERBS = ("", "deep", "undo", "cancel", "status", "auto on", "auto off", "review")


class Core:
    """Answers one host process. It keeps that host's sessions open, and follows their logs as they grow."""

    def __init__(self, home: Home, host: Host, folder: Path) -> None:
        self._home, self._host = home, host
        self._open = lru_cache(_OPEN_SESSIONS)(lambda log: Session(log, home=home, host_folder=folder))
        self._handlers: dict[str, Callable[[Record], Record]] = {
            "command": self._command,
            "check": self._check,
            "run": self._run,
            "done": self._done,
            "defer": self._defer,
            "figure": self._figure,
            "tool": self._tool,
            "ended": self._ended,
        }
        self._folder = folder

    def serve(self) -> None:
        """Answer each line of standard input with a line, until the host closes it."""
        for line in sys.stdin.buffer:
            try:
                answer = self.answer(parse_exactly(line))
            except (ValueError, TypeError) as error:
                answer = {"error": explain(error)}
            sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n")
            sys.stdout.buffer.flush()

    def answer(self, question: Record) -> Record:
        try:
            if (handler := self._handlers.get(question["op"])) is None:
                raise Refused(tr("This plugin is newer than shake; run `shake install` again."))
            answer = handler(question)
        except Exception as error:
            answer = {"error": explain(error)}
        for key in answer.keys() & {"text", "error"}:
            answer[key] = self._host.labelled(" ".join(printable(answer[key]).split()))
        return answer | ({"id": question["id"]} if "id" in question else {})

    def _session(self, question: Record) -> Session:
        if not _has_log(question):
            raise Refused(tr("This session has no log yet, so nothing has been removed from it."))
        session = self._open(_log(question))
        session.follow(question.get("leaf"))
        return session

    def _command(self, question: Record) -> Record:
        verb = " ".join(question.get("input", "").lower().split())
        if verb not in _VERBS or question.get("attachments"):
            raise Refused(
                tr(
                    "Usage: {command}, alone or with one of {verbs}. It takes no attachments.",
                    command=self._host.command,
                    verbs=", ".join(_VERBS[1:]),
                )
            )
        if not question.get("log"):
            raise Refused(
                tr("{host} is not saving this session, so it cannot be shaken.", host=self._host.title)
            )
        if verb.startswith("auto"):
            return _said(automatic.set_session_auto(self._home, _log(question), verb == "auto on"))
        if not _has_log(question):
            return _said(tr("Nothing has been said in this session yet."))
        session = self._session(question)
        if verb == "status":
            return _said(
                receipts.status_line(session, automatic=automatic.is_automatic(self._home, session.path))
            )
        if verb == "cancel":
            return _said(cancel(session).message)
        if verb == "review":
            return _review(session, self._home)
        obstacle = (
            live.request_undo(session) if verb == "undo" else live.request_shake(session, deep=verb == "deep")
        )
        return _said(obstacle, due=not obstacle)

    def _check(self, question: Record) -> Record:
        """Hosts ask at every step, so the log is left unread unless there may be something to do."""
        if not _has_log(question):
            return _said("")
        log, moment = _log(question), question["moment"]
        try:
            if slots_of(self._home.requests, log) and not automatic.withdraw(self._session(question), moment):
                return _said("", due=live.is_due(self._session(question), between_steps=moment == "step"))
            if moment == "idle" or not automatic.is_automatic(self._home, log):
                return _said("")
            due, remark = automatic.consider(self._session(question), moment)
        except Held:
            return _said("")
        except Exception as error:
            return _said(self._failed(log, explain(error)))
        return _said(remark, due=due)

    def _run(self, question: Record) -> Record:
        nothing = {"changed": False, "text": "", "records": []}
        try:
            session = self._session(question)
            if question.get("records"):
                run = live.start(session, in_turn=bool(question.get("inTurn")))
            else:
                run = live.run(session)
        except Held as obstacle:
            is_news = live.defer(self._open(_log(question)), str(obstacle))
            return nothing | {"text": str(obstacle) if is_news else ""}
        except Exception as error:
            return {"error": self._failed(_log(question), explain(error))}
        if run is None:
            return nothing
        records = (
            {"seq": run.batch.change.seq, "records": run.batch.records} if question.get("records") else {}
        )
        return {"changed": bool(run.batch.records), "text": run.receipt, **records}

    def _done(self, question: Record) -> Record:
        if failure := question.get("error"):
            return {"text": self._failed(_log(question), failure)}
        live.finish(self._open(_log(question)))
        return {"text": ""}

    def _defer(self, question: Record) -> Record:
        why = question["why"]
        sentence = tr(self._host.deferrals[why])
        return {"text": sentence if live.defer(self._open(_log(question)), why) else ""}

    def _figure(self, question: Record) -> Record:
        return {"text": receipts.figure(self._session(question)) if _has_log(question) else ""}

    def _tool(self, question: Record) -> Record:
        name, arguments, images = question["name"], question.get("args"), question.get("images", True)
        return call_tool(lambda: self._session(question), name, arguments, images=images)

    def _ended(self, question: Record) -> Record:
        session_ended(self._home, question.get("log"), self._folder)
        drop_unneeded_copies(self._home)
        return {}

    def _failed(self, log: Path, reason: str) -> str:
        """The request is dropped and automatic mode goes off, so a failure is told once and never loops."""
        with suppress(OSError):
            live.abandon(self._home, log, reason)
        with suppress(OSError):
            if automatic.turn_off(self._home, log):
                return tr(
                    "Failed, so automatic shakes are off for this session until {command} auto on: {reason}",
                    command=self._host.command,
                    reason=reason,
                )
        return tr("Failed: {reason}", reason=reason)


def _log(question: Record) -> Path:
    return Path(question["log"]).resolve()


def _has_log(question: Record) -> bool:
    """Hosts make the file only once something has been said."""
    return bool(question.get("log")) and _log(question).is_file() and _log(question).stat().st_size > 0


def _said(text: str, *, due: bool = False) -> Record:
    return {"text": text, "due": due}


def _review(session: Session, home: Home) -> Record:
    """The text is for a host that cannot hand its terminal over."""
    elsewhere = tr("To review this session, run `shake {id}` in another terminal.", id=session.id)
    command = [sys.executable, "-P", "-m", "shake_tui", str(session.path)]
    # The host may have been started without the SHAKE_HOME that shake was installed under.
    environment = {"SHAKE_HOME": str(home.data)} if home == Home.at(home.data) else {}
    return _said(elsewhere) | {"review": command, "env": environment}
