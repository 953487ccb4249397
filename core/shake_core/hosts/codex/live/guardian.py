"""Run as a script beside a process that has an errand, to start its recovery if that process dies or hangs.

Its arguments are that process, the seconds that it may take (0 for no limit) and the recovering command. The
process writes a byte to the guardian's standard input when it is done.
"""

import os
import select
import signal
import sys

if __name__ == "__main__":
    owner, seconds, *recovery = sys.argv[1:]
    if not select.select([sys.stdin], [], [], float(seconds) or None)[0] and os.getppid() == int(owner):
        os.kill(int(owner), signal.SIGKILL)
    if not sys.stdin.buffer.read(1):
        os.execv(recovery[0], recovery)
