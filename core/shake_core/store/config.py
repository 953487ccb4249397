"""`config.toml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shake_core.model.errors import Refused
from shake_core.model.settings import Settings
from shake_core.store.files import write_atomically


def read_config(path: Path) -> dict[str, Any]:
    """The values that the file sets, unchecked."""
    if not path.exists():
        return {}
    import tomllib

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise Refused(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refused(f"{path} is not valid TOML: {error}.") from None


def load_settings(path: Path) -> Settings:
    values = read_config(path)
    try:
        return Settings().updated(values)
    except Refused as error:
        raise Refused(f"{path}: {error}") from None


def save_settings(path: Path, values: Mapping[str, int]) -> None:
    """Set these keys in the file, keeping its comments and other keys."""
    import tomlkit

    load_settings(path).updated(values)
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    document.update(values)
    write_atomically(path, tomlkit.dumps(document).encode())
