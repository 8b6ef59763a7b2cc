"""JMESPath expressions: vetted when they are read, and written so that they parse."""

import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jmespath import exceptions
from jmespath.functions import Functions
from jmespath.parser import Parser
from jmespath.visitor import TreeInterpreter

Node = dict[str, Any]
Keys = tuple[str, ...]  # the way into parsed JSON, such as ("results", "get_order", "card")

ROOTS = ("arguments", "results")
_LITERALS = "Numbers, true, false and null go in backticks, as in `500`, and text in 'single quotes'."
# In these, only the first part reads the input. The others read what the first gives.
_CHAINS = ("subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection")


class BadExpression(ValueError):
    """An expression cannot be read, or cannot be worked out for some input."""


class _Interpreter(TreeInterpreter):  # type: ignore[misc]
    def visit_comparator(self, node: Node, value: Any) -> Any:
        """JMESPath gives null for {"cents": 90000} > `500`, which would pass the check."""
        if (answer := super().visit_comparator(node, value)) is None:
            sides = [self.visit(child, value) for child in node["children"]]
            if all(side is not None for side in sides):
                raise BadExpression("it asks whether an object, a list or a boolean is larger or smaller")
        return answer


_INTERPRETER = _Interpreter()


@dataclass(frozen=True)
class Expression:
    tree: Node
    reads: tuple[Keys, ...]  # the parts of the input that it names
    optional: tuple[Keys, ...]  # those of them that it compares with null, and so expects to be absent
    reads_all: bool  # whether it may reach others too, through @ or *

    def value(self, given: Any) -> Any:
        """The errors name types and never values, which may be secrets."""
        try:
            return _INTERPRETER.visit(self.tree, given)
        except BadExpression:
            raise
        except exceptions.JMESPathTypeError as error:
            wanted = " or ".join(error.expected_types)
            raise BadExpression(f"{error.function_name}() takes {wanted}, not {error.actual_type}") from error
        except TypeError as error:
            raise BadExpression("it compares text with a number; to_number() converts text") from error
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise BadExpression(f"it ends in a {type(error).__name__}") from error

    def holds(self, given: Any) -> bool:
        """By JMESPath's rule, in which 0 is true, and null and whatever is empty are false."""
        value = self.value(given)
        return not (value is None or value is False or value in ("", [], {}))


@lru_cache(maxsize=4096)
def parse(text: str) -> Expression:
    try:
        with warnings.catch_warnings(action="ignore"):  # jmespath reads `word` as 'word', and warns
            tree: Any = Parser().parse(text).parsed
        _check_functions(tree)
        return Expression(
            tree, tuple(dict.fromkeys(_reads(tree))), tuple(_optional(tree)), "@" in text or "*" in text
        )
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
        if given < wanted or (given > wanted and not signature[-1].get("variadic")):
            raise BadExpression(f"{name}() takes {wanted} argument{'s' * (wanted > 1)}, not {given}")
    for child in _children(node):
        _check_functions(child)


def _reads(node: Node) -> Iterator[Keys]:
    children = _children(node)
    if node["type"] == "field":
        yield (node["value"],)
    elif node["type"] == "subexpression" and children[0]["type"] == "field":
        end = next((at for at, child in enumerate(children) if child["type"] != "field"), len(children))
        yield tuple(child["value"] for child in children[:end])
    elif node["type"] != "expref":
        for child in children[:1] if node["type"] in _CHAINS else children:
            yield from _reads(child)


def _optional(node: Node) -> Iterator[Keys]:
    children = _children(node)
    if node["type"] == "comparator" and any(
        each["type"] == "literal" and each["value"] is None for each in children
    ):
        yield from _reads(node)
    for child in children:
        yield from _optional(child)


def path(keys: Keys) -> str:
    plain = re.compile(r"[A-Za-z_]\w*", re.ASCII)
    return ".".join(key if plain.fullmatch(key) else json.dumps(key, ensure_ascii=False) for key in keys)


def literal(value: Any) -> str:
    if isinstance(value, str) and value.isprintable() and not {"'", "\\"} & set(value):
        return f"'{value}'"
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return "`" + json.dumps(whole, ensure_ascii=False).replace("`", "\\`") + "`"
