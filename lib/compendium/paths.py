"""Where things are in the checkout, and how files are hashed and replaced."""

import difflib
import hashlib
import uuid
from collections.abc import Iterable
from pathlib import Path

LIB = Path(__file__).resolve().parents[1]
ROOT = LIB.parent
NOTEBOOKS = ROOT / "notebooks"
FIGURES = ROOT / "figures"
PUBLISHED = ROOT / "data" / "published.csv"
LEDGER = ROOT / "data" / "ledger.csv"
LEDGER_PAGE = ROOT / "docs" / "ledger.md"

# Names the folder that takes a run's figures and results, in place of the checkout.
OUTPUT_VARIABLE = "COMPENDIUM_OUTPUT"
# Set while a notebook is built, when its parameters are the defaults by definition.
BUILD_VARIABLE = "COMPENDIUM_BUILD"


def scripts() -> list[Path]:
    """The .py file of every notebook, in order."""
    return sorted(NOTEBOOKS.glob("[0-9][0-9]_*.py"))


def find_script(name: str) -> Path:
    """The .py file of the notebook called `name`, with or without its number."""
    known = {alias: path for path in scripts() for alias in (path.stem, path.stem[3:])}
    if not known:
        raise ValueError(f"There are no notebooks in {NOTEBOOKS}; work in a clone of confdist.")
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


def resolve(file: str | Path) -> Path:
    """The full path of a file, taken from the project's root unless it is absolute."""
    return (ROOT / Path(file).expanduser()).resolve()


def portable(path: Path) -> str:
    """The inverse of `resolve`: a name that holds in any clone, for a file inside this one."""
    return path.relative_to(ROOT).as_posix() if path.is_relative_to(ROOT) else str(path)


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
