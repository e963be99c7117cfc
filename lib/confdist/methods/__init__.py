"""The one table of methods, which `confidence`, `posterior`, `summary` and `coverage` all read."""

from confdist.methods.asymptotic import ROOT, RSTAR, WALD
from confdist.methods.default import DEFAULT, EXACT
from confdist.methods.posterior import FLAT, MATCHING
from confdist.methods.record import Method, Options
from confdist.methods.simulated import SIMULATED

__all__ = ["METHODS", "Method", "Options"]

METHODS = {
    method.name: method for method in (DEFAULT, WALD, ROOT, RSTAR, EXACT, SIMULATED, FLAT, MATCHING)
}
