"""An explicit-state model checker for the real runtime, and a model of it for SPIN."""

from procnet.check.checking import check, promela
from procnet.check.explore import Counterexample
from procnet.check.report import Report
from procnet.check.scenario import State

__all__ = ["Counterexample", "Report", "State", "check", "promela"]
