"""Bring the message catalogues up to date with the source, and compile them: `python -m tests.catalogue`."""

import ast
import sys
from io import BytesIO
from pathlib import Path

import click
from babel.messages import Catalog, mofile, pofile

from shake_core import LOCALES

ROOT = Path(__file__).parents[1]
OUR_FUNCTIONS = {"tr": 1, "tr_later": 1, "tr_count": 2}
CLICKS_FUNCTIONS = {"_": 1, "ngettext": 2}
"""How many of each function's first arguments are messages."""
CLICKS_OWN = (
    *("Usage:", "Options", "Show this message", "Error: {message}", "Try '{command}", "Missing argument"),
    *("No such option", "Did you mean", "Invalid value", "Got unexpected extra", "Option {name!r}"),
    *("{value!r} is not a valid {number_type}", "{value!r} is not {choice}", "Choose from:"),
)
"""How those of click's messages start that our commands can bring up."""


def source_messages():
    """Each message in the source, as a string or as its singular and plural."""
    ours = [each for folder in ("core", "tui") for each in _messages(ROOT / folder, OUR_FUNCTIONS)]
    clicks = _messages(Path(click.__file__).parent, CLICKS_FUNCTIONS)
    wanted = [*ours, *(texts for texts in clicks if texts[0].startswith(CLICKS_OWN))]
    return list(dict.fromkeys(texts if len(texts) > 1 else texts[0] for texts in wanted))


def calls_in(folder):
    """Each call of a plain name, with its file."""
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                yield path, node


def _messages(folder, functions):
    # Babel's own extraction overlooks a call inside an f-string before Python 3.12.
    for _, call in calls_in(folder):
        texts = call.args[: functions.get(call.func.id, 0)]
        if texts and all(isinstance(text, ast.Constant) for text in texts):
            yield tuple(text.value for text in texts)


def catalogues():
    return sorted(LOCALES.glob("*/LC_MESSAGES/shake.po"))


def read(path):
    with path.open("rb") as file:
        return pofile.read_po(file)


def compiled(catalogue):
    mofile.write_mo(buffer := BytesIO(), catalogue)
    return buffer.getvalue()


def translation_of(message):
    return message.string[0] if message.pluralizable else message.string


def update(path):
    """Returns the messages that have no translation yet."""
    catalogue, template = read(path), Catalog()
    for message in source_messages():
        template.add(message)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    for message in catalogue:
        message.flags.clear()  # Babel takes "50% of" for a printf format.
    with path.open("wb") as file:
        pofile.write_po(file, catalogue, width=0, sort_output=True, ignore_obsolete=True)
    path.with_suffix(".mo").write_bytes(compiled(read(path)))
    return [message for message in catalogue if message.id and not translation_of(message)]


if __name__ == "__main__":
    missing = {path: update(path) for path in catalogues()}
    for path, messages in missing.items():
        print(f"{path.relative_to(ROOT)}: {len(messages)} to translate")
    sys.exit(any(missing.values()))
