"""The record of what made a result, which builds and batches share.

A record holds hashes of the `code` (the notebook's cells, and each local module and library file
that was imported) and of the `inputs` (each data file that was read), and the `packages`' versions.
"""

import functools
import hashlib
import json
import os
import platform
import re
import site
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from compendium import pairs, paths

PACKAGES = ("formulaic", "ipykernel", "matplotlib", "numpy", "pandas", "papermill", "scipy")
# The audit event by which `Run.input` announces a file, which may lie outside the working copy.
INPUT_EVENT = "compendium.input"
_STANDARD_LIBRARY = os.path.dirname(os.__file__)

Record = dict[str, Any]


def file_hash(path: Path) -> str | None:
    """The SHA-256 hash of a file, or None if there is none. In text, CR LF counts as LF."""
    if not path.is_file():
        return None
    digest = hashlib.sha256()
    with path.open("rb") as file:
        is_text = b"\0" not in file.peek()[:4000]
        while piece := file.read(2**20):
            digest.update((piece + file.readline()).replace(b"\r\n", b"\n") if is_text else piece)
    return digest.hexdigest()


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
            is_ours = file.startswith(f"{paths.ROOT}{os.sep}") and "__pycache__" not in file
            if is_ours and not file.startswith(self._installed):
                self._note(file, written=bool(details[2] & (os.O_WRONLY | os.O_RDWR)))

    def _note_code(self, file: str) -> None:
        is_local = not file.startswith(self._installed) and os.path.isfile(file)
        if file.endswith(".py") and (is_local or file.startswith(self._library)):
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
    hashes: dict[str, str | None] = {}
    for line in log.read_text().splitlines():
        hashes |= json.loads(line)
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
    imported = re.findall(r"(?m)^\s*(?:import|from) (\w+)", text)
    return {
        "code": {"notebook": pairs.cells_hash(source), "modules": modules, "library": library},
        "inputs": inputs,
        "packages": versions([*PACKAGES, *_distributions(imported)]),
    }


def _distributions(modules: list[str]) -> list[str]:
    """The installed packages that give these modules. Looking them up is slow, so few are."""
    others = set(modules) - {*PACKAGES, *paths.library(), *sys.stdlib_module_names}
    return [package for name in others for package in _providers().get(name, [])]


_providers = functools.cache(metadata.packages_distributions)


def versions(packages: Iterable[str]) -> dict[str, str]:
    return {name: _version(name) for name in ["python", *sorted(packages)]}


@functools.cache
def _version(package: str) -> str:
    try:
        return platform.python_version() if package == "python" else metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


class Files:
    """The working copy as it is now. Each file is hashed once, when it is first asked about."""

    def __init__(self, ignored: Iterable[Path] = ()) -> None:
        self._ignored = set(ignored)
        self._hash = functools.cache(file_hash)
        self._cells = functools.cache(_script_hash)
        self._compare = functools.cache(self._difference)

    def changes(self, notebook: str, made: Mapping[str, Any]) -> list[str]:
        """A phrase for each file that is no longer as it was when the record `made` was."""
        code = made.get("code", {})
        if not isinstance(code.get("library"), dict):
            return ["an earlier release made it"]
        found = [_change(f"notebooks/{notebook}.py", code["notebook"], self._cells(notebook))]
        for group in ("inputs", "modules", "library"):
            found += [self._compare(group, *file) for file in {**made, **code}[group].items()]
        return [phrase for phrase in found if phrase]

    def staleness(self, script: Path) -> list[str]:
        """A phrase for each way in which a notebook's stored results are not what a build left."""
        built, name = pairs.read_built(script), f"notebooks/{script.stem}.ipynb"
        made = pairs.stamp(built).get("provenance")
        if made is None:
            return [f"{name} {'has no record of what made it' if built else 'is missing'}"]
        found = self.changes(script.stem, made)
        if pairs.cells_hash(built) != made["code"]["notebook"]:
            found.append(f"the cells of {name} have changed")
        if digest(pairs.outputs(built)) != made["outputs"]:
            found.append(f"the outputs in {name} have changed")
        for figure, known in made["figures"].items():
            found.append(_change(f"figures/{figure}", known, file_hash(paths.FIGURES / figure)))
        return [phrase for phrase in found if phrase]

    def _difference(self, group: str, name: str, known: str) -> str:
        package, _, rest = name.partition("/")
        is_library = group == "library"
        path = paths.library().get(package, paths.LIB) / rest if is_library else paths.resolve(name)
        now = known if path in self._ignored else self._hash(path)
        return _change(paths.portable(path), known, now)


def _script_hash(notebook: str) -> str | None:
    script = paths.script_named(notebook)
    return pairs.script_hash(script) if script else None


def _change(name: str, known: str, now: str | None) -> str:
    """What has become of a file that had the hash `known`. It is empty if nothing has."""
    return "" if now == known else f"{name} {'has changed' if now else 'is missing'}"


def digest(value: Any) -> str:
    """One hash for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
