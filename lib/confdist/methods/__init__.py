"""The one table of methods, which `confidence`, `posterior`, `summary` and `coverage` all read."""

from confdist.methods.default import DEFAULT
from confdist.methods.exact import EXACT
from confdist.methods.first_order import ROOT, WALD
from confdist.methods.posterior import FLAT, MATCHING
from confdist.methods.record import Method, Options
from confdist.methods.simulated import SIMULATED
from confdist.methods.third_order import RSTAR

__all__ = ["METHODS", "Method", "Options"]

METHODS = {
    method.name: method for method in (DEFAULT, WALD, ROOT, RSTAR, EXACT, SIMULATED, FLAT, MATCHING)
}
