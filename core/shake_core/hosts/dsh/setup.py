"""Installing the bridge: its files in a folder of their own, and one entry in the patch file."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path

from shake_core.hosts.callback import shim_config
from shake_core.hosts.dsh.patchfile import PATCH, entry_in, read_text, with_entry, without_entry
from shake_core.hosts.dsh.takeover import find_plugin
from shake_core.hosts.dsh.transcript import VERSION
from shake_core.hosts.edits import apply_edits, content_of
from shake_core.hosts.host import Host, Problem
from shake_core.hosts.versions import release
from shake_core.model.errors import Refused, explain
from shake_core.model.language import tr
from shake_core.store.config import read_config, save_settings
from shake_core.store.home import Home

_OLDEST = "0.2.1"
_SOURCE = Path(__file__).with_name("bridge")
_FILES = ("core.mjs", "index.mjs", "package.json", "page.js", "requests.mjs", "shaker.mjs", "tools.mjs")
_INSTALL = "shake install dsh"


class DshSetup:
    def __init__(self, host: Host, folder: Path, home: Home) -> None:
        self._host = host
        self._folder = folder
        self._home = home
        self._patch = folder / PATCH

    def installed(self) -> bool:
        requests = json.dumps(str(self._home.requests), ensure_ascii=False)
        return requests in self._installed_entry() and bool(self._installed_files())

    def install(self) -> str:
        if too_old := self._too_old():
            raise Refused(tr("{problem} Nothing changed; upgrade DSH and try again.", problem=too_old))
        files = self._bridge()
        entry = self._entry(next(iter(files)).with_name("index.mjs"))
        patch = self._patched(lambda text: with_entry(text, entry))
        outdated = {path: None for path in self._installed_files() if path not in files}
        apply_edits({**files, self._patch: patch, **outdated}, tidy_below=self._folder)
        done = tr(
            "DSH: added the bridge to {path}. A running `dsh web` picks it up in a few seconds, "
            "other profiles at their next start. Type /shake in a session.",
            path=self._patch,
        )
        return "\n".join([done, *self._take_over()])

    def uninstall(self) -> str:
        edits = {self._patch: self._patched(without_entry), **dict.fromkeys(self._installed_files())}
        if not apply_edits(edits, tidy_below=self._folder):
            return tr("DSH: the bridge was not installed.")
        return tr("DSH: removed the bridge from {path}.", path=self._patch)

    def problems(self) -> list[Problem]:
        if too_old := self._too_old():
            return [Problem(too_old, tr("upgrade DSH to {version} or later", version=_OLDEST))]
        if not self.installed():
            return []
        problems = []
        program = re.search(r'command: \[("(?:[^"\\]|\\.)*")', self._installed_entry())
        if not (program and Path(json.loads(program[1])).exists()):
            problems.append(Problem(tr("DSH's bridge starts a shake that is no longer there."), _INSTALL))
        elif any(content_of(path) != content for path, content in self._bridge().items()):
            problems.append(Problem(tr("DSH's bridge is from another version of shake."), _INSTALL))
        if plugin := find_plugin(self._folder):
            problems.append(Problem(tr("The dsh-shake plugin also registers shake_read."), plugin.removal))
        return problems

    def _too_old(self) -> str:
        """An older DSH writes a format that shake cannot change, and may not start with the bridge."""
        if version := self._host.version():
            if release(version) < release(_OLDEST):
                return tr(
                    "DSH is {version}, and shake needs {oldest} or later.", version=version, oldest=_OLDEST
                )
            return ""
        # Started through npx or an SDK, it has no program to ask. Its logs are named after their format.
        formats = [re.search(r"\.v(\d+)\.", log.name) for _, log in self._host.logs(self._folder)]
        if formats and not any(found and int(found[1]) >= VERSION for found in formats):
            return tr(
                "Every session here is from a DSH older than {oldest}, which shake needs.", oldest=_OLDEST
            )
        return ""

    def _bridge(self) -> dict[Path, bytes]:
        """A running DSH never loads one path twice, so each version gets a folder named after its content."""
        contents = {name: (_SOURCE / name).read_bytes() for name in _FILES}
        digest = hashlib.sha256(b"".join(contents.values())).hexdigest()[:8]
        return {self._folder / "shake" / f"bridge-{digest}" / name: data for name, data in contents.items()}

    def _installed_files(self) -> list[Path]:
        """Those of any version. Format 1 had the single file `bridge.mjs`."""
        ours = self._folder / "shake"
        return [*ours.glob("bridge.mjs"), *ours.glob(f"bridge-{'[0-9a-f]' * 8}/*")]

    def _installed_entry(self) -> str:
        return entry_in(read_text(self._patch))

    def _entry(self, module: Path) -> list[str]:
        """A running DSH keeps the code of an id that it knows, so the id changes with the folder. The module
        has its full address, since DSH's versions differ in where a relative one starts. JSON is YAML too.
        """
        config = shim_config(self._home, self._host, self._folder)
        return [
            "- insert:",
            f"    - id: shake-{module.parent.name}",
            f"      name: {json.dumps(module.as_uri())}",
            "      config:",
            *(f"        {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in config.items()),
        ]

    def _patched(self, edit: Callable[[str | None], str | None]) -> bytes | None:
        text = read_text(self._patch)
        try:
            text = edit(text)
        except Refused as error:
            raise Refused(
                tr("Cannot edit {path}, because {cause}; nothing changed.", path=self._patch, cause=error)
            ) from None
        return None if text is None else text.encode("utf-8", "surrogateescape")

    def _take_over(self) -> list[str]:
        """Adopt the plugin's settings, where shake has none of its own, and say how to remove the plugin."""
        if not (plugin := find_plugin(self._folder)):
            return []
        lines = [
            tr("The dsh-shake plugin also registers shake_read, so remove it: {steps}.", steps=plugin.removal)
        ]
        try:
            own = read_config(self._home.config_file)
            if settings := {key: value for key, value in plugin.settings.items() if key not in own}:
                save_settings(self._home.config_file, settings)
                listed = ", ".join(f"{key} = {value}" for key, value in settings.items())
                lines.append(tr("Took over its settings: {settings}.", settings=listed))
        except (Refused, OSError) as error:  # The bridge is in and works, so this is no failed install.
            lines.append(tr("Its settings were not taken over: {cause}", cause=explain(error)))
        return lines
