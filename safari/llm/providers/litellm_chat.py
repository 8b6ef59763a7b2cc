"""Every other provider, through litellm."""

import json
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from safari.errors import ProviderError
from safari.llm.messages import Reply, Request, repaired
from safari.llm.providers import failures
from safari.llm.providers.chat import chat_body, chat_reply
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.wire import IMPORTING, NO_KEY, Json, account_headers, parsed

# Without these, importing litellm fetches tables from the network and loads any .env file.
_BEFORE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_NO_CREDENTIALS = re.compile(r"api[ _]key|credentials", re.IGNORECASE)


@cache
def _litellm() -> Any:
    os.environ.update(_BEFORE_IMPORT)
    with warnings.catch_warnings(action="ignore"):
        litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True  # it prints to standard output, where our JSON goes
    litellm.telemetry = False
    return litellm


@dataclass(frozen=True)
class LitellmAdapter:
    endpoint: Endpoint

    def complete(self, request: Request) -> Reply:
        with IMPORTING:
            litellm = _litellm()
            # litellm builds pydantic models as it goes, and their warnings mean nothing to our users.
            warnings.filterwarnings("ignore", module="pydantic")
        if self.endpoint.provider not in litellm.provider_list:
            raise ProviderError(
                f"{self.endpoint.model}: litellm knows no provider '{self.endpoint.provider}'. "
                "For an OpenAI-compatible server, use --model openai/NAME --base-url URL"
            )
        options = self._options(request)
        try:
            payload = litellm.completion(**repaired(chat_body(request)), **options).model_dump(warnings=False)
        except Exception as error:  # each of its providers lets different ones through
            raise self._translated(litellm, error) from None
        return parsed(self.endpoint, repaired(payload), lambda got: chat_reply(got, request))

    def _options(self, request: Request) -> Json:
        endpoint = self.endpoint
        options: Json = {
            "model": endpoint.model,
            "max_tokens": request.max_output_tokens,
            "timeout": endpoint.timeout,
            "max_retries": 0,
        }
        if endpoint.base_url:
            # Given no key, litellm may fall back on OPENAI_API_KEY.
            options |= {"api_base": endpoint.base_url, "api_key": endpoint.key() or NO_KEY}
            if headers := account_headers():
                options["extra_headers"] = dict.fromkeys(headers, "")
        if request.tools and "claude" in endpoint.name.lower():
            places = ({"role": "system"}, {"index": -1})
            options["cache_control_injection_points"] = [{"location": "message"} | place for place in places]
        return options

    def _translated(self, litellm: Any, error: Exception) -> Exception:
        if isinstance(error, litellm.Timeout):
            return failures.timed_out(self.endpoint)
        # litellm calls nearly everything HTTP 500, so look at what it caught.
        for cause in _causes(error):
            if isinstance(cause, json.JSONDecodeError) and getattr(error, "status_code", 200) in (200, 422):
                return failures.malformed(self.endpoint, cause.doc)
            if any(kind.__name__ == "TransportError" for kind in type(cause).__mro__):  # of httpx or httpx2
                return failures.unreachable(self.endpoint, cause)
        if "a response with no 'choices'" in str(error):
            return failures.malformed(self.endpoint, {})
        status, message = getattr(error, "status_code", None), str(error).partition("\nTraceback")[0]
        if not isinstance(status, int) or (status == 500 and _NO_CREDENTIALS.search(message)):
            return ProviderError(f"{self.endpoint.model}: {failures.quotable(message)}")
        headers = getattr(error, "litellm_response_headers", None) or {}
        return failures.from_status(self.endpoint, status, message, headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
