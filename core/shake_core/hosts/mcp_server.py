"""The model's tools as an MCP server on stdio, limited to the session that calls them."""

import gc
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from shake_core.hosts.callback import tools
from shake_core.hosts.host import Ask
from shake_core.model.errors import ShakeError
from shake_core.model.language import in_english
from shake_core.model.records import Record
from shake_core.store.home import Home

LogOfCaller = Callable[[Record], Path | None]
"""It is given the `_meta` of a call."""


def import_library() -> None:
    """A host waits for this, and a good part of it would go to looking for garbage that is not there."""
    gc.disable()
    import_module("mcp.server.stdio")
    gc.freeze()
    gc.enable()


def serve_tools(
    ask: Ask,
    home: Home,
    log_of_caller: LogOfCaller,
    *,
    more_tools: Sequence[Record] = (),
    read_resource: Callable[[Record], Record] | None = None,
) -> None:
    """Until the host closes standard input. `read_resource` is given the `_meta` of a reading."""
    import_library()
    import asyncio

    from mcp import types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server

    listed = types.ListToolsResult.model_validate({"tools": [*map(_as_listed, tools(home)), *more_tools]})

    async def list_tools(_: ServerRequestContext[Any], __: Any) -> types.ListToolsResult:
        return listed

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        meta = dict(context.meta or {})
        result = await asyncio.to_thread(_call, ask, log_of_caller, meta, call.name, call.arguments)
        return types.CallToolResult.model_validate(result)

    async def list_resources(_: ServerRequestContext[Any], __: Any) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[])

    async def read(context: ServerRequestContext[Any], _: Any) -> types.ReadResourceResult:
        assert read_resource
        return types.ReadResourceResult.model_validate(
            {"contents": [read_resource(dict(context.meta or {}))]}
        )

    async def run() -> None:
        server = Server(
            "shake",
            on_list_tools=list_tools,
            on_call_tool=call_tool,
            on_list_resources=list_resources if read_resource else None,
            on_read_resource=read if read_resource else None,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


def _call(ask: Ask, log_of_caller: LogOfCaller, meta: Record, name: str, arguments: Record | None) -> Record:
    try:
        with in_english():
            log = log_of_caller(meta)
    except ShakeError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    # The hosts themselves put a note in an image's place for a model that takes none.
    return ask({"op": "tool", "log": log and str(log), "name": name, "args": arguments, "images": True})


def _as_listed(tool: Record) -> Record:
    return {
        "name": tool["name"],
        "description": tool["description"],
        "inputSchema": tool["parameters"],
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
        "_meta": {"anthropic/alwaysLoad": True},
    }
