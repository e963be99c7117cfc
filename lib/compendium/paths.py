"""Where things are in the working copy, and how files are replaced."""

import difflib
import re
import uuid
from collections.abc import Iterable
from pathlib import Path

LIB = Path(__file__).resolve().parents[1]
# What `compendium new` copies. A wheel carries it inside this package; a clone is its own source.
PACKAGED = LIB / "compendium" / "template"
TEMPLATE = PACKAGED if PACKAGED.is_dir() else LIB.parent


def _is_working_copy(folder: Path) -> bool:
    return (folder / "notebooks").is_dir() and (folder / "data" / "published.csv").is_file()


# Outside a working copy, a notebook can still read the template's data.
ROOT = next(filter(_is_working_copy, (Path.cwd(), *Path.cwd().parents)), TEMPLATE)
NOTEBOOKS = ROOT / "notebooks"
FIGURES = ROOT / "figures"
PUBLISHED = ROOT / "data" / "published.csv"
LEDGER = ROOT / "data" / "ledger.csv"
LEDGER_PAGE = ROOT / "docs" / "ledger.md"

# Names the folder that takes a run's figures and results, in a build or a batch.
OUTPUT_VARIABLE = "COMPENDIUM_OUTPUT"
# Set while a notebook is built, when its parameters are the defaults by definition.
BUILD_VARIABLE = "COMPENDIUM_BUILD"
# In a batch: the format of the figures, and the words that identify the run in their metadata.
FIGURES_VARIABLE, IDENTITY_VARIABLE = "COMPENDIUM_FIGURES", "COMPENDIUM_RUN"


def library() -> dict[str, Path]:
    """The folder of each of the library's packages."""
    beside = LIB if (LIB / "confdist_toolkit").is_dir() else LIB.parent / "toolkit"  # as in a clone
    packages = {name: LIB / name for name in ("compendium", "confdist")}
    return packages | {"confdist_toolkit": beside / "confdist_toolkit"}


def scripts() -> list[Path]:
    """The .py file of every notebook, in order."""
    return sorted(NOTEBOOKS.glob("[0-9][0-9]_*.py"))


def is_notebook(path: Path) -> bool:
    """Whether this is one of a notebook's two files."""
    return path.parent == NOTEBOOKS and bool(re.fullmatch(r"\d\d_.*\.(py|ipynb)", path.name))


def unnumbered(name: str) -> str:
    """A notebook's name without its number, which may change."""
    return re.sub(r"^\d\d_", "", Path(name).stem).lower()


def script_named(name: str) -> Path | None:
    """The .py file of the notebook called `name`, whatever number either has."""
    same = [path for path in scripts() if unnumbered(path.name) == unnumbered(name)]
    return max(same, key=lambda path: path.stem == Path(name).stem, default=None)


def find_script(name: str) -> Path:
    """As `script_named`, but a name that no notebook has is refused."""
    known = [unnumbered(path.name) for path in scripts()]
    if not name:
        raise ValueError(f"Name a notebook: {', '.join(known)}.")
    if script := script_named(name):
        return script
    raise ValueError(f"There is no notebook {name!r}. {suggest(unnumbered(name), known)}")


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`.

    >>> suggest("psihat", ["n", "psi_hat"])
    "The nearest valid name is 'psi_hat'."
    """
    nearest = difflib.get_close_matches(name.lower(), list(valid), n=1, cutoff=0)
    return f"The nearest valid name is {nearest[0]!r}." if nearest else "It takes none."


def resolve(file: str | Path, start: Path | None = None) -> Path:
    """A file's full path: from `start`, or else beside the notebooks, or else from the root."""
    folders = [NOTEBOOKS, ROOT] if start is None else [start, NOTEBOOKS, ROOT]
    places = [(folder / Path(file).expanduser()).resolve() for folder in folders]
    return next(filter(Path.is_file, places), places[-1])


def portable(path: Path) -> str:
    """The inverse of `resolve`: a name that holds in any copy, for a file inside this one."""
    name = path.relative_to(ROOT).as_posix() if path.is_relative_to(ROOT) else str(path)
    return name if resolve(name) == path else str(path)


def replace_file(path: Path, content: str | bytes | Iterable[str]) -> None:
    """Write `path` whole or not at all, from its content or from pieces of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            for piece in [content] if isinstance(content, str | bytes) else content:
                file.write(piece.encode() if isinstance(piece, str) else piece)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
