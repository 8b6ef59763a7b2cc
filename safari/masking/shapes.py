"""Secrets known by how they begin, or by their place in a header, a URL or a command."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from safari.masking.triggers import compiled, compiled_set
from safari.masking.values import (
    QUOTE,
    Span,
    has_digit,
    is_given,
    looks_like_key,
    looks_random,
)

# In escaped text a word also starts after \n or %20.
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[23][0-9A-F])"
_ARGUMENT = r"(?<=')[^'\n]{4,200}?(?=\\*')|(?<=\")[^\"\n]{4,200}?(?=\\*\")|[^\s\"'\\-][^\s\"'\\]{3,}"
_OPEN = f"(?:{QUOTE})?"
# One word, space or quoted argument of a command, which ends with its line or at a ; & or | outside quotes.
_IN_COMMAND = (
    r"""(?>(?<=[\s=])\\{0,7}(?:'[^']{0,4000}+'|"[^"]{0,4000}+")"""
    r"|[\\^`]\r?\n|(?:(?:\\{3}){1,4}|[\^`]\\++)(?:r\\++)?n"  # it goes on in the next line, also in JSON
    r"|(?<=[\s=])\$\([^()\n]{0,200}+\)|\\++(?!n)|(?<=[\w>])&(?=\w)|[^\s\\|;&=]++|[ \t=])"
)
# Close by, quotes and backslashes do not count, as in `sh -c "mysql -p…"` and in C:\new.
_NEXT_WORDS = r"(?:[^\s|;&]{1,80}+ ){0,10}?"
_PORTS = re.compile(r"(?:[\d.]+:)?\d{2,5}:\d{2,5}(?:/tcp|/udp)?")
_ADDRESS_OR_TIME = re.compile(r"/|\w+://|[\d:]+$")
_LONGEST_OVERLAP = 200  # one prefix may begin inside another, as in `--user ghp_…:`


class Shape(NamedTuple):
    """A secret known by what stands before it. `prefix` also goes to RE2, so keep it simple."""

    prefix: str
    secret: str
    is_real: Callable[[str], bool] = bool
    between: str = ""


@cache
def _pattern(shape: Shape) -> re.Pattern[str]:
    return re.compile(f"{shape.prefix}{shape.between}({shape.secret})", re.ASCII)


def _flag(commands: str, flag: str) -> Shape:
    """A short flag that takes a password in these commands, and something else in others."""
    between = rf"(?:{_NEXT_WORDS}|{_IN_COMMAND}{{0,200}}?(?<=\s))(?:{flag}){_OPEN}"
    return Shape(f"(?:{commands.replace(' ', ' +')}) ", _ARGUMENT, _is_no_port, between)


def _is_no_port(value: str) -> bool:
    """As in `docker run --name mongo -p 27017:27017`."""
    return is_given(value) and not _PORTS.fullmatch(value)


def _is_login(value: str) -> bool:
    """What follows `--user name:`, which for Docker is a group."""
    is_group = value in ("root", "nogroup", "users", "staff")
    return is_given(value) and not is_group and not _ADDRESS_OR_TIME.match(value)


SHAPES = (
    Shape(r"sk-", r"[\w-]{16,}", looks_random),
    Shape(r"(?:[sr]k_(?:live|test)_|whsec_)", r"\w{16,}"),
    Shape(
        r"(?:gh[pousr]_|hf_|npm_|gsk_|xai-|r8_|pplx-|do[opr]_v1_|shp(?:at|ss|ca)_|sbp_|dapi|lin_api_|ntn_)",
        r"[A-Za-z0-9]{20,}",
    ),
    Shape(
        r"(?:github_pat_|lsv2_(?:pt|sk)_|gl(?:pat|rt|dt|ptt)-|tvly-|nvapi-|GOCSPX-|dckr_pat_|glsa_|glc_|pcsk_"
        r"|sntry[su]_|figd_|PMAK-|NRAK-|ATATT|sq0(?:atp|csp)-|xkeysib-|tskey-|rubygems_|sb_secret_|wandb_v1_"
        r"|dp\.(?:st|pt)\.|pat-(?:na|eu)1-|AGE-SECRET-KEY-|csk-|fw_)",
        r"[\w-]{16,}",
        looks_like_key,
    ),
    Shape(r"sk_", r"[A-Za-z0-9]{24,}", has_digit),
    Shape(r"(?:xox[abcdeprs]-|xapp-\d-)", r"[\w-]{10,}"),
    Shape(
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/",
        r"[\w-]{16,}",
        between=r"(?:\w{1,24}/){0,2}",
    ),
    Shape(r"(?:bot)?\d{8}\d*:AA", r"[\w-]{30,}"),  # Telegram
    Shape(r"pypi-", r"AgE[\w-]{30,}"),
    Shape(r"A[KS]IA", r"[A-Z0-9]{16}\b"),
    Shape(r"AIza", r"[\w-]{30,}"),
    Shape(r"(?:ya29|hvs|SG)\.", r"[\w.-]{20,}", has_digit),
    Shape(r"eyJ", r"[\w-]{8,}+(?:\.[\w-]++)*+", lambda value: "." in value),  # a JSON Web Token
    Shape(r"(?i:bearer) {1,3}", r"[\w.~+/=-]{8,}", lambda value: has_digit(value) or len(value) >= 20),
    Shape(
        r"(?i:authorization)",
        r"[\w.~+/=-]{8,}",
        between=rf"(?:{QUOTE}\]?)? ?[:=,] ?{_OPEN}(?i:basic|token|api-?key|key|bot|ssws|splunk) ",
    ),
    Shape(r"(?i:authorization)", r"[\w.~+/=-]{16,}", looks_like_key, rf"{_OPEN}: ?{_OPEN}"),
    Shape(r"(?i:cookie)[\\\"']*: ", r"""[\w.-]{1,80}=[^\n"'\\]{8,}""", looks_random, _OPEN),
    Shape(r"(?:sig|X-Amz-Signature|X-Goog-Signature)=", r"[\w%+/=-]{20,}", has_digit),
    _flag(r"curl|curl\.exe", rf"(?:-[a-zA-Z]{{0,4}}[uU]|--user|--proxy-user)[ =]*+{_OPEN}[\w.@+-]{{1,80}}:"),
    _flag("mysql(?:dump|admin|check|import)?|mariadb(?:-dump)?|7z", "-p"),
    _flag("(?:docker|podman|registry|az|oc|cf) login|mongo(?:sh|dump|restore|export|import)?", "-p *+"),
    Shape("sshpass ", _ARGUMENT, is_given, rf"(?:\s|\\++n?|-v|-P ++\S{{1,40}}+){{0,60}}+-p *+{_OPEN}"),
    Shape(r"(?:\\\s+-u|--user)[ =]['\"]?[\w.@]+:", _ARGUMENT, _is_login),  # also on a later line of a command
    _flag("smbclient|rpcclient", r"-U +[\w/\\.]{1,80}%"),
    _flag("htpasswd", r"-[a-zA-Z]{0,3}b[a-zA-Z]{0,3} \S{1,200} \S{1,80} "),
    Shape(r"(?:vault|wandb) login ", r"[\w.-]{16,}", looks_like_key),
    Shape(r"(?i:ConvertTo-SecureString) ", _ARGUMENT, is_given, rf"(?:-\w{{1,20}} ){{0,3}}{QUOTE}"),
    Shape(r"define \w*_PASS ", _ARGUMENT, is_given, rf" {{0,30}}{QUOTE}"),  # in C
    _flag("redis-cli", "-a +"),
    _flag("sqlcmd|zip|unzip|mosquitto_[ps]ub", "-P +"),
    _flag("ldapsearch|ldapadd|ldapmodify", "-w +"),
    _flag("gh secret set", "-b +|--body[ =]+"),
    _flag("openssl", "-pass(?:in|out)? +pass:|-k +"),
    Shape(r"-(?:store|key)pass ", _ARGUMENT, is_given, _OPEN),
    Shape(
        r"(?:IDENTIFIED (?:WITH \w+ )?BY|(?:user \S+|['\"]@\S+) identified by) ",
        _ARGUMENT,
        is_given,
        r"\\*['\"]",
    ),
    Shape(r"(?:(?i:with|encrypted|login) PASSWORD|(?i:with password)) ", _ARGUMENT, is_given, QUOTE),
    Shape(r"(?:requirepass|masterauth|login \S+ password) ", _ARGUMENT, is_given, _OPEN),
    Shape(
        r"(?:auth ?= ?|BasicAuth|DigestAuth|login)\([\\\"']+",
        _ARGUMENT,
        lambda value: is_given(value) and "password" not in value.lower(),
        rf"[^\s\"'\\]{{1,80}}{QUOTE}, ?{QUOTE}",
    ),
)
_PREFIXES = tuple(shape.prefix for shape in SHAPES)
ANY_PREFIX = "|".join(_PREFIXES)
ANY_SHAPE = f"{_WORD_START}({ANY_PREFIX})"


def shape_spans(text: str) -> Iterator[Span]:
    narrow = text.encode("ascii", "replace")  # a byte for each character
    done: dict[int, int] = {}  # where each shape's last match ends
    position = 0
    while hit := compiled(ANY_SHAPE, with_groups=True).search(narrow, position):
        start, end = hit.span(1)
        for index in compiled_set(_PREFIXES, anchored=True).Match(narrow[start : end + _LONGEST_OVERLAP]):
            if start >= done.get(index, 0) and (match := _pattern(SHAPES[index]).match(text, start)):
                done[index] = match.end()
                if SHAPES[index].is_real(match[1]):
                    yield match.span(1)
        position = max(hit.start() + 1, end - _LONGEST_OVERLAP)


_PIPED = r" ?\| ?(?:[^\n|]{0,100}--password-stdin|sudo -S|gh auth login)"
_SECRET_NAME = r"(?i:password|secret|token|api_?key)"
# The word PRIVATE in a whole key file that was encoded again, as in a kubeconfig, at its three alignments.
_PRIVATE_IN_BASE64 = re.compile(r"^.{0,40}(?:UFJJVkFU|BSSVZBVE|QUklWQVRF)")
_URL_SCHEME = r":\\?/\\?/"


class Place(NamedTuple):
    """A secret known by what follows it, too. It is the first group of `pattern`."""

    trigger: str  # for RE2: what any text with such a secret holds
    pattern: str
    is_real: Callable[[str], bool] = is_given

    def spans(self, text: str) -> Iterator[Span]:
        return (match.span(1) for match in re.finditer(self.pattern, text) if self.is_real(match[1] or ""))


PLACES = (
    Place(
        r"""-u[ =]['"]?[\w.@]+:""",
        # In these commands it is a branch, a path or a group.
        rf"\b(?:git|rsync|rclone|docker(?:-compose)?|podman|nerdctl) {_IN_COMMAND}{{0,200}}?(?<=\s)-u\b"
        rf"""|(?<![\w-])-u[ =]['"]?[\w.@]{{1,80}}:({_ARGUMENT})""",
        _is_login,
    ),
    Place(
        rf"""{_URL_SCHEME}[^\s:/"']*:[^\s/"']+@""",
        # A port and then a separator is no password: http://host:8080,bo@example.com
        rf"""{_URL_SCHEME}[^\s:/"']{{0,200}}+:(?!\d{{2,5}}[?#,;|)\]>\\])([^\s/"']{{1,200}})@""",
    ),
    Place(rf"{_URL_SCHEME}[\w-]+@", rf"{_URL_SCHEME}([\w-]{{20,200}})@", looks_like_key),
    Place(
        r"--password-stdin|sudo -S|gh auth login",
        rf"echo (?:-n )?{_OPEN}([^\s\"'\\]{{4,200}}){_OPEN}{_PIPED}",
    ),
    Place(
        r"oracle:(?:thin|oci):\w+/|(?:sqlplus|expdp|impdp) ",
        r"(?:oracle:(?:thin|oci):|(?:sqlplus|expdp|impdp) (?:-\w{1,10} ){0,3})\w{1,40}/([^\s@\"'\\]{4,200})@",
    ),
    Place("chpasswd", rf"echo {_OPEN}\w{{1,40}}:([^\s\"'\\]{{4,200}}){_OPEN} ?\| ?(?:sudo )?chpasswd"),
    Place(r":5432:[\w*]", r":5432:[\w*-]{1,63}:[\w*-]{1,63}:([^\s\"'\\]{4,})"),  # a line of .pgpass
    Place(
        rf"{_SECRET_NAME}(?:%3D|%22%3A%22|&quot;: ?&quot;)",  # inside a URL or HTML
        rf"{_SECRET_NAME}(?:%3D|%22%3A%22|&quot;: ?&quot;)"
        r"((?:(?!%2[26])[^\s\"'&\\]){6,}+)",
    ),
    Place(
        "LS0tLS1CRUdJTi", r"(LS0tLS1CRUdJTi[\w+/=]++)", lambda value: bool(_PRIVATE_IN_BASE64.search(value))
    ),
)
