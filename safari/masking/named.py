"""Hiding keys, tokens and passwords in text on its way out. A mask has its secret's length.

Every search here takes linear time: a pattern is bounded, or consumes all that it scans.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

Span = tuple[int, int]

_PLACEHOLDER = re.compile(
    r"(?i:none|null|nil|true|false|undefined|str|string|bytes|required|optional|hidden|redacted)"
    r"|\$[A-Z_]+\d?|\$[a-z_]+|\$[{(].*|\$|\{.*\}|<.*>|\[[A-Za-z ]+\]|%(?:\(\w+\))?[sr]|%\w+%|\W*"
)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16}")


def _is_given(value: str) -> bool:
    return not _PLACEHOLDER.fullmatch(value)


def _has_digit(value: str) -> bool:
    return any(map(value.__contains__, "0123456789"))


def _looks_random(value: str) -> bool:
    """Tell a key from a name such as sk-toggleable__label-arrow."""
    return bool(_LONG_RUN.search(value)) or value != value.lower() or sum(map(str.isdigit, value)) > 3


class _Shape(NamedTuple):
    """A secret known by what stands before it. `prefix` also goes to re2, so keep it simple."""

    prefix: str
    secret: str
    is_real: Callable[[str], bool] = bool
    between: str = ""

    def spans(self, text: str) -> Iterator[Span]:
        matches = re.finditer(f"{_WORD_START}{self.prefix}{self.between}({self.secret})", text, re.ASCII)
        return (match.span(1) for match in matches if self.is_real(match[1]))


_QUOTE = r"""\\{0,7}["'`]"""
_SHAPES = (
    _Shape(r"sk-", r"[\w-]{16,}", _looks_random),
    _Shape(r"(?:[sr]k_(?:live|test)_|whsec_)", r"\w{16,}"),
    _Shape(r"(?:gh[pousr]_|hf_|npm_|gsk_|xai-|r8_|pplx-|dop_v1_|shpat_|sbp_|dapi)", r"[A-Za-z0-9]{20,}"),
    _Shape(
        r"(?:github_pat_|lsv2_(?:pt|sk)_|glpat-|tvly-|nvapi-|GOCSPX-|dckr_pat_)", r"[\w-]{16,}", _looks_random
    ),
    _Shape(r"(?:xox[abeprs]-|xapp-\d-)", r"[\w-]{10,}"),
    _Shape(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/", r"[\w/-]{20,}"),
    _Shape(r"pypi-", r"AgE[\w-]{30,}"),
    _Shape(r"A[KS]IA", r"[A-Z0-9]{16}\b"),
    _Shape(r"AIza", r"[\w-]{30,}"),
    _Shape(r"(?:ya29|hvs|SG)\.", r"[\w.-]{20,}", _has_digit),
    _Shape(r"eyJ", r"[\w-]{8,}+(?:\.[\w-]++)*+", lambda value: "." in value),  # a JSON Web Token
    _Shape(r"(?i:bearer) {1,3}", r"[\w.~+/=-]{8,}", lambda value: _has_digit(value) or len(value) >= 20),
    _Shape(
        rf"(?i:authorization(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?(?:basic|token|apikey)) ", r"[\w.~+/=-]{8,}"
    ),
    _Shape(r"(?i:cookie): ", r"""[\w.-]{1,80}=[^\n"'\\]{8,}""", _looks_random),
    _Shape(r"(?:sig|X-Amz-Signature|X-Goog-Signature)=", r"[\w%+/=-]{20,}", _has_digit),
    _Shape(r"(?:-u|--user)[ =]['\"]?[\w.@]+:", r"[^\s\"'\\]{4,}", lambda v: _is_given(v) and not v.isdigit()),
    _Shape(
        r"(?:mysql|mysqldump|sshpass) ",
        r"[^\s\"'\\]{4,}",
        _is_given,
        r"(?:\S{1,60}+ ){0,6}(?:-p|(?<=ss )-p )['\"]?",
    ),
    # A key that was cut short has no closing line.
    _Shape(
        r"BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----",
        r"(?:[\w+/=\s\\:,]|-(?!----))++",
        lambda value: bool(re.search(r"[\w+/]{16}", value)),
    ),
)
# In escaped text a word also starts after \n or %20.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0-9A-F]))"
_WORD_START_RE2 = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[23][0-9A-F])"
_URL_PASSWORD = re.compile(r""":\\?/\\?/[^\s:/"']{0,200}+:(?P<secret>[^\s/"']{1,200})@""")

_NAMES = (
    r"passw(?:or)?d|passphrase|passcode|pwd|[_-]pass|secret(?:_key_base)?|token|api ?key|credentials?"
    r"|(?:access|private|secret|account)key|[_?&-]key"
)
_ENDS_IN_NAME = re.compile(f"(?:{_NAMES})$", re.IGNORECASE)
_BARE = r"""(?:[^\s"'`,;&\\()\[\]{}<>]|\\/)"""
_NAMED = re.compile(
    rf"""(?P<name>{_NAMES})
        (?: (?P<link>(?:{_QUOTE}\]?|\*\*|:[ ]str)?[ \t]{{0,30}}+
                     (?:=>|:=|==?|:(?!:)|>(?=\w))(?:\*\*(?=[ ]))?[ \t]{{0,30}}+(?:\[(?={_QUOTE}))?)
          | [ ](?:(?:is|was|to):?[ ])? )
        (?: (?P<quote>{_QUOTE})(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*+)(?P=quote)
          | (?:{_QUOTE})?(?P<bare>{_BARE}{{1,100}}+) )""",
    re.VERBOSE,
)
_REST_OF_BARE = re.compile(f"{_BARE}*+")
_REST_OF_VARIABLE = re.compile(r"""(?:[^\s"'`\\,;]|[,;](?=[\w!@#$%^&*]++(?!=)))*+""")
_IDENTIFIER = re.compile(r"[A-Za-z_]+(?:[.-][A-Za-z_]+)*[.:!?]?|(?:self|this|os|args|config|settings)\..*")
_NAMES_A_SECRET = re.compile(r"pass|pwd|secret|token|key", re.IGNORECASE)
_NUMBER = re.compile(r"[\d.e+-]{1,15}|[\d-]*\.[\de+-]*")
_QUALIFIED_KEY = re.compile(
    r"(?:api|access|private|secret|auth|signing|encryption|subscription|master|license)$"
)


class _Named(NamedTuple):
    """A value that follows a word such as "password", and what stands around the two."""

    before: str
    name: str
    link: str  # such as `": `; empty in prose and after a command's flag
    value: str
    is_quoted: bool
    after: str

    @property
    def is_flag(self) -> bool:
        return "--" in self.before.rpartition(" ")[2] + self.name[0]

    @property
    def is_setting(self) -> bool:
        """As in a shell, a URL or a connection string, where a bare word is no variable."""
        return self.is_flag or (self.link == "=" and self.after not in (",", ")"))

    def is_secret(self) -> bool:
        if not _is_given(self.value) or self.value.startswith((" ", ")", ",", "http://", "https://", "--")):
            return False
        if not self.is_quoted and self.after in ("(", "["):
            return False
        if self.name.lower().lstrip("_-").startswith(("pass", "pwd")):
            return self._is_password()
        return self._is_key()

    def _is_password(self) -> bool:
        value, name = self.value, self.name.lower()
        is_word = bool(_IDENTIFIER.fullmatch(value))
        if name == "pwd" and (value.startswith(("/", "~", ".")) or value[1:2] == ":"):
            return False  # the working directory
        if name[1:] == "pass" and not (self.name.isupper() or self.is_flag or _has_digit(value)):
            return False  # first_pass = "done"
        if not self.link and not self.is_flag:
            is_odd = _has_digit(value) or (self.is_quoted and not is_word)
            return name.startswith("pass") and len(value) >= 6 and " " not in value and is_odd
        if self.is_quoted:
            return not ("password" in value.lower() and (" " in value or value.lower() == "password"))
        if not is_word:
            is_variable = self.after in (",", ")") and value.startswith(name)  # password=password1,
            return len(value) >= (6 if name[1:] == "pass" else 4) and not is_variable
        if "." in value.rstrip(".") or (_NAMES_A_SECRET.search(value) and not self.is_setting):
            return False
        is_yaml = self.link.strip() == ":" and self.after in ("", "\n", "\r", "\\", '"') and len(value) >= 6
        return (self.is_setting and value.lower() != name) or is_yaml

    def _is_key(self) -> bool:
        value, name = self.value, self.name.lower()
        if len(value) < 8 or " " in value or _NUMBER.fullmatch(value) or value.startswith(("./", "~/")):
            return False
        is_random = len(value) >= 16 and _has_digit(value) and _looks_random(value)
        if value.startswith("/") or name.startswith("credential"):
            return is_random and "." not in value and bool(_LONG_RUN.search(value))  # or else a path
        if name[1:] == "key" and not _QUALIFIED_KEY.search(self.before.lower()):
            return is_random and (self.name.isupper() or name[0] in "?&")  # not a cache_key
        if not self.link and not self.is_flag:
            return is_random
        if not _IDENTIFIER.fullmatch(value):
            return _has_digit(value) or self.is_quoted
        if len(value) >= 20 and value.isalpha() and not _NAMES_A_SECRET.search(value):
            return True
        if value.isupper() or "." in value:
            return False  # the name of a variable
        return (self.is_quoted and name != "token") or (self.is_setting and self.name.isupper())


def _named_spans(text: str, lowered: str) -> Iterator[Span]:
    position = 0
    while match := _NAMED.search(lowered, position):
        is_quoted = match["quoted"] is not None
        (name_start, position), (start, end) = (
            match.span("name"),
            match.span("quoted" if is_quoted else "bare"),
        )
        before, name = text[max(0, name_start - 24) : name_start], text[name_start:position]
        link = match["link"] or ""
        # A shell variable's value may hold brackets and ampersands, unless this is a call in code.
        is_variable = link == "=" and name.isupper() and not _IDENTIFIER.fullmatch(text[start:end])
        rest = _REST_OF_VARIABLE if is_variable else _REST_OF_BARE
        if not is_quoted:
            end = _end_of(rest, text, end, start + 100)  # enough to judge by, and bounded
        if _Named(before, name, link, text[start:end], is_quoted, text[end : end + 1]).is_secret():
            position = end if is_quoted else _end_of(rest, text, end, len(text))
            yield start, position


def _end_of(rest: re.Pattern[str], text: str, start: int, limit: int) -> int:
    match = rest.match(text, start, limit)
    return max(start, match.end()) if match else start


@cache
def _triggers() -> Any:
    """One quick pass that says which searches are worth making. For most steps it is none."""
    triggers = re2.Set.SearchSet()
    for shape in _SHAPES:
        triggers.Add((_WORD_START_RE2 + shape.prefix).encode())
    triggers.Add(rb""":\\?/\\?/[^\s:/"']*:""")
    triggers.Add(f"(?i){_NAMES}".encode())
    triggers.Compile()
    return triggers


def secret_spans(text: str) -> list[Span]:
    narrow = text.encode("ascii", "replace")  # a byte for each character, so offsets carry over
    spans: list[Span] = []
    for index in _triggers().Match(narrow) or ():
        if index < len(_SHAPES):
            spans += _SHAPES[index].spans(text)
        elif index == len(_SHAPES):
            spans += (one.span("secret") for one in _URL_PASSWORD.finditer(text) if _is_given(one["secret"]))
        else:
            spans += _named_spans(text, narrow.lower().decode())
    return sorted(spans)


def is_secret_field(key: str, value: str) -> bool:
    name = _ENDS_IN_NAME.search(key)
    return bool(name and _Named(key[: name.start()], name[0], ":", value, True, "").is_secret())
