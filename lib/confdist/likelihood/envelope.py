"""The monotone part of a path's scores: where they rise, and where they turn for good."""

import numpy as np

from confdist._numerics.arrays import Array, Rows
from confdist.likelihood.failures import NEGLIGIBLE, BreakdownError
from confdist.likelihood.front import Front
from confdist.likelihood.path import Path


class Envelope:
    """Nodes `psi` with scores `z` that never fall. A turn that matters is added to `notes`."""

    psi: Array
    z: Array

    def __init__(self, path: Path, method: str, notes: list[str]) -> None:
        self.path, self.method, self.notes = path, method, notes
        # Beside a supremum at infinity, r is the root of a small difference with an error in it.
        self.noise = 10 * path.profile.model.noise if path.profile.regular[0] else 0.02
        #: The place and height of the final turn, by the sign of its side.
        self.turns: dict[int, tuple[float, float]] = {}
        self._inside = self._rising_point()
        self.update()

    @property
    def r_turns(self) -> bool:
        return bool((np.diff(self.path.r) > self.noise).any())

    def cover(self, targets: Array, kind: str) -> None:
        """Extend the path until a node to spare lies beyond every target, or it cannot go on."""
        wanted = targets.min(), targets.max()
        while True:
            nodes = self.psi if kind == "psi" else self.z
            short = wanted[0] < nodes[1], wanted[1] > nodes[-2]
            fronts = [
                front
                for front, is_short in zip(self.path.fronts, short, strict=True)
                if is_short and not front.end and front.sign not in self.turns
            ]
            if not fronts:
                return
            self.path.extend(fronts)
            self.update()

    def _rising_point(self) -> float:
        """A value of ψ, as near the estimate as may be, at which the score is rising."""
        path = self.path
        while True:
            if np.isnan(path.z).any():
                raise BreakdownError(f"{self.method} does not exist near the estimate.")
            rises = path.z[1:] - path.z[:-1] >= -self.noise
            middles = (path.psi[1:] + path.psi[:-1]) / 2
            centre = np.searchsorted(path.psi, path.origin).clip(1, len(middles)) - 1
            if rises.any():
                rising = np.flatnonzero(rises)
                return float(middles[rising[np.abs(rising - centre).argmin()]])
            if not (fronts := [front for front in path.fronts if not front.end]):
                raise BreakdownError(f"{self.method} breaks down: it nowhere rises.")
            path.extend(fronts)

    def update(self) -> None:
        """Keep the nodes up to the final turn on each side, and level any dips before it."""
        for front in self.path.fronts:
            if front.sign not in self.turns and (node := self._final_turn(front)) is not None:
                self._locate_turn(front.sign, node)
        psi, z = self.path.psi, self.path.z
        for sign, (where, height) in self.turns.items():
            kept = sign * (where - psi) > 0
            place = len(psi[kept]) if sign > 0 else 0
            psi, z = np.insert(psi[kept], place, where), np.insert(z[kept], place, height)
        inner = psi.searchsorted(self._inside)
        left = np.minimum.accumulate(z[inner::-1])[::-1]
        self.psi, self.z = psi, np.maximum.accumulate(np.append(left[:-1], z[inner:]))

    def _final_turn(self, front: Front) -> int | None:
        """The node after which the score falls for good, if there is one.

        A turn of the correction is final. If r turns too, the likelihood has a second hill, and
        beyond that the score may climb past its old height.
        """
        path, sign = self.path, front.sign
        while (np.diff(path.z) < -self.noise).any():
            nodes = self._outwards(sign)
            height, size = sign * path.z[nodes], -sign * path.r[nodes]
            below = height < np.maximum.accumulate(height) - self.noise
            if not below.any():
                break
            first = int(below.argmax())
            if (
                path.interest.is_ratio
                or not (np.diff(size[max(first - 2, 0) : first + 2]) < 0).any()
            ):
                return int(nodes[height[:first].argmax()])
            if not below[-1]:
                break
            if not front.within_sight:
                return int(nodes[height.argmax()])
            path.extend([front])
        return None

    def _outwards(self, sign: int) -> Rows:
        return np.flatnonzero(sign * (self.path.psi - self._inside) > 0)[::sign]

    def _locate_turn(self, sign: int, node: int) -> None:
        """Close in on the extreme of the score beside a node."""
        path = self.path
        low, high = path.psi[node - 1], path.psi[node + 1]
        where, height = path.psi[node], path.z[node]
        for _ in range(5 if abs(height) < NEGLIGIBLE else 0):
            grid = np.linspace(low, high, 14)
            scores = path.scores(grid[1:-1])
            best = int((sign * scores).argmax())
            if sign * (scores[best] - height) > 0:
                where, height = grid[best + 1], scores[best]
            width = grid[1] - grid[0]
            low, high = max(low, where - width), min(high, where + width)
        self.turns[sign] = float(where), float(height)
        if abs(height) < 4:
            side = "above" if sign > 0 else "below"
            self.notes.append(f"{self.method} turns at {where:.4g}, so H is flat {side} that.")
