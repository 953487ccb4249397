"""Installing into Codex: an MCP server and a footer in `config.toml`, hooks in `hooks.json`, and their
script.
"""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path

from shake_core.hosts.callback import MODULE, shim_config
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.hook import COMMAND_SECONDS
from shake_core.hosts.codex.live.server import FOOTER_TOOL
from shake_core.hosts.codex.toml_text import Key, TomlText
from shake_core.hosts.edits import apply_edits, content_of
from shake_core.hosts.host import Host, Problem
from shake_core.hosts.json_text import JsonText
from shake_core.hosts.versions import release
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.store.home import Home

OLDEST = (0, 177, 0)
_UPGRADE = "npm install -g @openai/codex"
_SERVER = ("mcp_servers", "shake")
_PROVIDER, _OUR_FOOTER = ("tui", "status_line_provider"), {"server": "shake", "tool": FOOTER_TOOL}
_TRUST = ("hooks", "state")
_FOOTER_FEATURE = ("features", "tui_extensions_statusline")
_HOOKS = {"UserPromptSubmit": COMMAND_SECONDS + 15, "PreCompact": 10, "SessionEnd": 3}
"""Each event with its time limit in seconds."""

_SKILL = """\
---
name: shake
description: Free context without a summary. Takes deep, undo, cancel, status, auto on, auto off or review.
---

This command is answered by a hook and should not have reached you. Do nothing but tell the user that shake's
hooks are not running, and that they can be trusted under /hooks.
"""
_SKILL_POLICY = "policy:\n  allow_implicit_invocation: false\n"
"""The skill is there only so that the composer completes `$shake`. This keeps it out of the model's
prompt.
"""


class CodexSetup:
    def __init__(self, host: Host, folder: Path, home: Home) -> None:
        self._host, self._folder, self._desk = host, folder, Desk(home, folder)
        self._config_file, self._hooks_file = folder / "config.toml", folder / "hooks.json"
        self._skill_file = folder / "skills" / "shake" / "SKILL.md"

    def installed(self) -> bool:
        """In whatever format."""
        with suppress(Refused):
            return any(self._our_hooks(JsonText(self._hooks_file)))
        return False

    def install(self) -> str:
        version = self._host.version()
        if version is None:
            raise Refused(tr("`codex` is not on the PATH; nothing changed, so install it first."))
        config, hooks = TomlText(self._config_file), JsonText(self._hooks_file)
        # After shake's first install, a footer that is not shake's is the user's choice.
        offers_footer = config.get((*_SERVER, "args")) is None or not self._desk.hook_script.exists()
        offers_footer |= config.get(_PROVIDER) == _OUR_FOOTER
        _clear(config)
        if config.get(_SERVER) is not None:
            raise Refused(
                tr(
                    "{path} already has another MCP server called shake; nothing changed, so rename that "
                    "first.",
                    path=self._config_file,
                )
            )
        self._add_server(config)
        has_footer = offers_footer and not _is_old(version) and self._add_footer(config)
        self._place_hooks(hooks)
        apply_edits({**self._own_files(), self._config_file: config.content, self._hooks_file: hooks.content})
        sentences = [
            tr(
                "Gave Codex the shake_read and shake_find tools in {config}, and the `$shake` command in "
                "{hooks}. Start Codex anew, and trust shake's hooks when it asks.",
                config=self._config_file,
                hooks=self._hooks_file,
            )
        ]
        if has_footer:
            sentences.append(tr("Its footer now also shows what could be freed; /statusline changes that."))
        if _is_old(version):
            sentences.append(_too_old(version))
        return " ".join(sentences)

    def uninstall(self) -> str:
        config, hooks = TomlText(self._config_file), JsonText(self._hooks_file)
        for event, group, index, _ in self._our_hooks(hooks):
            for key in self._trust_keys(event, group, index):
                config.remove_table(key)
        if config.get(_TRUST) == {}:
            config.remove_table(_TRUST)
        self._remove_hooks(hooks, keep={})
        _clear(config)
        if config.get(_PROVIDER) == _OUR_FOOTER:  # It was chosen under /statusline.
            config.remove(_PROVIDER)
        edits = {self._hooks_file: hooks.content, self._config_file: config.content}
        apply_edits(edits | dict.fromkeys(self._own_files()), tidy_below=self._folder)
        return tr("Codex is now without shake.")

    def problems(self) -> list[Problem]:
        try:
            config, hooks = TomlText(self._config_file), JsonText(self._hooks_file)
            ours = list(self._our_hooks(hooks))
        except Refused as error:
            return [Problem(str(error), tr("Mend the file, then run `shake install codex`."))]
        if not ours:
            return []
        current = {event for event, _, _, handler in ours if handler == self._handler(event)}
        server = config.get(_SERVER) or {}
        if (
            current != _HOOKS.keys()
            or [server.get("command"), *server.get("args", ())] != self._desk.command("mcp")
            or not self._script_is_current()
        ):
            outdated = tr("What shake installed in Codex is incomplete, or is from another version of shake.")
            return [Problem(outdated, "shake install codex")]
        problems = []
        if not all(self._is_trusted(config, event, group, index) for event, group, index, _ in ours):
            untrusted = tr("Codex does not run shake's hooks until you trust them.")
            problems.append(Problem(untrusted, tr("Start `codex`, and trust them there under /hooks.")))
        if config.get(("features", "hooks")) is False:
            problems.append(Problem(tr("Hooks are turned off in Codex."), "codex features enable hooks"))
        if server.get("enabled") is False:
            problems.append(Problem(tr("shake's MCP server is turned off in Codex."), "shake install codex"))
        if _is_old(version := self._host.version() or ""):
            problems.append(Problem(_too_old(version), _UPGRADE))
        return problems

    def _add_server(self, config: TomlText) -> None:
        program, *arguments = self._desk.command("mcp")
        # Codex would otherwise keep the tools from the model until it searched for them.
        for name, value in {"command": program, "args": arguments, "omit_tools_from": ["deferred"]}.items():
            if not config.put((*_SERVER, name), value):
                raise Refused(
                    tr(
                        "{path} has mcp_servers on one line, to which shake cannot add; nothing changed, so "
                        "give each server a table of its own first.",
                        path=self._config_file,
                    )
                )

    def _add_footer(self, config: TomlText) -> bool:
        """Only where the user has made no choice about the footer."""
        chosen = config.get(("tui", "status_line")) is not None or config.get(_PROVIDER) is not None
        if chosen or config.get(_FOOTER_FEATURE) is False:
            return False
        needed: dict[Key, object] = {
            _PROVIDER: _OUR_FOOTER,
            **({} if config.get(_FOOTER_FEATURE) else {_FOOTER_FEATURE: True}),
        }
        has_room = all(copy(config).put(*setting) for setting in needed.items())
        return has_room and all(config.put(*setting) for setting in reversed(needed.items()))

    def _place_hooks(self, hooks: JsonText) -> None:
        """One that is right already stays in its place, since Codex remembers trust by position."""
        kept = self._remove_hooks(hooks, keep={event: self._handler(event) for event in _HOOKS})
        for event in _HOOKS:
            if event not in kept:
                group = {"matcher": "auto"} if event == "PreCompact" else {}
                hooks.append(("hooks", event), {**group, "hooks": [self._handler(event)]})

    def _remove_hooks(self, hooks: JsonText, keep: dict[str, Record]) -> set[str]:
        """A user's hook may share a group with ours. It returns the events for which one was kept."""
        kept = set()
        for event, group, index, handler in reversed(list(self._our_hooks(hooks))):
            if event not in kept and handler == keep.get(event):
                kept.add(event)
            elif len(hooks.data["hooks"][event][group]["hooks"]) > 1:
                hooks.remove(("hooks", event, group, "hooks", index))
            else:
                hooks.remove(("hooks", event, group), drop_empty=handler != self._handler(event))
        return kept

    def _our_hooks(self, hooks: JsonText) -> Iterator[tuple[str, int, int, Record]]:
        """Each with its event, its group's position, and its own in that group."""
        try:
            for event, groups in hooks.data.get("hooks", {}).items():
                for position, group in enumerate(groups):
                    for index, handler in enumerate(group.get("hooks", ())):
                        command = handler.get("command", "")
                        if f" -m {MODULE} " in command or command == self._handler(event)["command"]:
                            yield event, position, index, handler
        except (AttributeError, TypeError):
            cause = tr("{name} holds the wrong kind of value", name="hooks")
            raise Refused(
                tr(
                    "{path} is not valid ({cause}); nothing changed, so mend it first.",
                    path=hooks.path,
                    cause=cause,
                )
            ) from None

    def _handler(self, event: str) -> Record:
        """Codex asks for trust again whenever this changes, so what may change is in the script."""
        if sys.platform == "win32":
            command = subprocess.list2cmdline(self._desk.command("hook"))
        else:
            command = shlex.join(["sh", str(self._desk.hook_script)])
        return {"type": "command", "command": command, "timeout": _HOOKS.get(event)}

    def _is_trusted(self, config: TomlText, event: str, group: int, index: int) -> bool:
        states = [config.get(key) or {} for key in self._trust_keys(event, group, index)]
        return any("trusted_hash" in state and state.get("enabled", True) for state in states)

    def _trust_keys(self, event: str, group: int, index: int) -> set[Key]:
        """Where Codex notes that the user trusts a hook."""
        name = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in event)[1:]
        files = (self._hooks_file, self._folder.resolve() / self._hooks_file.name)
        return {(*_TRUST, f"{file}:{name}:{group}:{index}") for file in files}

    def _own_files(self) -> dict[Path, bytes]:
        files = {self._desk.hook_script: self._script()}
        if content_of(self._skill_file) in (None, _SKILL.encode()):  # Otherwise it is the user's own.
            files |= {
                self._skill_file: _SKILL,
                self._skill_file.parent / "agents" / "openai.yaml": _SKILL_POLICY,
            }
        return {path: text.encode() for path, text in files.items()}

    def _script(self) -> str:
        dead = str(shim_config(self._desk.home, self._host, self._folder)["dead"])
        sentence = json.dumps(dead.format(cause=tr("its hook crashed or hung")))
        return "\n".join(
            [
                f"dead={shlex.quote(sentence)}",
                f"core() {{ exec {shlex.join(self._desk.command('hook'))}; }}",
                f"desk={shlex.quote(str(self._desk.path))}",
                f"seconds={COMMAND_SECONDS + 5}",
                (Path(__file__).parent / "live" / "hook.sh").read_text("utf-8"),
            ]
        )

    def _script_is_current(self) -> bool:
        """Its first line is in the language of the day, which may have changed."""
        written = content_of(self._desk.hook_script) or b""
        return written.partition(b"\n")[2] == self._script().encode().partition(b"\n")[2]


def _clear(config: TomlText) -> None:
    """Take out what an install has put there."""
    server_is_ours = MODULE in (config.get((*_SERVER, "args")) or ())
    provider, feature = config.get(_PROVIDER), config.get(_FOOTER_FEATURE)
    config.remove_added()
    if (
        server_is_ours and config.get(_SERVER) is not None
    ):  # Codex wrote it for format 1, or has rewritten it.
        config.remove(_SERVER)
    if provider and provider != _OUR_FOOTER:
        # The user has chosen another footer since, which may stand on our line or rest on it.
        for key, value in ((_PROVIDER, provider), (_FOOTER_FEATURE, feature)):
            if value is not None and config.get(key) is None:
                config.put(key, value, ours=False)


def _is_old(version: str) -> bool:
    return bool(version) and release(version) < OLDEST


def _too_old(version: str) -> str:
    return tr(
        "Codex {version} is older than shake is made for, so `$shake` may not work in it.",
        version=version,
    )
