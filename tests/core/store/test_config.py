import pytest

from shake_core import Home, Refused, Settings
from shake_core.store.config import load_settings, save_settings


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("protectedToken = 1", "protectedToken"),
        ("protectedTokens = -1", "protectedTokens"),
        ("toolTextMinTokens = 1.5", "toolTextMinTokens"),
        ("toolTextMinTokens = true", "toolTextMinTokens"),
        ('assistantBlockMinTokens = "400"', "assistantBlockMinTokens"),
        ("readDefaultLimit = 0", "readDefaultLimit"),
        ("readMaxLimit = 4097", "readMaxLimit"),
        ("readMaxLimit = 100", "readDefaultLimit"),
        ("\nprotectedTokens = 4,000", "line 2"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, named):
    (tmp_path / "config.toml").write_text(line)
    with pytest.raises(Refused, match=f"config.toml.*{named}"):
        load_settings(tmp_path / "config.toml")


def test_a_file_saved_on_windows_is_read_and_keeps_its_comments(tmp_path):
    path = tmp_path / "config.toml"
    path.write_bytes("\ufeff# größer\r\n\r\nprotectedTokens = 8_000\r\n".encode())
    save_settings(path, {"toolTextMinTokens": 5})
    assert load_settings(path) == Settings(protected_tokens=8000, tool_text_min_tokens=5)
    assert "# größer" in path.read_text()


def test_without_shake_home_the_platforms_folders_are_used(home, monkeypatch):
    monkeypatch.delenv("SHAKE_HOME")
    folders = Home.default()
    assert folders.config_file.name == "config.toml" and folders.cache != folders.data
    assert all(path.is_relative_to(home) for path in (folders.config_file, folders.data, folders.cache))
