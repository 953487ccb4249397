"""The base of the widgets that draw only their visible lines."""

from textual.scroll_view import ScrollView


class Scroller(ScrollView):
    ALLOW_SELECT = False

    def watch_show_vertical_scrollbar(self, shown: bool) -> None:
        """Textual moves a scrollbar only while it is shown, so one that appears after a scroll is stale."""
        if shown:
            self.vertical_scrollbar.position = self.scroll_y
