from shake_tui.cli import run

run()
