"""JMESPath expressions: vetted when they are read, and written so that they parse."""

import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import Any

from jmespath import exceptions
from jmespath.functions import Functions
from jmespath.parser import Parser
from jmespath.visitor import TreeInterpreter

Node = dict[str, Any]
Keys = tuple[str, ...]  # the way into parsed JSON, such as ("results", "get_order", "card")

ROOTS = ("arguments", "results")
COMMAND_KEYS = ("command", "cmd", "argv", "args")
_LIMIT_ON_ITEMS = re.compile(r"\[\?(\w+) ([<>])")
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LITERALS = "Numbers, true, false and null go in backticks, as in `500`, and text in 'single quotes'."
# In these, only the first part reads the input. The others read what the first gives.
_CHAINS = ("subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection")


class BadExpression(ValueError):
    """An expression cannot be read, or cannot be worked out for some input."""


@dataclass(frozen=True)
class Absence:
    """A field that an expression asked for, and the value that lacks it."""

    name: str
    holder: Any


@dataclass
class Evaluation:
    """An expression's value, and what it met on the way. A part that a guard cuts off meets nothing."""

    value: Any = None
    found: set[str] = field(default_factory=set)  # the names of the fields that had a value
    absences: list[Absence] = field(default_factory=list)
    nulls: list[str] = field(default_factory=list)  # what was held against a limit, and had no value

    @property
    def is_true(self) -> bool:
        """By JMESPath's rule, in which 0 is true, and null and whatever is empty are false."""
        return not (self.value is None or self.value is False or self.value in ("", [], {}))


class _Interpreter(TreeInterpreter):  # type: ignore[misc]
    """JMESPath answers null or false wherever it cannot tell, which would pass the check."""

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__()
        self._evaluation = evaluation

    def visit_field(self, node: Node, holder: Any) -> Any:
        name = node["value"]
        value = super().visit_field(node, holder)
        if value is not None:
            self._evaluation.found.add(name)
        elif holder is not None and not (isinstance(holder, dict) and name in holder):
            self._evaluation.absences.append(Absence(name, holder))
        return value

    def visit_comparator(self, node: Node, given: Any) -> Any:
        answer = super().visit_comparator(node, given)
        if answer is None:
            empty = [side for side in node["children"] if self.visit(side, given) is None]
            if not empty:
                raise BadExpression("it asks whether an object, a list or a boolean is larger or smaller")
            self._evaluation.nulls += [path(next(_reads(side), ("null",))) for side in empty]
        return answer

    def visit_function_expression(self, node: Node, given: Any) -> Any:
        """A command is searched as text, even where the log has it as a list of arguments."""
        if node["value"] == "contains":
            subject, part = node["children"]
            if any(keys[-1] in COMMAND_KEYS for keys in _reads(subject)):
                command, wanted = command_line(self.visit(subject, given)), self.visit(part, given)
                if isinstance(command, str) and isinstance(wanted, str):
                    return wanted in command
        return super().visit_function_expression(node, given)


def command_line(command: Any) -> Any:
    """["git", "push"] as "git push". Anything but a list of strings stays as it is."""
    if isinstance(command, list) and all(isinstance(each, str) for each in command):
        return " ".join(command)
    return command


@dataclass(frozen=True)
class Expression:
    tree: Node
    reads: tuple[Keys, ...]  # the parts of the input that it names
    optional: tuple[Keys, ...]  # those of them that it tests for a value, and so expects to be absent
    texts: tuple[str, ...]  # those that it holds a field equal to
    reads_all: bool  # whether it may reach other results too, through @, * or `results` as a whole
    names: tuple[str, ...]  # of all the fields in it, those of a list's rows too
    counts_rows: bool  # whether it asks how long a whole list is, and so needs the rows of other ids too

    @property
    def tools(self) -> list[str]:
        """Those whose results it names."""
        return _tools(self.reads)

    @property
    def needed_tools(self) -> list[str]:
        """Those of them whose results it reads with no guard."""
        guarded = _tools(self.optional)
        return [tool for tool in self.tools if tool not in guarded]

    def evaluate(self, given: Any) -> Evaluation:
        """The errors name types and never values, which may be secrets."""
        evaluation = Evaluation()
        try:
            evaluation.value = _Interpreter(evaluation).visit(self.tree, given)
        except BadExpression:
            raise
        except exceptions.JMESPathTypeError as error:
            wanted = " or ".join(error.expected_types)
            raise BadExpression(f"{error.function_name}() takes {wanted}, not {error.actual_type}") from error
        except TypeError as error:
            raise BadExpression("it compares text with a number; to_number() converts text") from error
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise BadExpression(f"it ends in a {type(error).__name__}") from error
        return evaluation


def _tools(reads: tuple[Keys, ...]) -> list[str]:
    return [keys[1] for keys in reads if keys[0] == "results" and len(keys) > 1]


@lru_cache(maxsize=4096)
def parse(text: str) -> Expression:
    try:
        with warnings.catch_warnings(action="ignore"):  # jmespath reads `word` as 'word', and warns
            tree: Any = Parser().parse(text).parsed
        _check_functions(tree)
        reads = tuple(dict.fromkeys(_reads(tree)))
        reads_all = "@" in text or "*" in text or ("results",) in reads
        counts_rows = "length(" in text and "[?" not in text
        optional, texts, names = tuple(_optional(tree)), tuple(_texts(tree)), tuple(_names(tree))
        return Expression(tree, reads, optional, texts, reads_all, names, counts_rows)
    except exceptions.IncompleteExpressionError as error:
        raise BadExpression("it ends too early") from error
    except exceptions.ParseError as error:
        rest = text[error.lex_position :][:20]
        raise BadExpression(
            f"unexpected {rest!r} at character {error.lex_position + 1}. {_LITERALS}"
        ) from error
    except RecursionError as error:
        raise BadExpression("it is nested too deeply") from error


def vet_condition(text: str) -> None:
    """Refuse what would be null for every call, and so pass every run: `amount` for `arguments.amount`."""
    for root, *_ in parse(text).reads:
        if root not in ROOTS:
            raise BadExpression(f"{root!r} is neither arguments nor results. {_LITERALS}")


def _children(node: Node) -> list[Node]:
    return [child for child in node["children"] if isinstance(child, dict)]  # a slice's are numbers


def _check_functions(node: Node) -> None:
    """jmespath itself finds these mistakes only when a call reaches them."""
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        if not (function := Functions.FUNCTION_TABLE.get(name)):
            raise BadExpression(f"JMESPath has no function {name}()")
        wanted = len(signature := function["signature"])
        takes_more = signature[-1].get("variadic")
        if given < wanted or (given > wanted and not takes_more):
            raise BadExpression(f"{name}() takes {wanted} argument{'s' * (wanted > 1)}, not {given}")
    for child in _children(node):
        _check_functions(child)


def _reads(node: Node) -> Iterator[Keys]:
    children = _children(node)
    if node["type"] == "field":
        yield (node["value"],)
    elif node["type"] == "subexpression" and children[0]["type"] == "field":
        fields = takewhile(lambda child: child["type"] == "field", children)
        yield tuple(child["value"] for child in fields)
    elif node["type"] != "expref":
        for child in children[:1] if node["type"] in _CHAINS else children:
            yield from _reads(child)


def _names(node: Node) -> Iterator[str]:
    if node["type"] == "field":
        yield node["value"]
    for child in _children(node):
        yield from _names(child)


def _optional(node: Node) -> Iterator[Keys]:
    """What is compared with null, or stands bare before && or ||."""
    children = _children(node)
    if node["type"] == "comparator" and None in _literals(node):
        yield from _reads(node)
    elif node["type"] in ("and_expression", "or_expression"):
        first = children[0]
        while first["type"] == "and_expression":  # `a && b && c` is `(a && b) && c`
            first = _children(first)[1]
        if first["type"] in ("field", "subexpression"):
            yield from _reads(first)
    for child in children:
        yield from _optional(child)


def _texts(node: Node) -> Iterator[str]:
    if node["type"] == "comparator" and node["value"] == "eq":
        yield from (each for each in _literals(node) if isinstance(each, str))
    for child in _children(node):
        yield from _texts(child)


def _literals(node: Node) -> list[Any]:
    return [child["value"] for child in _children(node) if child["type"] == "literal"]


def guarded(text: str) -> str:
    """A condition of `pin`'s, made to allow the calls and the items that lack what it reads."""
    expression = parse(text)
    guards = [f"{path(keys)} != `null`" for keys in expression.reads if keys not in expression.optional]
    return " && ".join([*guards, _LIMIT_ON_ITEMS.sub(r"[?\1 != `null` && \1 \2", text)])


def path(keys: Keys) -> str:
    return ".".join(key if _PLAIN_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False) for key in keys)


def literal(value: Any) -> str:
    if isinstance(value, str) and value.isprintable() and not {"'", "\\"} & set(value):
        return f"'{value}'"
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return "`" + json.dumps(whole, ensure_ascii=False).replace("`", "\\`") + "`"
