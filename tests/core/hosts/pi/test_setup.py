"""Installing pi's extension."""

import pytest

from shake_core import HOSTS, Home, Refused


@pytest.fixture
def folder():
    folder = HOSTS["pi"].folder()
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def setup(folder):
    return HOSTS["pi"].setup(folder, Home.default())


def test_uninstalling_leaves_the_folder_as_it_was(setup, folder):
    assert "Installed" in setup.install() and "up to date" in setup.install()
    assert setup.installed() and not setup.problems()
    assert "Removed" in setup.uninstall() and "not installed" in setup.uninstall()
    assert not setup.installed() and not list(folder.iterdir())


def test_another_extension_of_that_name_is_left_alone(setup, folder):
    theirs = folder / "extensions" / "shake.js"
    theirs.parent.mkdir()
    theirs.write_text("export default () => {};")
    for action in (setup.install, setup.uninstall):
        with pytest.raises(Refused, match="another extension"):
            action()
    assert theirs.read_text() == "export default () => {};" and not setup.installed()


def test_an_old_pi_is_told_to_upgrade(setup, folder, pi_on_path):
    pi_on_path("0.73.1")
    with pytest.raises(Refused, match=r"0\.73\.1 is too old"):
        setup.install()
    (problem,) = setup.problems()
    assert problem.remedy.startswith("npm install") and not list(folder.iterdir())


def test_an_extension_whose_python_has_gone_is_a_problem(setup, monkeypatch):
    monkeypatch.setattr("sys.executable", "/gone/python")
    setup.install()
    (problem,) = setup.problems()
    assert "/gone/python" in problem.what and problem.remedy == "shake install pi"
