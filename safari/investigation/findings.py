"""An import path of release 0.1, kept for the programs that use it. Import these names from `safari`."""

from safari.ranking.faults import Category, Fault, Ranking, RuledOut
from safari.toolbox.evidence import Evidence

__all__ = ["Category", "Evidence", "Fault", "Ranking", "RuledOut"]
