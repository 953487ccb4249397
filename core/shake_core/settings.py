"""The five settings, and `config.toml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from shake_core.errors import Refused
from shake_core.store.files import write_atomically

_Count = Annotated[int, Meta(ge=0, lt=2**53)]
_Limit = Annotated[int, Meta(ge=1, le=4096)]


class Settings(Struct, frozen=True, rename="camel"):
    protected_tokens: _Count = 4000
    tool_text_min_tokens: _Count = 1000
    assistant_block_min_tokens: _Count = 400
    read_default_limit: _Limit = 2048
    read_max_limit: _Limit = 4096

    def as_dict(self) -> dict[str, int]:
        """Under the names that `config.toml` uses."""
        values: dict[str, int] = msgspec.to_builtins(self)
        return values

    def updated(self, values: Mapping[str, Any]) -> "Settings":
        """These settings with some changed. An unknown key or a bad value is an error that names it."""
        current = self.as_dict()
        for key, value in values.items():
            if key not in current:
                raise Refused(f"Unknown setting {key!r}; the settings are {', '.join(current)}.")
            try:
                msgspec.convert({key: value}, Settings)
            except msgspec.ValidationError:
                valid = " from 1 to 4096" if key.startswith("read") else ", 0 or more"
                raise Refused(f"{key} must be a whole number{valid}, not {value!r}.") from None
        settings = msgspec.convert({**current, **values}, Settings) if values else self
        if settings.read_default_limit > settings.read_max_limit:
            raise Refused(
                f"readDefaultLimit ({settings.read_default_limit}) must not exceed "
                f"readMaxLimit ({settings.read_max_limit})."
            )
        return settings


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
