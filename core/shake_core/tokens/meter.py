"""Fitting the meter to the usage that a session has recorded."""

from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from shake_core.model.callbacks import Count
from shake_core.model.context import Context, PartKind
from shake_core.model.meter import Meter
from shake_core.tokens.providers import Provider, provider_of
from shake_core.tokens.weights import starts_turn, weigh_as_sent

_MIN_SAMPLES = 3
_MIN_SPAN = 2000
"""A slope needs requests that differ by this many tokens, or the framing of small messages would rule it."""
_SLOPES = (0.5, 4.0)
"""Outside these, the figures are not those of a tokenizer. Some gateways report a constant."""
_DOUBLE_COUNT = 1.5
"""A request during which the provider runs a tool is reported as the sum of its rounds."""


class Sample(Struct, frozen=True, gc=False):
    """One request."""

    counted: int
    """The weight of the messages that it sent."""
    metered: int
    model: str


def samples_of(
    context: Context, count: Count, weights: Sequence[Sequence[int]] | None = None
) -> list[Sample]:
    """The requests that were sent this context's own messages. `weights` saves weighing them again."""
    provider = provider_of(context.model)
    if weights is None or not provider.keeps_thinking:
        weights = weigh_as_sent(context.messages, provider, count)
    samples = []
    sent = passing = 0  # `passing` is the thinking that leaves when its turn ends.
    for message, row in zip(context.messages, weights, strict=True):
        if (usage := message.usage) and usage.epoch == context.epoch and usage.input >= _SLOPES[0] * sent > 0:
            samples.append(Sample(sent, usage.input, usage.model))
        sent += sum(row)
        if not provider.keeps_thinking:
            if starts_turn(message):
                sent, passing = sent - passing, 0
            parts = zip(message.parts, row, strict=True)
            passing += sum(weight for part, weight in parts if part.kind is PartKind.THINKING)
    return samples


def fit(samples: Sequence[Sample], model: str) -> Meter:
    """The slope comes from all the requests. The line then goes through the newest, since the overhead
    changes as tools and instructions are loaded.
    """
    provider = provider_of(model)
    if not samples:
        return Meter(0, provider.ratio, rough=True)
    own = [sample for sample in samples if _counts_alike(sample, provider)]
    points = [_as_counted_by(provider, sample) for sample in own or samples]
    fitted = _slope(points)
    slope = fitted or provider.ratio
    counted, metered = _newest_sound(points, slope)
    slope = min(slope, metered / counted)
    return Meter(round(metered - slope * counted), slope, rough=not (fitted and own))


def _counts_alike(sample: Sample, provider: Provider) -> bool:
    other = provider_of(sample.model)
    return other.family is provider.family and other.ratio == provider.ratio


def _as_counted_by(provider: Provider, sample: Sample) -> tuple[int, float]:
    return sample.counted, sample.metered * provider.ratio / provider_of(sample.model).ratio


def _slope(points: Sequence[tuple[int, float]]) -> float | None:
    """Theil's estimate: the median slope of pairs that lie half the requests apart, which a minority of odd
    figures cannot move.
    """
    if len(points) < _MIN_SAMPLES:
        return None
    ordered = sorted(points)
    pairs = [*zip(ordered, ordered[len(ordered) // 2 :], strict=False), (ordered[0], ordered[-1])]
    slopes = [(high - low) / (end - start) for (start, low), (end, high) in pairs if end - start >= _MIN_SPAN]
    return slope if slopes and _SLOPES[0] <= (slope := median(slopes)) <= _SLOPES[1] else None


def _newest_sound(points: Sequence[tuple[int, float]], slope: float) -> tuple[int, float]:
    recent = points[-5:]
    overhead = median([metered - slope * counted for counted, metered in recent])
    sound = (each for each in reversed(recent) if each[1] <= _DOUBLE_COUNT * (overhead + slope * each[0]))
    return next(sound, recent[-1])
