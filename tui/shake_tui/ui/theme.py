"""The two themes, and the styles that hand-drawn widgets take from whichever is on."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    "shake-dark",
    primary="#7aa7e8",
    secondary="#b79cf0",
    accent="#f2b55c",
    warning="#f2b55c",
    error="#f07b85",
    success="#7cc9a0",
    foreground="#dde1ea",
    background="#14161d",
    surface="#1b1e27",
    panel="#272b38",
)
LIGHT = Theme(
    "shake-light",
    primary="#2860b5",
    secondary="#7444c2",
    accent="#b05e00",
    warning="#b05e00",
    error="#be2a3a",
    success="#1b7a4b",
    foreground="#22262f",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e3e0d7",
    dark=False,
)


@dataclass(frozen=True)
class Ink:
    plain: Style
    strong: Style
    muted: Style
    faint: Style
    go: Style
    removed: Style
    protected: Style
    error: Style
    user: Style
    cursor: Style
    match: Style

    def __getitem__(self, name: str) -> Style:
        style: Style = getattr(self, name)
        return style


def ink_of(app: App[Any]) -> Ink:
    theme = app.current_theme
    names = ("foreground", "background", "accent", "success", "primary", "error", "secondary")
    return _ink(*(getattr(theme, name) or app.theme_variables[name] for name in names))


@lru_cache(maxsize=8)
def _ink(*colours: str) -> Ink:
    text, paper, go, removed, protected, error, user = map(Color.parse, colours)

    def pen(colour: Color, bold: bool | None = None) -> Style:
        return Style(color=colour.rich_color, bold=bold)

    return Ink(
        plain=pen(text),
        strong=pen(text, bold=True),
        muted=pen(text.blend(paper, 0.38)),
        faint=pen(text.blend(paper, 0.62)),
        go=pen(go),
        removed=pen(removed),
        protected=pen(protected),
        error=pen(error),
        user=pen(user),
        cursor=Style(bgcolor=paper.blend(protected, 0.2).rich_color),
        match=pen(go, bold=True) + Style(reverse=True),
    )
