"""pandas objects that display as a `Table`. Imported on first use, as pandas is slow to load."""

from typing import Any

import pandas as pd

from confdist.display.formatting import Table


class _Shown:
    """Shows its table for as long as it holds the numbers that the table was made from."""

    _table: Table
    _numbers: Any = None

    def showing(self: Any, table: Table) -> Any:
        """Display as `table`. Whatever is computed from this is an ordinary pandas object."""
        self._table, self._numbers = table, self.copy()
        return self

    @property
    def _unchanged(self) -> bool:
        return self._numbers is not None and bool(self._numbers.equals(self))

    def __repr__(self) -> str:
        return repr(self._table) if self._unchanged else super().__repr__()

    def _repr_html_(self: Any) -> str | None:
        return self._table._repr_html_() if self._unchanged else pd.DataFrame(self)._repr_html_()


class Summary(_Shown, pd.Series):
    """A pandas Series with a display of its own."""


class SummaryFrame(_Shown, pd.DataFrame):
    """A pandas DataFrame with a display of its own."""
