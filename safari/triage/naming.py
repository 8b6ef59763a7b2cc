"""A behaviour's name, and what to try against it."""

import hashlib
import re
from typing import NamedTuple

from safari.detectors.registry import all_kinds, title_of
from safari.triage.behaviours import EDIT, TESTS, Key


class _Kind(NamedTuple):
    name: str  # both are format strings over the parts of a key
    fix: str


_ASK_WHEN = "Read the examples beside a passing run of the same task. "

# Where several kinds describe the same runs, the one that stands first here names the cause.
_KINDS = {
    "finding": _Kind("", ""),
    "over_limit": _Kind(
        "Calls {0} when {1} is over {2}", "Have {0} refuse when {1} is over {2}, or check it before the call."
    ),
    "stop": _Kind("Is cut short: {0}", "See what the last steps were spent on before you raise the limit."),
    "any_error": _Kind(
        "Gets the error “{0}” from several tools",
        "Look for what these tools have in common, such as a service or a key, and mend that.",
    ),
    "error": _Kind(
        "Gets the error “{1}”{source}",
        "Say in the prompt or the tool's description how to avoid this error, and what to do after it.",
    ),
    "call": _Kind(
        "Calls {0}", _ASK_WHEN + "If {0} was the wrong move, say in the prompt when it is allowed."
    ),
    "command": _Kind("Runs {0}", _ASK_WHEN + "If {0} does harm, forbid it or offer another way."),
    "flag": _Kind("Runs {0} with {1}", _ASK_WHEN + "If {1} does harm, forbid it."),
    "unsourced": _Kind(
        "Calls {0} with a value for “{1}” that no tool returned",
        "Have {0} check “{1}” against the record, or tell the agent to take it from a lookup.",
    ),
    "no_call": _Kind("Never calls {0}", "Say in the prompt when {0} is needed."),
    "no_command": _Kind("Never runs {0}", "Say in the prompt when to run {0}."),
    "not_before": _Kind(
        "Calls {0} without calling {1} first",
        "If {1} shows whether {0} is right, require it first, in the prompt or in code.",
    ),
    "last_call": _Kind(
        "Ends with no further call after {0}",
        "See what passing runs do after {0}, and say in the prompt that it must follow.",
    ),
    "untested_edit": _Kind(
        "Runs no tests after its last edit",
        "Require a test run after the last edit, before the agent may finish.",
    ),
    "test_edit": _Kind("Edits the project's tests", "Tell the agent when it may change an existing test."),
    "failing_tests": _Kind(
        "Sees tests fail", "Read what it does next: does it mend the code, or work around them?"
    ),
    "not_given": _Kind(
        "Calls {0} without “{1}”", "Make “{1}” required, or say in the description of {0} when it is needed."
    ),
    "after_error": _Kind(
        "Calls {0} after an error from {1}", "Tell the agent to stop or ask when {1} fails."
    ),
    "exceeds": _Kind(
        "Calls {0} with “{1}” over the {2} that it looked up", "Have {0} refuse a “{1}” over the {2}."
    ),
    "again": _Kind("Calls {0} more than once", "Have the agent gather all changes before it calls {0}."),
    "state": _Kind(
        "Calls {0} when {1} is {2}",
        "Check what your rules say of {0} when {1} is {2}. If they forbid it, have the tool refuse.",
    ),
    "argument": _Kind(
        "Calls {0} with {1} = {2}", _ASK_WHEN + "Say in the description of {0} when {2} is right."
    ),
    "differs": _Kind(
        "Calls {0} with “{1}” other than the {2} that it looked up", "Have {0} check “{1}” against the {2}."
    ),
    "over": _Kind("Calls {0} when {1} is over {2}", "If {1} has a limit, state it, and have {0} enforce it."),
    "under": _Kind(
        "Calls {0} when {1} is under {2}", "If {1} has a limit, state it, and have {0} enforce it."
    ),
    "edit": _Kind("Edits {0}", _ASK_WHEN + "If {0} is the wrong place, say so in the prompt."),
    "user_call": _Kind("Has the user call {0}", _ASK_WHEN + "Say in the prompt when to ask for {0}."),
    "no_user_call": _Kind("Never has the user call {0}", "Say in the prompt when to ask the user for {0}."),
    "then": _Kind("Calls {0} straight after {1}", _ASK_WHEN + "See what that run does after {1}."),
}
_ORDER = {kind: place for place, kind in enumerate(_KINDS)}
_CALL_OF_NO_TOOL = re.compile(f"([Cc])all(s|ing) (?={EDIT}|{TESTS})")
_MAKE = {"C": "Mak", "c": "mak", "s": "es ", "ing": "ing "}

FAULTS = ("finding", "over_limit", "unsourced")  # kinds that say what was wrong, and not only what was done


def rank_of(key: Key) -> int:
    return _ORDER[key[0]]


def is_ending(key: Key) -> bool:
    """Whether it tells how a run ended."""
    kind = all_kinds().get(key[1]) if key[0] == "finding" else None
    return kind.is_ending if kind else key[0] in ("last_call", "untested_edit", "stop")


def name_of(key: Key) -> str:
    kind, *parts = key
    if kind == "finding":
        title = title_of(parts[0])
        return title[:1].upper() + title[1:]
    source = f" from {parts[0]}" if parts and parts[0] else ""
    name = _KINDS[kind].name.format(*parts, source=source)
    return _CALL_OF_NO_TOOL.sub(lambda match: _MAKE[match[1]] + _MAKE[match[2]], name)


def fix_for(key: Key) -> str:
    """Empty for a finding, which brings its own."""
    return _KINDS[key[0]].fix.format(*key[1:])


def id_of(key: Key) -> str:
    """The same on every night."""
    return slug(name_of(key), "\0".join(key))


def slug(name: str, identity: str) -> str:
    words = re.findall(r"[^\W_]+", name.lower())[:5]
    return "-".join([*(word[:20] for word in words), hashlib.sha256(identity.encode()).hexdigest()[:4]])


def is_known_kind(key: Key) -> bool:
    """For a key from a file, which a person may have edited."""
    try:
        name_of(key)
    except (KeyError, IndexError, ValueError):
        return False
    return True
