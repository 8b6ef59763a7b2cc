"""Messages, tools and tool calls as a model's tokens, whatever its chat template shows of them."""

import json
import re
from importlib.resources import files
from os.path import commonprefix
from typing import Any

from safari.errors import InputError, UsageError
from safari.readers.bytes.parsing import embedded
from safari.readers.values import Json, as_dict, one_or_many
from safari.text.decoding import without_surrogates

_BREAK = "\U000f0000"  # a private-use character: the text on its two sides is tokenized apart
_PROBE_TOOL = {"name": "probe_name", "description": "probe_tool", "parameters": {"properties": {}}}
_PROBE_CALL = {"id": "probe0001", "function": {"name": "probe_name", "arguments": {"key": "probe_call"}}}
_PROBE: list[Json] = [
    {"role": "user", "content": "probe_text"},
    {"role": "assistant", "tool_calls": [_PROBE_CALL]},
    {"role": "tool", "tool_call_id": "probe0001", "name": "probe_name", "content": "probe_result"},
]


class Unusable(InputError):
    """These messages cannot be given to this model. The message says why."""


class Chat:
    """With `uses_tools`, a template that drops tools, as SmolLM2's does, is changed to write them as text.

    A model with no template gets a plain one. Each change is made to the tokenizer itself, so that whoever
    loads a saved copy prompts in the same way.
    """

    def __init__(self, tokenizer: Any, *, uses_tools: bool = True) -> None:
        self.had_template = bool(tokenizer.chat_template)
        if not self.had_template:
            tokenizer.chat_template = _template("plain_chat")
        self.tokenizer = tokenizer
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        if "probe_text" not in self._render(_PROBE[:1], []):
            raise UsageError(f"the chat template of {tokenizer.name_or_path} shows no plain text messages")
        self.tools_as_text = uses_tools and not self._shows_tools()
        if self.tools_as_text:
            tokenizer.chat_template = _template("tools_as_text") + tokenizer.get_chat_template()

    def prompt_ids(self, prompt: list[Json], tools: list[Json]) -> list[int]:
        return self._ids(self._render(prompt, tools, add_generation_prompt=True))

    def turn_ids(self, prompt: list[Json], answer: Json, tools: list[Json]) -> tuple[list[int], list[int]]:
        """The prompt's tokens, and the answer's with its end of turn."""
        before, whole = self._render(prompt, tools, True), self._render([*prompt, answer], tools)
        if not whole.startswith(before):  # some templates open a <think> only when they ask for a reply
            other = self._render([*prompt, {"role": "assistant", "content": _BREAK}], tools)
            before = commonprefix([whole, other])  # noqa: RUF071 (text, not paths)
        head, ids = self._ids(before), self._ids(whole)
        # A token may span the border, as when the answer opens with a line break.
        return head, ids[len(head) :] if ids[: len(head)] == head else self._ids(whole[len(before) :])

    def _shows_tools(self) -> bool:
        try:
            text = self._render(_PROBE, [_PROBE_TOOL])
        except Unusable:
            return False
        return all(part in text for part in ("probe_tool", "probe_call", "probe_result"))

    def _render(self, messages: list[Json], tools: list[Json], add_generation_prompt: bool = False) -> str:
        from jinja2 import TemplateError

        given = json.dumps([[*map(standard, messages)], [*map(_function, tools)]], ensure_ascii=False)
        # A log that quotes <|im_end|> must not end a turn with it.
        given = self._special.sub(lambda token: token[0][0] + _BREAK + token[0][1:], given)
        messages, tools = json.loads(without_surrogates(given))
        try:
            text: str = self.tokenizer.apply_chat_template(
                messages, tools=tools or None, add_generation_prompt=add_generation_prompt, tokenize=False
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise Unusable(f"the model's chat template refuses it: {error}") from error
        return text

    def _ids(self, text: str) -> list[int]:
        pieces = self.tokenizer(text.split(_BREAK), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in pieces for token in piece]


def _template(name: str) -> str:
    return files("safari.prompts").joinpath(f"train/{name}.jinja").read_text("utf-8")


def standard(message: Json) -> Json:
    """A message as templates take it, where APIs give content as null or parts, and arguments as text."""
    calls = [_function(as_dict(call)) for call in one_or_many(message.get("tool_calls") or [])]
    for call in calls:
        arguments = embedded(call["function"].get("arguments") or {})
        if not (call["function"].get("name") and isinstance(arguments, dict)):
            raise Unusable("a tool call needs a 'name', and 'arguments' that are a JSON object")
        call["function"] = call["function"] | {"arguments": arguments}
    rest = {key: value for key, value in message.items() if key != "tool_calls" and value is not None}
    return rest | {"content": _text(message.get("content"))} | ({"tool_calls": calls} if calls else {})


def _function(item: Json) -> Json:
    wrapped = item if isinstance(item.get("function"), dict) else {"function": item}
    return {"type": "function"} | wrapped


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all("type" in as_dict(part) for part in content):
        if others := [part["type"] for part in content if not isinstance(part.get("text"), str)]:
            raise Unusable(f"it has a part of type {others[0]!r}, and only text and 'tool_calls' are read")
        return "\n".join(part["text"] for part in content)
    return json.dumps(content, ensure_ascii=False)
