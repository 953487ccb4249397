"""The MCP server with the tools and nothing else, for a host that tells which session is calling."""

from pathlib import Path

from shake_core.hosts.host import Host
from shake_core.hosts.mcp_server import serve_tools
from shake_core.model.records import Record
from shake_core.serve.protocol import Core
from shake_core.store.home import Home


def serve(home: Home, host: Host, folder: Path) -> None:
    def log_of_caller(meta: Record) -> Path | None:
        caller = host.calling_session(folder, meta)
        logs = [log for session_id, log in host.logs(folder) if session_id == caller]
        return max(logs, key=lambda log: log.stat().st_mtime, default=None)

    serve_tools(Core(home, host, folder).answer, home, log_of_caller)
