"""Which calls failed or read back, as Codex's events tell it.

In code mode every call is a script named `exec`. Its inner calls have ids of their own, and are reported only
by events while it runs. A slow script answers with a cell id and runs on; the rest of its output comes as the
results of `wait` calls, and whatever it passes to `notify` as further results of the script's own call.

Some providers give every call the same id, so a call goes by its key here.
"""

import re

from msgspec.structs import replace

from shake_core.model.context import Flight, Message, PartKind, Role
from shake_core.model.records import Record
from shake_core.rules.tools import READ_TOOL

_YIELDED = re.compile(r"Script running with cell ID (\S+)")
_CELL = re.compile(r'"cell_id"\s*:\s*"?([^",}\s]+)')


class Outcomes:
    def __init__(self) -> None:
        self._awaiting: dict[str, list[str]] = {}
        """By call id, the calls that have no result yet, oldest first."""
        self._latest: dict[str, str] = {}
        """By call id, the newest call."""
        self._calls: dict[str, str] = {}
        """By result, the call that it answers."""
        self._failed: set[str] = set()
        self._reading_back: set[str] = set()
        self._notified: set[str] = set()
        self._unanswered_scripts: set[str] = set()
        self._cells: dict[str, tuple[str, str]] = {}
        """By cell id, a script that runs on, and the result that said so."""
        self._scripts: dict[str, str] = {}
        """By `wait` call, the script that it is for."""

    def follow(self, item: Record, message: Message) -> None:
        if message.role is Role.TOOL:
            self._follow_result(item, message)
        elif message.parts and message.parts[0].kind is PartKind.CALL:
            call = message.parts[0]
            self._latest[call.call_id] = message.key
            self._awaiting.setdefault(call.call_id, []).append(message.key)
            if item["type"] == "custom_tool_call":
                self._unanswered_scripts.add(message.key)
            elif call.name == "wait" and (cell := _CELL.search(call.text)) and cell[1] in self._cells:
                self._scripts[message.key] = self._cells[cell[1]][0]

    def _follow_result(self, item: Record, result: Message) -> None:
        awaiting = self._awaiting.get(result.call_id)
        call = self._calls[result.key] = awaiting[0] if awaiting else self._latest.get(result.call_id, "")
        if awaiting:
            del awaiting[0]
        elif item["type"] == "custom_tool_call_output":
            self._notified.add(call)
        self._unanswered_scripts.discard(call)
        cell = _YIELDED.match(result.parts[0].text) if result.parts else None
        if script := self._scripts.get(call):
            if not cell:
                self._cells = {name: each for name, each in self._cells.items() if each[0] != script}
        elif cell:
            self._cells[cell[1]] = call, result.key

    def note(self, event: Record, call_id: str) -> None:
        """An event does not say which script it belongs to, so it counts for all that are running."""
        running = {*self._unanswered_scripts, *(script for script, _ in self._cells.values())}
        failed = event.get("status") in ("failed", "declined") or event.get("success") is False
        if failed or event.get("exit_code"):
            # Of parallel calls with one id, the event does not tell which. Their headers still do.
            own = [self._latest[call_id]] if call_id in self._latest else []
            self._failed.update(own if len(self._awaiting.get(call_id, ())) < 2 else (), running)
        if event.get("tool") == READ_TOOL:
            self._reading_back |= running

    def end_turn(self) -> None:
        """A call that has no result by now never gets one."""
        self._awaiting.clear()
        self._unanswered_scripts.clear()

    def judged(self, item: Message) -> Message:
        """A script that read back counts as `shake_read`. One that notified is not folded, or a late result
        would be left without its call.
        """
        if item.role is Role.ASSISTANT and self._scripts.get(item.key, item.key) in self._reading_back:
            return replace(item, parts=(replace(item.parts[0], name=READ_TOOL),))
        if not (call := self._calls.get(item.key)):
            return item
        if call in self._failed or self._scripts.get(call) in self._failed:
            item = replace(item, error=True)
        if self._cells and (call, item.key) in self._cells.values():
            item = replace(item, flight=Flight.JOB)
        return replace(item, foldable=False) if call in self._notified else item
