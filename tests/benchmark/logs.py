"""Large logs made by chaining real Claude Code sessions, with no text repeated."""

import json
import re
from itertools import count, cycle
from uuid import UUID, uuid5

from shake_core import PartKind, Role, Session
from shake_core.model.records import encode_lines
from tests.support.story import Call, Run, Say, Think

_IDS = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:toolu|msg)_\w+")
_TEXT_KEYS = {"text", "thinking", "content", "stdout", "command", "file_path", "pattern", "prompt"}


def chain(sources, target, megabytes):
    """A Claude Code log of the sessions' own rows, one session after another, over and over."""
    sessions = [_rows_since_compaction(source) for source in sources]
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as log:
        leaf = None
        for lap, lines in enumerate(cycle(sessions)):
            rows = [_marked(json.loads(_with_new_ids(line, lap)), lap) for line in lines]
            known = {row["uuid"] for row in rows}
            for row in rows:
                parent = row["parentUuid"] if row["parentUuid"] in known else leaf
                log.write(encode_lines([row | {"parentUuid": parent, "sessionId": target.stem}]))
                leaf = row["uuid"] if row["type"] != "progress" else leaf
                if log.tell() >= megabytes * 1e6 and _ends_turn(row):
                    return


def retell(sources, scribe, *, megabytes=None, tokens=None, compact_every=None):
    """The same sessions in any host's format. Sizes are of the JSON, before DSH compresses it."""
    turns = [turn for source in sources for turn in _turns(Session(source))]
    compacted = total = 0
    for lap in count():
        for prompt, replies, size in turns:
            if scribe.written >= megabytes * 1e6 if megabytes else total >= tokens:
                return
            # A compacted log still ends with a full context.
            room = compact_every and megabytes - scribe.written / 1e6 > compact_every / 2
            if room and scribe.written - compacted > compact_every * 1e6:
                scribe.compact()
                compacted = scribe.written
            scribe.play([(f"{prompt} ({lap})", [[_told(act, lap) for act in reply] for reply in replies])])
            total += size


def with_rows(sources, scribe, rows):
    """Five messages a turn, two of them candidates at a threshold of 30 tokens."""
    text = "".join(message.text for source in sources for message in Session(source).context.messages)
    starts = count(0, 97)

    def piece(length):
        start = next(starts)
        return f"{start} {text[start % (len(text) - length) :][:length]}"

    turns = [
        (
            piece(60),
            [[Run(f"{n}a.py", piece(500 if n else 70_000)), Run(f"{n}b.py", piece(500))], [Say(piece(80))]],
        )
        for n in range(rows // 5)
    ]
    return scribe.play(turns).log


def _rows_since_compaction(source):
    lines = []
    for line in source.read_bytes().splitlines():
        row = json.loads(line)
        if row.get("subtype") == "compact_boundary":
            lines = []
        elif "uuid" in row and "parentUuid" in row and (lines or row["type"] != "progress"):
            lines.append(line)
    return lines


def _with_new_ids(line, lap):
    def renewed(found):
        return (
            found[0] + b"x%d" % lap
            if b"_" in found[0]
            else str(uuid5(UUID(found[0].decode()), str(lap))).encode()
        )

    return _IDS.sub(renewed, line)


def _marked(value, lap, key=""):
    """Each text ends in the lap's number, so that no count is found in the cache."""
    if isinstance(value, dict):
        return {name: _marked(each, lap, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_marked(each, lap) for each in value]
    return f"{value} {lap}" if key in _TEXT_KEYS and isinstance(value, str) and value else value


def _ends_turn(row):
    return row["type"] == "user" and "toolUseResult" in row


def _turns(session):
    """Each turn's prompt, replies and tokens."""
    context, sizes = session.context, session.plan().tokens
    results = {
        id(call): message for message, call in zip(context.messages, context.calls, strict=True) if call
    }
    turns = [["Begin.", [], 0]]
    for message, size in zip(context.messages, sizes, strict=True):
        if message.role is Role.USER:
            turns.append([message.text, [], 0])
        elif message.role is Role.ASSISTANT and (
            acts := list(filter(None, (_act(part, results) for part in message.parts)))
        ):
            turns[-1][1].append(acts)
        turns[-1][2] += size * (message.role is not Role.SYSTEM)
    return [(prompt, _closed(replies), size) for prompt, replies, size in turns if replies]


def _act(part, results):
    if part.kind is PartKind.CALL and (result := results.get(id(part))):
        return Call(part.name, json.loads(part.text), result.text, result.error)
    kind = {PartKind.TEXT: Say, PartKind.THINKING: Think}.get(part.kind)
    return kind(part.text) if kind and part.text.strip() else None


def _closed(replies):
    """Only a turn's last reply has no call."""
    steps = [reply for reply in replies if any(isinstance(act, Call) for act in reply)]
    said = [act for reply in replies if reply not in steps for act in reply if isinstance(act, Say)]
    return [*steps, said or [Say("Done.")]]


def _told(act, lap):
    if isinstance(act, Call):
        return Call(act.tool, _marked(act.arguments, lap), f"{act.output} {lap}", act.error)
    return type(act)(f"{act.text} {lap}")
