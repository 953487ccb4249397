"""What a call is said to be about."""

import json

import pytest

from shake_core.rules.tools import subject
from tests.core.rules.contexts import call

PATCH = "*** Begin Patch\n*** Update File: /srv/demo/src/a.rs\n@@\n+cmd: 'no'\n"
PATCH += "*** Add File: b.rs\n+x\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments", "about"),
    [
        ("Read", {"file_path": "/srv/demo/src/a.py"}, "src/a.py"),
        ("Read", {"file_path": "/srv/demo/src/a.py", "offset": 120}, "src/a.py:120"),
        ("Read", {"file_path": "/srv/demo2/a.py"}, "/srv/demo2/a.py"),
        ("Read", {"file_path": "/old/srv/demo/a.py"}, "/old/srv/demo/a.py"),
        ("Read", {"file_path": "/" + "deep/" * 20 + "a.py"}, "…" + ("deep/" * 20 + "a.py")[-49:]),
        ("Grep", {"pattern": "TODO", "path": "/srv/demo/src"}, "TODO src"),
        ("Grep", {"pattern": "TODO", "path": "/srv/demo"}, "TODO"),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, "view a.py"),
        ("bash", {"command": "cd /srv/demo && npm test"}, "npm test"),
        ("bash", {"command": "cd /srv/demo/web && git add ."}, "cd web && git add ."),
        (
            "bash",
            {"command": "pytest " + "-p no:cacheprovider " * 40 + "tests/test_upload.py"},
            "pytest -p no:cacheprovider -p…tests/test_upload.py",
        ),
        ("shell", {"command": ["bash", "-lc", "ls\n  -l"]}, "ls -l"),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'X'\n{PATCH}\nX"]}, "patch src/a.rs, b.rs"),
        ("apply_patch", PATCH, "src/a.rs; b.rs"),
        (
            "exec",
            f"const patch = {json.dumps(PATCH)};\nawait tools.apply_patch(patch);",
            "patch src/a.rs, b.rs",
        ),
        ("exec", 'const r = await tools.exec_command({cmd:"rg \\"a b\\" src"}); text(r)', 'rg "a b" src'),
        ("exec", "await tools.exec_command({ 'cmd': `ls` }); tools.view_image({path: 'a.png'})", "ls; a.png"),
        ("exec", "await tools.update_plan({plan})", "update_plan"),
        ("run_code", {"code": 'await tools.read({file_path: "a.py"})'}, "a.py"),
        ("TaskUpdate", {"taskId": "3", "status": "completed"}, "3 completed"),
        ("TodoWrite", {"todos": [{"content": "Port it", "status": "pending"}]}, "Port it"),
        ("write_stdin", {"session_id": 652, "chars": ""}, "652"),
        ("bash", {"command": "echo \ud83d\x1b"}, "echo \ufffd␛"),
        ("EnterPlanMode", "{}", ""),
        ("odd", '{"command": ', '{"command":'),
    ],
)
def test_a_call_is_named_by_its_point(tool, arguments, about):
    assert subject(call(tool, arguments), 50, "/srv/demo") == about


def test_windows_paths_are_relative_too():
    assert subject(call("read", {"path": "C:\\demo\\src\\a.py"}), cwd="C:\\demo") == "src\\a.py"
