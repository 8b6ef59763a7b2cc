"""Secrets known by the name beside them, such as `DB_PASSWORD=…`, `"apiKey": "…"` or `Passwort: …`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from safari.masking.values import (
    LONG_RUN,
    QUOTE,
    Span,
    has_digit,
    is_given,
    is_identifier,
    is_number,
    looks_like_key,
)

_PASSWORDS = (
    r"passw(?:or)?d|passphrase|passcode|pwd|pass|[_-]pw|psk|passwort|kennwort|mot de passe|contraseña|senha"
    r"|wachtwoord|hasło|lösenord|şifre|пароль|密码|密碼|口令|パスワード|비밀번호"
)
_KEYS = (
    r"secret(?:_key_base|string)?|token|api ?key|credential|auth|sess(?:ion_?)?id"
    r"|(?:access|private|secret|account|license|master|signing|encryption|subscription|app|shared) ?key"
    r"|[_?&.-]key|schlüssel|clé api|токен|ключ|密钥|秘钥|令牌|トークン|apiキー"
)
LOWER_CASE_NAMES = f"{_PASSWORDS}|{_KEYS}"
NAMES = f"(?i:{LOWER_CASE_NAMES})"
# Without the short ones, such as "pass", which mean a secret only where a value is assigned to them.
WHOLE_NAMES = NAMES.replace("|pwd|pass|", "|").replace("|auth|sess(?:ion_?)?id", "")
# As in DB_PASSWORD_PROD, API_KEY_2, tokens and apiKeyStaging.
_SUFFIX = r"s?\d{0,2}(?:[_-][A-Za-z0-9]{1,12}){0,3}|S\b|(?:[A-Z][a-z]{1,11}){1,2}"
_SAME_KIND_SUFFIX = re.compile(
    r"s?\d*(?:[_-]?(?:\d+|v\d|prod|production|live|dev|test|staging|stage|qa|ci|local|old|new|backup|admin|ro|rw"
    r"|primary|secondary|value|plain|confirm|confirmation))*",
    re.IGNORECASE,
)
_ABOUT_THE_SECRET = re.compile(
    r"ids?$|name|file|path|dir|ur[li]|arn|ref|type|len|size|count|limit|min|max|time|date|expir|ttl|[_-]at$|hash"
    r"|re(?:gex)?$|pattern|policy|field|label|header|prefix|format|version|method|mode|class|algo|address|host"
    r"|endpoint|server|domain|user|mail|finger|sha|digest|pub|err|message|help|hint|text|provider|backend|index",
    re.IGNORECASE,
)
_NEW_LINE = r"(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)"
_BLANK = rf"(?:[ \t]|{_NEW_LINE}){{0,60}}+"
_CLOSE = rf"(?:{QUOTE}\]?|\*\*)?"
_BARE = r"""(?:[^\s"'`,;&\\()\[\]{}<>，。；、（）]|\\/)"""
_VALUE = (
    rf"(?:[bru]?(?P<quote>{QUOTE})(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*+)(?P=quote)"
    rf"|(?:{QUOTE})?(?P<bare>{_BARE}{{1,100}}+))"
)
_ASSIGNMENTS = (
    rf"{_CLOSE},?{_BLANK}{_CLOSE}(?i:(?:parameter)?value){_CLOSE} ?[:=] ?",  # as in Kubernetes
    rf"{QUOTE} \{{[^{{}}]{{0,200}}?default += ",  # a variable in Terraform
    rf"</(?:key|name)>{_BLANK}<(?:string|value)>",
    rf":-|{_CLOSE}\)? (?:\|\||\?\?|or) (?={QUOTE})",  # a default
    rf":[ ]?[|>][+-]?{_NEW_LINE}[ ]{{1,30}}",  # a block in YAML
    rf"(?:: &?(?i:str|string)(?= ?=)|{_CLOSE})[ \t]{{0,30}}+"
    rf"(?:=>|:=|==?|:(?!:)|：|>(?=\w))(?:\*\*(?= ))?[ \t]{{0,30}}+",
)
# These may as well be followed by any other word, so the value has to look like a secret.
_LOOSE_LINKS = (
    rf"{QUOTE}, ?(?:default ?= ?)?(?={QUOTE})",
    rf"\((?={QUOTE})",
    rf":{_NEW_LINE}{_BLANK}",
    rf"{_CLOSE} {{1,30}}\| {{1,30}}",
    r"(?: (?:for|of) [^\s:]{1,60}(?: [^\s:]{1,30})?| \([^()\n]{1,30}\))(?::| is:?) ",
    r" (?:provided|given|supplied|received|used|entered): ",
    r" (?:is|was|to|ist|lautet|es|est|is now|(?:is |was |has been )?(?:set|reset|changed) to):? ",
    r"(?:是|为|は)[:： ]?|[ \t]{1,30}",
)
_LIST = rf"[\[(]{_BLANK}(?={QUOTE})|\[(?=\w{{16}})|{_NEW_LINE}[ ]{{0,30}}- "
_NAME = re.compile(f"(?P<name>{NAMES})(?P<suffix>{_SUFFIX})$")
_NAMED = tuple(
    re.compile(f"(?P<name>{NAMES})(?P<suffix>{_SUFFIX}){link}{_VALUE}")
    for link in (
        f"(?P<link>{'|'.join(_ASSIGNMENTS)})(?P<list>{_LIST})?",
        f"(?P<loose>{'|'.join(_LOOSE_LINKS)})",
    )
)
_NEXT_MEMBER = re.compile(rf"(?:,{_BLANK}|{_NEW_LINE}[ ]{{0,30}}- ){_VALUE}")
_REST_OF_BARE = re.compile(f"{_BARE}*+")
_REST_OF_VARIABLE = re.compile(r"""(?:[^\s"'`\\,;]|[,;](?=[\w!@#$%^&*]++(?!=)))*+""")
_IS_PASSWORD = re.compile(_PASSWORDS, re.IGNORECASE)
_NAMES_A_SECRET = re.compile(r"pass|pwd|secret|token|key", re.IGNORECASE)
_QUALIFIED_KEY = re.compile(
    r"(?:api|access|private|secret|auth|signing|encryption|subscription|master|license|shared)$"
)
_READS_A_SETTING = re.compile(rf"(?i:env|environ\.\w+|env\.fetch|define|property)\({QUOTE}[\w.]*$")
_DECLARES_A_FLAG = re.compile(rf"(?:argument|[oO]ption)\({QUOTE}--[\w-]*$")
_MIXED_WITH_A_SLASH = re.compile(r"(?=.*[A-Z])(?=.*\d[A-Za-z])[A-Za-z\d]+/[A-Za-z\d]+[.!?]?")
_OTHER_TOKEN = re.compile(r"(?i:page|next|continuation|sync)[_-]?$|[Uu]nexpected $")
_TYPE = re.compile(
    r"(?:bool(?:ean)?|number|integer|bigint|object|unknown|Boolean|(?:Array)?Buffer|ByteArray|CharSequence"
    r"|[Bb]ytes\d\d|(?:(?:Big)?(?:Uint|Int|Float)\d\d?|Base\d\d|(?:Ed|X)(?:25519|448)|OAuth2)(?:[A-Z][a-z]+){1,3})"
)
_MESSAGE = re.compile(
    r"(?=[A-Z][a-z]* .*[a-z]\.$)"
    r".*\b(?:is (?:required|invalid|incorrect|too)|must|(?:may|does|do) not|cannot|at least)\b"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_STARTS_NO_SECRET = (" ", ")", ",", "http://", "https://", "--")

# For RE2, which finds the few names that are worth a closer look: those with the start of a link after them.
# Code is full of `primary_key=True` and `password = form.get(…)`, so the value has to fit, too.
_ANY_SUFFIX = r"(?:[A-Z\d_-][\w-]*|s[\d_-]*)?"
_EQUALS = r"""[\\"'`\]*]*[ \t]*[:=]"""
_OTHER_LINK = (
    r"""[\\"'`\]*]*(?:[ \t]*[>|：是为は]|\)? (?:\|\||\?\?|or [\\"']))"""
    r"""|\\*["'`], ?(?:default ?= ?)?\\*["']|\(\\*["']|\\*" \{"""
    r"""|[\\"']*,?(?:\s|\\+[rn])+[\\"']*(?i:(?:parameter)?value)"""
)
_NO_CALL = r"[ \t]*(?:[^ \tA-Za-z_]|[A-Za-z_]+(?:\.[A-Za-z_]+)*(?:[^A-Za-z_.(\[]|\.[^A-Za-z_]|\.?$))"
_LONG_VALUE = r"""(?:default|[\s\\"'`*\[(|>=:+-]|\\[rn]|[bru]["']|&?(?i:str|string) =)*[^\s"'`,;(]{8}"""
_IN_PROSE = (
    r"""[ \t]+(?:[\\"'`(]|[^\s(]*\d|(?:is|was|to|ist|lautet|es|est|for|of|set|reset|changed|has)[: ]"""
    r"|(?:provided|given|supplied|received|used|entered):)"
)
TRIGGER = (
    rf"(?i:{_PASSWORDS}){_ANY_SUFFIX}(?:{_EQUALS}{_NO_CALL}|{_OTHER_LINK})|-(?i:{_PASSWORDS}) "
    rf"|(?i:{_KEYS}){_ANY_SUFFIX}(?:{_EQUALS}|{_OTHER_LINK}){_LONG_VALUE}"
    rf"|(?i:{_PASSWORDS.replace('|pass|', '|')}|{_KEYS})(?:[A-Z\d_-][\w-]*|s)?(?:{_IN_PROSE}|</[kn])"
)


class _Named(NamedTuple):
    """A value that follows a word such as "password", and what stands around the two."""

    before: str
    name: str
    suffix: str
    link: str  # such as `": `; empty in prose and after a command's flag
    value: str
    is_quoted: bool
    after: str

    @property
    def is_flag(self) -> bool:
        return "--" in self.before.rpartition(" ")[2] + self.name[0]

    @property
    def is_loose(self) -> bool:
        """Nothing says that the value belongs to the name, as in a sentence."""
        return not self.link and not self.is_flag

    @property
    def is_setting(self) -> bool:
        """As in a shell, a URL or a connection string, where a bare word is no variable."""
        return self.is_flag or (self.link in ("=", ":-") and self.after not in (",", ")"))

    @property
    def word_before(self) -> str:
        """What qualifies the name, as "public" does in `PUBLIC_KEY`."""
        words = _WORD.findall(self.before)
        return words[-1].lower() if words and self.before.rstrip(" _-").endswith(words[-1]) else ""

    def is_secret(self) -> bool:
        if not is_given(self.value) or self.value.startswith(_STARTS_NO_SECRET):
            return False
        if not self.is_quoted and (self.after in ("(", "[") or not any(map(str.isascii, self.value))):
            return False
        if self.is_flag and self.value.isupper() and is_identifier(self.value):
            return False  # usage: --password PASSWORD
        if self.link.strip() == ":" and not self.is_quoted and _TYPE.fullmatch(self.value):
            return False  # privateKey: Uint8Array
        if self.is_quoted and _MESSAGE.match(self.value):
            return False  # "password": ["This field is required."]
        if not self.link and (self.suffix == "-stdin" or self.before.endswith(("--no-", "--ask-"))):
            return False  # these flags take no value
        if self.before.endswith("/") and self.link == ":":
            return False  # grep's output for /etc/passwd
        if not _SAME_KIND_SUFFIX.fullmatch(self.suffix):
            is_unrelated = _ABOUT_THE_SECRET.search(self.suffix) or is_number(self.value)
            return not is_unrelated and self._replace(suffix="", link="").is_secret()
        return self._is_password() if _IS_PASSWORD.fullmatch(self.name) else self._is_key()

    def _is_password(self) -> bool:
        value, name = self.value, self.name.lower()
        is_word = is_identifier(value)
        if name == "pwd" and (value.startswith(("/", "~", ".")) or value[1:2] == ":"):
            return False  # the working directory
        if name == "pass" and not self._is_short_for_password():
            return False
        if self.is_loose:
            return name != "pwd" and self._looks_like_a_password()
        if self.is_quoted:
            return not ("password" in value.lower() and (" " in value or value.lower() == "password"))
        if not is_word:
            is_variable = self.after in (",", ")") and value.startswith(name)  # password=password1,
            return len(value) >= (6 if name == "pass" or self.suffix == "s" else 4) and not is_variable
        if value.endswith("?") and not self.is_setting:
            return False  # a question, as in `Passwort: vergessen?`
        if "." in value.rstrip(".") or (_NAMES_A_SECRET.search(value) and not self.is_setting):
            return False
        is_yaml = self.link.lstrip()[:1] in (":", "：") and self.after in ("", "\n", "\r", "\\", '"')
        is_tag = self.link.endswith(">") and self.after == "<"
        if self.is_setting and value.lower() != name:
            return True
        return (is_yaml or is_tag) and len(value) >= 6

    def _looks_like_a_password(self) -> bool:
        value = self.value
        is_path = "/" in value and not _MIXED_WITH_A_SLASH.fullmatch(value)
        is_assignment = "=" in value.rstrip("=")
        is_figure = is_number(value) and not value.isdigit()  # digits alone may be a PIN
        if len(value) < 6 or " " in value or is_path or is_assignment or is_figure:
            return False
        return has_digit(value) or (self.is_quoted and not is_identifier(value))

    def _is_short_for_password(self) -> bool:
        """`DB_PASS=…` and `"pass": "…"`, but not `bypass`, `first_pass = "done"` or `pass: 12/20`."""
        if self.is_flag:
            return True
        follows_a_letter = self.before[-1:].isalpha() and not self.before.endswith("\\n")
        ends_a_longer_word = follows_a_letter and self.name.startswith("p")  # bypass, but not dbPass
        if not self.link or ends_a_longer_word:
            return False
        if self.name.isupper() and self.link == "=":
            return True
        if " " in self.value:
            return False
        is_whole_key = self.is_quoted and self.before[-1:] in ("", '"', "'")
        if is_whole_key and len(self.value) >= 6:
            return True
        is_test_result = self.name.isupper() and not self.before.endswith("_")  # PASS: test_utf8
        is_mixed = has_digit(self.value) and any(map(str.isalpha, self.value))
        return is_mixed and not is_test_result and self.word_before != "boarding"

    def _is_key(self) -> bool:
        value, name = self.value, self.name.lower()
        if len(value) < 8 or " " in value or is_number(value) or value.startswith(("./", "~/")):
            return False
        if name == "token" and _OTHER_TOKEN.search(self.before):
            return False
        is_random = looks_like_key(value)
        if value.startswith("/") or name in ("credential", "auth"):
            return is_random and "." not in value and bool(LONG_RUN.search(value))  # or else a path
        if name.startswith("sess"):  # a cookie, and not the session_id of a trace
            return is_random and self.link == "=" and "_" not in name and not self.is_quoted
        if name[1:] == "key" and not _QUALIFIED_KEY.search(self.before.lower()):
            is_public = self.word_before in ("public", "cache", "idempotency")
            return is_random and (self.name.isupper() or name[0] in "?&") and not is_public
        if self.is_loose or name + self.suffix.lower() == "tokens":
            return is_random and (bool(LONG_RUN.search(value)) or not re.search(r"[./]|[a-z]{4}_", value))
        if not is_identifier(value):
            return has_digit(value) or self.is_quoted
        if len(value) >= 20 and value.isalpha() and not _NAMES_A_SECRET.search(value):
            return True
        if value.isupper() or "." in value:
            return False  # the name of a variable
        return (self.is_quoted and name != "token") or (self.is_setting and self.name.isupper())


def spans_at(text: str, start: int) -> list[Span]:
    """The secret that the name at `start` stands for, or each one in a list."""
    for pattern in _NAMED:
        if (match := pattern.match(text, start)) and (found := list(_values(text, match))):
            return found
    return []


def _values(text: str, match: re.Match[str]) -> Iterator[Span]:
    before, name, suffix = text[max(0, match.start() - 48) : match.start()], match["name"], match["suffix"]
    parts = match.groupdict()
    link = parts.get("link") or ""
    if "," in parts.get("loose", ""):  # getenv("PASSWORD", "…"), and not ["password", "address1"]
        link = ":" if _READS_A_SETTING.search(before) else ""
        if not link and not re.search(rf"\w\({QUOTE}[\w.#-]*$", before):
            return
        second = match["quoted"] or ""
        is_name = second.startswith("-") or (is_identifier(second) and "default" not in parts["loose"])
        if is_name and _DECLARES_A_FLAG.search(before):
            return  # add_argument("--password", "-p")
    elif parts.get("loose", "").strip():
        before = before.replace("-", " ")  # "--password is deprecated" is prose
    is_list = bool(parts.get("list")) or suffix.lower() == "s"
    member: re.Match[str] | None = match
    while member:
        is_quoted = member["quoted"] is not None
        start, end = member.span("quoted" if is_quoted else "bare")
        # A shell variable's value may hold brackets and ampersands, unless this is a call in code.
        is_variable = link == "=" and name.isupper() and not is_identifier(text[start:end]) and not is_list
        rest = _REST_OF_VARIABLE if is_variable else _REST_OF_BARE
        if not is_quoted:
            end = _end_of(rest, text, end, start + 100)  # enough to judge by, and bounded
        named = _Named(before, name, suffix, link, text[start:end], is_quoted, after=text[end : end + 1])
        if not named.is_secret():
            return
        if not is_quoted:
            end = _end_of(rest, text, end, len(text))
        yield start, end
        member = _NEXT_MEMBER.match(text, max(end, member.end())) if is_list else None
        if member and text.startswith((":", "="), member.end()):
            return  # the next field's name


def _end_of(rest: re.Pattern[str], text: str, start: int, limit: int) -> int:
    match = rest.match(text, start, limit)
    return max(start, match.end()) if match else start


def is_secret_field(key: str, value: str, *, is_certain: bool = True) -> bool:
    """Whether a string is secret for being under this key. If that is not certain, it must look like one."""
    name = _NAME.search(key)
    if not name:
        return False
    link = ":" if is_certain else ""
    return _Named(key[: name.start()], name["name"], name["suffix"], link, value, True, "").is_secret()
