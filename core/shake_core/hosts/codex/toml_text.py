"""Adding settings to a user's TOML file and taking them out again, with every other byte left as it is.

Each line that is added ends in a comment, by which it is found again. Codex keeps comments when it edits.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shake_core.hosts.edits import content_of
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.records import Record

_MARK = " # added by `shake install`"
_MADE_HERE = "# shake made this file."
_BOM = "\ufeff"

Key = tuple[str, ...]


class TomlText:
    def __init__(self, path: Path) -> None:
        self.path = path
        content = content_of(path)
        try:
            self._text = f"{_MADE_HERE}\n" if content is None else content.decode()
            _parse(self._text)
        except ValueError as error:
            raise Refused(
                tr(
                    "{path} is not valid ({cause}); nothing changed, so mend it first.",
                    path=path,
                    cause=error,
                )
            ) from None
        self._newline = "\r\n" if "\r\n" in self._text else "\n"

    @property
    def content(self) -> bytes | None:
        """What the file should hold now, for `apply_edits`."""
        return None if self._text == f"{_MADE_HERE}\n" else self._text.encode()

    def get(self, key: Key) -> Any:
        value: Any = _parse(self._text)
        for name in key:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def put(self, key: Key, value: object, *, ours: bool = True) -> bool:
        """Add a setting that is not there yet. An inline table on the way to it leaves no room for one."""
        wanted = table = _parse(self._text)
        for name in key[:-1]:
            if not isinstance(table := table.setdefault(name, {}), dict):
                return False
        table[key[-1]] = value
        for text in self._ways_to_add(key, f" = {_literal(value)}", _MARK * ours):
            if _parsed_or_none(text) == wanted:
                self._text = text
                return True
        return False

    def remove_added(self) -> None:
        """Take out every line that was added here, but for a heading that others have put settings under."""
        for found in reversed(list(re.finditer(rf"^.*{_MARK}(?:\r?\n|\Z)", self._text, re.MULTILINE))):
            before, after = self._text[: found.start()], self._text[found.end() :]
            if found[0].startswith("[") and not re.match(r"(?:\s*#.*)*\s*(?:\[|\Z)", after):
                self._text = before + found[0].replace(_MARK, "") + after
                continue
            if found[0].startswith("[") and before.endswith(self._newline * 2):
                before = before.removesuffix(self._newline)
            if not after and not self._text.endswith("\n"):
                before = before.removesuffix(self._newline)
            if _parsed_or_none(before + after) is not None:
                self._text = before + after

    def remove(self, key: Key) -> None:
        """Take out a setting or a table that Codex itself has written."""
        import tomlkit

        document = table = tomlkit.parse(self._text.removeprefix(_BOM))
        for name in key[:-1]:
            table = table[name]
        del table[key[-1]]
        self._text = _BOM * self._text.startswith(_BOM) + tomlkit.dumps(document)

    def remove_table(self, key: Key) -> None:
        """Take out a table as Codex adds one: a blank line, its heading, and a line for each value."""
        if (table := self.get(key)) is not None:
            names = (name if name.isidentifier() else json.dumps(name, ensure_ascii=False) for name in key)
            heading = re.escape(f"[{'.'.join(names)}]")
            pattern = rf"(?:^\r?\n)?^{heading}\r?\n(?:\w+ = .*(?:\n|\Z)){{{len(table)}}}"
            self._text = re.sub(pattern, "", self._text, count=1, flags=re.MULTILINE)

    def _ways_to_add(self, key: Key, assignment: str, mark: str) -> Iterator[str]:
        """Under the table's heading, under a new heading, or as a dotted key at the top."""
        text, newline, table = self._text, self._newline, ".".join(key[:-1])
        line = key[-1] + assignment + mark
        heading = rf"^[ \t{_BOM}]*\[\s*{re.escape(table)}\s*\][^\r\n]*(?:\r?\n.*{_MARK}(?=\r?$))*"
        for found in re.finditer(heading, text, re.MULTILINE):
            yield text[: found.end()] + newline + line + text[found.end() :]
        block = f"[{table}]{mark}{newline}{line}"
        if text.endswith("\n") or not text:
            yield text + newline * bool(text) + block + newline
        else:
            yield text + newline * 2 + block
        bom = _BOM * text.startswith(_BOM)
        yield bom + ".".join(key) + assignment + mark + newline + text.removeprefix(_BOM)


def _parse(text: str) -> Record:
    return tomllib.loads(text.removeprefix(_BOM))


def _parsed_or_none(text: str) -> Record | None:
    try:
        return _parse(text)
    except ValueError:
        return None


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {_literal(each)}" for name, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
