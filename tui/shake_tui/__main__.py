import sys

from shake_tui.cli import main

sys.exit(main())
