import pytest

from shake_core import Home, use_language
from tests.support.screens import CHINESE_SCENES, SCENES, SIZES, fixed_world, stage

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("scene", SCENES)
def test_scene(snap_compare, scene, size):
    with fixed_world():
        app, act = stage(scene)
        assert snap_compare(app, terminal_size=size, run_before=act)


@pytest.mark.parametrize("scene", CHINESE_SCENES)
def test_chinese(snap_compare, scene, monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    use_language(Home.default().config_file)
    with fixed_world():
        app, act = stage(scene, CHINESE_SCENES[scene])
        assert snap_compare(app, terminal_size=(80, 24), run_before=act)


def test_without_colour(snap_compare, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with fixed_world():
        app, act = stage("review")
        assert snap_compare(app, terminal_size=(80, 24), run_before=act)
