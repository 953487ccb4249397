"""The five settings."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from shake_core.model.errors import Refused
from shake_core.model.language import tr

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
                known = ", ".join(current)
                raise Refused(
                    tr("Unknown setting {key}; the settings are {known}.", key=repr(key), known=known)
                )
            try:
                msgspec.convert({key: value}, Settings)
            except msgspec.ValidationError:
                if key.startswith("read"):
                    rule = tr(
                        "{key} must be a whole number from 1 to 4096, not {value}.",
                        key=key,
                        value=repr(value),
                    )
                else:
                    rule = tr(
                        "{key} must be a whole number, 0 or more, not {value}.", key=key, value=repr(value)
                    )
                raise Refused(rule) from None
        settings = msgspec.convert({**current, **values}, Settings) if values else self
        if settings.read_default_limit > settings.read_max_limit:
            raise Refused(
                tr(
                    "readDefaultLimit ({default}) must not exceed readMaxLimit ({most}).",
                    default=settings.read_default_limit,
                    most=settings.read_max_limit,
                )
            )
        return settings
