"""A session's meter and prices."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from shake_core.hosts.transcript import Transcript
from shake_core.model.callbacks import Count, Progress
from shake_core.model.context import Context
from shake_core.model.families import identify
from shake_core.model.meter import Basis, Meter
from shake_core.model.prices import Prices
from shake_core.rules.cost import has_expired, last_usage
from shake_core.store.config import load_config
from shake_core.store.home import Home
from shake_core.tokens.meter import Sample, fit, samples_of
from shake_core.tokens.prices import PriceList, as_logged, overridden

_EPOCHS_BACK = 3


class Measurer:
    """`unread` gives a new transcript of the session's log."""

    def __init__(self, home: Home, count: Count, unread: Callable[[], Transcript]) -> None:
        self._home = home
        self._count = count
        self._unread = unread
        self._price_list = PriceList(home.cache / "prices")
        self._samples: dict[int, list[Sample]] = {}
        """By epoch, so that a process that stays does not read the log again after each shake."""

    def basis(self, context: Context, weights: Sequence[Sequence[int]] | None = None) -> Basis:
        prices = self.prices(context)
        expired = has_expired(context, prices, time.time_ns() // 1_000_000)
        return Basis(self.meter(context, weights), prices, expired)

    def prices(self, context: Context, model: str | None = None) -> Prices:
        """With the cache lifetime and the window that the log shows; by default for the context's model."""
        model = context.model if model is None else model
        # A host may spell the model one way in its settings and another in its replies.
        usages = [each.usage for each in context.messages if each.usage]
        usages = [usage for usage in usages if identify(usage.model) == identify(model)]
        prices = as_logged(self._price_list[model], usages)
        if context.window and model == context.model:
            prices = replace(prices, window=context.window)
        prices = overridden(prices, model, load_config(self._home.config_file).prices)
        # Some models have a larger window on request, which shows only in what the provider accepted.
        outgrown = prices.window and usages and usages[-1].input > prices.window
        return replace(prices, window=None) if outgrown else prices

    def meter(self, context: Context, weights: Sequence[Sequence[int]] | None = None) -> Meter:
        """Fitted to the requests since the last rewrite, and if those are too few, to earlier ones too."""
        self._samples[context.epoch] = samples_of(context, self._count, weights)
        meter = fit(self._samples[context.epoch], context.model)
        if meter.rough and context.epoch:
            meter = fit(self._recent_samples(context), context.model)
        return meter

    def _recent_samples(self, context: Context) -> list[Sample]:
        """From the last few epochs up to the newest request, however often the log was rewritten since."""
        newest = min(usage.epoch, context.epoch) if (usage := last_usage(context)) else context.epoch
        wanted = range(max(0, newest - _EPOCHS_BACK), newest + 1)
        if missing := set(wanted) - self._samples.keys():
            self._samples |= {epoch: [] for epoch in missing}
            self.visit_epochs(self._take_samples, missing.__contains__)
        return [sample for epoch in wanted for sample in self._samples[epoch]]

    def _take_samples(self, context: Context) -> None:
        self._samples[context.epoch] = samples_of(context, self._count)

    def visit_epochs(
        self,
        visit: Callable[[Context], None],
        wanted: Callable[[int], bool] = lambda _: True,
        progress: Progress | None = None,
    ) -> None:
        """Read the log again, for the context as it stood before each rewrite."""
        transcript = self._unread()

        def before_rewrite() -> None:
            if wanted(transcript.epoch):
                visit(transcript.context_or_nothing())

        transcript.before_rewrite = before_rewrite
        transcript.read(progress)
