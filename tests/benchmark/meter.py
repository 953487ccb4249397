"""How well the meter predicts the provider: `python -m tests.benchmark.meter FOLDER`.

The line is fitted to the first half of each log's requests, and has to predict each of the second half.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from shake_core import Home, Session
from shake_core.tokens.meter import fit, samples_of

FEWEST = 6


class Row(NamedTuple):
    name: str
    requests: int
    overhead: int
    slope: float
    error: float
    """The median over the second half."""
    next_error: float
    """The same, when each request is predicted from all those before it, as in use."""


def requests_of(session):
    contexts = []
    session.measurer.visit_epochs(contexts.append)
    return [sample for each in [*contexts, session.context] for sample in samples_of(each, session.count)]


def error(known, sample):
    return abs(fit(known, sample.model).size(sample.counted) / sample.metered - 1)


def measure(folder):
    with TemporaryDirectory() as scratch:
        for log in sorted(Path(folder).rglob("*.jsonl")):
            session = Session(log, home=Home.at(Path(scratch)))
            samples = requests_of(session)
            if len(samples) < FEWEST:
                continue
            half = len(samples) // 2
            meter = fit(samples[:half], samples[half - 1].model)
            yield Row(
                f"{session.host.name} {log.stem[:40]}",
                len(samples),
                meter.overhead,
                meter.slope,
                median(error(samples[:half], sample) for sample in samples[half:]),
                median(error(samples[:index], samples[index]) for index in range(half, len(samples))),
            )


if __name__ == "__main__":
    rows = list(measure(sys.argv[1]))
    for row in rows:
        print(
            f"{row.name:<54} {row.requests:>4} requests  {row.overhead:>7,} + {row.slope:.2f} x  "
            f"second half {row.error:5.1%}  next request {row.next_error:5.1%}"
        )
    print(f"median error over {len(rows)} logs: {median(row.error for row in rows):.1%}")
