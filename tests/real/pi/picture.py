"""Make screenshots/receipt-pi.png from the real pi: `python -m tests.real.pi.picture`."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.agents.agent import ROOT
from tests.support.agents.pi import Pi
from tests.support.pictures import terminal_to_png
from tests.support.story import Call, Say

MODULES = ("upload", "client", "retry", "storage", "queue", "config", "errors", "metrics", "auth")
ANSWER = "The retry loop in `upload.py` reuses a stream that it has already read. It has to rewind it first."


def source(module):
    return "".join(f"def {module}_step_{n}(value):\n    return check(value) + {n}\n\n" for n in range(450))


def take(pi):
    pi.model_name = "claude-sonnet-4-5"
    pi.shake("install", "pi")
    for module in MODULES:
        (pi.work / f"{module}.py").write_text(source(module))
    reads = [[Call("read", {"path": f"{module}.py"})] for module in reversed(MODULES)]
    with pi.interactive((110, 24)) as ui:
        ui.turn("Why is the upload test flaky?", *reads, [Say(ANSWER)])
        before = ui.until(lambda: "can go" in ui.footer and ui.footer.split("shake:")[1])
        ui.shake()
        ui.until(lambda: before not in ui.footer)
        terminal_to_png(ui.screen(colours=True), "pi", ROOT / "screenshots" / "receipt-pi.png")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ.update(HOME=home, SHAKE_HOME=f"{home}/shake")
        with closing(Pi(Path(home))) as agent:
            take(agent)
