"""A passage of the log that backs what safari says."""

from dataclasses import dataclass

from safari.results import Count


@dataclass(frozen=True)
class Evidence:
    """A passage of a step's masked text: `text[start:end] == quote`."""

    step: Count
    quote: str
    start: Count  # in Unicode code points
    end: Count
