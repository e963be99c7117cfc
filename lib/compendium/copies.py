"""Make a working copy, and build its site."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from compendium import paths

# What every working copy gets. The wheel carries these and the next, as pyproject.toml says.
COMMON = (".gitignore", "LICENSE", "jupytext.toml", "requirements.txt")
SITE = ("docs/conf.py", "docs/_static")
# This compendium's own contents, and the small one that `--blank` gives in their place.
CONTENTS = ("CHANGELOG.md", "README.md", "data", "docs", "figures", "notebooks", "studies")
BLANK = paths.TEMPLATE / "docs" / "blank"
# A process belongs to the copy in which it starts, so work in another needs a new process.
COMMAND = (sys.executable, "-m", "compendium")


def new_working_copy(folder: Path, blank: bool = False) -> None:
    """Fill an empty folder with these notebooks, or with a compendium of one, ready built."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} is not an empty folder, so nothing was copied. Name a new one.")
    if any(folder.resolve().is_relative_to(paths.TEMPLATE / name) for name in CONTENTS):
        raise ValueError(f"{folder} lies inside what is to be copied. Name a folder elsewhere.")
    copy(paths.TEMPLATE, (*COMMON, *(SITE if blank else CONTENTS)), folder)
    if blank:
        copy(BLANK, (".",), folder)
        for step in ("build", "validate"):
            if subprocess.run([*COMMAND, step], cwd=folder, stdout=subprocess.DEVNULL).returncode:
                raise ValueError(f"The copy is made, but `compendium {step}` fails in {folder}.")


def copy(origin: Path, names: Iterable[str], folder: Path) -> None:
    """Copy the named files and folders, without what is hidden in them, and replace nothing."""
    for name in names:
        source, target = origin / name, folder / name
        if source.is_dir():
            inside = [path.name for path in source.glob("[!.]*") if path.name != "__pycache__"]
            target.mkdir(parents=True, exist_ok=True)
            copy(source, inside, target)
        elif source.is_file() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)  # without the mode, which may be read-only


def build_site(strict: bool = False) -> bool:
    """Write site/ from the README, docs/ and the executed notebooks."""
    if not all(map(find_spec, ("myst_nb", "sphinx_book_theme", "sphinx_copybutton"))):
        raise ValueError("The site needs Sphinx; install confdist with the extra `site`.")
    copy(paths.TEMPLATE, SITE, paths.ROOT)  # the first copies had no style sheet
    options = ["-q", "-E", "-c", "docs", "-d", "build/doctrees", *["--fail-on-warning"] * strict]
    done = subprocess.run([sys.executable, "-m", "sphinx", *options, ".", "site"], cwd=paths.ROOT)
    if done.returncode == 0:
        print(f"Open {paths.ROOT / 'site' / 'index.html'}")
    return done.returncode == 0
