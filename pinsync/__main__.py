"""pinsync as a process."""

import gc
import sys

from pinsync.cli.main import main


def run() -> None:
    code = main()
    # Spares the collections at shutdown, which are a tenth of `check`'s time.
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    run()
