"""The user's remembered decisions to keep or remove single messages."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from shake_core.store.files import load, store


class _Choices(Struct):
    remove: dict[str, bool]


def load_choices(path: Path) -> dict[str, bool]:
    choices = load(path, _Choices)
    return choices.remove if choices else {}


def save_choices(path: Path, choices: Mapping[str, bool]) -> None:
    store(path, _Choices(dict(choices)))
