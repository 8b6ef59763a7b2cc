"""The offline ranker: it names suspects with no language model."""

from safari.investigation.ranker.ranking import examine, rank

__all__ = ["examine", "rank"]
