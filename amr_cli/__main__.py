"""The entry point of `amr`."""

import atexit
import gc
import os
import sys

INTERRUPTED = 130
GC_THRESHOLD = 20_000
"""With Python's 700, the records of a large index are scanned again and again as they load."""


def main() -> None:
    # pydantic would read the metadata of every installed package, to look for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        from amr_cli.support.signals import never_lose_ctrl_c
        from amr_cli.support.streams import take_over_streams

        never_lose_ctrl_c()
        take_over_streams()

        # Imports make objects that live to the end, and scanning those slows a short search.
        gc.disable()
        from amr_cli.commands.main import application, run

        application(sys.argv[1:])  # Only to import the command's modules now.
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)
        gc.enable()
        atexit.register(gc.freeze)
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
