"""Installed hosts have this command line written into their settings, so it must not change."""

import argparse
import json
import sys
from pathlib import Path

from shake_core.hosts import HOSTS
from shake_core.store.home import Home


def main() -> None:
    parser = argparse.ArgumentParser(description="Started by a host, not by hand.")
    for name in ("config", "data", "cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("verb", choices=("plugin", "mcp", "ended", "await-exit"))
    parser.add_argument("rest", nargs="*")
    arguments = parser.parse_args()
    home = Home(arguments.config, arguments.data, arguments.cache)
    if arguments.verb == "plugin":
        from shake_core.serve.plugin import answer

        sys.stdout.write(json.dumps(answer(home, sys.stdin.buffer.read())))
    elif arguments.verb == "mcp":
        from shake_core.serve.mcp import serve

        serve(home, HOSTS[arguments.rest[0]], Path(arguments.rest[1]))
    else:
        from shake_core.serve import exit_hook

        if arguments.verb == "ended":
            exit_hook.session_ended(home, json.load(sys.stdin.buffer).get("transcript_path"))
        else:
            exit_hook.apply_after_exit(home, Path(arguments.rest[0]))


if __name__ == "__main__":
    main()
