"""Installing shake into Claude Code.

The mod does everything in an interactive session. Beside it go an MCP server and two hooks, for where mods do
not run. They are always there, since a policy or a flag can turn mods off at any time.
"""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shake_core.hosts.callback import MODULE, core_command, tools
from shake_core.hosts.claude_code.plugin import plugin_files
from shake_core.hosts.claude_code.versions import FIRST_WITH_EXPANSION_HOOK, FIRST_WITH_MODS
from shake_core.hosts.edits import apply_edits, content_of
from shake_core.hosts.host import Host, Problem
from shake_core.hosts.json_text import JsonText
from shake_core.hosts.versions import release
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.records import JsonPath, Record
from shake_core.store.home import Home

_SERVERS = "mcpServers"
_NAME, _FALLBACK = "shake", "shake-fallback"
"""The mod's tools go by the first, and cannot while a server has it. So where the mod is expected to run, the
server has the second, and the mod holds it back.
"""
_ALLOWED = ("permissions", "allow")
_EVENTS = ("SessionEnd", "UserPromptExpansion")
_EXIT_SECONDS = 30
_INSTALL = "shake install claude-code"


class ClaudeSetup:
    def __init__(self, host: Host, folder: Path, home: Home) -> None:
        self._host, self._folder, self._home = host, folder, home
        self._root = folder / "skills" / "shake"
        self._settings = folder / "settings.json"
        self._receipt = self._root / "installed.json"
        """Marks the folder as ours, and lists the permissions that were not the user's own already."""

    def installed(self) -> bool:
        try:
            return self._receipt.exists() or any(_our_hooks(JsonText(self._settings).data, "SessionEnd"))
        except Refused:
            return False

    def install(self) -> str:
        version = self._host.version()
        changed = apply_edits(self._edits(version))
        if not changed:
            return tr("Claude Code has shake already.")
        done = tr(
            "Claude Code has /shake from its next start. Added the plugin {plugin}, an MCP server "
            "in {state}, and hooks and the permission to read back in {settings}.",
            plugin=self._root,
            state=self._state_file(),
            settings=self._settings,
        )
        return " ".join([done, *(problem.what for problem in self._limits(version))])

    def uninstall(self) -> str:
        settings, state = JsonText(self._settings), JsonText(self._state_file())
        for rule in reversed(self._granted()):
            if rule in (allowed := _list_at(settings.data, _ALLOWED)):
                settings.remove((*_ALLOWED, allowed.index(rule)))
        # The first release kept no record of which containers it had made.
        first_release = not self._receipt.exists()
        for event in reversed(_EVENTS):
            _remove_hooks(settings, event, drop_empty=first_release)
        self._set_server(state, None)
        files = [] if first_release else [*self._plugin_files(), self._receipt]
        edits = {settings.path: settings.content, state.path: state.content} | dict.fromkeys(files)
        if not apply_edits(edits, tidy_below=self._folder):
            return tr("Claude Code did not have shake.")
        return tr("Claude Code is now without shake.")

    def problems(self) -> list[Problem]:
        if not self.installed():
            return []
        version = self._host.version()
        try:
            edits = self._edits(version)
        except Refused as error:
            return [Problem(str(error), _INSTALL)]
        problems = self._limits(version)
        if any(content_of(path) != content for path, content in edits.items()):
            problems.append(
                Problem(tr("What Claude Code has of shake is out of date or incomplete."), _INSTALL)
            )
        return problems

    def _limits(self, version: str | None) -> list[Problem]:
        if _is_before(version, FIRST_WITH_MODS):
            what = tr(
                "Claude Code {version} has no mods, so /shake takes effect when you quit.", version=version
            )
            return [Problem(what, f"claude update && {_INSTALL}")]
        if JsonText(self._settings).data.get("disableAllHooks"):
            what = tr("Claude Code has hooks and mods turned off, so /shake takes effect when you quit.")
            return [Problem(what, tr("Remove disableAllHooks from {path}.", path=self._settings))]
        return []

    def _edits(self, version: str | None) -> dict[Path, bytes | None]:
        if not self._receipt.exists() and any(self._root.glob("*")):
            raise _name_taken(_NAME, self._root)
        settings, state = JsonText(self._settings), JsonText(self._state_file())
        self._set_server(state, _NAME if self._limits(version) else _FALLBACK)
        self._add_hook(settings, "SessionEnd", {}, self._hook("exit") | {"timeout": _EXIT_SECONDS})
        # A release that does not know an event takes the whole settings file for invalid.
        if _is_before(version, FIRST_WITH_EXPANSION_HOOK):
            _remove_hooks(settings, "UserPromptExpansion")
        else:
            self._add_hook(settings, "UserPromptExpansion", {"matcher": "shake"}, self._hook("command"))
        granted = self._granted()
        for rule in (
            f"mcp__{name}__{tool['name']}" for name in (_NAME, _FALLBACK) for tool in tools(self._home)
        ):
            if rule not in _list_at(settings.data, _ALLOWED):
                settings.append(_ALLOWED, rule)
                granted.append(rule)
        receipt = json.dumps({"format": 2, "granted": list(dict.fromkeys(granted))}).encode() + b"\n"
        return {
            self._receipt: receipt,
            **self._plugin_files(),
            state.path: state.content,
            settings.path: settings.content,
        }

    def _set_server(self, state: JsonText, wanted: str | None) -> None:
        """Leave shake's server under this name alone, or under none."""
        program, *arguments = core_command(self._home, "mcp", self._host.name, str(self._folder))
        server = {"type": "stdio", "command": program, "args": arguments, "alwaysLoad": True}
        for name in (_NAME, _FALLBACK):
            present = _at(state.data, (_SERVERS, name))
            if _is_ours(present):
                if name != wanted or not server.items() <= present.items():
                    state.remove((_SERVERS, name))
            elif wanted and present is not None:
                raise _name_taken(name, state.path)
        if wanted and _at(state.data, (_SERVERS, wanted)) is None:
            state.put((_SERVERS, wanted), server)

    def _add_hook(self, settings: JsonText, event: str, group: Record, hook: Record) -> None:
        if [_at(settings.data, path) for path in _our_hooks(settings.data, event)] != [hook]:
            _remove_hooks(settings, event, drop_empty=not self._receipt.exists())
            settings.append(("hooks", event), group | {"hooks": [hook]})

    def _hook(self, verb: str) -> Record:
        command = core_command(self._home, "host", self._host.name, str(self._folder), verb)
        return {"type": "command", "command": shlex.join(command)}

    def _granted(self) -> list[str]:
        return list(JsonText(self._receipt).data.get("granted", []))

    def _plugin_files(self) -> dict[Path, bytes]:
        return plugin_files(self._host, self._home, self._folder, self._root)

    def _state_file(self) -> Path:
        """Where Claude Code keeps the user's MCP servers."""
        if (legacy := self._folder / ".config.json").exists():
            return legacy
        moved = os.environ.get(self._host.variable) or self._folder != self._host.folder()
        return (self._folder if moved else self._folder.parent) / ".claude.json"


def _our_hooks(settings: Record, event: str) -> Iterator[JsonPath]:
    """Last first, so that removing one leaves the paths of the others true."""
    for group in reversed(range(len(_list_at(settings, ("hooks", event))))):
        hooks = ("hooks", event, group, "hooks")
        for index in reversed(range(len(_list_at(settings, hooks)))):
            if f" -P -m {MODULE} " in str(_at(settings, (*hooks, index, "command"))):
                yield (*hooks, index)


def _remove_hooks(settings: JsonText, event: str, *, drop_empty: bool = False) -> None:
    """A group goes only if the user has put nothing of their own into it."""
    for path in list(_our_hooks(settings.data, event)):
        alone = len(_list_at(settings.data, path[:-1])) == 1
        settings.remove(path[:-2] if alone else path, drop_empty=drop_empty)


def _is_ours(server: object) -> bool:
    return MODULE in _list_at(server, ("args",))


def _at(value: Any, path: JsonPath) -> Any:
    """None where the user's file has nothing, or something of another shape."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _list_at(value: Any, path: JsonPath) -> list[Any]:
    found = _at(value, path)
    return found if isinstance(found, list) else []


def _is_before(version: str | None, first: tuple[int, ...]) -> bool:
    """An editor's extension brings its own, recent copy, which is not on the PATH."""
    return bool(version) and release(version or "") < first


def _name_taken(name: str, path: Path) -> Refused:
    return Refused(
        tr(
            "The name `{name}` is taken by something of yours in {path}; nothing changed, so rename it.",
            name=name,
            path=path,
        )
    )
