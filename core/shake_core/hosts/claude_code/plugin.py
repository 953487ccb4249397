"""The files of the folder `skills/shake`, which Claude Code loads as a mod and as the skill `/shake`."""

import json
import shlex
from pathlib import Path

from shake_core.hosts.callback import core_command, shim_config
from shake_core.hosts.host import Host
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.store.home import Home

_MODULES = ("shake.js", "asking.js", "tools.js", "core.js")
_CARRY_ON = "Old tool output was set aside to make room. Carry on from where you stopped."


def plugin_files(host: Host, home: Home, folder: Path, root: Path) -> dict[Path, bytes]:
    config = shim_config(home, host, folder) | {
        "environment": {host.variable: str(folder)} | _home_variable(home),
        "carryOn": _CARRY_ON,
        "words": _words(),
    }
    manifest = {"name": "shake", "version": "2.0.0", "description": config["description"]}
    typed = shlex.join(core_command(home, "host", host.name, str(folder), "typed"))
    texts = {
        "hooks/config.js": f"export default {json.dumps(config, indent=2)}\n",
        **{f"hooks/{name}": (Path(__file__).with_name("mod") / name).read_text("utf-8") for name in _MODULES},
        "hooks/hooks.json": json.dumps({"modules": ["./shake.js"]}) + "\n",
        ".claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
        "schedule": f'exec {typed} "$@"\n',
        "SKILL.md": _skill(config, root / "schedule"),
    }
    return {root / name: text.encode("utf-8", "surrogateescape") for name, text in texts.items()}


def _home_variable(home: Home) -> dict[str, str]:
    """The review screen has to store its request where the core looks for it."""
    return {"SHAKE_HOME": str(home.data) if home == Home.at(home.data) else ""}


def _words() -> dict[str, str]:
    return {
        "held": tr("shake is at work; your prompt follows in a moment."),
        "again": tr("shake is at work; press Enter again once it has reported."),
        "instead": tr("shake goes first."),
        "served": tr("shake's mod serves these tools itself."),
        "down": tr("not working"),
        "unread": tr(
            "Claude Code would not read the session again ({cause}), so this counts from the next resume.",
            cause="{cause}",
        ),
        "moved": tr(
            "The agent's shell is back in the project's folder; it was in {folder}.", folder="{folder}"
        ),
    }


def _skill(config: Record, script: Path) -> str:
    """It makes `/shake` a known command. Its body is reached only when neither mods nor hooks may run."""
    command = f"sh {shlex.quote(script.as_posix())}"
    header = {
        "name": "shake",
        "description": config["description"],
        "argument-hint": config["hint"],
        "disable-model-invocation": True,
        "allowed-tools": [f"Bash({command}:*)"],
    }
    fields = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in header.items())
    return f'---\n{fields}---\n!`{command} ${{CLAUDE_SESSION_ID}} "$ARGUMENTS"`\n'
