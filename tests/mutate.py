"""Plant faults in the code that writes, rehearses, tells liveness and grants reads, and show those that no
test notices: python -m tests.mutate [GROUP ...]
"""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

ROOT = Path(__file__).parents[1]
GUARDS = "tests/core/test_guards.py"
JOURNAL = "tests/core/store/test_journal.py"
GROUPS = {
    "writing": (
        ["log/replacing.py", "log/drafts.py", "log/sharing.py", "store/journal.py"],
        ["tests/core/log/test_replacing.py", JOURNAL],
    ),
    "following": (
        ["log/file.py", "log/frames.py"],
        ["tests/core/log/test_replacing.py", "tests/core/log/test_damage.py"],
    ),
    "rehearsing": (
        ["operations/batch.py", "operations/rehearsal.py"],
        [GUARDS, "tests/core/operations/test_rehearsal.py", "tests/core/log/test_faults.py"],
    ),
    "liveness": (
        [
            *("hosts/flock.py", "hosts/processes.py", "hosts/claude_code/liveness.py"),
            *("hosts/codex/locks.py", "hosts/pi/running.py"),
        ],
        ["tests/core/test_liveness.py", "tests/core/hosts/pi/test_running.py"],
    ),
    "holding": (
        ["operations/steps.py"],
        [GUARDS, "tests/core/operations/test_actions.py", "tests/core/serve/test_protocol.py", JOURNAL],
    ),
    "reading": (
        ["session/reading.py", "store/originals.py", "store/holders.py"],
        ["tests/core/session/test_reading.py", "tests/core/store/test_sweeping.py"],
    ),
    "keeping": (
        [f"rules/{name}.py" for name in ("survey", "holds", "tasks", "thinking", "steps", "deep", "past")],
        ["tests/core/rules"],
    ),
}
"""The files to mutate, and the tests that must notice."""

_WORDING = [r"\btr\(", r"\btr_count\(", r"^\s*raise \w"]


def _undecorate(path):
    """mutmut passes over a decorated function, and the locks are all in context managers."""
    tree = ast.parse(path.read_text())
    for owner in (tree, *(node for node in tree.body if isinstance(node, ast.ClassDef))):
        for node in [node for node in owner.body if isinstance(node, ast.FunctionDef)]:
            if list(map(ast.unparse, node.decorator_list)) == ["contextmanager"]:
                node.decorator_list = []
                wrapping = ast.parse(f"{node.name} = contextmanager({node.name})").body[0]
                owner.body.insert(owner.body.index(node) + 1, wrapping)
    path.write_text(ast.unparse(tree))


def _copy_project(folder, files, tests):
    """mutmut expects the packages under src/."""
    caches = shutil.ignore_patterns("__pycache__")
    for package in ("core/shake_core", "tui/shake_tui"):
        shutil.copytree(ROOT / package, folder / "src" / Path(package).name, ignore=caches)
    shutil.copytree(ROOT / "tests", folder / "tests", ignore=caches)
    for name in files:
        _undecorate(folder / "src" / "shake_core" / name)
    project = tomlkit.parse((ROOT / "pyproject.toml").read_text())
    project["tool"]["mutmut"] = {
        "source_paths": ["src"],
        "only_mutate": [f"src/shake_core/{name}" for name in files],
        "pytest_add_cli_args_test_selection": ["-m", "not slow", "--tb=short", *tests],
        "disable_mutation_types": ["string.lower", "string.upper", "string.wrap"],
        "do_not_mutate_patterns": _WORDING,
        "timeout_multiplier": 4,
    }
    (folder / "pyproject.toml").write_text(tomlkit.dumps(project))


def _report(group):
    with TemporaryDirectory() as folder:
        _copy_project(Path(folder), *GROUPS[group])
        mutmut = [sys.executable, "-m", "mutmut"]
        workers = str(max(1, (os.cpu_count() or 1) // 2))
        run = subprocess.run(
            [*mutmut, "run", "--max-children", workers], cwd=folder, capture_output=True, text=True
        )
        if run.returncode:
            sys.exit(run.stdout[-5000:] + run.stderr)
        results = subprocess.check_output([*mutmut, "results", "--all", "true"], cwd=folder, text=True)
        verdicts = dict(line.strip().split(": ") for line in results.splitlines() if line.strip())
        unnoticed = [name for name, verdict in verdicts.items() if verdict in ("survived", "no tests")]
        for name in unnoticed:
            diff = subprocess.check_output([*mutmut, "show", name], cwd=folder, text=True).splitlines()
            print(name, *(line for line in diff if line.startswith(("- ", "+ "))), sep="\n")
        print(f"{group}: {len(verdicts) - len(unnoticed)} of {len(verdicts)} noticed", flush=True)


if __name__ == "__main__":
    for group in sys.argv[1:] or GROUPS:
        _report(group)
