import pytest

from tests.support.screens import SCENES, fixed_world, stage


@pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])
@pytest.mark.parametrize("scene", SCENES)
def test_scene(snap_compare, scene, size):
    with fixed_world():
        app, act = stage(scene)
        assert snap_compare(app, terminal_size=size, run_before=act)


def test_without_colour(snap_compare, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with fixed_world():
        app, act = stage("review")
        assert snap_compare(app, terminal_size=(80, 24), run_before=act)
