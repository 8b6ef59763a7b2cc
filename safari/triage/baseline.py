"""A saved list of causes as the baseline of `investigate`."""

from collections.abc import Sequence
from dataclasses import replace

from safari.investigation.result import Investigation
from safari.llm.client import Client
from safari.llm.structured import Unusable
from safari.triage.cause_list import KnownCause
from safari.triage.grouping import match_fault


def against_known(result: Investigation, known: Sequence[KnownCause], client: Client) -> Investigation:
    """The result with `is_new` set by what the fault is, and not by its category and tool."""
    if result.status != "attributed":
        return result
    found = match_fault(result.faults[0], known, client, result.usage) if known else []
    if isinstance(found, Unusable):
        warning = f"the fault counts as new, as it could not be compared with the baseline. {found.problem}"
        return replace(result, is_new=True, warnings=(*result.warnings, warning))
    return replace(result, is_new=not found, known_cause=found[0].id if found else None)
