"""The one place where a provider's failures become ours."""

import html
import math
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from safari.errors import ProviderError
from safari.llm.messages import ContextOverflow, NoAccess, Unavailable
from safari.llm.providers.endpoint import Endpoint
from safari.llm.retries import TransientError
from safari.masking import DEFAULT_MASK

_OVERFLOW = re.compile(
    r"context[_ ]length[_ ]exceeded|exceed_context_size|ContextWindowExceeded|request[_ ]too[_ ]large"
    r"|(?:prompt|input) (?:is )?too (?:long|large)|maximum (?:context|model|prompt) length"
    r"|exceed\w* .{0,40}context[ _](?:size|window|length|limit)|context (?:length|size|window) is only"
    r"|context (?:size|window) (?:has been )?exceeded|exceeds the maximum number of tokens"
    r"|longer than the model's context|`max_new_tokens` must be <=|context length of only"
    r"|reduce the length of the messages|ran out of room in the model's context",
    re.IGNORECASE,
)
_STATED_LIMIT = re.compile(
    r"(?:maximum (?:context|model|prompt) length (?:is|of)|context (?:length|size|window) (?:is|of) only"
    r"|context (?:size|length|window) ?(?:\(|of)|n_ctx['\"]?:|tokens allowed|must be <="
    r"|\d(?: tokens)? >|\(TPM\): Limit) ?\(?(\d[\d,]{2,10})",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|exceeded your current quota|credit balance|billing_(?:error|hard_limit|not_active)"
    r"|insufficient (?:credits|balance)|spend(?:ing)?[_ ]limit|usage limits",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"content_filter|(?:content|cyber|bio|usage)[_ ]?policy|content management policy|content filtering",
    re.IGNORECASE,
)
_NO_IMAGES = re.compile(
    r"(?:not|n't|no endpoints found that) (?:support|accept|allow)\w* .{0,30}(?:image|vision|multi-?modal)"
    r"|\b(?:image|vision|multi-?modal).{0,40}(?:not |un|only )(?:supported|allowed|enabled)"
    r"|not a multi-?modal model|required for image input|unknown variant .image_url|at most 0 image",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|incorrect API key", re.IGNORECASE)  # under HTTP 400
_USE_RESPONSES = re.compile(r"v1/responses|\s['`]?/responses|\bresponses (?:API|endpoint)", re.IGNORECASE)
_STATED_WAIT = re.compile(
    r"(?:retryDelay\W{1,9}|(?:retry|try again) (?:in|after) )(\d{1,6}(?:\.\d+)?) ?s", re.IGNORECASE
)
_GATEWAY_TIMEOUTS = (504, 524)
_TITLE = re.compile(r"<title>([^<]{1,200})", re.IGNORECASE)


class Refused(Exception):
    """A content filter turned the request down, which is an outcome and not a failure."""


def from_status(
    endpoint: Endpoint, status: int, body: Any, headers: Mapping[str, str], title: str = ""
) -> Exception:
    """What an error reply means. `body` is its JSON or its text."""
    everything = str(body)[:10_000]
    said = f"{title or f'HTTP {status}'}: {_message(body)}".removesuffix(": ")
    if status == 413 or (status not in (401, 403) and _OVERFLOW.search(everything)):
        limit = _STATED_LIMIT.search(everything)
        return ContextOverflow(f"{endpoint.model}: {said}", int(limit[1].replace(",", "")) if limit else None)
    # Gemini words its limits per minute like an exhausted quota.
    if status == 402 or (_NO_CREDIT.search(everything) and "PerMinute" not in everything):
        return NoAccess(f"{endpoint.model}: the account's quota or credit is used up ({said})")
    if status in (400, 403, 422) and _REFUSED.search(everything):
        return Refused(said)
    should_retry = headers.get("x-should-retry")
    if should_retry == "true" or status in (408, 409, 429) or (status >= 500 and status != 501):
        attempts = 1 if should_retry == "false" else 6 if status == 429 else 5
        wait = _retry_after(headers) or _stated_wait(everything)
        return TransientError(said, attempts, wait, may_be_billed=status in _GATEWAY_TIMEOUTS)
    if status in (401, 404, 405) or _BAD_KEY.search(everything):
        return NoAccess(f"{endpoint.model}: {said}{_advice(endpoint, status if status != 400 else 401)}")
    # A firewall may forbid one log's text and let the next through.
    kind = Unavailable if status == 403 or 300 <= status < 400 else ProviderError
    return kind(f"{endpoint.model}: {said}{_advice(endpoint, status)}")


def is_overflow(said: str) -> bool:
    return bool(_OVERFLOW.search(said))


def is_refusal(said: str) -> bool:
    return bool(_REFUSED.search(said))


def wants_responses(error: ProviderError) -> bool:
    """Recent GPT models take tools, and some take any request, only on the Responses API."""
    return bool(_USE_RESPONSES.search(str(error)))


def cannot_reason(error: ProviderError) -> bool:
    return "encrypted content is not supported" in str(error).lower()


def takes_no_images(error: Exception) -> bool:
    return bool(_NO_IMAGES.search(str(error)))


def wants_newer_cap_name(error: ProviderError) -> bool:
    return "max_completion_tokens" in str(error)


def timed_out(endpoint: Endpoint) -> TransientError:
    said = f"timed out: no reply within {endpoint.timeout:.4g} s (--timeout)"
    return TransientError(said, attempts=3, may_be_billed=True)


def unreachable(endpoint: Endpoint, error: BaseException) -> TransientError:
    said = f"the connection to {endpoint.host} failed: {quotable(str(error))}"
    was_sent = type(error).__name__ not in ("ConnectError", "ProxyError", "UnsupportedProtocol")
    return TransientError(said, attempts=3, may_be_billed=was_sent)


def malformed(endpoint: Endpoint, body: Any) -> TransientError:
    """HTTP 200, but not a reply."""
    is_page = isinstance(body, str) and body.lstrip().startswith("<")
    if is_page:
        what = f"{_message(body)}, not JSON; check --base-url and any proxy"
    elif isinstance(body, str):
        what = "JSON that is cut short or broken" if body.strip() else "an empty body"
    else:
        what = f"JSON that is not a model's reply: {quotable(str(body), 120)}"
    return TransientError(f"{endpoint.host} sent {what}", attempts=3, may_be_billed=not is_page)


def quotable(text: str, longest: int = 400) -> str:
    """A server's words as one short line, without the keys that some servers echo."""
    for name, value in os.environ.items():
        if name.endswith(("_API_KEY", "_AUTH_TOKEN")) and len(value.strip()) >= 6:
            text = text.replace(value.strip(), "***")
    line = " ".join("".join(c if c.isprintable() else " " for c in DEFAULT_MASK(text[:10_000])).split())
    return line if len(line) <= longest else f"{line[:longest]}…"


def _message(body: Any) -> str:
    while isinstance(body, dict) and (
        inner := body.get("error") or body.get("message") or body.get("detail")
    ):
        body = body["message"] if isinstance(body.get("message"), str) and body["message"] else inner
    text = str(body or "")
    if text.lstrip().startswith("<"):
        title = _TITLE.search(text)
        return f"an HTML page ({quotable(html.unescape(title[1]))})" if title else "an HTML page"
    return quotable(text)


def _advice(endpoint: Endpoint, status: int) -> str:
    if status in (401, 403):
        if endpoint.is_foreign:
            return f" (a server named by --base-url gets only the key in {endpoint.key_variable})"
        return f" (check {endpoint.key_variable})"
    if status in (404, 405) or 300 <= status < 400:
        if not endpoint.base_url:
            return " (check the model's name)"
        usual = ", which usually ends in /v1" if endpoint.provider == "openai" else ""
        return f" (check the model's name and --base-url{usual})"
    return ""


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks for: in milliseconds, in seconds or as a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) / per_second):
                return seconds
    with suppress(ValueError):
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    return None


def _stated_wait(body: str) -> float | None:
    """Gemini sends no Retry-After, and names the wait in the body."""
    return max(map(float, _STATED_WAIT.findall(body)), default=None)
