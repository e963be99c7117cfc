"""Where things are in the working copy, and how files are hashed and replaced."""

import difflib
import hashlib
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

LIB = Path(__file__).resolve().parents[1]
# What `compendium new` copies. A wheel carries it inside this package; a clone is its own source.
CONTENTS = ("README.md", "jupytext.toml", "data", "docs", "figures", "notebooks", "studies")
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


def new_working_copy(folder: Path) -> None:
    """Copy the notebooks, with all that they read and link to, into an empty folder."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} is not an empty folder, so nothing was copied. Name a new one.")
    if any(folder.resolve().is_relative_to(TEMPLATE / name) for name in CONTENTS):
        raise ValueError(f"{folder} lies inside what is to be copied. Name a folder elsewhere.")
    for name in CONTENTS:
        source = TEMPLATE / name
        for file in source.rglob("*") if source.is_dir() else [source]:
            inside = file.relative_to(TEMPLATE)
            if file.is_file() and not any(part.startswith((".", "_")) for part in inside.parts):
                (folder / inside).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, folder / inside)  # without the mode, which may be read-only


def scripts() -> list[Path]:
    """The .py file of every notebook, in order."""
    return sorted(NOTEBOOKS.glob("[0-9][0-9]_*.py"))


def find_script(name: str) -> Path:
    """The .py file of the notebook called `name`, with or without its number."""
    known = {alias: path for path in scripts() for alias in (path.stem, path.stem[3:])}
    stem = Path(name).stem.lower()
    if not stem:
        raise ValueError(f"Name a notebook: {', '.join(path.stem[3:] for path in scripts())}.")
    if stem not in known:
        raise ValueError(f"There is no notebook {name!r}. {suggest(stem, known)}")
    return known[stem]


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


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def replace_file(path: Path, content: str | bytes | Iterable[str]) -> None:
    """Write `path` whole or not at all, from its content or from pieces of it."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            for piece in [content] if isinstance(content, str | bytes) else content:
                file.write(piece.encode() if isinstance(piece, str) else piece)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
