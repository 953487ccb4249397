"""Making a scribe's session look as it does while its host has it open."""

import json
import os
from contextlib import ExitStack, contextmanager

from shake_core.hosts.flock import flock


@contextmanager
def running(scribe, *, busy=False):
    session = scribe.session()
    with ExitStack() as stack:
        if scribe.name in ("dsh", "codex"):
            lock = session.host.lock_file(session.transcript)
            lock.parent.mkdir(exist_ok=True)
            assert stack.enter_context(flock(lock))
            if busy:
                stack.enter_context(scribe.in_turn())
        else:
            folder = session.home.markers("pi") if scribe.name == "pi" else session.host.folder() / "sessions"
            folder.mkdir(parents=True, exist_ok=True)
            marker = folder / f"{os.getppid()}.json"  # A core is started by its host.
            state = {"status": "busy" if busy else "idle", "busy": busy}
            marker.write_text(json.dumps({"sessionId": scribe.id, "log": str(scribe.log), **state}))
            stack.callback(marker.unlink)
        yield
