"""The command line: `python -m compendium --help`."""

import argparse
import sys

from compendium.build import build_all


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m compendium")
    build = parser.add_subparsers(required=True).add_parser("build")
    build.add_argument("names", nargs="*")
    build.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    try:
        return 0 if build_all(options.names, options.jobs) else 1
    except ValueError as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
