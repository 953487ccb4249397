"""Adding one entry to a `cordis.patch.yml`, and taking it out again, as text.

The file may hold `!!js` tags and is the user's own, so it is never parsed and dumped. DSH does not start if
it is anything but a YAML list: neither text after `[]` nor comments alone will do.
"""

import re
from pathlib import Path

from shake_core.hosts.edits import content_of
from shake_core.model.errors import Refused
from shake_core.model.language import tr

PATCH = "cordis.patch.yml"

_BEGIN = "# >>> shake: `shake uninstall dsh` removes this block"
_END = "# <<< shake"
_SET_ASIDE = "#shake#"
"""Comments out an empty list for as long as the entry is there."""
_BLOCK = re.compile(rf"(\r?\n)?{re.escape(_BEGIN)}([^\r\n]*)\r?\n.*?{_END}[^\n]*\n?", re.DOTALL)
_EMPTY_LIST = re.compile(r"^(\ufeff?(?:--- +)?[ \t]*)(\[[ \t]*\][ \t]*(?:#.*)?\r?)$", re.MULTILINE)


def read_text(path: Path) -> str | None:
    """In a form that encodes to the same bytes again."""
    content = content_of(path)
    return None if content is None else content.decode("utf-8", "surrogateescape")


def entry_in(text: str | None) -> str:
    block = _BLOCK.search(text or "")
    return block[0] if block else ""


def with_entry(text: str | None, entry: list[str]) -> str:
    """The file's text, or None if there is no file, with this entry in the place of any earlier one."""
    text = without_entry(text)
    notes = ["(new file)"] if text is None else []
    text = text or ""
    newline = "\r\n" if "\r\n" in text else "\n"
    content = _content(text)
    indent = ""
    if not content:
        notes.append("(no list)")
    elif len(content) == 1 and _EMPTY_LIST.search(text):
        text = _EMPTY_LIST.sub(rf"\1{_SET_ASIDE}\2", text, count=1)
    elif (first := re.match(r"( *)-(?:\s|$)", content[0])) and not any(map(_ends_document, content)):
        indent = first[1]
    else:
        raise Refused(tr("it is not a YAML list with a `- ` line for each entry"))
    if text.lstrip("\ufeff") and not text.endswith("\n"):
        text += newline
        notes.append("(newline added)")
    lines = [" ".join([_BEGIN, *notes]), *(indent + line for line in entry), _END]
    return text + "".join(line + newline for line in lines)


def without_entry(text: str | None) -> str | None:
    """The text as it was before the entry came, or None if there was no file."""
    if text is None or not (block := _BLOCK.search(text)):
        if text and _BEGIN in text:
            raise Refused(tr("its `{marker}` line is missing", marker=_END))
        return text
    notes, after = block[2], text[block.end() :]
    text = (
        text[: block.start()] + ("" if "(newline added)" in notes and not after else block[1] or "") + after
    )
    if _content(text):
        return text  # An empty list that was set aside stays a comment, now that there are other entries.
    if _SET_ASIDE in text:
        return text.replace(_SET_ASIDE, "", 1)
    if "(no list)" in notes and not after:
        return None if "(new file)" in notes and not text else text
    return text + ("" if text.endswith("\n") or not text else "\n") + "[]\n"


def _content(text: str) -> list[str]:
    """The lines that are not blank, comments or the opening `---`."""
    lines = [line for line in text.lstrip("\ufeff").split("\n") if line.strip() and line.lstrip()[0] != "#"]
    return lines[1:] if lines and lines[0].partition("#")[0].strip() == "---" else lines


def _ends_document(line: str) -> bool:
    return line.startswith(("---", "..."))
