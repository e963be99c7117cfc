"""Every public name has a numpydoc docstring. Their examples run as doctests.

Ruff's rules ask for no section that is absent, and cannot tell which names are public.
"""

import inspect
import re
from functools import cached_property
from pathlib import Path

import pytest

import confdist as cd

BIBLIOGRAPHY = (Path(__file__).parents[1] / "docs" / "bibliography.md").read_text("utf-8")


def offered(module):
    """The functions and classes that a module offers, by name."""
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    names = [name for name in getattr(module, "__all__", own) if not name.startswith("_")]
    return {name: getattr(module, name) for name in names if callable(getattr(module, name))}


def public():
    """Each public function, class, method and property, with the class that defines it, if any."""
    found = {}
    for prefix, module in {"": cd, "regions.": cd.regions, "robustness.": cd.robustness}.items():
        for name, thing in offered(module).items():
            found[prefix + name] = thing, None
            for owner in getattr(thing, "__mro__", ()):
                for key, member in vars(owner).items():
                    member = getattr(member, "__func__", member)
                    if owner.__module__.startswith("confdist") and is_public(key, member):
                        found[f"{owner.__name__}.{key}"] = member, owner
    return found


def is_public(name, member):
    is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
    return is_code and not name.startswith("_")


def sections(thing):
    """A docstring's parts by heading. The summary's heading is the empty string."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def faults(thing, owner=None):
    """What a docstring lacks."""
    parts, found = sections(thing), []
    if not parts[""].strip():
        found.append("a summary")
    # A class's example serves for the methods and properties that it shows.
    name = getattr(getattr(thing, "fget", getattr(thing, "func", thing)), "__name__", "")
    shown = owner and re.search(rf"(\.|def ){name}\b", sections(owner).get("Examples", ""))
    if ">>>" not in parts.get("Examples", "") and not shown:
        found.append("Examples")
    for author, year in re.findall(r"^(\w+)[^(\n]*\((\d{4})\)", parts.get("References", ""), re.M):
        if not re.search(rf"{author}[^(]*\({year}\)", BIBLIOGRAPHY):
            found.append(f"{author} ({year}) in the bibliography")
    if not callable(thing):
        return found
    signature, is_class = inspect.signature(thing), inspect.isclass(thing)
    if not is_class and signature.return_annotation not in (None, "None"):
        found += [] if {"Returns", "Yields"} & set(parts) else ["Returns"]
    # The class of a result, which users do not call, describes its attributes instead.
    if not (is_class and "Attributes" in parts and "Parameters" not in parts):
        lines = re.findall(r"^(\S[^:\n]*)", parts.get("Parameters", ""), re.MULTILINE)
        listed = set(re.findall(r"\w+", " ".join(lines)))
        if wrong := listed ^ (set(signature.parameters) - {"self", "cls"}):
            found.append(f"Parameters that match its signature in {sorted(wrong)}")
    return found


PUBLIC = public()


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    assert not (lacks := faults(*PUBLIC[name])), f"{name} needs {', '.join(lacks)}"


def test_each_kind_of_gap_is_found():
    def halve(number, digits):
        """
        Parameters
        ----------
        number, places
            Numbers.

        References
        ----------
        Reid, N. (1908).
        """

    assert faults(halve) == [
        "a summary",
        "Examples",
        "Reid (1908) in the bibliography",
        "Returns",
        "Parameters that match its signature in ['digits', 'places']",
    ]
    assert {"glm", "Fit.confidence", "regions.wald", "robustness.error_bound"} <= set(PUBLIC)
