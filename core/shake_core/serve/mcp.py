"""`shake_read` as an MCP server on stdio, limited to the session that calls it."""

import asyncio
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from shake_core.hosts.callback import TOOL_DESCRIPTION, TOOL_PARAMETERS
from shake_core.hosts.host import Host
from shake_core.model.errors import Refused, explain
from shake_core.model.records import Record, compact
from shake_core.rules.tools import READ_TOOL
from shake_core.serve.tools import read_page
from shake_core.session.session import Session
from shake_core.store.home import Home

_TOOL = types.Tool(
    name=READ_TOOL,
    description=TOOL_DESCRIPTION,
    input_schema=TOOL_PARAMETERS,
    annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    _meta={"anthropic/alwaysLoad": True},
)


def serve(home: Home, host: Host, folder: Path) -> None:
    @lru_cache(maxsize=1)
    def opened(log: Path) -> Session:
        return Session(log, home=home, host_folder=folder)

    def read(meta: Record, arguments: Record | None) -> str:
        caller = host.calling_session(folder, meta)
        logs = [log for session_id, log in host.logs(folder) if session_id == caller]
        if not logs:
            raise Refused("This session has no log, so it has no fragments.")
        session = opened(max(logs, key=lambda log: log.stat().st_mtime))
        session.refresh()
        page = compact(msgspec.to_builtins(read_page(session, arguments)))
        return page.encode(
            "utf-8", "backslashreplace"
        ).decode()  # A lone surrogate travels as its JSON escape.

    async def list_tools(_: ServerRequestContext[Any], __: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_TOOL])

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if call.name != READ_TOOL:
                raise Refused(f"The only tool here is {READ_TOOL}.")
            text, failed = await asyncio.to_thread(read, dict(context.meta or {}), call.arguments), False
        except Exception as error:
            text, failed = explain(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def run() -> None:
        server = Server("shake", on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())
