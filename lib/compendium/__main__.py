"""The command line: `compendium --help`. The Makefile only calls it."""

import argparse
import io
import shlex
import sys
from pathlib import Path

from compendium import copies, pairs, parameters, paths
from compendium.batch import spec


def main(arguments: list[str] | None = None) -> int:
    """Returns 0 on success, 1 if a notebook or check failed, and 2 for a refused request."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file on Windows may have no Greek letters
        sys.stdout.reconfigure(errors="backslashreplace")
    pairs.skip_slow_import()
    parser = _parser()
    options, rest = parser.parse_known_args(arguments)
    if options.command == "run":  # argparse leaves over a NAME=VALUE that follows an option
        options.settings = [*options.settings, *rest]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        if options.command != "new" and (paths.ROOT == paths.PACKAGED or not paths.scripts()):
            raise ValueError(
                f"{Path.cwd()} is not in a working copy, which has notebooks/ and "
                "data/published.csv. Make one with `compendium new FOLDER`, and work inside it."
            )
        return 0 if _perform(options) else 1
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept; repeat the command to go on.", file=sys.stderr)
        return 130


def _perform(options: argparse.Namespace) -> bool:
    """Each command imports only what it needs, so that a mistake is refused at once."""
    match options.command:
        case "new":
            copies.new_working_copy(options.folder, options.blank)
            print(f"The notebooks and data are in {options.folder}. Run the other commands there.")
        case "site":
            return copies.build_site(options.strict)
        case "build":
            from compendium.build import build_all

            return build_all(options.notebooks, options.jobs, options.stale)
        case "validate":
            from compendium.validation import validate, validate_batch, validate_rerun

            if options.rerun:
                page = options.out or paths.ROOT / "runs" / "validation.html"
                return validate_rerun(page, options.jobs)
            if options.out:
                raise ValueError("--out names the page that --rerun writes; give both, or neither.")
            return validate_batch(options.folder) if options.folder else validate()
        case "report":
            from compendium.batch.report import write_report

            print(f"Open {write_report(options.folder, options.other)}")
        case "batch":
            return _run(spec.read_spec(options.spec), options.spec.stem, options)
        case "run" if options.help:
            print(options.usage())
            if options.notebook:
                source = pairs.read_script(paths.find_script(options.notebook))
                print(f"parameters, with their defaults:\n{parameters.describe(source)}")
        case "run":
            plans = spec.read_settings(options.notebook, [*options.settings, *_split(options.set)])
            return _run(plans, plans[0].notebook[3:], options)
    return True


def _run(plans: list[spec.Plan], name: str, options: argparse.Namespace) -> bool:
    from compendium.batch.driver import run_batch

    plans = [plan._replace(figures=options.figures or plan.figures) for plan in plans]
    jobs = options.jobs if options.jobs is not None else 1 if options.scheduler else -1
    return run_batch(plans, options.out or Path("runs", name), jobs, options.scheduler)


def _split(settings: str) -> list[str]:
    """Split as a shell does, but keep each backslash, which a Windows path needs."""
    words = shlex.shlex(settings, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        return list(words)
    except ValueError:
        raise ValueError(f"SET has an unclosed quote: {settings}") from None


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="compendium")
    command = parser.add_subparsers(dest="command", required=True).add_parser

    new = command("new", help="copy the notebooks and their data into a new folder")
    new.add_argument("folder", type=_path)
    new.add_argument("--blank", action="store_true", help="start a compendium for another paper")

    build = command("build", help="execute notebooks and rewrite their figures")
    build.add_argument("notebooks", nargs="*", help="with or without numbers; by default, all")
    build.add_argument("--stale", action="store_true", help="only those that need it")

    validate = command("validate", help="check the stored results, and judge the published numbers")
    either = validate.add_mutually_exclusive_group()
    either.add_argument("folder", nargs="?", type=_path, help="judge this batch's runs, pooled")
    either.add_argument("--rerun", action="store_true", help="execute afresh, and compare")
    validate.add_argument("--out", type=_path, help="the rerun's page (runs/validation.html)")
    for each in (build, validate):
        each.add_argument("--jobs", type=int, default=2, help="notebooks at a time (default 2)")

    batch = command("batch", help="run notebooks over the grid of a YAML spec")
    batch.add_argument("spec", type=_path)
    run = command("run", help="run one notebook with some parameters changed", add_help=False)
    run.add_argument("notebook", nargs="?", default="")
    run.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    run.add_argument("-h", "--help", action="store_true", help="also lists a notebook's parameters")
    run.add_argument("--set", default="", help="several NAME=VALUE in one argument")
    run.set_defaults(usage=run.format_help)
    for each in (batch, run):
        each.add_argument("--out", type=_path, help="the output folder (default runs/NAME)")
        each.add_argument("--figures", choices=spec.FIGURES, help="their format (default png)")
        each.add_argument("--jobs", type=int, help="runs at a time (default: one on each core)")
        each.add_argument("--scheduler", help="the address of a Dask scheduler")

    report = command("report", help="plot a batch's results in FOLDER/report.html")
    report.add_argument("folder", type=_path)
    report.add_argument("other", nargs="?", type=_path, help="a batch to compare it with")

    site = command("site", help="write the static site in site/")
    site.add_argument("--strict", action="store_true", help="fail on a warning, as a broken link")
    return parser


if __name__ == "__main__":
    sys.exit(main())
