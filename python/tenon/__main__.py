"""The `tenon` command, which also finds the plugins of installed packages."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from tenon._entry_points import plugin_folders


def main() -> NoReturn:
    """Becomes the program that lies in the package."""
    program = str(Path(__file__).parent / "bin" / "tenon")
    folders = [os.environ.get("TENON_PLUGIN_PATH", ""), *plugin_folders()]
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    path = ":".join(filter(None, folders))
    os.execve(program, [program, *sys.argv[1:]], {**os.environ, "TENON_PLUGIN_PATH": path})


if __name__ == "__main__":
    main()
