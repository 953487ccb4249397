"""Contexts built by hand, with a word for a token."""

import json
from itertools import count

from shake_core import Context, Message, Part, PartKind, Role, Settings
from shake_core.model.context import Traits
from shake_core.rules.plan import make_plan

KEYS = map(str, count())


def words(number):
    return "word " * number


FENCE = f"```\n{words(60)}\n```"


def part(kind, text="", **fields):
    return Part(kind, text, next(KEYS), ("text",), **fields)


def message(role, *parts, **fields):
    made = tuple(part(PartKind.TEXT, each) if isinstance(each, str) else each for each in parts)
    return Message(next(KEYS), role, made, **fields)


def prompt(*parts, **fields):
    return message(Role.USER, *(parts or ["Go."]), **fields)


def answer(*parts, **fields):
    return message(Role.ASSISTANT, *(parts or ["Done."]), **fields)


def thought(size):
    return part(PartKind.THINKING, words(size))


def call(tool="bash", arguments=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {"command": "ls"})
    return part(PartKind.CALL, text, name=tool, call_id=next(KEYS))


def result(asked, *output, **fields):
    return message(Role.TOOL, *output, call_id=asked.call_id, **fields)


def step(*output, tool="bash", arguments=None, before=(), reply=None, **fields):
    asked = call(tool, arguments)
    return [message(Role.ASSISTANT, *before, asked, **(reply or {})), result(asked, *output, **fields)]


def work(size=90):
    """Steps that only a deep shake frees anything of."""
    return [*step(words(size)), *step(words(size))]


def count_words(texts):
    return [len(text.split()) for text in texts]


def plan(
    messages,
    traits=None,
    deep=False,
    choices=None,
    answered=True,
    cwd="",
    model="claude-opus-5-6",
    **settings,
):
    """Unless told otherwise, a last reply of no size shows that the model has read everything."""
    defaults = {"protected_tokens": 0, "tool_text_min_tokens": 100, "assistant_block_min_tokens": 50}
    messages = [*messages, *[answer(" ")] * answered]
    context = Context.of(messages, traits or Traits(), cwd=cwd, model=model)
    return make_plan(context, Settings(**defaults | settings), count_words, deep=deep, choices=choices)


def spans(made):
    return [(each.start, each.stop) for each in made.selected]


def changed(made):
    """The indexes of the messages that the plan takes anything from."""
    return {index for start, stop in spans(made) for index in range(start, stop)}
