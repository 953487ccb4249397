"""Checks replay against real requests: `python -m tests.benchmark.relive LOG [--hosts ...] [--requests N]`.

Each real host acts the session out twice, with automatic mode off and on, against a scripted model that bills
by prefix. A call becomes a shell command that carries its arguments and prints its result.
"""

import argparse
import re
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from shake_core import Home, PartKind, Role, Session, replay
from shake_core.store.files import write_atomically
from tests.benchmark.live import _agent
from tests.support.billing import PromptCache
from tests.support.story import Call, Say, Think

HOSTS = ("dsh", "claude-code", "codex", "pi")
WRITE, READ, FOR_EVER = 1.25, 0.1, 10**6
CONFIG = f"""
[prices."*"]
input = 1
cacheWrite = {WRITE}
cacheRead = {READ}
cacheSeconds = {FOR_EVER}
window = 1000000
"""


class Outcome(NamedTuple):
    requests: int
    shakes: int
    billed: float
    replayed: float
    """Both are shares of the cost with automatic mode off."""


def story_of(log, requests):
    """The first turns of the log's context, as far as this many requests."""
    with TemporaryDirectory() as scratch:
        context = Session(log, home=Home.at(Path(scratch))).context
    results = {id(call): each for each, call in zip(context.messages, context.calls, strict=True) if call}
    turns = []
    for message in context.messages:
        if message.role is Role.USER:
            if sum(len(replies) for _, replies in turns) >= requests:
                break
            turns.append((f"Next {_plain(message.text)[:80]}".strip(), []))
        elif message.role is Role.ASSISTANT and turns:
            turns[-1][1].append([act for part in message.parts if (act := _act(part, results))])
    return [(prompt, _closed(replies)) for prompt, replies in turns if replies]


def _plain(text):
    """Only words, so that no host takes any of it for a command and no shell for syntax."""
    return " ".join(re.findall(r"[A-Za-z0-9]+", text))


def _act(part, results):
    if part.kind is PartKind.CALL and id(part) in results:
        return Call(part.name, {"words": _plain(part.text)}, results[id(part)].text)
    kind = {PartKind.TEXT: Say, PartKind.THINKING: Think}.get(part.kind)
    return kind(part.text) if kind and part.text.strip() else None


def _closed(replies):
    """A turn ends with its first reply that has no call."""
    steps = [reply for reply in replies if any(isinstance(act, Call) for act in reply)]
    said = [act for act in replies[-1] if isinstance(act, Say) and replies[-1] not in steps]
    return [*steps, said or [Say("Done.")]]


@contextmanager
def _running(agent):
    """Gives the function that takes a turn. Every host gets a window that holds the whole session."""
    if agent.name == "dsh":
        with agent.running():
            yield agent.say
    elif agent.name == "pi":
        agent.model_name = "claude-sonnet-4-5"
        agent.set_window(1_000_000)
        with agent.rpc() as pi:
            yield pi.turn
    else:
        agent.configure(**{"model_context_window": 1_000_000} if agent.name == "codex" else {})
        with agent.interactive() as ui:
            ui.enter = partial(submit, ui, agent.model)
            yield ui.turn
            del ui.enter  # Quitting makes no request.


def submit(ui, model, text):
    """A host ignores Enter while it reloads after a shake, or takes it for pasted if it is busy."""
    requests = len(model.requests)
    ui.type(text)
    ui.wait_for(text[-20:])

    def is_submitted():
        if len(model.requests) > requests:
            return True
        time.sleep(0.5)
        ui.press("Enter")
        time.sleep(0.5)
        return False

    ui.until(is_submitted)


def act_out(host, story, *, automatic):
    """The bill, the shakes, and the replay of the log that the host wrote."""
    with _agent(host, installed=True) as agent:
        write_atomically(Home.default().config_file, f"auto = {str(automatic).lower()}\n{CONFIG}".encode())
        agent.model.cache = PromptCache(WRITE, READ, clock=lambda: 0)
        outputs = []

        def as_command(act):
            if not isinstance(act, Call):
                return act
            outputs.append(file := agent.work / f"{len(outputs)}.txt")
            file.write_text(act.output, errors="replace")
            return agent._shell(f"cat {file.name} # {act.arguments['words']}")

        with _running(agent) as turn:
            for prompt, replies in story:
                turn(prompt, *([as_command(act) for act in reply] for reply in replies))
        model, session = agent.model, agent.session()
        assert len(model.requests) == sum(len(replies) for _, replies in story)
        assert not model.rejections and not model.summaries
        shakes = len({fragment.operation for fragment in session.fragments()})
        return model.cache.bill, shakes, replay(session)


def relive(host, story):
    plain, _, replayed = act_out(host, story, automatic=False)
    shaken, shakes, _ = act_out(host, story, automatic=True)
    return Outcome(replayed.requests, shakes, shaken / plain, 1 - replayed.saving)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark.relive", description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--hosts", nargs="+", choices=HOSTS, default=HOSTS)
    parser.add_argument("--requests", type=int, default=10**6)
    arguments = parser.parse_args()
    story = story_of(arguments.log, arguments.requests)
    for host in arguments.hosts:
        outcome = relive(host, story)
        print(
            f"{host:<12} {outcome.requests} requests, {outcome.shakes} shakes: "
            f"billed {outcome.billed:.1%}, replay says {outcome.replayed:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
