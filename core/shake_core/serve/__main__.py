"""Installed hosts have this command line written into their settings, so it can only be added to."""

import argparse
import json
import sys
from pathlib import Path

from shake_core.hosts import HOSTS
from shake_core.serve import exit_hook
from shake_core.serve.protocol import Core
from shake_core.store.home import Home
from shake_core.store.language import use_language


def main() -> None:
    parser = argparse.ArgumentParser(description="Started by a host, not by hand.")
    for name in ("config", "data", "cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("words", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    home = Home(arguments.config, arguments.data, arguments.cache)
    use_language(home.config_file)
    match arguments.words:
        case "live", host, folder:
            Core(home, HOSTS[host], Path(folder)).serve()
        case "host", host, folder, *rest:
            HOSTS[host].serve(Core(home, HOSTS[host], Path(folder)).answer, home, Path(folder), rest)
        case "mcp", host, folder:
            from shake_core.serve.mcp import serve

            serve(home, HOSTS[host], Path(folder))
        case "await-exit", log, *folder:
            exit_hook.apply_after_exit(home, Path(log), Path(folder[0]) if folder else None)
        case ("ended",):
            exit_hook.session_ended(home, json.load(sys.stdin.buffer).get("transcript_path"), None)
        case ("plugin",):
            from shake_core.serve.first_protocol import answer

            sys.stdout.write(json.dumps(answer(home, sys.stdin.buffer.read())))
        case _:
            parser.error("unknown verb, or wrong arguments for it")


if __name__ == "__main__":
    main()
