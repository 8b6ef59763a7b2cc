"""An import path of release 0.1, kept for the programs that use it. The ranker is in `safari.ranking`."""

from safari.ranking.ranking import examine, rank

__all__ = ["examine", "rank"]
