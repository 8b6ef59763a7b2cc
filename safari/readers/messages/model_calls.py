"""What a log says about a request to a model besides its messages: the model, its tools and its tokens."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from safari.readers.bytes.parsing import embedded
from safari.readers.scalars import as_int, as_name, as_text
from safari.readers.values import Json, as_dict, dicts, first
from safari.trajectory import TokenCount, ToolDefinition

_MODELS = ("model", "model_name", "modelVersion", "model_version", "modelId")
_USAGES = ("usage", "usage_metadata", "usageMetadata", "token_usage", "models_usage", "metrics", "tokens")
_TOOLS = ("tools", "functions", "tool_definitions", "function_tools", "toolConfig")
_TOOL_GROUPS = ("function_declarations", "functionDeclarations", "tools")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_KEYS = frozenset((*_MODELS, *_USAGES, *_TOOLS))
# For each provider, the counts that add up to the input and to the output. The first name identifies it.
_COUNTS = [
    (inputs.split(), outputs.split())
    for inputs, outputs in (
        ("prompt_tokens", "completion_tokens"),
        ("input_tokens cache_read_input_tokens cache_creation_input_tokens", "output_tokens"),
        ("inputTokens cacheReadInputTokens cacheWriteInputTokens", "outputTokens"),  # Bedrock
        ("promptTokenCount", "candidatesTokenCount thoughtsTokenCount"),  # Gemini
        ("prompt_token_count", "candidates_token_count thoughts_token_count"),
        ("input input_cache_read input_cached_tokens", "output output_reasoning thoughts"),  # Langfuse
        ("request_tokens", "response_tokens"),  # early pydantic-ai
    )
]


class ModelCall(NamedTuple):
    model: str | None = None
    tools: tuple[ToolDefinition, ...] = ()
    tokens: TokenCount | None = None

    def __or__(self, other: "ModelCall") -> "ModelCall":
        """Each field from this one, or from `other` where this one lacks it."""
        if other is UNKNOWN:
            return self
        return ModelCall(self.model or other.model, self.tools or other.tools, self.tokens or other.tokens)


UNKNOWN = ModelCall()


def read_model_call(record: Any) -> ModelCall:
    """From a request, a response or a message of any provider."""
    if not isinstance(record, dict) or _KEYS.isdisjoint(record):
        return UNKNOWN
    model, tools = as_name(first(record, *_MODELS)), first(record, *_TOOLS)
    return ModelCall(
        None if model == "<synthetic>" else model,  # Claude Code's name for a reply that it made up
        tuple(read_tools(tools)) if tools else (),
        read_tokens(as_dict(first(record, *_USAGES))),
    )


def read_tokens(usage: Json) -> TokenCount | None:
    for inputs, outputs in _COUNTS:
        if inputs[0] in usage:
            given, made = _total(usage, inputs), _total(usage, outputs)
            if "input_tokens_cache_read" in usage:  # only some versions of Inspect count these as input
                given = max(given, _total(usage, ["total_tokens"]) - made)
            return TokenCount(given, made) if given or made else None
    return None


def _total(usage: Json, keys: list[str]) -> int:
    return sum([as_int(usage[key]) or 0 for key in keys if key in usage])


def read_tools(listed: Any) -> Iterator[ToolDefinition]:
    """A tool that the provider runs, such as `{"type": "web_search"}`, is named by its type."""
    listed = embedded(listed)
    for entry in dicts([embedded(each) for each in listed] if isinstance(listed, list) else listed):
        tool = as_dict(first(entry, "function", "toolSpec")) or entry
        if group := first(entry, *_TOOL_GROUPS):
            yield from read_tools(group)
        elif name := as_name(first(tool, "name", "title", "type")):
            schema = as_dict(embedded(first(tool, *_SCHEMAS)))
            yield ToolDefinition(
                name, as_text(tool.get("description")), as_dict(schema.get("json")) or schema
            )
