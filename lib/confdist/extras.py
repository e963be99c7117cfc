"""The one place where the library reaches the toolkit, to offer a name that is defined there."""

from typing import Any


def from_toolkit(module: str, name: str) -> Any:
    """Import a name from the toolkit when it is first needed.

    Parameters
    ----------
    module : str
        Where in `confdist_toolkit` it is, such as ``"glm.glm_fit"``, or ``""`` for the top.
    name : str
        What it is called there. The error for a missing toolkit shows this name.

    Returns
    -------
    object
    """
    place = f"confdist_toolkit.{module}".rstrip(".")
    try:
        return getattr(__import__(place, fromlist=[name]), name)  # from place import name
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("confdist_toolkit"):
            raise
        raise ModuleNotFoundError(
            f"`{name}` is part of the toolkit, which is missing. "
            "Restore the folder toolkit/, or install confdist again."
        ) from error
