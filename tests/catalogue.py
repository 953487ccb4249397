"""Bring the message catalogues up to date with the source, and compile them: `python -m tests.catalogue`."""

import sys
from contextlib import redirect_stderr
from io import BytesIO, StringIO
from pathlib import Path

import click
from babel.messages import Catalog, extract, mofile, pofile

from shake_core import LOCALES

ROOT = Path(__file__).parents[1]
KEYWORDS = {"tr": None, "tr_later": None, "tr_count": (1, 2)}
CLICKS_OWN = (
    *("Usage:", "Options", "Show this message", "Error: {message}", "Try '{command}", "Missing argument"),
    *("No such option", "Did you mean", "Invalid value", "Got unexpected extra", "Option {name!r}"),
    *("{value!r} is not a valid {number_type}", "{value!r} is not {choice}", "Choose from:"),
)
"""How those of click's messages start that our commands can bring up."""


def source_messages():
    """Each message in the source, as a string or as its singular and plural."""
    with redirect_stderr(StringIO()):  # Babel warns of each f-string among a message's values.
        found = [
            message
            for folder in ("core", "tui")
            for _, _, message, *_ in extract.extract_from_dir(ROOT / folder, keywords=KEYWORDS)
        ]
    for _, _, message, *_ in extract.extract_from_dir(Path(click.__file__).parent):
        if (message if isinstance(message, str) else message[0]).startswith(CLICKS_OWN):
            found.append(message)
    return list(dict.fromkeys(found))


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
