"""Fitting the meter to the usage that a session has recorded."""

from collections.abc import Iterator, Sequence
from statistics import median_high, median_low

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
_SPREAD = 1.5
"""How far the rate varies with the kind of text."""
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
    if not samples:
        return Meter(0, provider_of(model).ratio, rough=True)
    provider = provider_of(model or samples[-1].model)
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
    """How the provider's count rose with ours, over the stretches that rose at about the usual rate. An odd
    figure, or a jump in the overhead, spoils only the stretch that it falls in.
    """
    rises = list(_rises(points))
    if len(points) < _MIN_SAMPLES or not rises:
        return None
    plausible = [rise / run for run, rise in rises if _SLOPES[0] <= rise / run <= _SLOPES[1]]
    if 2 * len(plausible) < len(rises):
        return None
    usual = median_low(plausible)
    sound = [(run, rise) for run, rise in rises if usual / _SPREAD <= rise / run <= usual * _SPREAD]
    return sum(rise for _, rise in sound) / sum(run for run, _ in sound)


def _rises(points: Sequence[tuple[int, float]]) -> Iterator[tuple[int, float]]:
    """How much both counts grew over each stretch of requests."""
    start = points[0]
    for point in points:
        run = point[0] - start[0]
        if run >= _MIN_SPAN:
            yield run, point[1] - start[1]
        if not 0 <= run < _MIN_SPAN:
            start = point


def _newest_sound(points: Sequence[tuple[int, float]], slope: float) -> tuple[int, float]:
    recent = points[-5:]
    overhead = median_high([metered - slope * counted for counted, metered in recent])
    sound = (each for each in reversed(recent) if each[1] <= _DOUBLE_COUNT * (overhead + slope * each[0]))
    return next(sound, recent[-1])
