"""Tool calls, results and reasoning that are written in a message's text, as open models' templates do."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from safari.text.decoding import without_surrogates
from safari.text.fences import fenced_spans


class TaggedCall(NamedTuple):
    name: str
    arguments: Any  # parsed, or as written where they are not valid JSON
    id: str | None = None


class TaggedResult(NamedTuple):
    text: str
    name: str | None = None
    call_id: str | None = None
    is_error: bool = False


_NAME = r"[\w.:/-]{1,100}"
# The opening of a call in each template, with its closing. A reply that stops on the closing lacks it.
_CALL_OPENING = re.compile(
    r"<(?P<tag>(?:\w{1,20}:)?(?:tool_calls?|function_?calls?|tool_use)|TOOLCALL)"
    r"(?P<attributes> [^<>\n]{1,200})?>"
    rf"|(?P<function><function=[\"']?{_NAME}[\"']?>)|(?P<invoke><invoke name=)"
    r"|(?P<token><[|｜]tool[_▁]calls?[_▁](?:section_)?begin[|｜]>)|\[TOOL_CALLS\]|<\|python_tag\|>"
)
_CALL_HINT = re.compile(r"<(?:tool_|function|invoke |TOOLCALL|[|｜]|\w{1,20}+:[tf])")  # far quicker to search
_TOKEN = re.compile(r"<[|｜][\w▁]{1,40}[|｜]>")
_ATTRIBUTE = re.compile(r"""(\w{1,40})=["']([^"']*)["']""")
_RESULT_OPENING = re.compile(
    r"\s*(?:<(?P<tag>(?:tool|function)_(?:response|result|output)s?)(?P<attributes> [^<>\n]{1,200})?>"
    r"|\[TOOL_RESULTS\])"
)
# Cline and Roo Code, then OpenHands without native calls, then Glaive's data sets.
_RESULT_HEADING = re.compile(
    r"^(?:\[(\w{1,60})(?: (?:for|to|in) (?s:.{0,2000}?))?\] Result:"
    r"|EXECUTION RESULT of \[([\w.-]{1,60})\]:|FUNCTION RESPONSE:)",
    re.MULTILINE,
)
_RESULT_STARTS = ("<tool_", "<function_", "[", "EXECUTION RESULT", "FUNCTION RESPONSE")
_REASONING = re.compile(r"\s*<(think|thinking|reasoning|scratch_?pad|REASONING_SCRATCHPAD)>")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_MOST_TRIED = 1000  # openings in one message


def may_hold_calls(text: str) -> bool:
    """A quick test, which is false for nearly all text that has no tagged call or reasoning."""
    if "<" in text and (_CALL_HINT.search(text) or _REASONING.match(text)):
        return True
    return "[" in text and "[TOOL_CALLS]" in text


def may_hold_results(text: str) -> bool:
    return text[:40].lstrip().startswith(_RESULT_STARTS)


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning in the `<think>` tags that open a reply, and the rest."""
    if opening := _REASONING.match(text):
        reasoning, closed, rest = text[opening.end() :].partition(f"</{opening[1]}>")
        if closed:
            return reasoning.strip(), rest.strip()
    return "", text


def split_calls(text: str) -> tuple[str, list[TaggedCall]]:
    """A reply without its tagged calls, and those calls. A tag that is quoted as code is no call."""
    parts = split_reply(text, with_results=False)
    calls = [part for part in parts if isinstance(part, TaggedCall)]
    return ("\n".join(part for part in parts if isinstance(part, str)), calls) if calls else (text, [])


def split_reply(text: str, with_results: bool = True) -> list[str | TaggedCall | TaggedResult]:
    """A reply's words, its calls, and the results that follow them in the same text, in order."""
    parts: list[str | TaggedCall | TaggedResult] = []
    done = position = 0
    fences = fenced_spans(text)
    for _ in range(_MOST_TRIED):
        if not (opening := _CALL_OPENING.search(text, position)):
            break
        start, position = opening.span()
        if text[start - 1 : start] == "`" or any(done <= low < start < high for low, high in fences):
            continue
        body, end = _body(text, opening)
        if calls := _calls_in(body, dict(_ATTRIBUTE.findall(opening["attributes"] or ""))):
            results, after = _tagged_results(text, end) if with_results else ([], end)
            parts += [text[done:start].strip(), *calls, *results]
            done = position = after
            fences = fenced_spans(text, done) if fences else fences  # an argument may hold half a fence
    parts.append(text[done:].strip())
    return [part for part in parts if part and not (isinstance(part, str) and _TOKEN.fullmatch(part))]


def _body(text: str, opening: re.Match[str]) -> tuple[str, int]:
    """What one opening encloses, and where that ends."""
    start, closing = opening.end(), f"</{opening['tag']}>"
    if opening["function"] or opening["invoke"]:
        start, closing = opening.start(), "</function>" if opening["function"] else "</invoke>"
    elif opening["token"]:
        closing = opening["token"].replace("begin", "end")
    elif not opening["tag"]:
        closing = opening[0]
    after = _json_at(text, start)[1]  # a string among the arguments may hold the closing tag itself
    end = text.find(closing, after)
    again = text.find(opening[0], max(after, opening.end()), None if end < 0 else end + len(closing))
    if end >= 0 and (again < 0 or (after == start and again < end and "<parameter" in text[start:again])):
        return text[start:end], end + len(closing)
    end = after if after > start else len(text) if again < 0 else again
    return text[start:end], end


def _calls_in(body: str, attributes: dict[str, str]) -> list[TaggedCall]:
    body = _without_fence(body.rstrip().removesuffix("<|endoftext|>"))
    if name := attributes.get("name"):
        return [TaggedCall(name, _arguments(body), attributes.get("id"))]
    return next((calls for read in _CALL_READERS if (calls := list(read(body)))), [])


def json_calls(body: str) -> Iterator[TaggedCall]:
    """`{"name": ..., "arguments": ...}`, or a list of them."""
    value = _value(body)
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, dict):
            inner = entry["function"] if isinstance(entry.get("function"), dict) else entry
            name = inner.get("name") or inner.get("tool_name") or inner.get("tool")
            if isinstance(name, str):
                arguments: Any = next((inner[key] for key in _ARGUMENT_KEYS if key in inner), {})
                arguments = _value(arguments) if isinstance(arguments, str) else arguments
                yield TaggedCall(name, arguments, _text_or_none(entry.get("id")))
    # A call that is not valid JSON is still a call, and is often the fault.
    if isinstance(value, str) and (
        named := re.match(rf"""\{{\s*["']name["']:\s*["']({_NAME})["'],?""", body)
    ):
        rest = re.sub(r"""^\s*["']\w+["']:\s*""", "", body[named.end() :])
        quoted = re.fullmatch(r"'(.*)'\s*\}", rest, re.DOTALL)  # Glaive puts JSON in single quotes
        yield TaggedCall(named[1], _value(quoted[1]) if quoted else rest)


def _element_calls(body: str) -> Iterator[TaggedCall]:
    """Qwen's `<function=f>`, Anthropic's `<invoke name="f">`, and `<name>f</name><arguments>`."""
    _, *pieces = re.split(rf"""<(?:function=|invoke name=)["']?({_NAME})["']?>""", body)
    for name, inside in zip(pieces[::2], pieces[1::2], strict=True):
        yield TaggedCall(name, _arguments(re.sub(r"</(?:function|invoke)>\s*\Z", "", inside)))
    if not pieces and body.startswith("<"):
        fields = _elements(body)
        fields = _elements(fields["invoke"]) if "invoke" in fields else fields
        if name := fields.get("name") or fields.get("tool_name"):
            yield TaggedCall(name, _arguments(next((fields[k] for k in _ARGUMENT_KEYS if k in fields), "")))


def _token_calls(body: str) -> Iterator[TaggedCall]:
    """DeepSeek and Kimi set the name and the arguments apart with special tokens."""
    pieces = [piece.strip() for piece in _TOKEN.split(body)]
    pieces = [piece for piece in pieces if piece not in ("", "function")] if len(pieces) > 1 else []
    while pieces:
        name, _, arguments = pieces.pop(0).partition("\n")
        arguments = arguments or (pieces.pop(0) if pieces else "")
        if re.fullmatch(_NAME, name):
            call_id = name if name.startswith("functions.") else None
            name = re.sub(r"^functions\.|:\d+$", "", name)
            yield TaggedCall(name, _arguments(_without_fence(arguments)), call_id)


def _named_calls(body: str) -> Iterator[TaggedCall]:
    """The name, then Mistral's `[ARGS]{...}`, GLM's `<arg_key>`, JSON, or Python's keyword arguments."""
    if found := re.match(rf"({_NAME})\s*(?:\[ARGS\]|(?=\{{|<arg_key>))", body):
        yield TaggedCall(found[1], _arguments(body[found.end() :]))
    elif found := re.fullmatch(rf"({_NAME})\((.*)\)", body, re.DOTALL):
        yield TaggedCall(found[1], _value(found[2]) if found[2].strip() else {})


_CALL_READERS: tuple[Callable[[str], Iterator[TaggedCall]], ...] = (
    json_calls,
    _element_calls,
    _token_calls,
    _named_calls,
)


def element_call(text: str, name: str) -> tuple[str, TaggedCall] | None:
    """A reply without its call of the tool `name`, written as Cline does: `<name><path>a</path></name>`."""
    before, opened, rest = text.partition(f"<{name}>")
    inside, closed, after = rest.partition(f"</{name}>")
    if not (opened and closed):
        return None
    words = "\n".join(filter(None, (before.strip(), after.strip())))
    return words, TaggedCall(name, _elements(inside) or inside.strip())


def _arguments(body: str) -> Any:
    body = body.strip()
    _, *pieces = re.split(r"""<parameter(?:=| name=)["']?([^"'<>]{1,100})["']?[^<>]{0,40}>""", body)
    if pieces and not body.startswith("{"):
        values = (value.rpartition("</parameter>")[0] or value for value in pieces[1::2])
        return {
            key: _parameter(value.removesuffix("</parameter>"))
            for key, value in zip(pieces[::2], values, strict=True)
        }
    if body.startswith("<arg_key>"):
        pairs = (_elements(f"<arg_key>{piece}") for piece in body.split("<arg_key>")[1:])
        return {pair.get("arg_key", ""): _parameter(pair.get("arg_value", "")) for pair in pairs}
    return (body.startswith("<") and _elements(body)) or (_value(body) if body else {})


def _parameter(written: str) -> Any:
    """These templates write text bare, and any other value as JSON. An id such as `0042` stays text."""
    written = written.removeprefix("\n").removesuffix("\n")
    value, end = _json_at(written, 0)
    if end and not written[end:].strip():
        return value
    is_scalar = re.fullmatch(r"true|false|-?(?:0|[1-9]\d{0,14})(?:\.\d{0,8}[1-9])?", written)
    return json.loads(written) if is_scalar else written


def _elements(body: str) -> dict[str, str]:
    fields: dict[str, str] = {}
    position = 0
    opening = re.compile(r"\s*<(\w{1,60})>")
    while (found := opening.match(body, position)) and (end := body.find(f"</{found[1]}>", found.end())) >= 0:
        key = found[1] if found[1] not in fields else f"{found[1]}_{len(fields)}"
        fields[key], position = body[found.end() : end].strip("\n"), end + len(found[1]) + 3
    return fields


def split_results(text: str) -> tuple[list[TaggedResult], str]:
    """The results that a message opens with, and the rest of it."""
    text = text.lstrip()
    if _RESULT_HEADING.match(text):
        headings = list(_RESULT_HEADING.finditer(text))
        ends = [*(heading.start() for heading in headings[1:]), len(text)]
        bodies = (text[heading.end() : end].strip() for heading, end in zip(headings, ends, strict=True))
        return [
            TaggedResult(body, heading[1] or heading[2], None, body.startswith("The tool execution failed"))
            for heading, body in zip(headings, bodies, strict=True)
        ], ""
    results, end = _tagged_results(text, 0)
    return results, text[end:].strip()


def _tagged_results(text: str, position: int) -> tuple[list[TaggedResult], int]:
    results: list[TaggedResult] = []
    while opening := _RESULT_OPENING.match(text, position):
        closing = f"</{opening['tag']}>" if opening["tag"] else "[/TOOL_RESULTS]"
        end = text.find(closing, _json_at(text, opening.end())[1])
        body = text[opening.end() : None if end < 0 else end].strip()
        position = len(text) if end < 0 else end + len(closing)
        results += _results_in(body, dict(_ATTRIBUTE.findall(opening["attributes"] or "")))
    return results, position


def _results_in(body: str, attributes: dict[str, str]) -> list[TaggedResult]:
    if body.startswith(("<result>", "<error>")) and (listed := _elements(body)):
        return [_element_result(inside, key.startswith("error")) for key, inside in listed.items()]
    value = _value(body)
    fields = value if isinstance(value, dict) else {}
    key = next((key for key in ("content", "result", "output", "response") if key in fields), None)
    # Only an envelope is opened: `{"name": "Ada", "age": 36}` is what the tool returned.
    if key and len(fields) > 1 and fields.keys() <= {key, "name", "tool_call_id", "call_id", "is_error"}:
        content = fields[key]
        body = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    else:
        fields = attributes
    call_id = _text_or_none(fields.get("tool_call_id") or fields.get("call_id") or fields.get("id"))
    failed = fields.get("is_error") in (True, "true") or fields.get("status") == "error"
    return [TaggedResult(body, _text_or_none(fields.get("name")), call_id, failed)]


def _element_result(inside: str, failed: bool) -> TaggedResult:
    fields = _elements(inside)
    name = fields.pop("name", None) or fields.pop("tool_name", None)
    return TaggedResult(
        "\n".join(fields.values()) if name else inside, name, None, failed or "error" in fields
    )


def _text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _without_fence(body: str) -> str:
    fenced = re.fullmatch(r"```\w*\s(.*)```", body := body.strip(), re.DOTALL)
    return fenced[1].strip() if fenced else body


_DECODER = json.JSONDecoder(strict=False, parse_constant=str)
_OPENS_JSON = re.compile(r"\s*(?=[\[{])").match


def _json_at(text: str, start: int) -> tuple[Any, int]:
    """The object or list at `start` and its end, or None and `start`."""
    if not (space := _OPENS_JSON(text, start)):
        return None, start
    try:
        value, end = _DECODER.raw_decode(text, space.end())
        return _writable(value), end
    except (ValueError, RecursionError):
        return None, start


def _value(written: str) -> Any:
    """JSON, or the Python literal that Hermes' data sets have in its place, or else the text itself."""
    value, end = _json_at(written, 0)
    if end and not written[end:].strip():
        return value
    if written.startswith(("{'", "[{'")) and len(written) < 100_000:
        try:
            return _writable(ast.literal_eval(written))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return written


def _writable(value: Any) -> Any:
    """Raises ValueError or TypeError for what JSON cannot hold, such as 1e999 or a set."""
    return json.loads(without_surrogates(json.dumps(value, ensure_ascii=False, allow_nan=False)))
