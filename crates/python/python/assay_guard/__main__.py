"""`python -m assay_guard` and `assay-mcp-server`, which hand over to the native `assay` of the same install."""

import os
import sys
from importlib.metadata import files
from typing import NoReturn


def main(*prefix: str) -> NoReturn:
    for file in files("assay-guard") or []:
        if file.name in ("assay", "assay.exe"):
            program = os.path.normpath(str(file.locate()))
            os.execv(program, [program, *prefix, *sys.argv[1:]])
    sys.exit("error: this install of assay-guard has no `assay` command. Install it again with pip")


def mcp_server() -> NoReturn:
    main("mcp-server")


if __name__ == "__main__":
    main()
