"""Choosing the language, by the `language` setting or else the locale, and loading its catalogue."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from shake_core.model.errors import ShakeError
from shake_core.model.language import use_catalogue
from shake_core.store.config import read_config

LOCALES = Path(__file__).parents[1] / "locale"
"""Holds `LANGUAGE/LC_MESSAGES/shake.mo` for each language but English."""

_SIMPLIFIED_CHINESE = r"zh([_-](cn|sg|hans)\b.*|[.@].*)?"


def use_language(config_file: Path) -> str:
    """Translate shake's sentences from now on. Returns the catalogue's name, or "" for English."""
    wanted = _setting(config_file) or _locale()
    if not (wanted.lower().startswith("zh") and re.fullmatch(_SIMPLIFIED_CHINESE, wanted, re.IGNORECASE)):
        use_catalogue(None)
        return ""
    import gettext

    use_catalogue(gettext.translation("shake", LOCALES, ["zh_CN"]))
    return "zh_CN"


def _setting(config_file: Path) -> str:
    # What is wrong with the file is for the commands that plan to report, in the locale's language.
    with suppress(ShakeError, OSError):
        if isinstance(value := read_config(config_file).get("language"), str) and value != "auto":
            return value
    return ""


def _locale() -> str:
    """The language of messages, by gettext's order of variables. Windows sets none of them."""
    for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        if value := os.environ.get(variable):
            return value.partition(":")[0]
    if sys.platform == "win32":
        import ctypes
        import locale

        return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")
    return ""
