"""Adding a value to a user's JSON file and taking it out again, with every other byte left as it is.

To give the same bytes back, removal has to tell an empty object or list that the user had from one that was
made to hold our value. So the ones made here have a space at the end of their opening line. If the host
rewrites the file and that space goes, an empty object or list stays behind, which does no harm.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from shake_core.hosts.edits import content_of
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.records import JsonPath

_BOM = "\ufeff"
_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_MADE_HERE = re.compile(r"[{\[] \r?\n")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    name: str | int
    start: int
    """Where its key starts, if it has one."""
    value: int
    end: int


class JsonText:
    """A file that holds one JSON object, or does not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fresh = -1
        """Where the container opens that was last made here."""
        content = content_of(path)
        try:
            self._text = None if content is None else content.decode()
            if not isinstance(self.data, dict):
                raise ValueError(tr("it holds no object"))
        except ValueError as error:
            raise self._invalid(str(error)) from None

    @property
    def data(self) -> Any:
        return json.loads((self._text or "").removeprefix(_BOM).strip() or "{}")

    @property
    def content(self) -> bytes | None:
        """What the file should hold now, for `apply_edits`."""
        return None if self._text is None else self._text.encode()

    def put(self, path: JsonPath, value: Any) -> None:
        """Add a member that is not there yet, and any objects on the way to it."""
        self._add(self._container(path[:-1], "{}"), f"{json.dumps(path[-1])}: ", self._layout(value))

    def append(self, path: JsonPath, value: Any) -> None:
        """Add an element to the list at this path, which is made if it is not there."""
        self._add(self._container(path, "[]"), "", self._layout(value))

    def remove(self, path: JsonPath, *, drop_empty: bool = False) -> None:
        """Take a value out, and with it the containers that were made for it. `drop_empty` takes every
        container below the root that it leaves empty.
        """
        text, opening = self._text or "", self._container(path[:-1], "")
        items = self._items(opening)
        index = max(index for index, item in enumerate(items) if item.name == path[-1])
        if index:
            self._text = text[: items[index - 1].end] + text[items[index].end :]
        elif len(items) > 1:
            self._text = text[: items[0].start] + text[items[1].start :]
        elif len(path) > 1 and (drop_empty or _MADE_HERE.match(text, opening)):
            self.remove(path[:-1], drop_empty=drop_empty)
        elif _MADE_HERE.match(text, opening):
            # The root was made here. A file that was there but blank has it on a line of its own.
            before = text[:opening]
            self._text = before.removesuffix("\n") if before else None
        else:
            rest = text[items[0].end :].removeprefix(self._line_break(opening))
            self._text = text[: opening + 1] + rest

    def _container(self, path: JsonPath, brackets: str) -> int:
        """Where the object or list at this path opens. Given its brackets, it is made if it is missing."""
        if not path:
            if not (self._text or "").removeprefix(_BOM).strip():
                self._text = "{ }\n" if self._text is None else f"{self._text}\n{{ }}\n"
                self._fresh = self._skip(0)
            return self._skip(0)
        outer = self._container(path[:-1], "{}" if brackets and isinstance(path[-1], str) else "")
        found = [item for item in self._items(outer) if item.name == path[-1]]
        if not found:
            self._add(outer, f"{json.dumps(path[-1])}: ", " ".join(brackets))
            found = self._items(outer)
            self._fresh = found[-1].value
        if brackets and (self._text or "")[found[-1].value] != brackets[0]:
            raise self._invalid(tr("{name} holds the wrong kind of value", name=path[-1]))
        return found[-1].value

    def _add(self, opening: int, key: str, value: str) -> None:
        text, items = self._text or "", self._items(opening)
        if items:
            at, last = items[-1].end, items[-1].start
            gap = text[len(text[:last].rstrip()) : last]  # The new item is spaced like the last.
            item = key + (value.replace("\n", gap) if "\n" in gap else re.sub(r"\n\s*", " ", value))
            self._text = f"{text[:at]},{gap}{item}{text[at:]}"
            return
        at, outside = opening + 1 + (opening == self._fresh), self._line_break(opening)
        inside = outside + self._indent()
        item = key + value.replace("\n", inside)
        self._text = text[:at] + inside + item + outside + text[at:]

    def _items(self, opening: int) -> list[_Item]:
        text, items = self._text or "", list[_Item]()
        while text[start := self._skip(items[-1].end if items else opening + 1)] not in "]}":
            name, value = len(items), start
            if text[opening] == "{":
                name, after = _DECODER.raw_decode(text, start)
                value = self._skip(after)
            items.append(_Item(name, start, value, _DECODER.raw_decode(text, value)[1]))
        return items

    def _skip(self, position: int) -> int:
        between = _BETWEEN.match(self._text or "", position)
        assert between
        return between.end()

    def _line_break(self, position: int) -> str:
        """A newline, and the indentation of the line that this position is on."""
        text = self._text or ""
        line = text[text.rfind("\n", 0, position) + 1 : position]
        return ("\r\n" if "\r\n" in text else "\n") + line[: len(line) - len(line.lstrip(" \t"))]

    def _indent(self) -> str:
        first = re.search(r"\n([ \t]+)\S", self._text or "")
        return first[1] if first else "  "

    def _layout(self, value: Any) -> str:
        return json.dumps(value, indent=self._indent())

    def _invalid(self, cause: str) -> Refused:
        return Refused(
            tr(
                "{path} is not valid ({cause}); nothing changed, so mend it first.",
                path=self.path,
                cause=cause,
            )
        )
