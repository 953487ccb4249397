"""The MCP server as format 1 installed it: the tools and nothing else."""

from pathlib import Path

from shake_core.hosts.host import Host
from shake_core.hosts.mcp_server import McpServer
from shake_core.model.records import Record
from shake_core.serve.protocol import Core
from shake_core.store.home import Home


def serve(home: Home, host: Host, folder: Path) -> None:
    def log_of_caller(meta: Record) -> Path | None:
        caller = host.calling_session(folder, meta)
        logs = [log for session_id, log in host.logs(folder) if session_id == caller]
        return max(logs, key=lambda log: log.stat().st_mtime, default=None)

    McpServer(Core(home, host, folder).answer, home, log_of_caller).serve()
