"""The command palette."""

from textual.binding import Binding
from textual.command import CommandPalette


class Palette(CommandPalette):
    # Textual's own paging raises KeyError while no command is listed.
    BINDINGS = [
        Binding("pagedown", "command_list('last')", show=False),
        Binding("pageup", "command_list('first')", show=False),
    ]
