"""`config.toml`: the five settings, and the few keys beside them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.settings import Settings
from shake_core.store.files import write_atomically

_OTHER_KEYS = {"auto": bool, "language": str, "prices": dict}
_READING_KEYS = ("readDefaultLimit", "readMaxLimit")


class Config(Struct, frozen=True):
    settings: Settings = Settings()
    auto: bool = False
    language: str = ""
    """Empty to go by the locale."""
    prices: dict[str, Any] = {}
    """The table as it stands in the file; it is checked where prices are worked out."""


def read_config(path: Path) -> dict[str, Any]:
    """The values that the file sets, unchecked."""
    if not path.exists():
        return {}
    import tomllib

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise Refused(tr("{path} is not UTF-8 text; save it as UTF-8.", path=path)) from None
    except tomllib.TOMLDecodeError as error:
        raise Refused(tr("{path} is not valid TOML: {cause}.", path=path, cause=error)) from None


def load_config(path: Path) -> Config:
    values = read_config(path)
    try:
        return _checked(values)
    except Refused as error:
        raise Refused(f"{path}: {error}") from None


def load_settings(path: Path) -> Settings:
    return load_config(path).settings


def reading_settings(path: Path) -> Settings:
    """The page limits alone. A mistake in the file must not keep removed text from being read."""
    try:
        values = read_config(path)
        return Settings().updated({key: values[key] for key in _READING_KEYS if key in values})
    except (Refused, OSError):
        return Settings()


def wants_auto(path: Path) -> bool:
    """The `auto` key alone, so that a mistake elsewhere in the file troubles no host that has it off."""
    try:
        return read_config(path).get("auto") is True
    except (Refused, OSError):
        return False


def save_settings(path: Path, values: Mapping[str, int | bool | str]) -> None:
    """Set these keys in the file, keeping its comments and other keys."""
    import tomlkit

    load_config(path)
    _checked({**read_config(path), **values})
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    document.update(values)
    write_atomically(path, tomlkit.dumps(document).encode())


def _checked(values: Mapping[str, Any]) -> Config:
    others = {key: value for key, value in values.items() if key in _OTHER_KEYS}
    for key, value in others.items():
        if not isinstance(value, _OTHER_KEYS[key]):
            example = {"auto": "auto = true", "language": 'language = "zh-CN"', "prices": "[prices.MODEL]"}[
                key
            ]
            raise Refused(
                tr(
                    "{key} cannot be {value}; write it like {example}.",
                    key=key,
                    value=repr(value),
                    example=example,
                )
            )
    return Config(Settings().updated({key: values[key] for key in values if key not in others}), **others)
