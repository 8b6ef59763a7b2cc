"""The calls of `tools` that a short script spells out. Nothing is run: only literal values are read."""

import re
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(?P<token>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
    r"|-?\d[\d_]*(?:\.\d+)?|[\w$]+|=>|&&|\|\||\?[?.]|\S)",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_PLACEHOLDER = re.compile(r"(?<!\\)\$\{")
_WORDS = {"true": True, "false": False, "null": None}
_BRANCHES = frozenset({"if", "for", "while", "switch", "catch", "function", "=>", "?", "&&", "||", "exit"})
_DEEPEST = 20


class _NotLiteral(Exception):
    pass


class SpeltCalls(NamedTuple):
    calls: list[tuple[str, Any]]  # each tool's name and argument, where that is literal
    is_whole: bool  # the script makes just these calls, each of them once


def calls_in(script: str) -> SpeltCalls:
    tokens = [found["token"] for found in _TOKEN.finditer(script) if found["token"]]
    parser, calls, is_whole, has_branched = _Parser(tokens), [], True, False
    for at, token in enumerate(tokens):
        has_branched |= token in _BRANCHES
        if token == "const" and parser.is_at(at + 2, "="):
            parser.bind(tokens[at + 1], at + 3)
        elif token == "tools":
            try:
                calls.append(parser.call_at(at))
                is_whole &= not has_branched
            except _NotLiteral:
                is_whole = False
    return SpeltCalls(calls, is_whole)


class _Parser:
    """Each method takes a position among the tokens, and gives a value with the position after it."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens
        self._constants: dict[str, Any] = dict(_WORDS)

    def is_at(self, at: int, *tokens: str) -> bool:
        return tuple(self._tokens[at : at + len(tokens)]) == tokens

    def bind(self, name: str, at: int) -> None:
        self._constants.pop(name, None)
        try:
            value, end = self._value(at, 0)
        except _NotLiteral:
            return
        if end == len(self._tokens) or self.is_at(end, ";") or self._tokens[end].isidentifier():
            self._constants[name] = value

    def call_at(self, at: int) -> tuple[str, Any]:
        if not (self.is_at(at + 1, ".") and self.is_at(at + 3, "(")):
            raise _NotLiteral
        argument, end = ({}, at + 4) if self.is_at(at + 4, ")") else self._value(at + 4, 0)
        if not (self.is_at(end, ")") or self.is_at(end, ",", ")")):
            raise _NotLiteral
        return self._tokens[at + 2], argument

    def _value(self, at: int, depth: int) -> tuple[Any, int]:
        value, at = self._term(at, depth)
        while isinstance(value, str) and self.is_at(at, "+"):
            more, at = self._term(at + 1, depth)
            if not isinstance(more, str) or len(value) > 2**22:  # doubling a constant grows without end
                raise _NotLiteral
            value += more
        return value, at

    def _term(self, at: int, depth: int) -> tuple[Any, int]:
        if at >= len(self._tokens) or depth > _DEEPEST:
            raise _NotLiteral
        token = self._tokens[at]
        if token == "{":
            return self._object(at + 1, depth + 1)
        if token == "[":
            return self._list(at + 1, depth + 1)
        if self.is_at(at, "String", ".", "raw") and (raw := "".join(self._tokens[at + 3 : at + 4])):
            return _inside(raw), at + 4
        if token in self._constants:
            return self._constant(token, depth), at + 1
        if re.fullmatch(r"-?\d[\d_]{0,15}(?:\.\d+)?", token):
            digits = token.replace("_", "")
            return float(digits) if "." in digits else int(digits), at + 1
        return _unescaped(_inside(token)), at + 1

    def _constant(self, name: str, depth: int) -> Any:
        """Lists and objects stand only alone, as nesting constants in each other also grows without end."""
        if name not in self._constants or (depth and isinstance(self._constants[name], dict | list)):
            raise _NotLiteral
        return self._constants[name]

    def _object(self, at: int, depth: int) -> tuple[dict[str, Any], int]:
        fields = {}
        while not self.is_at(at, "}"):
            key = "".join(self._tokens[at : at + 1])
            if self.is_at(at + 1, ":"):
                name = key if key.isidentifier() else _unescaped(_inside(key))
                fields[name], at = self._value(at + 2, depth)
            else:  # `{cmd}` is short for `{cmd: cmd}`
                fields[key], at = self._constant(key, depth), at + 1
            at = self._after_item(at, "}")
        return fields, at + 1

    def _list(self, at: int, depth: int) -> tuple[Any, int]:
        items = []
        while not self.is_at(at, "]"):
            item, at = self._value(at, depth)
            items.append(item)
            at = self._after_item(at, "]")
        if self.is_at(at + 1, ".", "join", "(") and all(isinstance(item, str) for item in items):
            separator, at = self._value(at + 4, depth)
            return str(separator).join(items), at + 1
        return items, at + 1

    def _after_item(self, at: int, closing: str) -> int:
        if not (self.is_at(at, ",") or self.is_at(at, closing)):
            raise _NotLiteral
        return at + self.is_at(at, ",")


def _inside(token: str) -> str:
    if len(token) < 2 or token[0] not in "\"'`" or (token[0] == "`" and _PLACEHOLDER.search(token)):
        raise _NotLiteral
    return token[1:-1]


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1] or found[2] or found[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(found[4], found[4])

    # JavaScript writes a rare character as a pair of escapes.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
