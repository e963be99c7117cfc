"""A notebook's two files: the .py that is edited and the executed .ipynb built from it."""

import ast
import copy
import difflib
import functools
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

# The version of what a built notebook keeps under "compendium" in its metadata.
FORMAT = 2
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
# Metadata that a build derives, or that describes outputs which it replaces. So is jupytext's
# count of blank lines, whose keys begin with `lines_to_`.
DERIVED = ("tags", "execution", "papermill", "widgets")

Notebook = Any  # nbformat's NotebookNode, or the same as plain JSON


def skip_slow_import() -> None:
    """In our own processes: save the second that nbformat spends on a grammar of web addresses.

    It imports jsonschema, which uses this package if it is there. No notebook's check needs it.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def read_script(script: Path) -> Notebook:
    """The unexecuted notebook of a .py file."""
    return copy.deepcopy(_parse(script.read_text("utf-8-sig")))


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> Notebook:
    import jupytext

    notebook = jupytext.reads(text, fmt="py:percent")
    notebook.metadata = {"kernelspec": KERNEL}
    for cell in filter(_is_folded, notebook.cells):
        cell.metadata["jupyter"] = {"source_hidden": True}
    return notebook


def _is_folded(cell: Any) -> bool:
    return "hide-input" in cell["metadata"].get("tags", [])


def read_built(script: Path) -> Notebook | None:
    """The .ipynb beside a .py file, if there is one."""
    path = script.with_suffix(".ipynb")
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise ValueError(
            f"{path.name} is not valid JSON, perhaps after a merge. Mend it, or delete it to "
            f"rebuild it from {script.name}."
        ) from None


def stamp(notebook: Notebook | None) -> dict[str, Any]:
    """What the last build noted: the hash of its cells, its defaults, figures and provenance."""
    return notebook["metadata"].get("compendium", {}) if notebook else {}


def made(notebook: Notebook | None) -> dict[str, Any]:
    """The record of what made a built notebook. It is empty if there is none."""
    return stamp(notebook).get("provenance", {})


def cells_hash(notebook: Notebook) -> str:
    """A hash of all that an author writes: cell types, sources, tags and attachments."""
    cells = [
        (cell["cell_type"], source, cell["metadata"].get("tags", []), cell.get("attachments", {}))
        for cell in notebook["cells"]
        if (source := "".join(cell["source"]).strip())
    ]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def outputs(notebook: Notebook | None) -> list[dict[str, Any]]:
    """Each output's contents by MIME type, and its metadata, however a file splits their lines."""
    found = []
    for cell in notebook["cells"] if notebook else []:
        for output in cell.get("outputs", []):
            data = output.get("data", {"text/plain": output.get("text", output.get("evalue"))})
            joined = {kind: "".join(v) for kind, v in data.items() if not kind.endswith("json")}
            found.append({**data, **joined, "metadata": output.get("metadata", {})})
    return json.loads(json.dumps(found), parse_int=float)  # JupyterLab saves 1.0 as 1


def script_hash(script: Path) -> str:
    return cells_hash(read_script(script))


def check_no_edit_is_lost(script: Path) -> None:
    """Raise if the .ipynb holds edits that a build from the .py would erase."""
    built = read_built(script)
    if built and cells_hash(built) not in (stamp(built).get("cells"), script_hash(script)):
        raise ValueError(
            f"{script.stem}.ipynb holds edits that {script.name} lacks, so neither was touched. "
            f"Copy them into {script.name}, or drop them by deleting the .ipynb. "
            "docs/setup.md gives the commands."
        )


def keep_metadata(old: Notebook, new: Notebook) -> None:
    """Carry over what a reader added to the .ipynb alone, such as authors or slide types."""

    def added(metadata: dict[str, Any]) -> dict[str, Any]:
        derived = [*DERIVED, *(key for key in metadata if key.startswith("lines_to_"))]
        return {key: value for key, value in metadata.items() if key not in derived and value != {}}

    new["metadata"] = added(old["metadata"]) | new["metadata"]
    sources = ["".join(cell["source"]) for cell in new["cells"]]
    for place, cell in enumerate(old["cells"]):
        if _is_folded(cell):
            cell["metadata"].get("jupyter", {}).pop("source_hidden", None)
        if metadata := added(cell["metadata"]):
            # The cell may have been edited or moved since. Of equally like ones, take the nearest.
            source = "".join(cell["source"])
            likeness = [difflib.SequenceMatcher(None, source, other).ratio() for other in sources]
            like, _, heir = max((like, -abs(i - place), i) for i, like in enumerate(likeness))
            if like >= 0.5 or len(sources) >= len(old["cells"]):  # or else the cell was deleted
                new["cells"][heir]["metadata"] = metadata | new["cells"][heir]["metadata"]


def parameters_cell(notebook: Notebook) -> str:
    cells = [c for c in notebook["cells"] if "parameters" in c["metadata"].get("tags", [])]
    return "\n".join("".join(cell["source"]) for cell in cells)


def parameters(notebook: Notebook) -> dict[str, Any]:
    """The names and values in a notebook's parameters cell."""
    return assignments(parameters_cell(notebook))


def assignments(source: str) -> dict[str, Any]:
    """The names and values in lines such as `n = 10`. Any other line is refused."""
    values = {}
    try:
        lines: list[Any] = ast.parse(source).body
    except SyntaxError as error:
        raise ValueError(f"Correct the parameters cell: {error.msg} in {error.text!r}.") from None
    for line in lines:
        try:
            values[line.targets[0].id] = ast.literal_eval(line.value)
        except (AttributeError, ValueError):  # it assigns to no plain name, or assigns no literal
            raise ValueError(
                f"The parameters cell has `{ast.unparse(line)}`. Keep it to lines such as "
                "`n = 10`, and derive other values in a later cell."
            ) from None
    return values


def defaults(script: Path) -> dict[str, Any]:
    """The parameters of the last build. Trying other values in JupyterLab does not move them."""
    built = stamp(read_built(script))  # in format 1 they are JSON, and since then Python
    return ast.literal_eval(str(built["defaults"])) if built else parameters(read_script(script))
