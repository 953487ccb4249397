"""Make the pictures in screenshots/ from the real app: `python -m tests.screenshots`."""

import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from shake_core import HOSTS, Home, use_language
from tests.support.pictures import to_png
from tests.support.screens import CHINESE_SCENES, fixed_world, stage

FOLDER = Path(__file__).parents[1] / "screenshots"
PICTURES = {
    "review": (140, 42),
    "pending": (80, 24),
    "light": (140, 42),
    "compare": (100, 28),
    "deep": (140, 36),
    "fragments": (120, 22),
    "replay": (110, 30),
    "viewer": (100, 28),
    "picker": (120, 14),
    "review-zh-CN": (140, 42),
}


async def take(name, size):
    scene, _, language = name.partition("-")
    os.environ["LANGUAGE"] = language or "en"
    use_language(Home.default().config_file)
    app, act = stage(scene, language and CHINESE_SCENES[scene])
    async with app.run_test(size=size) as pilot:
        await act(pilot)
        to_png(app.export_screenshot(), FOLDER / f"{name}.png")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for variable in ("NO_COLOR", "COLORFGBG", "SHAKE_THEME", *(host.variable for host in HOSTS.values())):
        os.environ.pop(variable, None)
    for picture in PICTURES.items():
        with TemporaryDirectory() as home, fixed_world():
            os.environ.update(HOME=home, SHAKE_HOME=f"{home}/shake")
            asyncio.run(take(*picture))
