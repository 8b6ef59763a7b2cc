"""What a grader printed: whether any test ran, and if none did, whose doing that was.

A grader may be any script, so silence proves nothing. It counts as broken only if its output ends on an error
that the agent's work does not explain.
"""

import re
from pathlib import PurePath
from typing import NamedTuple

from safari.text.excerpts import Span, line_at
from safari.trajectory import Run

_TAIL = 20_000  # characters in which the last error is sought
_MOST_LINES_AFTER = 15  # a grader that prints more than this after an error has got past it
_LINE = 400  # characters to either side of a match
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

_TEST_RAN = re.compile(
    r"""\b[1-9]\d*\ (?:tests?\ )?(?:passed|failed|passing|failing)\b(?!\ to)         # pytest, jest, cargo
    | \b(?:Ran|Executed)\ +[1-9]\d*\ (?:tests?|of)\b | \bTests\ run:\ [1-9]            # unittest, JUnit
    | \b[1-9]\d*\ (?:examples?|specs?|runs|tests?),\ \d+\ (?:failures?|assertions)     # RSpec, minitest
    | ^\ *(?:PASSED|FAILED|ERROR)\ +\S{1,300}::\w | \S\ (?:PASSED|FAILED)\ *(?:\[\ *\d+%\]|\r?$)
    | \ \.\.\.\ (?:ok|FAIL)
    | ^\S{1,300}\.py\ [.FEsx]+(?:\ |\r?$) | ^\ *---\ (?:PASS|FAIL): | ^\ *(?:not\ )?ok\ \d+\b  # Go, TAP
    | \[\ FAIL\ [1-9] | (?<!failed\]\n)^\ *\[?(?:PASS|FAIL)\]?(?::|\r?$) | ^\ *[✓✔✗✘✕]\ """,
    re.MULTILINE | re.VERBOSE,
)
_TESTS_BEGAN = re.compile(r"collected [1-9]|^running [1-9]\d* tests?|^=== RUN|>>>>> Start Test", re.MULTILINE)

# Why a grader stops. The group's name is the kind of cause, and its text is what was missing.
_STOP = re.compile(
    r"""(?<![\w.+/-])(?P<command>[\w.+/-]{1,200}):\ (?:command\ )?not\ found\ *\r?$
    | command\ not\ found:\ (?P<command_2>[\w.+/-]+) | Failed\ to\ spawn:\ `(?P<command_3>[^`\n]+)`
    | (?:No\ module\ named|Cannot\ find\ (?:module|package)|no\ package\ called)\ ['"‘]?(?P<module>[\w./@-]+)
    | (?:No\ such\ file\ or\ directory|file\ or\ directory\ not\ found):\ ['"]?(?P<file>[^\s'"]+)
    | can't\ open\ file\ '(?P<file_2>[^'\n]+)
    | (?<![\w.+/-])(?P<file_3>[\w.+/-]{1,200})['’]?:
        \ (?:No\ such\ file|Permission\ denied|cannot\ exec|bad\ interp)
    | (?<![\w.+-])(?P<library>[\w.+-]{1,80}):\ cannot\ open\ shared\ object.*
    | (?P<setup>Could\ not\ resolve\ (?:host|proxy|')
        | Temporary\ failure\ (?:in\ name\ resolution|resolving) | Network\ is\ unreachable
        | Failed\ to\ connect\ to\ (?!localhost|127\.|0\.0\.0\.0|::1)[\w-]+\.
        | [Ff]ailed\ to\ (?:download|fetch)\b | fatal:\ unable\ to\ access\ 'https
        | ^E:\ (?:Unable\ to|Could\ not|Sub-process|dpkg|Package|The\ repository|Release\ file|Unmet)
        | No\ matching\ distribution | No\ solution\ found\ when | error:\ externally-managed
        | npm\ (?:ERR!|error)\ (?:network|code\ E(?:NOTFOUND|AI_AGAIN|TIMEDOUT|CONNRESET|\d+))
        | Could\ not\ (?:transfer\ artifact|install\ packages) | dial\ tcp:?\ lookup | CondaHTTPError
        | No\ space\ left\ on\ device | Cannot\ connect\ to\ the\ Docker | Error\ response\ from\ daemon
        | cannot\ open\ display | Missing\ X\ server | Failed\ to\ launch\ (?:the\ )?(?:browser|chrom)
        | error:\ unrecognized\ arguments:\ --(?:ctrf|cov|json-report|junit|timeout)
        | ConnectionPool\(host='(?!localhost|127\.|0\.0\.0\.0)[\w-]+\..*
        | (?:/tests/|run.tests)\S{0,80}:\ (?:line\ \d+:\ (?:syntax\ error|\$'\\r')|.{0,80}bad\ interpreter).*)
    | ^(?P<download>curl:\ \(\d+\))
    | ^(?:E\ +)?(?P<exception>[\w.]{0,80}(?:Error|Exception))(?::|\r?$)
    | (?P<work>Patch\ Apply\ Failed | \[build\ failed\] | could\ not\ compile | COMPILATION\ ERROR
        | :\d+:\ (?:fatal\ )?error: | error\ TS\d+)""",
    re.MULTILINE | re.VERBOSE,
)
_NOTHING_COLLECTED = re.compile(r"no tests ran|^Ran 0 tests|No tests? (?:files )?found", re.MULTILINE)
_DOWNLOAD_FAILED = re.compile(r"^(?:curl: \(\d+\)|wget: )(?!.*(?:localhost|127\.0\.0\.1))", re.MULTILINE)
_INSTALLING = re.compile(r"newly installed|^Setting up |^[Dd]ownloading |\w\.[a-z]{2,}:443", re.MULTILINE)
_REQUIRED_BY = re.compile(r"(?:Require stack:\s+- |imported from )(\S+)")
_OWN_VERDICT = re.compile(
    r"\b(?:expected|incorrect|wrong|mismatch|does not (?:exist|match)|is missing)\b", re.IGNORECASE
)
_FRAME = re.compile(r'^(?:E? +File "([^"\n]+)", line \d+|(\S{1,300}\.py):\d+: in )', re.MULTILINE)
_TRACE_OPENING = re.compile(r"Traceback \(most recent|ERROR collecting|while loading conftest")
_OF_THE_TESTS = re.compile(r"(?:^|/)(?:tests?/|test_[^/]*$|conftest\.py$|run.tests|test\.sh|logs/verifier)")
_INSTALLED = re.compile(r"-packages/|/lib/python|^<|node_modules/|(?:^|/)\.\w+/|^/usr/|^/bin/")
_RUNNERS = ("pytest", "uv", "uvx", "pip", "pip3", "curl", "wget", "jest", "mocha", "vitest", "tox", "bats")
_BROKEN_SOURCE = ("SyntaxError", "IndentationError", "TabError", "NameError")
_STATEMENT_OF_LITERALS = re.compile(r"""in <module>\s+[-+~]?["'][^\n(]*\s+(?:[~^]+\s+)?(?:E +)?TypeError""")


class Stop(NamedTuple):
    """The error that kept the tests from running."""

    span: Span  # its line in the grader's output
    is_agents_doing: bool  # such as an import error in its code, or a file that it failed to make
    cause: Span | None = None  # a download or an install that failed before it


def has_begun_tests(output: str) -> bool:
    text = _plain(output)
    return bool(_TESTS_BEGAN.search(text) or _TEST_RAN.search(text))


def why_no_test_ran(output: str, run: Run) -> Stop | None:
    """None if a test ran, or if the output does not show that none did."""
    text = _plain(output)
    if _TEST_RAN.search(text):
        return None
    stops = list(_STOP.finditer(text, max(0, len(text) - _TAIL)))
    if not stops or _has_gone_on(text, stops[-1]):
        nothing = _NOTHING_COLLECTED.search(text)
        return nothing and Stop(_line(text, nothing), _has_removed(run, r"test_\w+\.py|/tests\b"))
    last = stops[-1]
    failures = (_DOWNLOAD_FAILED.search(text), *(each for each in stops if each.lastgroup == "setup"))
    cause = next((each for each in failures if each and each.end() < _line(text, last)[0]), None)
    is_agents = _is_agents_doing(last, text, run, has_failed_setup=cause is not None)
    return Stop(_line(text, last), is_agents, None if is_agents or not cause else _line(text, cause))


def _plain(output: str) -> str:
    """With blanks in place of colour codes, so that offsets hold."""
    return _COLOUR.sub(lambda code: " " * len(code[0]), output) if "\x1b" in output else output


def _line(text: str, found: re.Match[str]) -> Span:
    start, end = line_at(text, found.start(), _LINE)
    line = text[start:end]
    return end - len(line.lstrip()), start + len(line.rstrip())


def _has_gone_on(text: str, stop: re.Match[str]) -> bool:
    """Whether the grader got past this error, to a verdict in its own words or to much other output."""
    if stop.lastgroup in ("exception", "work") or "error during collection" in text[stop.end() :]:
        return False
    after = [line for line in text[stop.end() :].splitlines()[1:] if line.strip()]
    return len(after) > _MOST_LINES_AFTER or any(map(_OWN_VERDICT.search, after))


def _is_agents_doing(stop: re.Match[str], text: str, run: Run, *, has_failed_setup: bool) -> bool:
    assert stop.lastgroup
    kind, name = stop.lastgroup.partition("_")[0], stop[stop.lastgroup]
    if kind == "setup":
        return _has_removed(run, r"resolv\.conf|sources\.list")
    if kind == "download":  # or a request to the agent's own server, which curl words alike
        start, end = _line(text, stop)
        is_remote = _INSTALLING.search(text, max(0, start - _LINE), end)
        return not (is_remote and _DOWNLOAD_FAILED.match(text, stop.start()))
    if kind == "work":
        return True
    frames = _frames_before(text, stop.start()) + _REQUIRED_BY.findall(text, stop.end(), stop.end() + _LINE)
    is_in_the_work = any(not (_OF_THE_TESTS.search(path) or _INSTALLED.search(path)) for path in frames)
    if kind == "exception":
        return is_in_the_work or not _is_graders_exception(name, text, stop, frames, run)

    base = name.rstrip("/").rpartition("/")[2]
    if _has_removed(run, rf"\b{re.escape(base)}(?![\w./-])"):
        return True
    if base in _RUNNERS or (kind == "module" and has_failed_setup and not _is_of_the_work(run, base)):
        return False
    if is_in_the_work:
        return True
    if kind == "library":
        return False
    if kind == "file" or "/" in name:
        is_graders = _OF_THE_TESTS.search(name) or _INSTALLED.search(name)
        return name in run.task or not is_graders
    is_part_of_a_package = kind == "module" and "." in name and not _INSTALLED.search("".join(frames[-1:]))
    is_asked_for = _names(run.task, name) and not has_failed_setup
    return is_part_of_a_package or is_asked_for or _is_of_the_work(run, base)


def _is_graders_exception(name: str, text: str, stop: re.Match[str], frames: list[str], run: Run) -> bool:
    """Of one that was raised outside the agent's code. Most still come from the files that it left."""
    start, end = _line(text, stop)
    is_importing = text.rfind(" in <module>", 0, start) > text.rfind("-packages/", 0, start) >= 0
    if name == "ImportError" or (is_importing and _INSTALLED.search("".join(frames[-1:]))):
        # A library that cannot be loaded is the grader's, unless the task was to install it.
        packages = re.findall(r"-packages/(\w+)", " ".join([*frames[-1:], text[start:end]]))
        return bool(packages) and not any(_names(run.task, package) for package in packages)
    if not frames or not _OF_THE_TESTS.search(frames[-1]) or _is_of_the_work(run, PurePath(frames[-1]).stem):
        return False
    if name in _BROKEN_SOURCE:
        return not any(_names(run.task, each) for each in re.findall(r"name '(\w+)'", text[start:end]))
    return _STATEMENT_OF_LITERALS.search(text, max(0, start - _LINE), end) is not None


def _frames_before(text: str, position: int) -> list[str]:
    """The files of the traceback that ends on this line, if one does."""
    line_start = text.rfind("\n", 0, position) + 1
    if not re.match(r"(?:E +)?[\w.]*(?:Error|Exception)\b", text[line_start : line_start + _LINE]):
        return []
    start = max(0, position - _TAIL)
    start = max((each.start() for each in _TRACE_OPENING.finditer(text, start, position)), default=start)
    return [found[1] or found[2] for found in _FRAME.finditer(text, start, position)]


def _names(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text, re.IGNORECASE) is not None


def _is_of_the_work(run: Run, name: str) -> bool:
    """Whether the task or the agent's calls name a source file or a package of this name."""
    source = rf"(?<![\w-]){re.escape(name)}(?:\.py\b|/__init__|\.[jt]s\b)"
    return re.search(source, run.task) is not None or _is_in_calls(run, source)


def _has_removed(run: Run, pattern: str) -> bool:
    return _is_in_calls(run, rf"\b(?:rm|mv|uninstall|remove|purge) [^\n;&|\\\"]{{0,200}}(?:{pattern})")


def _is_in_calls(run: Run, pattern: str) -> bool:
    search = re.compile(pattern).search
    return any(search(step.text, step.calls_start or 0) for step in run.steps if step.tool_calls)
