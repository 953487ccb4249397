"""Calling the MCP server as Claude Code or Codex would."""

import json
import os
import subprocess
from contextlib import contextmanager

from shake_core.hosts.callback import core_command


@contextmanager
def tool_client(session):
    """Yields a function from `shake_read`'s arguments to its result."""
    folder = session.host_folder
    marker = folder / "sessions" / f"{os.getpid()}.json"
    marker.parent.mkdir(exist_ok=True)
    marker.write_text(json.dumps({"sessionId": session.id}))
    command = core_command(session.home, "mcp", session.host.name, str(folder))
    with subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(method, params, **identity):
            server.stdin.write(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **identity}).encode()
                + b"\n"
            )
            server.stdin.flush()
            return identity and json.loads(server.stdout.readline())["result"]

        client = {"name": "tests", "version": "1"}
        send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}, id=0)
        send("notifications/initialized", {})
        meta = {"threadId": session.id}
        try:
            yield lambda **arguments: send(
                "tools/call", {"name": "shake_read", "arguments": arguments, "_meta": meta}, id=1
            )
        finally:
            marker.unlink()
