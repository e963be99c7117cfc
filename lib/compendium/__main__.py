"""The command line: `compendium --help`. The Makefile only calls it."""

import argparse
import shlex
import sys
from pathlib import Path

from compendium import paths


def main(arguments: list[str] | None = None) -> int:
    """Returns 0 on success, 1 if a notebook or check failed, and 2 for a refused request."""
    options = _parser().parse_args(arguments)
    try:
        return 0 if _dispatch(options) else 1
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept; repeat the command to go on.", file=sys.stderr)
        return 130


def _dispatch(options: argparse.Namespace) -> bool:
    if options.command == "new":
        paths.new_working_copy(Path(options.folder).expanduser())
        print(f"The notebooks and data are in {options.folder}. Run the other commands there.")
        return True
    if paths.ROOT == paths.PACKAGED or not paths.scripts():
        raise ValueError(
            f"{Path.cwd()} is not in a working copy, which has notebooks/ and data/published.csv. "
            "Make one with `compendium new FOLDER`, and run this command inside it."
        )

    # Each command imports only what it needs, so that a mistake is refused at once.
    if options.command == "validate":
        from compendium.ledger import validate

        return validate()
    if options.command == "build":
        from compendium.build import build_all

        return build_all(options.notebooks, options.jobs)

    from compendium.batch.spec import read_settings, read_spec

    if options.command == "batch":
        plans, name = read_spec(Path(options.spec).expanduser()), Path(options.spec).stem
    else:
        plans = read_settings(options.notebook, [*options.settings, *_split(options.set)])
        name = plans[0].notebook[3:]

    from compendium.batch.driver import run_batch

    jobs = options.jobs if options.jobs is not None else 1 if options.scheduler else -1
    out = Path(options.out).expanduser() if options.out else Path("runs", name)
    return run_batch(plans, out, jobs, options.scheduler)


def _split(settings: str) -> list[str]:
    try:
        return shlex.split(settings)
    except ValueError:
        raise ValueError(f"SET has an unclosed quote or a stray backslash: {settings}") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="compendium")
    commands = parser.add_subparsers(dest="command", required=True)
    new = commands.add_parser("new", help="copy the notebooks and their data into a new folder")
    new.add_argument("folder")
    build = commands.add_parser("build", help="execute notebooks and rewrite their figures")
    build.add_argument("notebooks", nargs="*", help="with or without numbers; by default, all")
    build.add_argument("--jobs", type=int, default=2, help="notebooks at a time (default 2)")
    commands.add_parser("validate", help="write the ledger; fail on an unexpected verdict")
    batch = commands.add_parser("batch", help="run notebooks over the grid of a YAML spec")
    batch.add_argument("spec")
    run = commands.add_parser("run", help="run one notebook with some parameters changed")
    run.add_argument("notebook")
    run.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    run.add_argument("--set", default="", help="several NAME=VALUE in one argument")
    for command in (batch, run):
        command.add_argument("--out", help="the output folder (default runs/NAME)")
        command.add_argument("--jobs", type=int, help="runs at a time (default: one on each core)")
        command.add_argument("--scheduler", help="the address of a Dask scheduler")
    return parser


if __name__ == "__main__":
    sys.exit(main())
