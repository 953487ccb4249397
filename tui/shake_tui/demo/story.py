"""The demo's conversation: tracking down a flaky test."""

import msgspec

from shake_core import Page
from shake_tui.demo import files
from shake_tui.demo.log import Call, Step, Turn

TITLE = "Fix the flaky upload test"
SYSTEM_PROMPT = (
    "You are a coding agent working in /srv/uploader. Read before you edit, and run the tests after."
)

_STORAGE_MODULES = ("archive", "bucket", "lease", "mirror", "replica", "snapshot", "tag")
_API_MODULES = ("account", "grant", "job", "key", "preview", "share", "webhook")


def _bash(command: str, output: str) -> Call:
    return Call("bash", {"command": command}, output)


def _read(path: str, text: str) -> Call:
    return Call("read", {"file_path": path}, text)


def _lengthen_timeout(noun: str) -> list[Step]:
    path, call = f"src/{noun}s.py", f"open_{noun}(store: Store, key: str, *, timeout: float = "
    edit = {"file_path": path, "old_string": f"{call}5.0", "new_string": f"{call}30.0"}
    return [
        Step(calls=[_read(path, files.module(noun, 7 + len(noun) % 4))]),
        Step(calls=[Call("edit", edit, f"Edited {path}.")]),
        Step(calls=[_bash(f"pytest -v -k {noun}", files.test_run(failing=False, areas=1 + len(noun) % 3))]),
    ]


FIRST_TURNS: list[Turn] = [
    (
        "The upload test fails on CI about one run in ten. Can you find out why?",
        [
            Step(
                "I'll start with the last failing CI run.",
                [_bash("ci logs --failed --job tests", files.ci_log())],
                "One in ten smells like a race. The CI log should show what differs in the failing run.",
            ),
            Step(calls=[_read("src/manifest.py", files.module("manifest", 9))]),
            Step(
                "The failing run completes with 11 parts of 12, right after a 503. "
                "The manifest code looks sound."
            ),
        ],
    ),
]


def later_turns(ref: str, page: Page) -> list[Turn]:
    old = files.UPLOAD[files.UPLOAD.index("    async def send") :]
    return [
        (
            "Can you reproduce it locally?",
            [
                Step(calls=[_bash("pytest -v tests/ --count 10 -x", files.test_run(failing=True))]),
                Step(
                    "Reproduced. Now the code on that path.",
                    [
                        _read("src/upload.py", files.module("upload", 8, files.UPLOAD)),
                        _read("src/storage.py", files.module("object", 10)),
                        Call("grep", {"pattern": "backoff\\(", "path": "src"}, files.matches()),
                    ],
                    "Eleven parts means that finish() ran while one part was still out. I need send(), the "
                    "store's put_part and whoever else uses backoff, in case the bug is in the retry helper.",
                ),
                Step(
                    calls=[
                        Call(
                            "read",
                            {"file_path": "src/retries.py"},
                            "No such file: src/retries.py",
                            error=True,
                        )
                    ]
                ),
                Step(
                    "Checking when the 503 came.",
                    [Call("shake_read", {"ref": ref, "limit": 400}, msgspec.json.encode(page).decode())],
                ),
                Step(
                    "Found it. While a part waits to be retried, `send` lowers "
                    "`pending`, so `finish` can see zero "
                    "and complete without it. These tests would catch "
                    f"that:\n\n```python\n{files.stress_tests()}```\n\n"
                    "Shall I fix it and add them?"
                ),
            ],
        ),
        (
            "Yes. Then check it against our release checklist.",
            [
                Step(
                    "Tracking tasks instead of a counter closes the gap.",
                    [
                        Call(
                            "edit",
                            {"file_path": "src/upload.py", "old_string": old, "new_string": files.FIX},
                            "Edited src/upload.py.",
                        ),
                        Call(
                            "write",
                            {"file_path": "tests/test_upload_race.py", "content": files.stress_tests()},
                            "Created the file.",
                        ),
                    ],
                    "Parts are also appended in the order in which they finish, so a retry reorders them. "
                    "Keying them by index fixes that too.",
                ),
                Step(calls=[_bash("pytest -v tests/", files.test_run(failing=False))]),
                Step(calls=[_bash("git diff", files.diff())]),
                Step(calls=[Call("skill", {"name": "release-checklist"}, files.checklist())]),
                Step(
                    "All green. The checklist asks for a changelog entry and a rollback note; both are short."
                ),
            ],
        ),
        (
            "While you're there, give the storage modules a longer timeout.",
            [
                *(step for noun in _STORAGE_MODULES for step in _lengthen_timeout(noun)),
                Step("All seven now wait thirty seconds to open, and their tests pass."),
            ],
        ),
        (
            "Do the same for the API modules.",
            [
                *(step for noun in _API_MODULES for step in _lengthen_timeout(noun)),
                Step("Those seven are done too."),
            ],
        ),
        (
            "Does the chunk or quota code have the same race?",
            [
                Step(
                    calls=[
                        _read("src/chunks.py", files.module("chunk", 10)),
                        _read("src/quota.py", files.module("quota", 10)),
                    ],
                    thinking="Both call backoff, but do they keep a counter across the sleep?",
                ),
                Step(calls=[_bash("pytest -v tests/ --count 50 -q", files.test_run(failing=False, areas=8))]),
                Step(
                    "No. Neither keeps state across a retry, and fifty more runs "
                    "pass. The fix is ready to merge."
                ),
            ],
        ),
    ]
