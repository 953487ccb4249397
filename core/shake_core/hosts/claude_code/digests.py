"""The rows that stand in for folded steps.

The last of them, the carrier, takes the uuid of the run's last row, and the first takes the parent of the
run's first. So the fold needs no change to any other row, and writing the carrier's old version undoes it.
"""

from collections.abc import Sequence
from uuid import uuid4

from msgspec.structs import replace

from shake_core.hosts.claude_code.rows import SYNTHETIC
from shake_core.hosts.transcript import timestamp
from shake_core.model.change import Fold
from shake_core.model.context import Mark
from shake_core.model.families import Family, identify
from shake_core.model.fragments import BLANK_STAMP, STAMP_KEY
from shake_core.model.language import tr
from shake_core.model.records import Record, as_text

FOLD_KEY = "shakeFold"
"""Has the same value on all rows of one fold."""
SHOWN_KEY = "shakeShown"
"""On a notice that keeps the agent's words on the screen."""

_FIND_TOOL = "mcp__shake__shake_find"
_EVERYTHING = {"query": ""}
CALL_NOTES = (as_text(_EVERYTHING),)

_ENVELOPE = ("isSidechain", "userType", "entrypoint", "cwd", "sessionId", "version", "gitBranch")


def takes_calls(model: str) -> bool:
    """Other vendors' models, behind a gateway, reject a call that comes without their own reasoning."""
    return identify(model).family is Family.CLAUDE


def digest_rows(
    fold: Fold, parent: str | None, last: Record, words: Sequence[str], *, as_result: bool
) -> list[Record]:
    """`last` is the run's last row, and `words` what the agent told the user within the run."""
    name = uuid4().hex
    bodies = [_notice("\n\n".join(words)) | {SHOWN_KEY: True}] if words else []
    if not fold.text:
        bodies = bodies or [_notice(tr("shake folded earlier steps here."))]
    elif as_result:
        bodies += _call_and_result(name, fold.text)
    else:
        content = [{"type": "text", "text": fold.text}]
        bodies.append({"type": "user", "message": {"role": "user", "content": content}, "isMeta": True})
    bodies[-1] |= {"uuid": last["uuid"], STAMP_KEY: fold.stamp()}

    envelope = {key: last[key] for key in _ENVELOPE if key in last}
    envelope |= {"timestamp": last.get("timestamp") or timestamp(), FOLD_KEY: name}
    rows = []
    for body in bodies:
        rows.append({"parentUuid": parent, **envelope, "uuid": str(uuid4()), **body})
        parent = rows[-1]["uuid"]
    return rows


def _notice(text: str) -> Record:
    """Claude Code shows it, and never sends it."""
    return {"type": "system", "subtype": "informational", "level": "notice", "content": text, "isMeta": False}


def _call_and_result(name: str, text: str) -> list[Record]:
    call = {"type": "tool_use", "id": f"toolu_{name[:24]}", "name": _FIND_TOOL, "input": _EVERYTHING}
    reply = {
        "id": f"msg_{name[:24]}",
        "type": "message",
        "role": "assistant",
        "model": SYNTHETIC,
        "content": [call],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
    return [
        {"type": "assistant", "message": reply, STAMP_KEY: replace(BLANK_STAMP, mark=Mark.CONTROL).dump()},
        {"type": "user", "message": {"role": "user", "content": [result]}},
    ]
