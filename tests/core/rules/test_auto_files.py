import json

import pytest

from shake_core.model.context import Part, PartKind
from shake_core.rules.auto_files import touches

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n*** Add File: lib/b.py\n+y\n*** End Patch"
PATCHED = ["edit /srv/demo/a.py", "write /srv/demo/lib/b.py"]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Read", {"file_path": "/srv/demo/a.py", "offset": 3}, ["read /srv/demo/a.py"]),
        ("edit", {"path": "./lib/../a.py", "oldText": "cat b.py"}, ["edit /srv/demo/a.py"]),
        ("Write", {"file_path": "C:\\work\\a.py"}, ["write C:/work/a.py"]),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, ["read /srv/demo/a.py"]),
        ("str_replace_editor", {"command": "str_replace", "path": "a.py"}, ["edit /srv/demo/a.py"]),
        ("Grep", {"pattern": "x", "path": "a.py"}, []),
        ("apply_patch", PATCH, PATCHED),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'P'\n{PATCH}\nP"]}, PATCHED),
        ("exec", f"await tools.apply_patch({json.dumps(PATCH)})", PATCHED),
        ("exec_command", {"cmd": "sed -n '1,200p' a.py", "workdir": "/srv/x"}, ["read /srv/x/a.py"]),
        (
            "bash",
            {"command": "nl -ba a.py | sed -n 1,9p; head -n 5 b.py"},
            ["read /srv/demo/a.py", "read /srv/demo/b.py"],
        ),
        ("bash", {"command": "make | tail -n 20"}, []),
        ("bash", {"command": "cat > a.py <<X"}, []),
        ("read", "{not json", []),
        ("read", {"path": 3, "workdir": None}, []),
    ],
)
def test_a_call_tells_what_it_does_to_which_file(tool, arguments, expected):
    call = Part(
        PartKind.CALL, arguments if isinstance(arguments, str) else json.dumps(arguments), "r", (), tool
    )
    assert [f"{each.use.value} {each.path}" for each in touches(call, "/srv/demo")] == expected
