"""A progress bar for long calls, shown only to someone who is waiting for them."""

import sys
from uuid import uuid4

from tqdm import tqdm

# A call that ends sooner than this shows nothing.
DELAY_SECONDS = 1.0


def progress(total: int, unit: str, label: str | None = None) -> tqdm:
    """A bar with the time left. It is erased when its `with` block ends, by Ctrl-C or otherwise.

    It shows in a terminal and in a live notebook, but not in a pipe, or under papermill or nbval.

    Parameters
    ----------
    total, unit
        The number of steps, and what one is called.
    label
        Text to show before the bar.

    Returns
    -------
    tqdm
        The bar. Its `update` counts finished steps.

    Examples
    --------
    >>> with progress(3000, "replicate", "coverage") as bar:
    ...     for size in (1000, 2000):
    ...         _ = bar.update(size)
    """
    in_cell = {"file": _CellLine(), "position": 0, "ascii": False}
    place = in_cell if in_live_notebook() else {"disable": None}  # None: only in a terminal.
    return tqdm(total=total, unit=f" {unit}", desc=label, delay=DELAY_SECONDS, leave=False, **place)


def in_live_notebook() -> bool:
    """Whether a person is running this in a notebook. Only then does the client accept input."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = getattr(shell, "parent_header", {})
    return bool(request.get("content", {}).get("allow_stdin"))


class _CellLine:
    """A line under a cell, rewritten in place. A stream or a widget would be saved with it."""

    def __init__(self) -> None:
        self._id, self._shown = uuid4().hex, False

    def write(self, text: str) -> None:
        from IPython.display import display

        if text:
            line = {"text/plain": text.strip()}
            display(line, raw=True, display_id=self._id, update=self._shown)
            self._shown = True
