"""A model's prices: genai-prices' offline list, under whatever `config.toml` says."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.prices import Prices
from shake_core.model.usage import Usage
from shake_core.store.files import write_atomically
from shake_core.tokens.providers import provider_of

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_Dollars = Annotated[float, Meta(ge=0, le=1e6)]
_LONG_WRITE = 2.0
"""What Anthropic and OpenAI both charge for the longer lifetime, as a multiple of the input price."""
_WHOLE = 0.95
"""A request that reads this share of the one before it found all of it cached, not just the system prompt."""


class Override(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """One table of `[prices]`. Its prices are dollars for a million tokens."""

    input: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    cache_write: _Dollars | None = None
    cache_read: _Dollars | None = None
    cache_seconds: Annotated[int, Meta(ge=0)] | None = None
    window: Annotated[int, Meta(gt=0)] | None = None


class _Remembered(Struct):
    edition: str
    models: dict[str, Prices]


class PriceList:
    """Importing the library takes longer than a repeated plan does, so its answers are kept in a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, Prices] = {}

    def __getitem__(self, model: str) -> Prices:
        if model not in self._known:
            edition = _edition()
            self._known |= self._load(edition)
            if model not in self._known:
                self._known[model] = look_up(model)
                with suppress(OSError):
                    data = msgspec.msgpack.encode(_Remembered(edition, self._known))
                    write_atomically(self._path, data, durable=False)
        return self._known[model]

    def _load(self, edition: str) -> dict[str, Prices]:
        try:
            remembered = msgspec.msgpack.decode(self._path.read_bytes(), type=_Remembered)
        except (OSError, ValueError, msgspec.DecodeError):
            return {}
        return remembered.models if remembered.edition == edition else {}


def _edition() -> str:
    """Changes with the installed list and with this file, and weekly, since some prices have a start date."""
    spec = find_spec("genai_prices")
    assert spec and spec.origin
    changed = [Path(file).stat().st_mtime_ns for file in (spec.origin, __file__)]
    return f"{changed} {datetime.now(UTC):%G-%V}"


def look_up(model: str) -> Prices:
    """The list prices at the provider's default cache lifetime, and at peak hours where they vary."""
    provider = provider_of(model)
    prices = Prices(cache_write=provider.cache_write, cache_seconds=provider.cache_seconds)
    if not (listed := _find(model)):
        return prices
    today = datetime.now(UTC).date()
    by_hour = [vars(listed.get_prices(datetime.combine(today, time(hour, 30), UTC))) for hour in range(24)]
    peak = max(by_hour, key=lambda rates: _base(rates.get("input_mtok")))
    if not (dollars := _base(peak.get("input_mtok"))):
        return msgspec.structs.replace(prices, window=listed.context_window)
    return Prices(
        input=dollars,
        cache_write=_base(peak.get("cache_write_mtok")) / dollars or 1.0,
        cache_read=_base(peak.get("cache_read_mtok")) / dollars or 1.0,
        cache_seconds=provider.cache_seconds,
        window=listed.context_window,
        tiers=tuple((tier.start, float(tier.price)) for tier in getattr(peak["input_mtok"], "tiers", ())),
    )


def _base(rate: Any) -> float:
    return float(getattr(rate, "base", rate) or 0)


def _find(model: str) -> "ModelInfo | None":
    for name in _spellings(model):
        from genai_prices.data_snapshot import get_snapshot

        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, None, None)[1]
    return None


def _spellings(model: str) -> Iterator[str]:
    """The name as it is, and then as its maker spells it, without what a gateway or a host adds."""
    if model:
        yield model
        bare = re.sub(r"^.*(/|anthropic\.)|(\[.*|@.*|-v\d+:\d+|-v1|:.*)$", "", model)
        yield bare
        yield bare.replace(".", "-")


def as_logged(prices: Prices, usages: Sequence[Usage]) -> Prices:
    """The prices for the cache lifetime that these requests state, or else for what they have outlasted."""
    if stated := next((usage.cache_seconds for usage in reversed(usages) if usage.cache_seconds), None):
        # Only a provider that charges for writes charges more for a longer lifetime.
        dearer = stated > prices.cache_seconds and prices.cache_write > 1
        write = _LONG_WRITE if dearer else prices.cache_write
        return msgspec.structs.replace(prices, cache_write=write, cache_seconds=stated)
    outlasted = (
        (later.time - earlier.time) // 1000
        for earlier, later in pairwise(usages)
        if earlier.time and later.cache_read >= _WHOLE * earlier.input > 0
    )
    return msgspec.structs.replace(prices, cache_seconds=max([prices.cache_seconds, *outlasted]))


def overridden(prices: Prices, model: str, table: Mapping[str, Any]) -> Prices:
    """`table` is `[prices]`, whose keys are model names. They may hold `*`, and the last match wins."""
    from fnmatch import fnmatchcase

    for pattern, values in table.items():
        override = _checked(pattern, values)
        if fnmatchcase(model, pattern.replace("[", "[[]")):
            prices = _apply(override, prices, pattern)
    return prices


def _checked(pattern: str, values: Any) -> Override:
    try:
        return msgspec.convert(values, Override)
    except msgspec.ValidationError as error:
        raise Refused(
            tr(
                'In config.toml, [prices."{model}"] is wrong ({error}). It takes input, cacheWrite and '
                "cacheRead in dollars for a million tokens, cacheSeconds and window.",
                model=pattern,
                error=error,
            )
        ) from None


def _apply(override: Override, prices: Prices, pattern: str) -> Prices:
    dollars = override.input or prices.input

    def multiple(price: float | None, listed: float) -> float:
        if price is None:
            return listed
        if dollars is None:
            raise Refused(
                tr(
                    'In config.toml, [prices."{model}"] needs input too, since the model has no list price.',
                    model=pattern,
                )
            )
        return price / dollars

    return Prices(
        input=dollars,
        cache_write=multiple(override.cache_write, prices.cache_write),
        cache_read=multiple(override.cache_read, prices.cache_read),
        cache_seconds=prices.cache_seconds if override.cache_seconds is None else override.cache_seconds,
        window=override.window or prices.window,
        tiers=() if override.input else prices.tiers,
    )
