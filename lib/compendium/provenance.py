"""The record of what made a result, which builds and batches share.

A record holds hashes of the `code` (the notebook's cells, and each local module and library file
that was used) and of the `inputs` (each data file that was read), and the `packages`' versions.
"""

import functools
import hashlib
import json
import os
import platform
import re
import site
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from compendium import pairs, paths

PACKAGES = ("formulaic", "ipykernel", "matplotlib", "numpy", "pandas", "papermill", "scipy")
# The audit event by which `Run.input` announces a file, which may lie outside the working copy.
INPUT_EVENT = "compendium.input"
_STANDARD_LIBRARY = os.path.dirname(os.__file__)

Record = dict[str, Any]


def sha256(pieces: Iterable[str | bytes]) -> str:
    """The hash of some text or bytes, given in pieces."""
    found = hashlib.sha256()
    for piece in pieces:
        found.update(piece.encode() if isinstance(piece, str) else piece)
    return found.hexdigest()


def digest(value: Any) -> str:
    """One hash for anything that JSON can hold."""
    return sha256([json.dumps(value, sort_keys=True)])


def file_hash(path: Path, exact: bool = False) -> str | None:
    """A file's hash, or None if there is none. In text, CR LF counts as LF unless `exact`."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if exact or b"\0" in file.peek()[:4000]:
            return hashlib.file_digest(file, "sha256").hexdigest()
        pieces = iter(lambda: file.read(2**20) + file.readline(), b"")
        return sha256(piece.replace(b"\r\n", b"\n") for piece in pieces)


class FileLog:
    """In a kernel: the hash of each file that matters, taken when it is first imported or read."""

    def __init__(self) -> None:
        self._hashes: dict[str, str | None] = {}
        self._descriptor: int | None = None
        # A working copy may lie inside Python's own folder, as /usr/src/paper does in /usr.
        folders = [p for p in (sys.prefix, sys.base_prefix) if not paths.ROOT.is_relative_to(p)]
        folders += [_STANDARD_LIBRARY, site.getusersitepackages(), *site.getsitepackages()]
        self._installed = tuple(os.path.join(folder, "") for folder in folders)
        self._library = tuple(os.path.join(path, "") for path in paths.library().values())
        for module in list(sys.modules.values()):
            self._note_code(getattr(module, "__file__", None) or "")
        sys.addaudithook(self._hear)

    def write_to(self, file: str) -> None:
        """Append to `file` from now on, so that even a run that crashes leaves its log."""
        self._descriptor = os.open(file, os.O_WRONLY | os.O_CREAT)
        os.write(self._descriptor, f"{json.dumps(self._hashes)}\n".encode())

    def is_outdated(self) -> bool:
        return any(file_hash(Path(file)) != known for file, known in list(self._hashes.items()))

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "exec":
            self._note_code(getattr(details[0], "co_filename", ""))
        elif event == INPUT_EVENT:
            self._note(details[0])
        elif event == "open" and not isinstance(details[0], int):
            file = os.path.abspath(os.fsdecode(details[0]))
            is_inside = file.startswith((f"{paths.ROOT}{os.sep}", *self._library))
            if is_inside and self._is_ours(file) and "__pycache__" not in file:
                self._note(file, written=bool(details[2] & (os.O_WRONLY | os.O_RDWR)))

    def _is_ours(self, file: str) -> bool:
        """Other installed packages are known by their versions alone."""
        return file.startswith(self._library) or not file.startswith(self._installed)

    def _note_code(self, file: str) -> None:
        if file.endswith(".py") and self._is_ours(file) and os.path.isfile(file):
            self._note(os.path.abspath(file))

    def _note(self, file: str, written: bool = False) -> None:
        """A file that the run writes is no input, and gets no hash."""
        if written or file not in self._hashes:
            self._hashes[file] = None  # first, since hashing the file opens it
            self._hashes[file] = None if written else file_hash(Path(file))
            if self._descriptor is not None:
                os.write(self._descriptor, f"{json.dumps({file: self._hashes[file]})}\n".encode())


def record(source: pairs.Notebook, log: Path) -> Record:
    """The record of a run of the notebook `source`, from the log that its kernel wrote."""
    hashes = {k: v for line in log.read_text().splitlines() for k, v in json.loads(line).items()}
    groups: Record = {"inputs": {}, "modules": {}, "library": {}}
    folders = paths.library().values()
    for file, known in hashes.items():
        path = Path(file)
        if known and not paths.is_notebook(path):  # `start` reads the notebook's own two files
            inside = next((one for one in folders if file.startswith(f"{one}{os.sep}")), None)
            group = "library" if inside else "modules" if path.suffix == ".py" else "inputs"
            name = path.relative_to(inside.parent).as_posix() if inside else paths.portable(path)
            groups[group][name] = known
    inputs, modules, library = (dict(sorted(group.items())) for group in groups.values())
    text = "\n".join(cell.source for cell in source.cells if cell.cell_type == "code")
    imported = set(re.findall(r"(?m)^\s*(?:import|from) (\w+)", text))
    # Looking up the package that gives a module is slow, so the usual ones are not looked up.
    unusual = imported - {*PACKAGES, *paths.library(), *sys.stdlib_module_names}
    packages = [*PACKAGES, *(package for name in unusual for package in _providers().get(name, []))]
    code = {"notebook": pairs.cells_hash(source), "modules": modules, "library": library}
    versions = {name: version(name) for name in ["python", *sorted(packages)]}
    return {"code": code, "inputs": inputs, "packages": versions}


_providers = functools.cache(metadata.packages_distributions)


@functools.cache
def version(package: str) -> str:
    try:
        return platform.python_version() if package == "python" else metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


class Files:
    """The working copy as it is now. Each file is hashed once, when it is first asked about."""

    def __init__(self) -> None:
        self._now = functools.cache(_look_up)

    def changes(self, notebook: str, made: Record) -> list[str]:
        """A phrase for each file that is no longer as it was when the record `made` was."""
        code = made.get("code", {})
        if not isinstance(code.get("library"), dict):
            return ["an earlier release made it"]
        then = made | code | {"notebook": {notebook: code["notebook"]}}
        return self._compare(then, "notebook", "inputs", "modules", "library")

    def staleness(self, notebook: str, built: pairs.Notebook | None) -> list[str]:
        """A phrase for each way in which a notebook's stored results are not what a build left."""
        made, name = pairs.made(built), f"notebooks/{notebook}.ipynb"
        if not made:
            return [f"{name} {'has no record of what made it' if built else 'is missing'}"]
        found = self.changes(notebook, made)
        if pairs.cells_hash(built) != made["code"]["notebook"]:
            found.append(f"the cells of {name} have changed")
        if digest(pairs.outputs(built)) != made["outputs"]:
            found.append(f"the outputs in {name} have changed")
        return found + self._compare(made, "figures")

    def _compare(self, then: Record, *groups: str) -> list[str]:
        """A phrase for each file in these groups of a record whose hash is now another."""
        files = [(self._now(g, name), known) for g in groups for name, known in then[g].items()]
        changed = [(name, now) for (now, name), known in files if now != known]
        return [f"{name} {'has changed' if now else 'is missing'}" for name, now in changed]


def _look_up(group: str, name: str) -> tuple[str | None, str]:
    """The present hash of a file in a record's group, and the name by which a reader knows it."""
    if group == "notebook":
        script = paths.script_named(name)
        return pairs.script_hash(script) if script else None, f"notebooks/{name}.py"
    if group == "figures":
        return file_hash(paths.FIGURES / name), f"figures/{name}"
    package, _, rest = name.partition("/")
    is_library = group == "library"
    path = paths.library().get(package, paths.LIB) / rest if is_library else paths.resolve(name)
    return file_hash(path), paths.portable(path)
