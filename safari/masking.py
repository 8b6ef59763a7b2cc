"""Hiding keys, tokens and passwords in text on its way out. A mask has its secret's length."""

import re
from collections.abc import Callable
from typing import Any

Mask = Callable[[str], str]

# Patterns that begin with a literal are much faster than one alternation of them all.
_KEY_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"sk(?<![A-Za-z0-9]sk)(?:-|_live_|_test_)(?P<secret>(?=[\w-]{0,200}[\dA-Z])[\w-]{16,})",
        r"(?:\\[nt])sk-(?P<secret>[\w-]{16,})",
        r"gh[pousr]_(?P<secret>[A-Za-z0-9]{20,})",
        r"github_pat_(?P<secret>\w{20,})",
        r"glpat-(?P<secret>[\w-]{16,})",
        r"xox[abeprs]-(?P<secret>[\w-]{10,})",
        r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,})",
        r"hf_(?P<secret>[A-Za-z0-9]{30,})",
        r"npm_(?P<secret>[A-Za-z0-9]{30,})",
        r"pypi-(?P<secret>AgE[\w-]{30,})",
        r"gsk_(?P<secret>[A-Za-z0-9]{30,})",
        r"xai-(?P<secret>[A-Za-z0-9]{30,})",
        r"A[KS]IA(?P<secret>[A-Z0-9]{16})\b",
        r"AIza(?P<secret>[\w-]{30,})",
        r"ya29\.(?P<secret>[\w.-]{20,})",
        r"eyJ(?P<secret>[\w-]{8,4000}\.eyJ[\w-]{8,}\.[\w-]*)",
        r"://[^\s:/@\"']{0,200}:(?P<secret>[^\s/\"']{1,200})@",
        # A key that was cut short has no closing line.
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?P<secret>(?:[\w+/=\s\\:,]|-(?!----))+)",
    )
]
_SECRET_WORDS = (
    "passw", "passphrase", "pwd", "secret", "token", "api_key", "apikey", "api-key", "api key",
    "access_key", "private_key", "accountkey", "authorization", "bearer",
)  # fmt: skip
_AFTER_SECRET_WORD = re.compile(
    r"""(?:bearer[ ]+(?P<bearer>[\w.~+/=-]{12,})
        | authorization\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?(?:basic|token)[ ]+(?P<basic>[\w.~+/=-]{8,})
        | (?P<name>passw(?:or)?d|passphrase|pwd|secret(?:[_-]?(?:access[_-]?)?key)?|token|api[ _-]?key
                   |access_key|private_key|accountkey)
          (?:\\?["']?[ \t]{0,3}(?::|=>?)[ \t]{0,3}|(?P<spoken>[ ](?:is[ ])?))
          (?:\\?"(?P<double>[^"\\\n]{1,400})\\?" | '(?P<single>[^'\n]{1,400})'
             | (?P<bare>[^\s"'`,;&\\()\[\]{}<>]{1,400}+)(?![(\[]))
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_PLAIN_CODE = re.compile(r"[A-Za-z_]+(?:\.[A-Za-z_]+)*[.:]?|[$<{%/=].*|\*+")
_NOT_A_VALUE = re.compile(r"none|null|true|false|str|string|(?:self|os|args)\..*|[$<{%/=].*", re.IGNORECASE)


def _is_secret(match: re.Match[str], group: str, text: str) -> bool:
    """Tell `password = "hunter2"` from `token = lexer.next` and from "the password is wrong"."""
    value, name = match[group], (match["name"] or "").lower()
    if group == "basic":
        return True
    is_wordlike = bool(_PLAIN_CODE.fullmatch(value))
    if name.startswith(("pass", "pwd")) and not match["spoken"]:
        is_setting = group != "bare" or match["name"].isupper() or text[match.start(group) - 1] == "="
        names_itself = value.lower().endswith(name)
        return not _NOT_A_VALUE.fullmatch(value) and (not is_wordlike or (is_setting and not names_itself))
    if " " in value or value.startswith(("http", "$", "<", "{", "/")):
        return False
    if match["spoken"] and not any(character.isdigit() for character in value):
        return False
    shortest = 6 if name.startswith("pass") else 8
    return len(value) >= shortest and (not is_wordlike or (len(value) >= 20 and value.isalpha()))


def _secret_spans(text: str) -> list[tuple[int, int]]:
    spans = [match.span("secret") for shape in _KEY_SHAPES for match in shape.finditer(text)]
    lowered = text.replace("İ", "i").lower()  # the one letter whose lower case is longer
    for word in _SECRET_WORDS:
        position = -1
        while (position := lowered.find(word, position + 1)) >= 0:
            match = _AFTER_SECRET_WORD.match(text, position)
            if match and match.lastgroup and _is_secret(match, match.lastgroup, text):
                spans.append(match.span(match.lastgroup))
    return sorted(spans)


def mask(text: str) -> str:
    """Replace each secret with asterisks. Mask a whole step and then slice it: a cut key has no shape."""
    pieces, done = [], 0
    for start, end in _secret_spans(text):
        if end > done:
            pieces += [text[done:start], "*" * (end - max(start, done))]
            done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def mask_json(value: Any, key: str = "") -> Any:
    """Mask the strings in parsed JSON, where an object's key may be what marks the secret."""
    if isinstance(value, dict):
        return {mask(name): mask_json(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [mask_json(item, key) for item in value]
    if isinstance(value, str):
        return mask(f'{key}: "{value}"')[len(key) + 3 : -1]
    if isinstance(value, int | float) and (masked := mask(f"{key}: {value}")[len(key) + 2 :]) != str(value):
        return masked
    return value


def masker(redact: bool) -> Mask:
    return mask if redact else str
