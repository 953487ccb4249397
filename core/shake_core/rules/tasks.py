"""Which calls hold the agent's open tasks and its goal. The lists are mostly in the calls' arguments."""

import re
from collections.abc import Iterator

from msgspec import Struct

from shake_core.model.context import Context, Part, Role
from shake_core.rules.tools import arguments, script_of, tools_used

_WHOLE_LIST = {"todowrite", "writetodos", "updateplan", "updatetodolist"}
"""Each call of these replaces the list."""
_TASK = {"taskcreate", "taskupdate", "tasklist"}
_GOAL = {"creategoal", "setgoal", "updategoal", "getgoal"}
_CLOSED = {"completed", "complete", "done", "cancelled", "canceled", "deleted"}
_STATUS = re.compile(r"""\b(?:status|action)\\?["']?\s*:\s*\\?["'`]([\w -]+)""")
_CREATED = re.compile(r"Task #?([\w-]+) created")
_LISTED_OPEN = re.compile(r"#([\w-]+)\.? \[(?:pending|in_progress)\]")


class _Use(Struct, frozen=True, gc=False):
    tool: str
    call: Part
    reply: int
    result: int
    """The indexes of the message that makes the call, and of the one that answers it."""


def open_task_results(context: Context) -> set[int]:
    """The indexes of the results of the calls that the agent needs to see what it has yet to do."""
    uses = list(_uses(context))
    kept = [
        *_open_list([use for use in uses if use.tool in _WHOLE_LIST]),
        *_open_tasks([use for use in uses if use.tool in _TASK], context),
        *_open_goal([use for use in uses if use.tool in _GOAL]),
    ]
    return {use.result for use in kept}


def _uses(context: Context) -> Iterator[_Use]:
    """A call that failed has changed nothing. A script may have failed after its call, so it counts."""
    tracked, reply = _WHOLE_LIST | _TASK | _GOAL, 0
    for index, (message, call) in enumerate(zip(context.messages, context.calls, strict=True)):
        if message.role is Role.ASSISTANT:
            reply = index
        elif call:
            for tool in tools_used(call):
                if tool in tracked and (not message.error or script_of(call)):
                    yield _Use(tool, call, reply, index)


def _statuses(call: Part) -> set[str]:
    return {status.lower() for status in _STATUS.findall(call.text)}


def _open_list(uses: list[_Use]) -> list[_Use]:
    """The newest list, unless it is empty or all of it is closed."""
    if not uses:
        return []
    call = uses[-1].call
    if statuses := _statuses(call):
        return uses[-1:] if statuses - _CLOSED else []
    return uses[-1:] if script_of(call) or any(arguments(call).values()) else []


def _open_goal(uses: list[_Use]) -> list[_Use]:
    """The newest call of each goal tool, since a goal was last set or completed."""
    newest: dict[str, _Use] = {}
    for use in uses:
        if use.tool == "updategoal" and _statuses(use.call) & _CLOSED:
            newest = {}
        elif use.tool in ("creategoal", "setgoal"):
            newest = {use.tool: use}
        else:
            newest[use.tool] = use
    return list(newest.values())


def _open_tasks(uses: list[_Use], context: Context) -> list[_Use]:
    """Where tasks are made and changed one at a time: the calls for those that are open."""
    history: dict[str, list[_Use]] = {}
    closed: set[str] = set()
    listing, listed = [], set()
    for use in uses:
        answer, fields = context.messages[use.result].text, arguments(use.call)
        if use.tool == "tasklist":
            listing, listed = [use], set(_LISTED_OPEN.findall(answer))
        elif use.tool == "taskcreate":
            task = found[1] if (found := _CREATED.search(answer)) else str(len(history) + 1)
            history[task] = [use]
            closed.discard(task)
        else:
            task = str(fields.get("taskId", fields.get("id")))
            history.setdefault(task, []).append(use)
            if status := fields.get("status"):
                (closed.add if str(status) in _CLOSED else closed.discard)(task)
    kept = [use for task, calls in history.items() if task not in closed for use in calls]
    kept += listing if listed - closed else []
    # A closed task that shares a reply with an open one stays in view, and would look open without its end.
    while ends := _ends_in_view(kept, [history[task] for task in closed]):
        kept += ends
    return kept


def _ends_in_view(kept: list[_Use], closed: list[list[_Use]]) -> list[_Use]:
    replies = {use.reply for use in kept}
    return [
        calls[-1]
        for calls in closed
        if calls[-1].reply not in replies and any(use.reply in replies for use in calls)
    ]
