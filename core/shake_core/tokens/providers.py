"""How each family of models counts and caches. `docs/numbers.md` has it as a table."""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, sqrt

from msgspec import Struct

from shake_core.model.families import Family, Model, identify

_NEWEST = (99, 0)
"""A version that cannot be read is taken to be a current one."""


class Provider(Struct, frozen=True):
    family: Family
    ratio: float
    """Its tokens for one of ours, on code."""
    patch: float
    """The side, in pixels, of the square of an image that makes one token."""
    image_limit: int
    """Larger images are scaled down to this many tokens."""
    cache_seconds: int
    """The cache's lifetime, unless the host asks for a longer one."""
    cache_write: float = 1.0
    """As a multiple of the input price, for a model that is not in the price list."""
    looks_back: int | None = None
    """How many blocks from a request's end it looks for a cached prefix, if there is a limit."""
    keeps_thinking: bool = True
    """Whether thinking is still sent to the model, and billed, once its turn is over."""
    envelope: int = 220
    """The characters of a seal that holds no thinking at all."""

    def image_tokens(self, width: int, height: int) -> int:
        return min(self.image_limit, ceil(width / self.patch) * ceil(height / self.patch))


def _claude(model: Model) -> Provider:
    version = model.version or _NEWEST
    current = version >= (4, 7)
    return Provider(
        Family.CLAUDE,
        ratio=1.48 if current else 1.2,
        patch=28,
        image_limit=4784 if current else 1568,
        cache_seconds=300,
        cache_write=1.25,
        looks_back=20,
        keeps_thinking=version >= ((4, 5) if model.line == "opus" else (4, 6)),
    )


def _gpt(model: Model) -> Provider:
    current = (model.version or _NEWEST) >= (5, 6)
    return Provider(
        Family.GPT,
        ratio=1.0,
        patch=32 / sqrt(1.2),
        image_limit=1844,
        cache_seconds=1800 if current else 3600,
        cache_write=1.25 if current else 1.0,
        keeps_thinking=current,
        envelope=950,
    )


def _deepseek(_: Model) -> Provider:
    return Provider(Family.DEEPSEEK, ratio=1.1, patch=42, image_limit=1024, cache_seconds=6 * 3600)


def _other(model: Model) -> Provider:
    return Provider(model.family, ratio=1.0, patch=28, image_limit=1568, cache_seconds=3600)


_BY_FAMILY: dict[Family, Callable[[Model], Provider]] = {
    Family.CLAUDE: _claude,
    Family.GPT: _gpt,
    Family.DEEPSEEK: _deepseek,
}


@lru_cache(maxsize=64)
def provider_of(name: str) -> Provider:
    model = identify(name)
    return _BY_FAMILY.get(model.family, _other)(model)
