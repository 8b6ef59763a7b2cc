"""Every other provider, through litellm."""

import json
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

from safari.errors import ProviderError, UsageError
from safari.llm.messages import NoAccess, Reply, Request, repaired
from safari.llm.providers import failures
from safari.llm.providers.chat import chat_body, chat_reply
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.wire import CACHE_UP_TO_HERE, IMPORTING, NO_KEY, Json, account_headers, parsed

# Without these, importing litellm fetches tables from the network and loads any .env file.
_BEFORE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_NO_CREDENTIALS = re.compile(r"api[ _]key|credentials", re.IGNORECASE)
_NO_PACKAGE = re.compile(r"No module named|SDK not found|import failed|Missing boto3")
_UNKNOWN_FIELD = re.compile(
    r"(?:unrecognized|unknown|unsupported|extra)\b.{0,80}\b(?:store|strict)\b", re.IGNORECASE
)
_OLLAMA = ("ollama", "ollama_chat")


@cache
def _litellm() -> Any:
    os.environ.update(_BEFORE_IMPORT)
    with warnings.catch_warnings(action="ignore"):
        litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True  # it prints to standard output, where our JSON goes
    litellm.telemetry = False
    return litellm


@dataclass(frozen=True)
class _Dialect:
    """What the server's refusals have taught us. An Azure deployment's name need not say what model it is."""

    output_cap: str = "max_tokens"
    needs_responses: bool = False
    can_reason: bool = True
    knows_store: bool = True  # an old version of Azure's Chat API does not, and stores nothing

    def after(self, error: ProviderError) -> "_Dialect":
        if self.output_cap == "max_tokens" and failures.wants_newer_cap_name(error):
            return replace(self, output_cap="max_completion_tokens")
        if failures.cannot_reason(error):
            return replace(self, can_reason=False)
        if failures.wants_responses(error):
            return replace(self, needs_responses=True)
        return replace(self, knows_store=False) if _UNKNOWN_FIELD.search(str(error)) else self


@dataclass
class LitellmAdapter:
    endpoint: Endpoint
    dialect: _Dialect = _Dialect()

    def complete(self, request: Request) -> Reply:
        dialect, tried = self.dialect, set()
        while True:
            tried.add(dialect)
            try:
                return self._attempt(request, dialect)
            except ProviderError as error:
                if (dialect := dialect.after(error)) in tried:
                    raise
                self.dialect = dialect

    def _attempt(self, request: Request, dialect: _Dialect) -> Reply:
        endpoint = self.endpoint.timed_for(request)
        with IMPORTING:
            litellm = _litellm()
            # litellm builds pydantic models as it goes, and their warnings mean nothing to our users.
            warnings.filterwarnings("ignore", module="pydantic")
            if endpoint.provider in _OLLAMA:
                # About a model that it does not list, litellm would ask localhost, whatever --base-url says.
                listing = {
                    "litellm_provider": endpoint.provider,
                    "mode": "chat",
                    "supports_function_calling": True,
                }
                litellm.model_cost.setdefault(endpoint.model, listing)
        if endpoint.provider not in litellm.provider_list:
            raise NoAccess(
                f"{endpoint.model}: litellm knows no provider '{endpoint.provider}'. "
                "For an OpenAI-compatible server, use --model openai/NAME --base-url URL"
            )
        arguments = self._arguments(request, dialect)
        try:
            payload = litellm.completion(**arguments).model_dump(warnings=False)
        except Exception as error:  # each of its providers lets different ones through
            timed_out = isinstance(error, litellm.Timeout)
            raise failures.timed_out(endpoint) if timed_out else self._translated(error) from None
        return parsed(endpoint, repaired(payload), lambda got: chat_reply(got, request))

    def _arguments(self, request: Request, dialect: _Dialect) -> Json:
        endpoint = self.endpoint.timed_for(request)
        name = endpoint.name
        is_claude = "claude" in name.lower()
        if dialect.needs_responses and not name.startswith("responses/"):
            name = f"responses/{name}"
        arguments: Json = repaired(chat_body(request, CACHE_UP_TO_HERE if is_claude else None)) | {
            "model": f"{endpoint.provider}/{name}",
            dialect.output_cap: request.max_output_tokens,
            "timeout": endpoint.timeout,
            "max_retries": 0,
        }
        if endpoint.base_url:
            # Given no key, litellm may fall back on OPENAI_API_KEY.
            arguments |= {"api_base": endpoint.base_url, "api_key": endpoint.key() or NO_KEY}
            if headers := account_headers():
                arguments["extra_headers"] = dict.fromkeys(headers, "")
        if endpoint.provider in _OLLAMA:
            arguments["num_ctx"] = endpoint.window
        if request.is_worth_caching_whole and is_claude:
            places = ({"role": "system"}, {"index": -1})
            arguments["cache_control_injection_points"] = [{"location": "message"} | one for one in places]
        # litellm sends some models to the Responses API by itself. That API stores requests unless told not
        # to, needs its sealed reasoning back when it does not, and by default requires every argument.
        route, _ = _litellm().main.responses_api_bridge_check(
            name, endpoint.provider, tools=arguments.get("tools"), api_base=endpoint.server
        )
        is_responses = route.get("mode") == "responses"
        if is_responses or (endpoint.provider == "azure" and dialect.knows_store):
            arguments["extra_body"] = {"store": False}
            if is_responses and dialect.can_reason:
                arguments["extra_body"]["include"] = ["reasoning.encrypted_content"]
            for tool in arguments.get("tools", ()):
                tool["function"]["strict"] = False
        return arguments

    def _translated(self, error: Exception) -> Exception:
        if _NO_PACKAGE.search(str(error)) or any(isinstance(one, ImportError) for one in _causes(error)):
            return self._missing_package(error)
        # litellm calls nearly everything HTTP 500, so look at what it caught.
        for cause in _causes(error):
            if isinstance(cause, json.JSONDecodeError) and getattr(error, "status_code", 200) in (200, 422):
                return failures.malformed(self.endpoint, cause.doc)
            if any(kind.__name__ == "TransportError" for kind in type(cause).__mro__):  # of httpx or httpx2
                return failures.unreachable(self.endpoint, cause)
        if "a response with no 'choices'" in str(error):
            return failures.malformed(self.endpoint, {})
        status, message = getattr(error, "status_code", None), str(error).partition("\nTraceback")[0]
        if status in (None, 500) and _NO_CREDENTIALS.search(message):
            return NoAccess(f"{self.endpoint.model}: {failures.quotable(message)}")
        if not isinstance(status, int):
            return ProviderError(f"{self.endpoint.model}: {failures.quotable(message)}")
        headers = getattr(error, "litellm_response_headers", None) or {}
        return failures.from_status(self.endpoint, status, _body(message), headers)

    def _missing_package(self, error: Exception) -> UsageError:
        model = self.endpoint.model
        if self.endpoint.provider.startswith("vertex_ai"):
            return UsageError(f"{model} needs Google's SDK. Install it with: pip install 'litellm[google]'")
        said = failures.quotable(str(error).partition("\nTraceback")[0])
        return UsageError(f"{model} needs a package that is not installed: {said}")


def _body(message: str) -> Any:
    """The server's own JSON, which litellm puts at the end of its message."""
    try:
        return json.loads(message[message.index("{") :])
    except (ValueError, RecursionError):
        return message


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
