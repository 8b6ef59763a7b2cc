"""A secret that stands alone in the output of a command that names it, such as `printenv API_TOKEN`."""

import re
from collections.abc import Iterator, Sequence

from safari.masking.structure.labels import (
    NAME,
    NEW_LINE,
    ODD_CHARACTER,
    hits,
    is_secret_under,
    unwrapped,
)
from safari.masking.values import Span
from safari.trajectory import Step

_REST_OF_LINE = r"""(?:\.txt|[:}\]'"]| [a-z|-])[\w '"|:/}\]-]*"""
_VISIBLE = r"[!-\[\]-~]*"  # without the backslash, which starts an escape
_LETTER_AND_ODD = rf"[A-Za-z][\w+/=.-]*{ODD_CHARACTER}|{ODD_CHARACTER}[A-Za-z]"
_LONE_WORD = rf"""["']?[\w+/=.-]*(?:{_LETTER_AND_ODD}){_VISIBLE}"""
TRIGGER = rf"""{NAME}(?:{_REST_OF_LINE})?(?:{NEW_LINE} *)+{_LONE_WORD}(?:{NEW_LINE}|$|")"""
CALL_TRIGGER = rf"{NAME}(?:\W|$)"

_LONGEST_COMMAND = 300
_LONGEST_RESULT = 600  # a longer one is no single value
# A line asks for what follows if it has a shell's prompt, or is a sentence that ends with a colon.
_ASKS = re.compile(r"(?:[$%+]|>>>|\S+[$#%]|\[.*\][$#]|PS \S+>) .*|[A-Z][^()=]*:")
_LINE_AND_WORD = re.compile(rf"([^\n]{{1,{_LONGEST_COMMAND}}})\n\s*+(\S+) *+\r?(?=\n|$)")
_WORD = re.compile(r"[\w.-]+(?: [Kk]ey\b)?")  # "API key" is one name
_TEXT_FILE = re.compile(r"\.txt$")
# Alone on its line, after the line's number if the tool adds one, or the whole of a field for output.
_ALONE = re.compile(
    r"""(?m)^ *(?:\d+[\t→])?(\S+) *\r?$"""
    r"""|"(?:value|text|result|content|output|stdout)": ?"([^\s"\\]+)(?:\\n)?["]"""
)


def spans(text: str) -> Iterator[Span]:
    """Where the command is an earlier line of the same text."""
    for start in hits(TRIGGER, text):
        nearest = max(start - _LONGEST_COMMAND, 0)
        match = _LINE_AND_WORD.match(text, text.rfind("\n", nearest, start) + 1 or nearest)
        if match and _ASKS.fullmatch(match[1].strip()):
            left, right = unwrapped(text, *match.span(2))
            if _is_named_in(match[1], text[left:right]):
                yield left, right


def values_returned_to(caller: Step, steps: Sequence[Step]) -> Iterator[str]:
    """Where the command is one of the step's tool calls, and the output is its result."""
    for call in caller.tool_calls:
        command = f"{call.name} {call.arguments}"
        if len(command) > _LONGEST_COMMAND or call.result_step is None or call.result_step >= len(steps):
            continue
        answer = steps[call.result_step]
        for result in answer.results:
            if result.call_id in (call.id, None) and result.end - result.start <= _LONGEST_RESULT:
                values = _lone_values(answer.text[result.start : result.end])
                yield from (value for value in values if _is_named_in(command, value))


def _lone_values(output: str) -> Iterator[str]:
    for match in _ALONE.finditer(output):
        left, right = unwrapped(output, *match.span(1 if match[1] else 2))
        yield output[left:right]


def _is_named_in(command: str, value: str) -> bool:
    words = [_TEXT_FILE.sub("", word) for word in _WORD.findall(command)]
    return value not in command and any(is_secret_under(word, value) for word in words)
