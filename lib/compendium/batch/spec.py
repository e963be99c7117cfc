"""Turn a spec, or NAME=VALUE settings, into the list of runs. Nothing is executed here."""

import ast
import itertools
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError

from compendium import pairs, paths, provenance
from compendium.parameters import check, check_conditions, declared

FORMAT = 1
KEYS = ("notebook", "parameters", "grid", "figures", "format")
FIGURES = ("png", "pdf", "svg", "none")
MAX_RUNS = 10_000
MAX_SPEC_BYTES = 200_000


class Plan(NamedTuple):
    """One run: its notebook, the values that the user gave, and every parameter's value."""

    notebook: str
    given: dict[str, Any]
    parameters: dict[str, Any]
    figures: str = "png"

    @property
    def name(self) -> str:
        """The run's folder. It depends on the values alone, so a grid can grow or be reordered."""
        digest = provenance.sha256([json.dumps(sorted(self.parameters.items()))])
        return f"{self.notebook[3:]}-{digest[:12]}"


def read_spec(path: Path) -> list[Plan]:
    """The runs of a YAML spec. Documents separated by `---` may name different notebooks."""
    if not path.is_file():
        raise ValueError(f"There is no spec {str(path)!r}; try studies/circle.yml.")
    if path.stat().st_size > MAX_SPEC_BYTES:
        raise ValueError(f"{path} is over {MAX_SPEC_BYTES:,} bytes; split it into several specs.")
    try:
        plans: list[Plan] = []
        for study in _load(path.read_bytes()):
            plans += _expand(study, path.resolve().parent, room=MAX_RUNS - len(plans))
        if not plans:
            raise ValueError("It is empty; begin with a line such as `notebook: normal_circle`.")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return list({plan.name: plan for plan in plans}.values())


def read_settings(notebook: str, settings: list[str]) -> list[Plan]:
    """The one run that settings such as `n=4` describe. Paths start from the current folder."""
    defaults = pairs.parameters(pairs.read_script(paths.find_script(notebook)))
    given = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals or name in given:
            raise ValueError(
                f"Give each parameter once, as NAME=VALUE, not {setting!r}. Put a value that has "
                "spaces in quotes."
            )
        is_text = isinstance(defaults.get(name), str) or name.endswith("_file")
        given[name] = text if is_text else _value(text)
    return _expand({"notebook": notebook, "parameters": given}, Path.cwd(), room=1)


def _value(text: str) -> Any:
    """A value as a notebook would spell it, or as a spec would."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError):
        return next(iter(_load(text)), None)


def _load(source: str | bytes) -> list[Any]:
    # YAML 1.2, in which 1e-6 is a number, `no` is text, and a repeated key is an error.
    try:
        return [item for item in YAML(typ="safe", pure=True).load_all(source) if item is not None]
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            raise ValueError("It is not UTF-8 text; save it as UTF-8.") from None
        cause = getattr(error, "problem", "")
        raise ValueError(
            f"Line {mark.line + 1} is not valid YAML ({cause}). Indent with spaces, follow each "
            "colon with an ordinary space, name each key once, and quote text with punctuation."
        ) from None


def _expand(study: Any, folder: Path, room: int) -> list[Plan]:
    if not isinstance(study, dict):
        raise ValueError("A spec is lines of `key: value`, such as `notebook: normal_circle`.")
    for key in study:
        if key not in KEYS:
            raise ValueError(f"There is no key {key!r}. {paths.suggest(str(key), KEYS)}")
    if study.get("format", FORMAT) != FORMAT:
        raise ValueError(f"This release reads specs of format {FORMAT}; update confdist.")
    if study.get("notebook") is None:
        raise ValueError("It names no notebook; add a line such as `notebook: normal_circle`.")
    script = paths.find_script(str(study["notebook"]))
    for key in ("parameters", "grid"):
        if not isinstance(study.get(key), dict | None):
            raise ValueError(f"{key} must be indented lines of `name: value`.")
    fixed, grid = study.get("parameters") or {}, study.get("grid") or {}
    for name, values in grid.items():
        if name in fixed:
            raise ValueError(f"{name} is under both parameters and grid; keep one.")
        if not isinstance(values, list) or not values:
            raise ValueError(f"grid: {name} needs a list of values, such as [1, 2, 3].")
    if (size := math.prod(map(len, grid.values()))) > room:
        raise ValueError(
            f"The grid has {size:,} runs, and a batch takes {MAX_RUNS:,} in all; use fewer values "
            "or split it."
        )

    if (figures := str(study.get("figures", "png")).lower()) not in FIGURES:
        raise ValueError(f"figures must be one of {', '.join(FIGURES)}, not {study['figures']!r}.")

    parameters = declared(pairs.read_script(script))
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    axes = {**{name: [value] for name, value in fixed.items()}, **grid}
    for name, values in axes.items():
        axes[name] = [check(name, value, defaults, folder) for value in values]
        if len(set(map(repr, axes[name]))) < len(values):
            raise ValueError(
                f"grid: {name} repeats a value. Commas separate values, so write 1000 and 0.5, "
                "not 1,000 and 0,5."
            )
    points = (dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values()))
    plans = [Plan(script.stem, given, {**defaults, **given}, figures) for given in points]
    for plan in plans:
        check_conditions(parameters, plan.parameters)
    return plans
