"""``python -m benchmarks``: the command line, for every benchmark."""

import sys

from . import command
from .catalog import BENCHMARKS, GROUPS


def main(arguments: list[str]) -> int:
    return command.main(arguments, BENCHMARKS, GROUPS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
