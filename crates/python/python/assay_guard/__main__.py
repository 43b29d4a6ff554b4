"""The `assay` command, as the wheel installs it."""

import signal
import sys

from . import _native


def main(*prefix: str) -> int:
    # Python's own handler would only run once the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main([*prefix, *sys.argv[1:]])


def mcp_server() -> int:
    return main("mcp-server")


if __name__ == "__main__":
    sys.exit(main())
