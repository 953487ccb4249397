"""Answering the shims that a format-1 `shake install` left in hosts: one question in, one answer out."""

from pathlib import Path

import msgspec

from shake_core.model.errors import Refused, explain
from shake_core.model.records import Record, parse_exactly
from shake_core.operations.actions import cancel, schedule
from shake_core.operations.live import start
from shake_core.serve.tools import read_page
from shake_core.session.session import Session
from shake_core.store.home import Home

USAGE = "Usage: /shake, /shake deep or /shake cancel. It takes no other arguments and no attachments."


def answer(home: Home, question: bytes) -> Record:
    try:
        return _answer(home, parse_exactly(question))
    except Exception as error:
        return {"error": explain(error)}


def _answer(home: Home, question: Record) -> Record:
    if question["protocol"] != 1:
        raise Refused("This plugin is newer than shake; run `shake install` again.")
    if question["op"] == "command":
        return {"text": _command(home, question)}
    session = Session(question["log"], home=home)
    if question["op"] == "read":
        page: Record = msgspec.to_builtins(read_page(session, question.get("args")))
        return page
    if (run := start(session, in_turn=True)) is None:
        return {"records": []}
    return {"seq": run.batch.change.seq, "records": run.batch.records}


def _command(home: Home, question: Record) -> str:
    word = question["input"].strip()
    if word not in ("", "deep", "cancel") or question["attachments"]:
        raise Refused(USAGE)
    if not Path(question["log"]).exists():  # Nothing has been said yet.
        return "Nothing is pending." if word == "cancel" else "No cleanup needed."
    session = Session(question["log"], home=home)
    return (cancel(session) if word == "cancel" else schedule(session, deep=word == "deep")).message
