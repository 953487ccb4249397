"""The model's tools as an MCP server on stdio, limited to the session that calls them.

The few methods are answered here, because the official library takes most of a second to import. Hosts start
the server with every session, and send a first request without its tools if it is not up by then.
"""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock, Thread

from shake_core.hosts.callback import tools
from shake_core.hosts.host import Ask
from shake_core.model.errors import ShakeError
from shake_core.model.language import in_english
from shake_core.model.records import Record
from shake_core.store.home import Home

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_PARSE_ERROR, _NO_SUCH_METHOD, _INVALID_PARAMS = -32700, -32601, -32602


class McpServer:
    def __init__(self, ask: Ask, home: Home, log_of_caller: Callable[[Record], Path | None]) -> None:
        """`log_of_caller` is given the `_meta` of a call."""
        self._ask, self._log_of_caller = ask, log_of_caller
        self._writing = Lock()
        self.tools = [_as_listed(tool) for tool in tools(home)]
        self.capabilities: Record = {"tools": {}}
        self.methods: dict[str, Callable[[Record], Record]] = {
            "initialize": self._initialize,
            "ping": lambda _: {},
            "tools/list": lambda _: {"tools": self.tools},
            "tools/call": self._call_tool,
        }

    def serve(self) -> None:
        """Until the host closes standard input. A slow call does not hold up the requests behind it."""
        for line in sys.stdin.buffer:
            try:
                request = json.loads(line)
                if request.keys() >= {"id", "method"}:
                    Thread(target=self._answer, args=(request,)).start()
            except (ValueError, AttributeError):
                self._send(None, error={"code": _PARSE_ERROR, "message": "Expected a JSON object."})

    def _answer(self, request: Record) -> None:
        if not (method := self.methods.get(str(request["method"]))):
            self._send(request["id"], error={"code": _NO_SUCH_METHOD, "message": "Method not found"})
            return
        try:
            self._send(request["id"], result=method(request.get("params") or {}))
        except Exception as error:
            self._send(request["id"], error={"code": _INVALID_PARAMS, "message": repr(error)})

    def _send(self, request_id: object, **outcome: Record) -> None:
        line = json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome}).encode() + b"\n"
        with self._writing, suppress(BrokenPipeError):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()

    def _initialize(self, asked: Record) -> Record:
        version = asked.get("protocolVersion")
        return {
            "protocolVersion": version if version in _VERSIONS else _VERSIONS[-1],
            "capabilities": self.capabilities,
            "serverInfo": {"name": "shake", "version": "2"},
        }

    def _call_tool(self, call: Record) -> Record:
        try:
            with in_english():
                log = self._log_of_caller(call.get("_meta") or {})
        except ShakeError as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}
        # The hosts themselves put a note in an image's place for a model that takes none.
        question = {"name": call.get("name"), "args": call.get("arguments"), "images": True}
        return self._ask({"op": "tool", "log": log and str(log), **question})


def _as_listed(tool: Record) -> Record:
    return {
        "name": tool["name"],
        "description": tool["description"],
        "inputSchema": tool["parameters"],
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
        "_meta": {"anthropic/alwaysLoad": True},
    }
