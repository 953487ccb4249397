"""Key bindings that explain themselves. A page translates their words when it shows them."""

from textual.binding import Binding

from shake_core import tr_later


def key(keys: str, action: str, tooltip: str, footer: str = "") -> Binding:
    """The tooltip is its line in the help and the palette. With a `footer` word it is shown there too."""
    return Binding(keys, action, footer or tooltip, show=bool(footer), tooltip=tooltip)


HELP = key("question_mark", "help", tr_later("Show these keys"), tr_later("help"))
