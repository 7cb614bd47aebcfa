"""The entry point of `amr`."""

import sys

INTERRUPTED = 130


def main() -> None:
    try:
        from amr_cli.support.streams import take_over_streams

        take_over_streams()

        from amr_cli.commands.main import run

        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
