"""The files and command output of the demo's imaginary project, an upload service."""

from itertools import product

_AREAS = ("auth", "chunks", "client", "config", "manifest", "quota", "retry", "storage", "upload")
_CASES = (
    *("accepts_empty_body", "rejects_bad_token", "keeps_order", "survives_restart", "reports_progress"),
    *(
        "handles_unicode_names",
        "times_out",
        "is_idempotent",
        "cleans_up",
        "limits_size",
        "logs_once",
        "resumes",
    ),
)
_VERBS = ("open", "stat", "list", "copy", "move", "lock", "seal", "drop", "verify", "expire")

UPLOAD = '''"""Chunked uploads with retries."""

import asyncio
import hashlib
from dataclasses import dataclass, field

from .retry import backoff
from .storage import Store, StoreError

CHUNK_SIZE = 8 * 1024 * 1024


@dataclass
class Upload:
    key: str
    store: Store
    parts: list[str] = field(default_factory=list)
    pending: int = 0

    async def send(self, index: int, data: bytes) -> None:
        self.pending += 1
        for delay in backoff(attempts=5):
            try:
                etag = await self.store.put_part(self.key, index, data)
                break
            except StoreError:
                self.pending -= 1  # let finish() proceed if we give up
                await asyncio.sleep(delay)
                self.pending += 1
        self.parts.append(etag)
        self.pending -= 1

    async def finish(self) -> str:
        while self.pending:
            await asyncio.sleep(0.01)
        await self.store.complete(self.key, self.parts)
        return hashlib.sha256("".join(self.parts).encode()).hexdigest()
'''

FIX = '''    async def send(self, index: int, data: bytes) -> None:
        """Upload one part. It counts as in flight until it has succeeded or failed for good."""
        task = asyncio.current_task()
        self.in_flight.add(task)
        try:
            self.parts[index] = await self._put_with_retries(index, data)
        finally:
            self.in_flight.discard(task)

    async def _put_with_retries(self, index: int, data: bytes) -> str:
        for delay in backoff(attempts=5):
            try:
                return await self.store.put_part(self.key, index, data)
            except StoreError as error:
                failure = error
                await asyncio.sleep(delay)
        raise UploadFailed(self.key, index) from failure

    async def finish(self) -> str:
        await asyncio.gather(*self.in_flight)
        etags = [self.parts[index] for index in sorted(self.parts)]
        await self.store.complete(self.key, etags)
        return hashlib.sha256("".join(etags).encode()).hexdigest()
'''


def module(noun: str, verbs: int, start: str = "") -> str:
    functions = "".join(
        f'''

async def {verb}_{noun}(store: Store, key: str, *, timeout: float = {5 * number}.0) -> Receipt:
    """{verb.title()} one {noun}, and record the attempt in the audit log."""
    async with store.session(timeout=timeout) as session:
        response = await session.request("{verb.upper()}", f"/{noun}s/{{quote(key)}}")
        if response.status == {400 + number}:
            raise StoreError(f"cannot {verb} {{key!r}}: {{response.reason}}")
        audit.record("{noun}.{verb}", key=key, status=response.status)
        return Receipt.from_headers(response.headers)
'''
        for number, verb in enumerate(_VERBS[:verbs], 1)
    )
    return (
        start or f'"""Operations on {noun}s."""\n\nfrom urllib.parse import quote\n\nfrom . import audit\n'
    ) + functions


def test_run(*, failing: bool, areas: int = len(_AREAS)) -> str:
    names = [f"tests/test_{area}.py::test_{area}_{case}" for area, case in product(_AREAS[-areas:], _CASES)]
    lines = [f"{name} PASSED [{100 * done // len(names):3}%]" for done, name in enumerate(names, 1)]
    ending = f"{len(names)} passed in 14.20s"
    if failing:
        lines[-1] = lines[-1].replace("PASSED", "FAILED")
        lines += [
            "",
            ">       assert len(manifest.parts) == 12",
            "E       AssertionError: assert 11 == 12",
            "",
        ]
        ending = f"1 failed, {len(names) - 1} passed in 15.02s"
    return "\n".join(
        [
            "===== test session starts =====",
            f"collected {len(names)} items",
            "",
            *lines,
            f"===== {ending} =====",
        ]
    )


def ci_log() -> str:
    lines = []
    for tick, (run, part) in enumerate(product(range(1, 9), range(12))):
        stamp, name = (
            f"09:{14 + tick // 60}:{tick % 60:02}.{tick * 37 % 1000:03}",
            ("report.pdf", "写真 📷.jpg")[run % 2],
        )
        if (run * 5 + part) % 23 == 0:
            lines.append(f"{stamp} WARN  put_part {name} part={part} status=503, retrying in 0.2s")
        lines.append(
            f"{stamp} INFO  put_part {name} run={run} part={part} etag={tick * 2654435761 % 16**8:08x}"
        )
    return "\n".join([*lines, "09:15:37.001 ERROR complete: expected 12 parts, got 11"])


def matches() -> str:
    return "\n".join(
        f"src/{area}.py:{17 + 13 * number}:    for delay in "
        f"backoff(attempts={2 + number % 4}):  # {verb} may be throttled"
        for area in _AREAS[1:]
        for number, verb in enumerate(_VERBS[:7])
    )


def checklist() -> str:
    steps = (
        "Run its tests with `-p no:randomly`, then with three different seeds, and compare the timings.",
        "Check that every public name it adds or renames has an entry in the changelog.",
        "Confirm that its metrics still appear on the staging dashboard after a deploy.",
        "Read its open incidents, and link any that this release is meant to close.",
        "Make sure that the previous release can still read whatever it now writes.",
        "Write down how to roll it back, and how long that takes.",
    )
    sections = (f"## {area.title()}\n\n" + "".join(f"- [ ] {step}\n" for step in steps) for area in _AREAS)
    return "# Release checklist\n\nGo through every area that the change touches.\n\n" + "\n".join(sections)


def stress_tests() -> str:
    return "\n\n".join(
        f"""async def test_finish_waits_when_part_{part}_is_retried(flaky_store):
    flaky_store.fail_once(part={part}, status={status})
    upload = Upload("report.pdf", flaky_store)
    sends = [asyncio.create_task(upload.send(n, b"x" * 64)) for n in range(12)]
    await asyncio.sleep(0)
    await upload.finish()
    assert all(send.done() for send in sends)
    assert flaky_store.completed == [f"etag-{{n}}" for n in range(12)]
"""
        for part, status in ((0, 500), (3, 502), (5, 503), (8, 504), (10, 408), (11, 429))
    )


def diff() -> str:
    old = UPLOAD[UPLOAD.index("    async def send") :]
    changed = [*(f"-{line}" for line in old.splitlines()), *(f"+{line}" for line in FIX.splitlines())]
    added = [f"+{line}" for line in stress_tests().splitlines()]
    return "\n".join(
        [
            *("--- a/src/upload.py", "+++ b/src/upload.py", "@@ -20,18 +20,23 @@ class Upload:", *changed),
            *("--- /dev/null", "+++ b/tests/test_upload_race.py", f"@@ -0,0 +1,{len(added)} @@", *added),
        ]
    )
