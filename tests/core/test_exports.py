import re
import subprocess
import sys
from pathlib import Path

import shake_core


def test_every_export_loads_and_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text("utf-8")
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    assert all(getattr(shake_core, name) is not None for name in shake_core.__all__)
    assert not set(shake_core.__all__) - documented


def test_importing_the_package_loads_none_of_it():
    program = "import shake_core, sys; print(*(name for name in sys.modules if 'shake_core.' in name))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
