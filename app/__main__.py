"""The `matchlift` command, and `python -m matchlift`."""

import gc
import sys


def main() -> int:
    """Run the command line in a process of its own."""
    # Imports and commands make millions of lasting objects, which the collector would keep going
    # through, and once more at exit.
    gc.set_threshold(100_000)
    from matchlift import cli

    code = cli.main()
    gc.freeze()
    return code


if __name__ == "__main__":
    sys.exit(main())
