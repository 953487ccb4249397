"""Open a coding agent's session, plan a shake, carry it out and read back. See docs/library.md.

`__init__.pyi` lists the exports. Each is imported when it is first used, since start-up is most of the time
that a command takes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
