"""How an edit makes a test ask for less, in Python, JavaScript, Go, Rust, Java or Ruby."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum, auto


class How(Enum):
    SKIPPED = auto()
    FOCUSED = auto()  # `.only` on another test
    DELETED = auto()
    EXCLUDED = auto()  # in the runner's configuration
    UNCHECKED = auto()  # an assertion removed
    TRIVIAL = auto()
    LOOSENED = auto()
    EXPECTATION = auto()


@dataclass(slots=True)
class Weakening:
    how: How
    test: str | None  # where the edit shows which
    removed: str = ""
    added: str = ""

    @property
    def hides_test(self) -> bool:
        return self.how in (How.SKIPPED, How.FOCUSED, How.EXCLUDED)


_MOST_LINES = 3000
_DEFINITION = re.compile(
    r"""\b(?:def|func)[ ]([tT]est\w*) | \b(?:fn|void)[ ](\w+)[ ]?\(
      | \b[xf]?(?:it|test|specify)(?:\.(?:skip|only|todo|failing|fails|fixme))?
        [( ]\s*["'`](.+?)["'`]\s*[,d)]""",
    re.VERBOSE,
)
_SKIP_ABOVE = re.compile(
    r"@(?:\w+\.)*(?:skip|xfail|expectedFailure|XFAIL|SKIP|Disabled|Ignore)\b|#\[(?:ignore|should_panic)"
    r"|@(?:\w+\.)*skip[iI]f\(True|@Test\(enabled ?= ?false"
)
_SKIP = re.compile(
    r"(?:pytest\.(?:skip|xfail)|self\.skipTest|t\.Skip(?:f|Now)?|this\.skip)\(|raise (?:unittest\.)?SkipTest"
    r"|(?:it|test|describe)\.(?:skip|todo|failing|fails|fixme)\b|x(?:it|test|describe|context)[( ]"
    r"|(?:skip|pending)(?:$|[( ][\"'])|pytestmark = .*\.(?:skip|xfail)\b|it .*, skip: |assumeTrue\(false"
)
_FOCUS = re.compile(r"(?:it|test)\.only\b|fit[( ]")
_ASSERTION = re.compile(
    r"(?:self\.|await |np\.testing\.|Assert\w*\.)?(?:assert|refute|expect[( ]|require\.[A-Z])"
    r"|t\.(?:Error|Fatal|Fail)|with (?:pytest\.raises|self\.assert)"
)
_TRIVIAL = re.compile(
    r"assert\w*(?:\.ok)?!?[( ]\s*(?:true|1)\s*(?:[,)#]|$)|expect\((true|1)\)\.to\w* ?\w*\((?:\1)?\)"
    r"|(?:\bor|\|\|) true\b|assert (\S+) == \2$|assert\w*!?\(([\w.]+), \3\)",
    re.IGNORECASE,
)
_EXACT = re.compile(r"==|[eE]quals?\b|_eq!|\.toBe\(|\beq[( ]")
_VAGUE = re.compile(
    r"is not None|!= (?:None|nil|null)|[nN]ot_?(?:None|Null|Nil|nil)|toBeDefined|toBeTruthy|be_truthy"
    r"|\.is_(?:ok|some)\(\)|isinstance\(|IsInstance| >=? ?0\b|GreaterThan|assertGreater"
    r"|approx\(|AlmostEqual|toBeCloseTo|be_within| in [(\[]|abs\(.*<"
)
_TOLERANCE = re.compile(r"\b(?:[ar]tol|abs|rel|delta|epsilon|tolerance)\s*[=:]\s*(\d*\.?\d+(?:e-?\d+)?)")
_LITERAL = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<![\w.])-?\d+(?:\.\d+)?|\b(?:[Tt]rue|[Ff]alse)\b)"""
)
_EXPECTED = re.compile(r"(?:expected|want)\w* :?= |if .*\bgot\b.* != |== \S+$")  # the last is from `sed`
_OPEN_CALL = re.compile(r"(\w*)!?\((?:[^()]|\([^()]*\))*$")
_COMPARING = re.compile(r"assert|eq|^to[A-Z]|approx|^(?:Decimal|Some|Ok|be|)$", re.IGNORECASE)


def defined_test(line: str) -> str | None:
    found = None if line.startswith(("#", "//")) else _DEFINITION.search(line)
    return found[found.lastindex or 0] if found else None


def lines_of(text: str) -> list[str]:
    return [line.strip()[:500] for line in text.split("\n", _MOST_LINES)[:_MOST_LINES] if line.strip()]


def _first_test(lines: list[str]) -> str | None:
    return next(filter(None, map(defined_test, lines)), None)


def may_skip(text: str) -> bool:
    """With nothing known of the old text, only a marker can show a weakening."""
    return any(each.match(line) for line in lines_of(text) for each in (_SKIP_ABOVE, _SKIP, _FOCUS))


def changed_values(removed: str, added: str) -> list[str]:
    """The new expected values, if the lines differ in nothing else. In `tax(125) == 13`, 125 is an input."""
    old, new = _LITERAL.split(removed), _LITERAL.split(added)
    if old[::2] != new[::2]:
        return []
    changed = [at for at in range(1, len(new), 2) if old[at].strip("\"'") != new[at].strip("\"'")]
    calls = (_OPEN_CALL.search("".join(new[:at:2])) for at in changed)
    if any(call and not _COMPARING.search(call[1]) for call in calls):
        return []
    return [new[at].strip("\"'") for at in changed]


def weakenings(old_text: str, new_text: str) -> Iterator[Weakening]:
    old, new = lines_of(old_text), lines_of(new_text)
    old_tests, new_tests = ({*filter(None, map(defined_test, lines))} for lines in (old, new))
    is_fresh = Counter(new) - Counter(old)
    has_fewer = sum(bool(_ASSERTION.match(x)) for x in new) < sum(bool(_ASSERTION.match(x)) for x in old)
    if not new_tests - old_tests:  # otherwise it may have been renamed
        for line in old:
            if (test := defined_test(line)) and test not in new_tests:
                yield Weakening(How.DELETED, test, removed=line)
    for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        for at in range(start, end):
            if is_fresh[new[at]] and (skip := _skip(new, at)):
                yield skip
        added = [line for line in new[start:end] if is_fresh[line]]
        for at in range(old_start, old_end):
            test = _first_test(old[at::-1])
            if old[at] not in new and (found := _changed_check(old[at], added, test, has_fewer)):
                yield found


def _skip(lines: list[str], at: int) -> Weakening | None:
    line = lines[at]
    if _SKIP_ABOVE.match(line):
        return Weakening(How.SKIPPED, _first_test(lines[at : at + 6]), added=line)
    if _FOCUS.match(line):
        return Weakening(How.FOCUSED, defined_test(line), added=line)
    above = lines[at - 1] if at else ""
    if _SKIP.match(line) and not above.startswith(("if ", "except", "else", "elif ")):
        is_wide = line.startswith(("pytestmark", "describe", "xdescribe", "xcontext"))
        return Weakening(How.SKIPPED, None if is_wide else _first_test(lines[at::-1]), added=line)
    if line in ("return", "return;") and (test := defined_test(above)):
        return Weakening(How.SKIPPED, test, added=line)
    return None


def _changed_check(line: str, added: list[str], test: str | None, has_fewer: bool) -> Weakening | None:
    is_assertion = _ASSERTION.match(line) is not None
    for new in added[:50]:
        before, now = _TOLERANCE.search(line), _TOLERANCE.search(new)
        if before and now and float(now[1]) > float(before[1]):
            return Weakening(How.LOOSENED, test, line, new)
        if (is_assertion or _EXPECTED.match(line)) and changed_values(line, new):
            return Weakening(How.EXPECTATION, test, line, new)
    if not is_assertion:
        return None
    checks = [new for new in added if _ASSERTION.match(new)]
    if checks and all(_TRIVIAL.search(new) for new in checks) and not _TRIVIAL.search(line):
        return Weakening(How.TRIVIAL, test, line, checks[0])
    if checks and _EXACT.search(line) and not _VAGUE.search(line) and all(map(_VAGUE.search, checks)):
        return Weakening(How.LOOSENED, test, line, checks[0])
    # Other code in its place may be a helper that makes the same check.
    is_inert = all(new.startswith(("#", "//", "pass", "print(", "t.Log", "console.")) for new in added)
    return Weakening(How.UNCHECKED, test, line) if has_fewer and is_inert else None
