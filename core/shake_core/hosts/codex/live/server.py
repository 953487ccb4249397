"""The MCP server that Codex starts with each thread: the model's tools, and a footer with shake's figure."""

import json
from contextlib import suppress
from pathlib import Path

from shake_core.hosts.codex import rollouts
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.hook import start_keeper
from shake_core.hosts.host import Ask
from shake_core.hosts.mcp_server import serve_tools
from shake_core.model.language import tr
from shake_core.model.records import Record

FOOTER_TOOL = "footer"
_FOOTER_URI = "ui://shake/footer"


def serve_thread(ask: Ask, desk: Desk) -> None:
    footer = {
        "name": FOOTER_TOOL,
        "title": tr("Model, folder, and what shake can free"),
        "inputSchema": {"type": "object"},
        "_meta": {
            "openai/ui": {"entrypoints": [{"type": "statusline", "resourceUri": _FOOTER_URI}]},
            "ui": {"visibility": ["app"]},
        },
    }
    serve_tools(
        ask,
        desk.home,
        lambda meta: rollouts.log_of(desk.folder, str(meta.get("threadId"))),
        more_tools=[footer],
        read_resource=lambda meta: _read_footer(desk, meta),
    )


def _read_footer(desk: Desk, meta: Record) -> Record:
    """Codex asks every second. This takes the place of its own footer, so it shows what that would, too."""
    start_keeper(desk)
    thread = meta["com.openai/codex-statusline-state"]["thread"]
    model, figure = thread["model"], ""
    with suppress(OSError):
        figure = desk.figure_file(Path(thread["id"]).name).read_text("utf-8")
    fields = {
        "status-model": f"{model['display_name']} {model.get('reasoning_level') or ''}".strip(),
        "status-path": _from_home(thread["workspace"]["cwd"]),
        "status-thread": thread.get("name"),
        "status-usage": figure,
    }
    shown = [
        {"type": "text", "props": {"color": color}, "children": [text]}
        for color, text in fields.items()
        if text
    ]
    children = [each for field in shown for each in (" · ", field)][1:]
    footer = json.dumps({"type": "text", "children": children})
    return {"uri": _FOOTER_URI, "mimeType": "application/json", "text": footer}


def _from_home(folder: str) -> str:
    path = Path(folder)
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else folder
