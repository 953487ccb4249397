"""What an automatic shake keeps beyond the rules: the files being worked on, and what was fetched back."""

from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from shake_core.model.context import Context, Part, Role
from shake_core.rules.auto_files import Use, touches
from shake_core.rules.tools import reads_back, subject

WORKING_SET = 3000
"""The most tokens kept for the files that the agent is working on."""

FETCH_LIFETIME = 2
"""How many shakes spare what the agent has fetched back."""

_RESULTS = 100
"""Only this many of the newest results are looked at, so that a step costs the same in any session."""


class Exchange(Struct, frozen=True, gc=False):
    """A call and its result."""

    call: Part
    index: int
    """Of the result."""
    tokens: int
    age: int
    """How many rewrites it has outlived."""


def recent_exchanges(context: Context, tokens: Sequence[int]) -> list[Exchange]:
    """Newest first."""
    exchanges: list[Exchange] = []
    results: list[int] = []
    for index in reversed(range(len(tokens))):
        message = context.messages[index]
        if message.role is Role.TOOL:
            if not message.mark and not message.error:
                results.append(index)
        elif message.role is Role.ASSISTANT and results:
            age = context.epoch - message.usage.epoch if message.usage else 0
            share = tokens[index] // len(results)
            exchanges += [
                Exchange(call, at, tokens[at] + share, age) for at in results if (call := context.calls[at])
            ]
            results = []
            if len(exchanges) >= _RESULTS:
                break
    return exchanges


def working_set(exchanges: Sequence[Exchange], cwd: str) -> list[Exchange]:
    """The latest text of the files that were touched last, as far as the budget goes."""
    texts: dict[str, Exchange | None] = {}
    for exchange in exchanges:
        for touch in touches(exchange.call, cwd):
            if not texts.setdefault(touch.path) and touch.use is not Use.EDIT:
                texts[touch.path] = exchange
    return list(within(WORKING_SET, [each for each in dict.fromkeys(texts.values()) if each]))


def fetched_back(exchanges: Sequence[Exchange], removed: Container[str], cwd: str) -> list[Exchange]:
    """The latest copy of each thing that a shake had removed and the agent has lately asked for again."""
    latest: dict[str, Exchange] = {}
    for exchange in exchanges:
        call = exchange.call
        if exchange.age < FETCH_LIFETIME and (reads_back(call) or _reads_again(call, removed, cwd)):
            latest.setdefault(call.text, exchange)
    return list(latest.values())


def _reads_again(call: Part, removed: Container[str], cwd: str) -> bool:
    return any(touch.use is Use.READ for touch in touches(call, cwd)) and subject(call, cwd=cwd) in removed


def within(budget: int, exchanges: Sequence[Exchange]) -> Iterator[Exchange]:
    for exchange in exchanges:
        if exchange.tokens <= budget:
            budget -= exchange.tokens
            yield exchange
