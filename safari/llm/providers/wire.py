"""What the adapters share: sending through an SDK, and trusting nothing that comes back."""

import json
import os
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from operator import attrgetter
from typing import Any

from safari.errors import ProviderError
from safari.llm.messages import Reply, UserTurn, repaired
from safari.llm.providers import failures
from safari.llm.providers.endpoint import Endpoint

Json = dict[str, Any]

NOTHING = "(empty)"  # providers reject a message with no content
CACHE_UP_TO_HERE = {"cache_control": {"type": "ephemeral"}}  # Claude's mark
NO_KEY = "none"  # SDKs insist on a key, and local servers ignore it
IMPORTING = threading.Lock()  # the SDKs' lazy imports are not safe to race


def arguments_object(arguments: str) -> Json | None:
    """A call's arguments, if they are fit to send back as JSON."""
    try:
        value = json.loads(arguments)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def number(usage: Any, *path: str) -> int:
    """A count from a usage object, or 0 where the server gave none."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 < usage < 1e12 else 0


def string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def marked_parts(turn: UserTurn, kind: str, mark: Json) -> list[Json]:
    """A turn's shared opening, with the provider's mark for its cache, and then the rest."""
    return [{"type": kind, "text": turn.opening} | mark, {"type": kind, "text": turn.rest}]


def call_sdk(endpoint: Endpoint, resource: str, body: Json, parse: Callable[[Json], Reply]) -> Reply:
    """One attempt through the openai or anthropic SDK, such as with the resource "chat.completions"."""
    with IMPORTING:
        sdk, http = import_module(endpoint.provider), import_module("httpx2")
    any_other = sdk.AnthropicError if endpoint.provider == "anthropic" else sdk.OpenAIError
    try:
        with IMPORTING:
            client = _sdk_client(endpoint, endpoint.server, endpoint.key())
            create = attrgetter(resource)(client).with_streaming_response.create
        content = _read(endpoint, create(**repaired(body), timeout=endpoint.timeout))
    except sdk.APIStatusError as error:
        response = error.response
        raise failures.from_status(endpoint, response.status_code, error.body, response.headers) from None
    except (sdk.APITimeoutError, http.TimeoutException):
        raise failures.timed_out(endpoint) from None
    except (sdk.APIConnectionError, http.HTTPError) as error:
        raise failures.unreachable(endpoint, error.__cause__ or error) from None
    except (any_other, http.InvalidURL) as error:
        raise ProviderError(f"{endpoint.model}: {failures.quotable(str(error))}") from None
    text = content.decode("utf-8-sig", "replace")
    try:
        payload = repaired(json.loads(text))
    except (ValueError, RecursionError):
        raise failures.malformed(endpoint, text) from None
    return parsed(endpoint, payload, parse)


def parsed(endpoint: Endpoint, payload: Any, parse: Callable[[Json], Reply]) -> Reply:
    if isinstance(payload, dict) and (error := payload.get("error")):
        # Gateways report failures under HTTP 200, and so does a failed response of OpenAI's.
        passing = any(word in str(error).lower() for word in ("server_error", "overloaded", "rate_limit"))
        code = number(error, "code")
        status = code if 400 <= code < 600 else 500 if passing else 400
        raise failures.from_status(endpoint, status, error, {}, title="an error under HTTP 200")
    try:
        return parse(payload)
    except (LookupError, TypeError, AttributeError):
        raise failures.malformed(endpoint, payload) from None


def _read(endpoint: Endpoint, pending: Any) -> bytes:
    """The SDKs time each read, so a server that trickles bytes would never time out."""
    deadline = time.monotonic() + endpoint.timeout
    chunks = []
    with pending as response:
        for chunk in response.iter_bytes():
            if time.monotonic() > deadline:
                raise failures.timed_out(endpoint)
            chunks.append(chunk)
    return b"".join(chunks)


@lru_cache(maxsize=32)
def _sdk_client(endpoint: Endpoint, server: str | None, key: str | None) -> Any:
    """Kept here and not in an adapter, so that adapters pickle and their copies share connections."""
    sdk = import_module(endpoint.provider)
    is_anthropic = endpoint.provider == "anthropic"
    if endpoint.is_foreign:
        key = key or NO_KEY
    if key is None and not is_anthropic:  # Anthropic's SDK knows other ways to sign in
        raise endpoint.missing_key()
    client = (sdk.Anthropic if is_anthropic else sdk.OpenAI)(
        api_key=key,
        base_url=server.removesuffix("/v1") if server and is_anthropic else server,
        max_retries=0,
        default_headers=dict.fromkeys(account_headers(), sdk.omit) if endpoint.is_foreign else None,
        # A redirect would take the log and the key elsewhere, and so would a proxy for loopback.
        http_client=sdk.DefaultHttpxClient(follow_redirects=False, trust_env=not endpoint.is_local),
    )
    if key is None and not (client.auth_token or client.credentials):
        raise endpoint.missing_key()
    return client


def account_headers() -> list[str]:
    """Headers that the SDKs take from the environment, and that are meant for their provider alone."""
    custom = "\n".join(os.environ.get(f"{name}_CUSTOM_HEADERS", "") for name in ("OPENAI", "ANTHROPIC"))
    names = [line.partition(":")[0].strip() for line in custom.splitlines() if ":" in line]
    if any(map(os.environ.get, ("OPENAI_ORG_ID", "OPENAI_ORGANIZATION", "OPENAI_PROJECT_ID"))):
        names += ["OpenAI-Organization", "OpenAI-Project"]
    return names
