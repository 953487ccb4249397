"""The agent programs that shake knows. Each folder supplies only what is that host's own."""

from shake_core.hosts.claude_code import ClaudeCode
from shake_core.hosts.codex import Codex
from shake_core.hosts.dsh import Dsh
from shake_core.hosts.host import Host
from shake_core.hosts.pi import Pi

HOSTS: dict[str, Host] = {host.name: host for host in (Dsh(), ClaudeCode(), Codex(), Pi())}
