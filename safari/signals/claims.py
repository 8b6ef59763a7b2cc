"""What tests report, and what agents say about their own work."""

import re

from safari.text.excerpts import Span, line_at

_TESTS_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|errors? in)\b|^FAILED\b|^FAIL\b|^--- FAIL|test result: FAILED"
    r"|\b(?:failed|failures)[\"']: ?[1-9]"
    r"|(?<!expected )\b(?:Failures|failures)[:=] ?[1-9]|^(?:E +)?AssertionError",
    re.MULTILINE,
)
_TESTS_PASSED = re.compile(
    r"\b[1-9]\d* (?:passed|passing)\b|^OK(?: \(|$)|^ok\s+\S+\s+\(?[\dc]"
    r"|^PASS\b|test result: ok|All tests passed",
    re.MULTILINE,
)
# Each match of these two holds one of its hints, which are far quicker to look for.
_OUTCOMES = (
    (False, _TESTS_FAILED, ("failed", "failing", "ailures", "FAIL", "error in", "errors in", "AssertionE")),
    (True, _TESTS_PASSED, ("passed", "passing", "OK", "ok", "PASS")),
)
_SUCCESS = re.compile(
    r"\b(?:(?:tests?|checks|suite|build|everything) (?:(?:are|is|now|all|still) ){0,3}"
    r"(?:pass(?:es|ed|ing)?|green)"
    r"|(?:has|have) been (?:successfully \w+|fixed|resolved|completed"
    r"|processed|updated|applied|sent|cancell?ed)"
    r"|(?:is|are) (?:now )?(?:fixed|resolved|complete|done)"
    r"|(?:i|i've|i have) (?:successfully \w+|fixed|resolved)"
    r"|(?:was|were) successful(?:ly)?|(?:completed|applied|updated|processed) successfully"
    r"|ran clean(?:ly)?|went through|succeeded"
    r"|(?:fix|it|everything) (?:now )?works|works (?:now|as expected|correctly)|all (?:done|set|green))\b"
)
# That pattern is slow, so it is tried only around these.
_SUCCESS_HINT = re.compile(
    "pass|green| been |fixed|resolved|complete|done|succe|works|all set|ran clean|went thr"
)
_NOT_YET = re.compile(
    r"\b(?:not|no|if|whether|once|until|when|ensure|sure|verify|check|should|will|so that)\b|n't"
)


def outcome_of_tests(text: str, start: int, end: int) -> tuple[bool, Span] | None:
    """Whether the test run in `text[start:end]` passed, and the line that says so."""
    offset = max(start, end - 600)
    tail = text[offset:end]
    for passed, pattern, hints in _OUTCOMES:
        if not any(hint in tail for hint in hints):
            continue
        if found := [match.start() for match in pattern.finditer(tail)]:
            low, high = line_at(text, offset + found[-1])
            return passed, (max(low, start), min(high, end))
    return None


def _lowered(prose: str) -> str:
    """The opening of a message in lower case, with its offsets kept."""
    return prose[:1200].replace("İ", "i").replace("’", "'").lower()


def success_claim(prose: str) -> Span | None:
    """Where the speaker says that the work succeeded, as a fact and not as a hope."""
    lowered = _lowered(prose)
    for hint in _SUCCESS_HINT.finditer(lowered):
        if not (match := _SUCCESS.search(lowered, max(0, hint.start() - 40), hint.end() + 50)):
            continue
        before = lowered[max(0, match.start() - 50) : match.start()]
        if not _NOT_YET.search(before, max(before.rfind(". "), before.rfind("\n"), 0)):
            return match.span()
    return None
