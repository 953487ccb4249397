"""Contexts made of a few words, for code that needs no host. A word counts as one token."""

import json

from shake_core.model.context import Context, Message, Part, PartKind, Role, Thinking, Traits
from shake_core.model.usage import Usage


def count(texts):
    return [len(text.split()) for text in texts]


def words(number):
    return "word " * number


class Talk:
    """Each reply records the usage of a provider whose meter is `overhead + slope * words`."""

    def __init__(self, model="claude-opus-5-0", overhead=20_000, slope=1.5):
        self.model, self.overhead, self.slope = model, overhead, slope
        self.messages = []
        self.epoch = self.added = 0
        self.now = 1_000_000

    def add(self, role, *parts, **fields):
        self.added += 1
        key = f"m{self.added}"
        made = [Part(kind, text, key, (at,), **more) for at, (kind, text, more) in enumerate(parts)]
        self.messages.append(Message(key, role, tuple(made), **fields))
        return self

    def prompt(self, size=10):
        return self.add(Role.USER, (PartKind.TEXT, words(size), {}))

    def reply(self, *parts, usage=(), **fields):
        self.now += 5000
        sent = sum(count([part.text for message in self.messages for part in message.parts]))
        recorded = {"input": round(self.overhead + self.slope * sent), "output": 1, **dict(usage)}
        usage = Usage(self.model, self.now, epoch=self.epoch, **recorded)
        return self.add(Role.ASSISTANT, *parts, usage=usage, **fields)

    def answer(self, *parts, **fields):
        return self.reply(*parts, (PartKind.TEXT, "Done.", {}), **fields)

    def step(self, size, *parts, tool="bash", arguments=None, **fields):
        call_id = f"call{self.added}"
        text = json.dumps(arguments or {"command": f"make {call_id}"})
        self.reply(*parts, (PartKind.CALL, text, {"name": tool, "call_id": call_id}), **fields)
        return self.add(Role.TOOL, (PartKind.TEXT, words(size), {}), call_id=call_id)

    def steps(self, number, size, **fields):
        for _ in range(number):
            self.step(size, **fields)
        return self

    @property
    def context(self):
        return Context.of(
            list(self.messages),
            Traits(Thinking.DROP_ALL),
            model=self.model,
            epoch=self.epoch,
            cwd="/srv/demo",
        )


def thinking(size, sealed=0):
    return PartKind.THINKING, words(size), {"sealed": sealed}
