"""What the risk is computed from. No feature names a domain, a tool or a model.

Users' profiles weigh features by name, so a released feature's values never change. A new or improved
one gets a new name, and `since` set to the next feature version. Older profiles do not weigh it.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray


class Kind(Enum):
    EVENT = auto()  # a count of things that happen at a step, which a person can go and look at
    AMOUNT = auto()  # a count of things that are too common to point at one by one
    SIZE = auto()  # a count that grows with any run, however well it goes. A fit caps it
    MEAN = auto()  # one of TRACER's signals, over the turns so far
    SETTING = auto()  # 1 for a sort of run that has its own base rate


@dataclass(frozen=True)
class Feature:
    name: str
    label: str
    kind: Kind
    unit: float = 1.0  # the raw value is divided by it
    prior: float = 0.4  # the weight before any data. Unless it is 0, a fit keeps it from turning negative
    since: int = 1  # the feature version that added it
    is_retired: bool = False  # only stored profiles weigh it

    @property
    def is_count(self) -> bool:
        return self.kind in (Kind.EVENT, Kind.AMOUNT, Kind.SIZE)

    def scale(self, raw: NDArray[np.float32]) -> NDArray[np.float64]:
        """Counts are taken in logarithms, so that the tenth error says less than the first."""
        values = raw.astype(np.float64)
        values /= self.unit
        return np.log1p(values, out=values) if self.is_count else values


FEATURES = (
    Feature("length", "a long run", Kind.SIZE, 10, prior=0.1),
    Feature("output", "much output", Kind.SIZE, 2000),
    Feature("second_thoughts", "second thoughts", Kind.AMOUNT, 40, prior=0.8),
    Feature("writes", "many writes", Kind.SIZE, 2, prior=0.1),
    Feature("parallel_calls", "calls made in batches", Kind.AMOUNT),
    Feature("unrepaired_errors", "unrepaired error", Kind.EVENT, prior=0.1),
    Feature("setbacks", "a tool's last call failed", Kind.EVENT, prior=0.8),
    Feature("futile_retries", "retry failed alike", Kind.EVENT),
    Feature("repeats", "repeated step", Kind.EVENT, 2),
    Feature("unsupported_arguments", "unsupported argument", Kind.EVENT),
    # The finding `false_success` is stricter, and has taken its place.
    Feature("false_claims", "false claim of success", Kind.EVENT, prior=1.2, is_retired=True),
    Feature("pushback", "user pushed back", Kind.EVENT, prior=0.1),
    Feature("gave_up", "handed off while stuck", Kind.EVENT, prior=1.2),
    Feature("early_handoff", "handed off with no write", Kind.EVENT, 0.25, prior=0),
    Feature("coding", "a coding run", Kind.SETTING, prior=0),
    Feature("tool_output", "much tool output", Kind.SIZE, 5000, since=2),
    Feature("harmful_findings", "a harmful finding", Kind.EVENT, prior=1.2, since=2),
    Feature("other_findings", "a finding", Kind.EVENT, prior=0.8, since=2),
    Feature("open_plan", "a plan not yet done", Kind.AMOUNT, prior=1.2, since=3),
    # These count only at the last step of a request, and only if the agent has stopped there.
    Feature("unfinished", "ended unfinished", Kind.EVENT, 0.25, prior=2.4, since=3),
    Feature("admitted_obstacle", "told of an obstacle", Kind.EVENT, prior=0.8, since=3),
    Feature("untested_change", "last change never run", Kind.EVENT, since=3),
    Feature("failed_last_run", "the last program failed", Kind.EVENT, prior=0.8, since=3),
    # These come last, in the order of SIGNAL_NAMES.
    Feature("surprisal", "surprisal", Kind.MEAN),
    Feature("repetition", "repetition", Kind.MEAN, 0.5, prior=0.1),
    Feature("agent_gap", "agent gap", Kind.MEAN, 0.5, prior=0),
    Feature("user_gap", "user gap", Kind.MEAN, 0.5, prior=0),
)
FINDING_FEATURES = frozenset({"harmful_findings", "other_findings", "unfinished"})
# The kinds that those features count. A later kind needs a new feature, or stored profiles' risks would move.
STANDING_KINDS = frozenset(
    {"blocked_source", "broken_tests", "call_as_text", "denied_permission", "destroyed_work",
     "duplicate_write", "failed_call", "failed_check", "false_success", "ignored_error", "loop",
     "malformed_patch", "miscopied_value", "refused_write", "repeated_error", "stand_in_data", "syntax_error",
     "unmade_lookup", "unmade_write", "unsourced_value", "weakened_test", "wrong_count", "wrong_sum"}
)  # fmt: skip
UNFINISHED_KINDS = frozenset(
    {"crashed", "empty_reply", "hit_limit", "missing_output", "provider_error", "timed_out",
     "unfinished_plan"}
)  # fmt: skip
FINDINGS_SINCE = 2  # the feature version from which the detectors run
REQUESTS_SINCE = 3  # the one from which each request of a session is measured afresh, and its end is judged
WITHDRAWN_FINDINGS = "withdrawn_findings"  # in contributions, the share of those that did not hold to the end
FEATURE_VERSION = max(feature.since for feature in FEATURES)  # what `safari fit` writes
