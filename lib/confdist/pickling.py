"""Let objects that hold a user's function, or one of SciPy's newer distributions, be pickled."""

import copyreg

import cloudpickle

from confdist._numerics.arrays import Array, Function


class Portable:
    """Pickles its attributes by `cloudpickle`, since plain `pickle` refuses a lambda.

    None of them may lead back to the object itself.
    """

    def __getstate__(self) -> bytes:
        allow_pickling()
        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))


class PortableFunction(Portable):
    def __init__(self, function: Function) -> None:
        self._function = function

    def __call__(self, x: Array) -> Array:
        return self._function(x)


def allow_pickling() -> None:
    """SciPy unpickles a `Normal` by calling it with no arguments, which makes it standard."""
    from scipy import stats  # Slow to import.

    copyreg.pickle(stats.Normal, lambda normal: (object.__new__, (type(normal),), vars(normal)))
