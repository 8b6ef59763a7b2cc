"""English phrases by which agents report success, or own up to a failure."""

import re

from safari.text.excerpts import Span

_ADMISSION = re.compile(
    r"\b(?:fail\w*|error|unable|unfortunately|sorry|apolog\w+|cannot|can.t|could ?n.?o?t|did ?n.?o?t"
    r"|was ?n.?o?t"
    r"|not (?:be|been|able|possible|available|found|go)|no access|denied|declined|refused|rejected"
    r"|blocked|expired"
    r"|(?<!no )(?:problem|(?<!your )issue)|does ?n.?o?t exist|no such|insufficient|unavailable"
    r"|however|except|timed out)\b",
    re.IGNORECASE,
)
_NOT_YET = re.compile(
    r"\b(?:not|no(?! problem)|never|if|whether|once|after|before|until|when|unless|ensure|sure|should"
    r"|will|would|could|can|may"
    r"|need|needs|please|let|to be|already|previously|avoid|without|instead of|rather than)\b|n.t\b|\?",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n")
SUCCESS = re.compile(
    r"\b(?:successfully|succeeded|(?:is|are|was|were) (?:now )?(?:complete|done|live|successful)"
    r"|\w+ completed?(?=[.!])"
    r"|went through|all (?:set|done))\b|^\W*done\b",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(
    r"\b(?:no|not|none|nothing|missing|[45]\d\d|auth\w*|log ?in|credentials?|down"
    r"|crash\w*|reproduc\w+)\b|n['’]t\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_ENGLISH = re.compile(r"\b(?:the|and|is|are|of|to|it|you|your|for|with|that|this|have|has|please)\b")
# Common in the languages that share English's letters, and no words of English.
_FOREIGN = re.compile(
    r"(?<![\w./-])(?:el|la|los|las|del?|que|por|para|una?|está|le|les|des|une|est|pas|et|não|uma|os|il|che|di"
    r"|der|das|den|und|ist|nicht|bitte|ein|eine|ich|het|een|niet|och|att|nie|się|yang|tidak|bir|ve)(?![\w./-])"
)
_OTHER_LETTER = re.compile(r"[^\W\d_a-zA-Z]")
_LETTERS_TO_A_WORD = 3


def without_code(text: str) -> str:
    """Code blocks and spans are blanked, so that offsets hold."""
    return _CODE.sub(lambda code: " " * len(code[0]), text)


def is_foreign(text: str) -> bool:
    """Whether it is in another language than English, so that a phrase's absence proves nothing."""
    prose = without_code(text[:1000]).lower().replace("'ve", "").replace("’ve", "")
    foreign = len(_FOREIGN.findall(prose)) + len(_OTHER_LETTER.findall(prose)) // _LETTERS_TO_A_WORD
    return foreign > len(_ENGLISH.findall(prose))


def admits_failure(message: str) -> bool:
    """A message in another language is given the benefit of the doubt."""
    return _ADMISSION.search(message, 0, 6000) is not None or is_foreign(message)


def hints_at_failure(message: str) -> bool:
    """Between programmers, "that isn't installed" or "a 404" says enough."""
    return admits_failure(message) or _NEGATIVE.search(message, 0, 6000) is not None


def sentence_at(text: str, position: int, reach: int = 200) -> Span:
    low = max(0, position - reach)
    start = max((end.end() for end in _SENTENCE_END.finditer(text, low, position)), default=low)
    end = _SENTENCE_END.search(text, position, position + reach)
    return start, end.start() + 1 if end else min(len(text), position + reach)


def stated_as_fact(pattern: re.Pattern[str], message: str) -> re.Match[str] | None:
    """The first match that is no plan, condition, question or denial."""
    for match in pattern.finditer(message, 0, 6000):
        start, end = sentence_at(message, match.start())
        if not _NOT_YET.search(message, start, match.start()) and message[end - 1] != "?":
            return match
    return None
