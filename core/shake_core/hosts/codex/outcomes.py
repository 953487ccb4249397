"""Which calls failed or read back, as Codex's events tell it.

In code mode every call is a script named `exec`. Its inner calls have ids of their own, and are reported only
by events while it runs. A slow script answers with a cell id and runs on; the rest of its output comes as the
results of `wait` calls, and whatever it passes to `notify` as further results of the script's own call.
"""

import re

from msgspec.structs import replace

from shake_core.model.context import Message, Role
from shake_core.model.records import Record
from shake_core.rules.tools import READ_TOOL

_YIELDED = re.compile(r"Script running with cell ID (\S+)")
_CELL = re.compile(r'"cell_id"\s*:\s*"?([^",}\s]+)')


class Outcomes:
    def __init__(self) -> None:
        self._failed: set[str] = set()
        self._reading_back: set[str] = set()
        self._notified: set[str] = set()
        self._unanswered: set[str] = set()
        self._cells: dict[str, str] = {}
        """By cell id, the scripts that have answered and run on."""
        self._scripts: dict[str, str] = {}
        """By call id, the script that a `wait` is for."""

    def follow(self, item: Record, message: Message) -> None:
        call_id = item.get("call_id", "")
        match item["type"]:
            case "custom_tool_call":
                self._unanswered.add(call_id)
            case "function_call" if item.get("name") == "wait":
                if (cell := _CELL.search(message.parts[0].text)) and cell[1] in self._cells:
                    self._scripts[call_id] = self._cells[cell[1]]
            case "custom_tool_call_output":
                if call_id not in self._unanswered:
                    self._notified.add(call_id)
                self._unanswered.discard(call_id)
                if message.parts and (cell := _YIELDED.match(message.parts[0].text)):
                    self._cells[cell[1]] = call_id
            case "function_call_output" if call_id in self._scripts and not _YIELDED.match(message.text):
                ended = self._scripts[call_id]
                self._cells = {cell: script for cell, script in self._cells.items() if script != ended}

    def note(self, event: Record, call_id: str) -> None:
        """An event does not say which script it belongs to, so it counts for all that are running."""
        running = {*self._unanswered, *self._cells.values()}
        if (
            event.get("status") in ("failed", "declined")
            or event.get("exit_code")
            or event.get("success") is False
        ):
            self._failed |= {call_id, *running} - {""}
        if event.get("tool") == READ_TOOL:
            self._reading_back |= running

    def judged(self, item: Message) -> Message:
        """A script that read back counts as `shake_read`. One that notified is not folded, or a late result
        would be left without its call.
        """
        if item.role is Role.TOOL:
            if item.call_id in self._failed or self._scripts.get(item.call_id) in self._failed:
                item = replace(item, error=True)
            return replace(item, foldable=False) if item.call_id in self._notified else item
        call_id = item.parts[0].call_id if item.parts else ""
        if self._scripts.get(call_id, call_id) in self._reading_back:
            return replace(item, parts=(replace(item.parts[0], name=READ_TOOL),))
        return item
