"""Let objects that hold a user's function, or one of SciPy's newer distributions, be pickled."""

import io
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle

from confdist._numerics.arrays import Array


class Portable:
    """Pickles its attributes by `cloudpickle`, since plain `pickle` refuses a lambda.

    None of them may lead back to the object itself.
    """

    def __getstate__(self) -> bytes:
        _Pickler(file := io.BytesIO()).dump(vars(self))
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))


class PortableFunction(Portable):
    def __init__(self, function: Callable[..., Array]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Array:
        return self._function(*arguments)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        """SciPy unpickles a `Normal` by calling it with no arguments, which makes it standard."""
        if type(obj) is getattr(sys.modules.get("scipy.stats"), "Normal", None):
            return object.__new__, (type(obj),), vars(obj)
        return super().reducer_override(obj)
