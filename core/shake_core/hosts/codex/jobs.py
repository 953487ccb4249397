"""Which results hold the handle of a terminal or a subagent that the log does not show as ended."""

import re

from shake_core.model.context import Message, PartKind, Role
from shake_core.model.records import Record

_RUNNING = re.compile(r"(?:(?:Chunk ID|Wall time|Command):.*\n)*Process running with session ID (\d+)")
_SESSION = re.compile(r"""session_id["']?\s*:\s*(\d+)""")
_AGENT = re.compile(r'"(?:agent_id|task_name)"\s*:\s*"([^"]+)"')
_AGENT_ENDED = re.compile(r'"(?:completed|errored|shutdown|not_found)"|FINAL_ANSWER')


class Jobs:
    def __init__(self) -> None:
        self._terminals: dict[str, str] = {}
        self._agents: dict[str, str] = {}
        """Each by its handle, with the key of the result that first gave it."""
        self._exited: set[str] = set()
        self._calls: dict[str, tuple[str, str]] = {}
        """By call id, the name and arguments of each call that awaits its result."""

    @property
    def holders(self) -> set[str]:
        return {*self._terminals.values(), *self._agents.values()}

    def follow(self, item: Record, message: Message) -> None:
        if message.role is Role.TOOL:
            self._follow_result(message, *self._calls.pop(message.call_id, ("", "")))
        elif message.parts and (call := message.parts[0]).kind is PartKind.CALL:
            self._calls[call.call_id] = call.name, call.text
        elif self._agents and message.role is Role.SYSTEM and _AGENT_ENDED.search(message.text):
            self._end_agents(f"{item.get('author')}\n{message.text}")

    def note(self, event: Record) -> None:
        """A command's completion, which for one that ran on comes when its process exits."""
        if (process := event.get("process_id")) and event.get("exit_code") is not None:
            self._terminals.pop(process, None)
            self._exited.add(process)

    def _follow_result(self, result: Message, tool: str, arguments: str) -> None:
        if result.parts and (running := _RUNNING.match(result.parts[0].text)):
            self._start_terminals([running[1]], result)
        elif tool in ("exec", "wait"):  # A script prints what the inner call gave it.
            self._start_terminals(_SESSION.findall(result.text), result)
        elif tool == "write_stdin" and (polled := _SESSION.search(arguments)):
            self._terminals.pop(polled[1], None)
        if "spawn_agent" in (tool if tool != "exec" else arguments):
            self._agents |= dict.fromkeys(_AGENT.findall(result.text), result.key)
        elif self._agents and (tool == "close_agent" or "tools.close_agent" in arguments):
            self._end_agents(arguments)
        elif self._agents and tool in ("wait_agent", "exec") and _AGENT_ENDED.search(result.text):
            self._end_agents(result.text)

    def _start_terminals(self, handles: list[str], result: Message) -> None:
        for handle in handles:
            if handle not in self._exited:
                self._terminals.setdefault(handle, result.key)

    def _end_agents(self, naming_them: str) -> None:
        named = set(re.findall(r"[\w/-]+", naming_them))
        self._agents = {handle: key for handle, key in self._agents.items() if handle not in named}
