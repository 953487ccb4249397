"""Turning a Textual screenshot into a PNG, with Chromium and the Fira Code, Symbola and Noto CJK fonts."""

import math
import os
import re
import shutil
import subprocess
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from rich.console import Console
from rich.text import Text

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


def terminal_to_png(screen, title, target):
    """Draw what `Tmux.screen(colours=True)` gave."""
    lines = Text.from_ansi(screen).split()
    while lines and not lines[-1].plain.strip():
        lines.pop()
    console = Console(record=True, width=max(line.cell_len for line in lines), file=StringIO())
    console.print(*lines, sep="\n")
    to_png(console.export_svg(title=title), target)


def to_png(svg, target, scale=1.25):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not browser:
        raise SystemExit("Chromium is not on the PATH.")
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # They would be fetched from a CDN.
    # Rich sizes a run by its characters, which would squeeze the wide ones.
    svg = re.sub(r' textLength="[^"]*"(?=[^<]*>[^<]*[\u2e80-\U0001faff])', "", svg)
    width, height = (math.ceil(float(size)) for size in re.search(r'viewBox="0 0 (\S+) (\S+)"', svg).groups())
    with TemporaryDirectory() as scratch:
        page, shot = Path(scratch, "page.html"), Path(scratch, "shot.png")
        page.write_text(
            f'<meta charset="utf-8"><body style="margin:0;font-variant-ligatures:none;width:{width}px">{svg}',
            "utf-8",
        )
        options = [
            *("--headless", "--hide-scrollbars", "--default-background-color=00000000", *_QUIET.split()),
            *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
            f"--user-data-dir={scratch}/profile",
            f"--force-device-scale-factor={scale}",
            f"--window-size={width},{height + 200}",
            f"--screenshot={shot}",
        ]
        subprocess.run([browser, *options, page.as_uri()], check=True, capture_output=True, timeout=120)
        Image.open(shot).crop((0, 0, round(width * scale), round(height * scale))).save(target, optimize=True)
