"""Billing a session again, request by request, under each policy.

It assumes that the agent would have done the same work, except that before an edit to a file whose latest
text has left the context, which is called blind, it makes one more request to read the file again.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from shake_core.model.callbacks import Count, Progress
from shake_core.model.context import Message, Part, PartKind, Role
from shake_core.model.settings import Settings
from shake_core.rules.auto import Moment
from shake_core.rules.auto_files import Use, touches
from shake_core.rules.billing import Bill, Biller
from shake_core.rules.replay_pruning import Ager, Clearer, Masker, Policy, Pruner, Shaker, Stretch
from shake_core.tokens.weights import starts_turn

_CALL_TOKENS = 30


class Point(Struct, frozen=True, gc=False):
    """One request, in meter tokens."""

    time: int
    size: int
    auto_size: int
    shaken: bool
    """An automatic shake came just before it."""


class Replay(Struct, frozen=True):
    requests: int
    model: str
    priced: bool
    """Every request's model has a known price, so that the dollars cover them all."""
    bills: Mapping[Policy, Bill]
    series: Sequence[Point] = ()

    @property
    def none(self) -> Bill:
        return self.bills[Policy.NONE]

    @property
    def auto(self) -> Bill:
        return self.bills[Policy.AUTO]

    @property
    def saving(self) -> float:
        return 1 - self.auto.share_of(self.none)

    def as_json(self) -> dict[str, Any]:
        policies = {policy.value: bill.as_json() for policy, bill in self.bills.items()}
        none, auto = policies[Policy.NONE], policies[Policy.AUTO]
        return {
            "requests": self.requests,
            "cost": none["cost"],
            "autoCost": auto["cost"],
            "dollars": none["dollars"],
            "autoDollars": auto["dollars"],
            "tokens": none["tokens"],
            "autoTokens": auto["tokens"],
            "shakes": self.auto.shakes,
            "edits": self.auto.edits,
            "blindEdits": self.auto.blind_edits,
            "policies": policies,
        }


def total_of(replays: Iterable[Replay]) -> Replay:
    """The sum, with no series."""
    replays = [each for each in replays if each.requests]
    models = {each.model for each in replays}
    return Replay(
        sum(each.requests for each in replays),
        models.pop() if len(models) == 1 else "",
        bool(replays) and all(each.priced for each in replays),
        {policy: sum((each.bills[policy] for each in replays), Bill()) for policy in Policy},
    )


def replay_stretch(
    stretch: Stretch, settings: Settings, count: Count, progress: Progress | None = None
) -> Replay:
    walks = {
        Policy.NONE: _Walk(Pruner(stretch)),
        Policy.AUTO: _Walk(Shaker(stretch, settings, count)),
        Policy.MASK: _Walk(Masker(stretch)),
        Policy.CLEARING: _Walk(Clearer(stretch)),
        Policy.AGE: _Walk(Ager(stretch)),
    }
    context, series = stretch.context, []
    moment, now = Moment.PROMPT, 0
    for index, message in enumerate(context.messages):
        if message.role is Role.ASSISTANT and index >= stretch.carried:
            now = max(now, message.usage.time) if message.usage else now
            requests = {policy: walk.request(message, moment, now) for policy, walk in walks.items()}
            series.append(Point(now, requests[Policy.NONE][0], *requests[Policy.AUTO]))
            moment = Moment.STEP
            if progress:
                progress(index / len(context.messages))
        elif starts_turn(message):
            moment = Moment.PROMPT
        for walk in walks.values():
            walk.add(message, context.calls[index], stretch.weights[index])
    bills = {policy: walk.bill for policy, walk in walks.items()}
    priced = all(prices.input is not None for prices in stretch.prices.values())
    return Replay(len(series), context.model, priced, bills, series)


class _Text(Struct, frozen=True, gc=False):
    """Where a file's latest text is."""

    key: str
    tokens: int


class _Walk:
    """One policy's way through a stretch."""

    def __init__(self, pruner: Pruner) -> None:
        self._pruner = pruner
        self._stretch = pruner.stretch
        self._files: dict[str, _Text] = {}
        self._biller = Biller(self._stretch.prices, self._stretch.context.model)
        self.bill = self._biller.bill

    def add(self, message: Message, call: Part | None, weights: Sequence[int]) -> None:
        self._pruner.add(message, call, weights)
        if call and not message.error:
            self._files |= dict.fromkeys(self._paths(call, Use.READ), _Text(message.key, sum(weights)))
        for part, tokens in zip(message.parts, weights, strict=True):
            if part.kind is PartKind.CALL:
                self._files |= dict.fromkeys(self._paths(part, Use.WRITE), _Text(message.key, tokens))

    def request(self, reply: Message, moment: Moment, now: int) -> tuple[int, bool]:
        """Bill the request that this reply answered, for its size and whether the policy pruned first."""
        self._biller.wait_for(reply.usage)
        unchanged = self._pruner.prune(moment, now, self._biller.prices)
        if unchanged is not None:
            self._biller.edit(self._stretch.meter.size(unchanged))
        size = self._send()
        for path in (each for part in reply.parts for each in self._paths(part, Use.EDIT)):
            self.bill.edits += 1
            if (text := self._files.get(path)) and text.key in self._pruner.gone:
                self.bill.blind_edits += 1
                self._read_again(path, text.tokens, reply)
                self._send()
        return size, unchanged is not None

    def _send(self) -> int:
        return self._biller.send(self._stretch.meter.size(self._pruner.total))

    def _read_again(self, path: str, tokens: int, reply: Message) -> None:
        key = f"again-{self.bill.blind_edits}"
        call = Part(PartKind.CALL, json.dumps({"path": path}), key, (), "read", key)
        asking = Message(key, Role.ASSISTANT, (call,), binding=reply.binding, usage=reply.usage)
        self.add(asking, None, [_CALL_TOKENS])
        result = Part(PartKind.TEXT, path, f"{key}-result", ())
        self.add(Message(result.record, Role.TOOL, (result,), key), call, [tokens])

    def _paths(self, part: Part, use: Use) -> list[str]:
        if part.kind is not PartKind.CALL:
            return []
        return [touch.path for touch in touches(part, self._stretch.context.cwd) if touch.use is use]
