"""One end of the path of constrained estimates: where to try next, and when to stop."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.linalg import unit
from confdist.likelihood.failures import NEGLIGIBLE
from confdist.likelihood.interest import Interest, Ratio

# Nodes begin 0.6 standard errors apart. Later ones lie at these multiples of the last stride.
_FIRST_STRIDE = 0.6
_EVEN = np.arange(1.0, 7.0)
_GROWING = np.cumsum(1.5 ** np.arange(1, 5))
_MAX_SWEEP = 0.25
_MAX_RETRIES = 12
_FAR = 1e12
#: So many standard errors out, an r that has stopped rising will not rise again.
REMOTE = 1e4
#: A second hill is looked for within so many standard errors.
SIGHT = 60


class Arc(NamedTuple):
    """ψ = centre + width · tan(angle). In that angle, a ratio's r is close to a sine wave."""

    centre: float
    width: float

    @classmethod
    def of(cls, interest: Interest, information: Array, estimate: float) -> Arc | None:
        """Fieller's centre and width, from the covariance of numerator and denominator."""
        if not isinstance(interest, Ratio) or interest.bottom is None:
            return None
        top, bottom = interest.top[:-1], interest.bottom[:-1]
        covariance = np.linalg.pinv(information, hermitian=True)
        variance = float(bottom @ covariance @ bottom)
        centre = float(top @ covariance @ bottom) / variance
        rest = top - centre * bottom
        width = math.sqrt(abs(rest @ covariance @ rest) / variance)
        # A reciprocal has no width of its own.
        genuine = width > 1e-7 * (abs(centre) + abs(interest.top[-1]) / math.sqrt(variance))
        return cls(centre, width if genuine else abs(estimate - centre))

    def angle(self, psi: float) -> float:
        return math.atan((psi - self.centre) / self.width)

    def rate(self, psi: float) -> float:
        return self.width / (self.width**2 + (psi - self.centre) ** 2)


@dataclass
class Front:
    """The outermost node on one side. It sets out from `origin`, by a `stride` of one `scale`."""

    interest: Interest
    sign: int
    origin: float
    scale: float
    r: float
    theta: Array
    stride: Array
    arc: Arc | None
    #: Whether the estimate is regular. If not, r can jump, and a lost fit leaves the limit open.
    regular: bool
    #: A change in r that is too small to tell from rounding.
    noise: float
    #: "level": r has stopped changing. "bound": ψ can go no further. "failed": no convergence.
    end: Literal["level", "bound", "failed"] | None = None
    failures: int = 0

    def __post_init__(self) -> None:
        self.psi, self.stride = self.origin, self.sign * _FIRST_STRIDE * self.stride
        self._sweep = _FIRST_STRIDE * self.scale * self.arc.rate(self.psi) if self.arc else 0.0
        self._multiples, self._retries = _EVEN, 0

    @property
    def bound(self) -> float:
        return self.interest.support[self.sign > 0]

    @property
    def matters(self) -> bool:
        """Whether what lies beyond could change an answer, so that a failure there is an error."""
        clear = abs(self.bound - self.psi) > self.scale / 100
        near = abs(self.psi - self.origin) < REMOTE * self.scale
        return self.regular and abs(self.r) < NEGLIGIBLE and clear and near

    @property
    def within_sight(self) -> bool:
        """Whether to go on in search of a second hill."""
        far = abs(self.r) > 20 or abs(self.psi - self.origin) > SIGHT * self.scale
        return not (self.end or far)

    def propose(self) -> tuple[Array, Array]:
        """Further values of ψ, each with a θ at which the interest has that value."""
        for _ in range(30 if self.psi != self.bound else 0):
            psi, start = self._swing(self.arc) if self.arc else self._walk()
            if len(psi):
                return psi, start
            self._shorten()
            if not self.interest.flat:
                # ψ may only have peaked along this line, so aim where it changes fastest.
                steepest = unit(self.interest.gradient(self.theta[None])[0])
                self.stride = self.sign * np.linalg.norm(self.stride) * steepest
        self.end = "level" if self.arc else "bound"
        return np.empty(0), np.empty((0, len(self.theta)))

    def accept(self, psi: Array, r: Array, theta: Array) -> int:
        """Advance over the leading fits that converged, close enough together to show a turn."""
        before = np.append(self.r, r[:-1])
        leap = (np.abs(r - before) > 1 + np.abs(before)) & (np.abs(before) < 40) & np.isfinite(r)
        count = _leading(~np.isnan(r) & ~(leap & self.regular & (self._retries < _MAX_RETRIES)))
        if not count:
            self._shorten()
            self._retries += 1
            self.failures += bool(np.isnan(r[0]))
            if self.failures > (2 if abs(self.r) > 40 else _MAX_RETRIES):
                self.end = "failed"
            return 0

        remote = np.abs(psi - self.origin) > REMOTE * self.scale
        count = min(count, 1 + _leading(~(remote & (np.abs(r - before) < self.noise))))
        last = count - 1
        from_psi, from_theta = (psi[last - 1], theta[last - 1]) if last else (self.psi, self.theta)
        self.psi, self.r, self.theta = float(psi[last]), float(r[last]), theta[last]
        self.stride, self._multiples = self.theta - from_theta, _GROWING
        if self.arc:
            self._sweep = abs(self.arc.angle(self.psi) - self.arc.angle(from_psi))
        self._check_end(abs(self.psi - from_psi), abs(self.r - before[last]))
        return count

    def _check_end(self, move: float, rise: float) -> None:
        distance = abs(self.psi - self.origin)
        remote = distance > REMOTE * self.scale and move > distance / 10
        if (remote and rise < self.noise) or (rise < 1e-7 and move < 1e-8 * self.scale):
            self.end = "failed" if self.failures > _MAX_RETRIES / 2 and not remote else "level"
        elif distance > _FAR * self.scale and not self.interest.linear:
            self.end = "level"
        elif abs(self.r) > _FAR:
            self.end = "bound"

    def _shorten(self) -> None:
        self.stride, self._sweep = self.stride / 4, min(self._sweep, _MAX_SWEEP) / 4

    def _walk(self) -> tuple[Array, Array]:
        """Points along the line of the last stride in θ, as long as ψ keeps its direction."""
        interest, sign = self.interest, self.sign
        start = self.theta + self._multiples[:, None] * self.stride
        psi = interest.value(start)
        onwards = sign * (psi - np.append(self.psi, psi[:-1])) > 0
        if not interest.flat:
            onwards &= sign * (interest.value(start + self.stride / 4) - psi) > 0
        count = _leading(onwards & (sign * (self.bound - psi) > 0))
        if interest.truncated and count < len(psi) and onwards[count]:
            psi[count] = self.bound
            start[count] = interest.project(start, psi, self.stride[None])[count]
            count += 1
        return psi[:count], start[:count]

    def _swing(self, arc: Arc) -> tuple[Array, Array]:
        """The level sets of a ratio are planes about one axis. Turn them by further angles."""
        most = _MAX_SWEEP * _EVEN[: len(self._multiples)]
        angles = arc.angle(self.psi) + self.sign * np.minimum(self._multiples * self._sweep, most)
        psi = arc.centre + arc.width * np.tan(angles[np.abs(angles) < np.pi / 2])
        psi = psi[psi != self.psi]
        return psi, self.interest.nearest(self.theta[None], psi)


def _leading(flags: Mask) -> int:
    return len(flags) if flags.all() else int(flags.argmin())
