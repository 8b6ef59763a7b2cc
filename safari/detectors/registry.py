"""All detectors, safari's own and those of other packages, and the kinds that they declare."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache

from safari.detectors.access import Access
from safari.detectors.coding.destroyed_work import DestroyedWork
from safari.detectors.coding.overwrites import Overwrites
from safari.detectors.coding.patches import Patches
from safari.detectors.coding.success_claims import SuccessClaims
from safari.detectors.coding.tallies import Tallies
from safari.detectors.coding.unfinished import Unfinished
from safari.detectors.coding.weakened_tests import WeakenedTests
from safari.detectors.counts import Counts
from safari.detectors.delegations import Delegations
from safari.detectors.detector import Detector
from safari.detectors.endings import Endings
from safari.detectors.environment import BrokenTools
from safari.detectors.failures import Failures
from safari.detectors.figures import Figures
from safari.detectors.grounding import Grounding
from safari.detectors.identifiers import Identifiers
from safari.detectors.kind import FindingKind
from safari.detectors.loops import Loops
from safari.detectors.outcome import OUTCOME_KINDS
from safari.detectors.provider import EmptyReply, GarbledCalls
from safari.detectors.regressions import Regressions
from safari.detectors.writes import Writes
from safari.errors import UsageError
from safari.plugins import PluginError, load_plugins

# Where two detectors report one kind at one step, the earlier one's words are used.
OWN_DETECTORS: tuple[type[Detector], ...] = (
    Figures,
    Identifiers,
    Counts,
    Writes,
    Grounding,
    Failures,
    Regressions,
    Loops,
    Access,
    Endings,
    EmptyReply,
    GarbledCalls,
    BrokenTools,
    WeakenedTests,
    DestroyedWork,
    SuccessClaims,
    Patches,
    Overwrites,
    Tallies,
    Delegations,
    Unfinished,
)
OWN_KINDS: Mapping[str, FindingKind] = {
    kind.name: kind for kinds in (*(each.kinds for each in OWN_DETECTORS), OUTCOME_KINDS) for kind in kinds
}


@cache
def plugin_detectors() -> Mapping[str, type[Detector]]:
    """Those of the entry-point group `safari.detectors`, by the label that an error gives them."""
    plugins = load_plugins("safari.detectors")
    known = dict(OWN_KINDS)
    for label, detector in plugins.items():
        if not (isinstance(detector, type) and issubclass(detector, Detector)):
            raise PluginError(label, "is not a subclass of safari.detectors.Detector")
        kinds = detector.kinds if isinstance(detector.kinds, tuple | list) else ()
        if not kinds or not all(isinstance(kind, FindingKind) for kind in kinds):
            raise PluginError(label, "must set `kinds` to a tuple of FindingKind")
        for kind in kinds:
            if known.setdefault(kind.name, kind) != kind:
                raise PluginError(label, f"declares the kind {kind.name!r}, whose name is taken")
    return plugins


def all_kinds() -> Mapping[str, FindingKind]:
    added = {kind.name: kind for each in plugin_detectors().values() for kind in each.kinds}
    return {**OWN_KINDS, **added}


def known_kinds(names: Sequence[str]) -> frozenset[str]:
    """The kinds that `--ignore` names. A misspelt one would ignore nothing, so it is an error."""
    known = all_kinds()
    for name in names:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the kinds are {', '.join(sorted(known))}"
            raise UsageError(f"--ignore: no kind of finding is called {name!r}; {hint}")
    return frozenset(names)


def kinds_in_steps() -> Mapping[str, FindingKind]:
    """Those that a run's steps can show, with no outcome. Only they can be checked for."""
    return {name: kind for name, kind in all_kinds().items() if kind not in OUTCOME_KINDS}


def title_of(name: str) -> str:
    """A saved report may hold a kind whose plugin is not installed here."""
    kind = all_kinds().get(name)
    return kind.title if kind else name.replace("_", " ")
