"""What goes wrong on the way to a provider, and which key goes there."""

import socket
import time
from dataclasses import replace

import pytest

from safari.errors import ProviderError, UsageError
from safari.llm.client import connect
from safari.llm.messages import ContextOverflow, Request, UserTurn
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.failures import from_status
from safari.llm.retries import TransientError
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from support.provider import (
    CUT_JSON,
    DROPPED,
    DUMMY_KEY,
    EMPTY_OBJECT,
    HTML,
    PROTOCOLS,
    Fault,
    Provider,
    stall,
    status,
)

QUESTION = Request("Be brief.", (UserTurn("Why?"),), max_output_tokens=100)
ENDPOINT = Endpoint("openai", "test", None, 1)
FAULTS = {
    "429": (status(429, "slow down"), "429", 6),
    "500": (status(500, "broken"), "500", 5),
    "529": (status(529, "Overloaded"), "Overloaded", 5),
    "gateway page": (replace(HTML, code=502), "502", 5),
    "html": (HTML, r"HTML page \(Sign in\)", 3),
    "cut json": (CUT_JSON, "cut short", 3),
    "empty object": (EMPTY_OBJECT, "not a model's reply", 3),
    "dropped": (DROPPED, "connection", 3),
    "error under 200": (Fault({"error": {"code": 503, "message": "no capacity"}}), "no capacity", 5),
}

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@every_protocol
@pytest.mark.parametrize("name", FAULTS)
def test_a_passing_fault_is_retried_aloud(serve, protocol, name, caplog):
    provider, client = serve(protocol, [FAULTS[name][0], "Because."])
    usage = Usage()
    assert client.complete(QUESTION, usage).text == "Because."
    assert (len(provider.bodies), usage.calls) == (2, 1)
    assert "attempt 2 of" in caplog.text


@every_protocol
@pytest.mark.parametrize("name", FAULTS)
def test_a_lasting_fault_is_a_provider_error(serve, protocol, name, capsys):
    fault, words, attempts = FAULTS[name]
    provider, client = serve(protocol, lambda request: fault)
    with pytest.raises(ProviderError, match=words):
        client.complete(QUESTION, Usage())
    assert len(provider.bodies) == attempts
    assert capsys.readouterr().out == ""


@every_protocol
def test_a_silent_server_times_out(serve, protocol):
    _, client = serve(protocol, lambda request: stall(), timeout=0.1)
    with pytest.raises(ProviderError, match="--timeout"):
        client.complete(QUESTION, Usage())


@every_protocol
def test_a_reply_that_may_be_longer_is_waited_for_longer(serve, protocol):
    def thinking(request):
        time.sleep(0.3)
        return "Because."

    provider, client = serve(protocol, thinking, timeout=0.2, context_window=1_000_000)
    assert client.complete(replace(QUESTION, max_output_tokens=500_000), Usage()).text == "Because."
    assert len(provider.bodies) == 1


@every_protocol
def test_a_wait_in_milliseconds_comes_before_one_in_seconds(serve, protocol, waits):
    busy = replace(status(429), headers={"retry-after-ms": "30500", "retry-after": "1"})
    _, client = serve(protocol, [busy, "Because."])
    client.complete(QUESTION, Usage())
    assert waits == [30.5]


@every_protocol
@pytest.mark.parametrize(("code", "should_retry", "attempts"), [(500, "false", 1), (400, "true", 5)])
def test_the_server_may_say_whether_to_retry(serve, protocol, code, should_retry, attempts):
    fault = replace(status(code), headers={"x-should-retry": should_retry})
    provider, client = serve(protocol, lambda request: fault)
    with pytest.raises(ProviderError, match=str(code)):
        client.complete(QUESTION, Usage())
    assert len(provider.bodies) == attempts


def test_a_trickling_server_times_out(serve):
    _, client = serve("chat", lambda request: Fault(" " * 5000, pause=0.01), timeout=0.1)
    with pytest.raises(ProviderError, match="--timeout"):
        client.complete(QUESTION, Usage())


@pytest.mark.parametrize("provider", ["openai", "anthropic", "hosted_vllm"])
def test_a_server_that_is_down_is_named(provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ProviderError, match=f"connection to {host} failed"):
            connect(ModelSettings(f"{provider}/test", f"http://{host}/v1")).complete(QUESTION, Usage())


@every_protocol
def test_retry_after_is_obeyed_unless_it_is_too_long(serve, protocol, waits):
    _, client = serve(protocol, [status(429, retry_after=7), status(429, retry_after=3600)])
    with pytest.raises(ProviderError, match="wait of 3,600 s"):
        client.complete(QUESTION, Usage())
    assert waits == [7]


def test_retries_end_at_the_deadline(serve, waits, monkeypatch):
    monkeypatch.setattr("safari.llm.retries.monotonic", lambda: sum(waits))
    _, client = serve("chat", lambda request: status(429, retry_after=60), timeout=10)
    with pytest.raises(ProviderError, match="gave up"):
        client.complete(QUESTION, Usage())
    assert waits == [60, 60]


@every_protocol
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (status(429, "You exceeded your current quota.", code="insufficient_quota"), "used up"),
        (status(400, "Your credit balance is too low."), "used up"),
        (status(401, f"Incorrect key provided: {DUMMY_KEY}\x1b[2J"), "_API_KEY"),
        (status(404, "The model `test` does not exist."), "check the model's name"),
    ],
)
def test_a_hopeless_failure_is_not_retried_and_leaks_no_key(serve, protocol, fault, words):
    provider, client = serve(protocol, [fault])
    with pytest.raises(ProviderError, match=words) as caught:
        client.complete(QUESTION, Usage())
    assert len(provider.bodies) == 1
    assert DUMMY_KEY not in str(caught.value) and str(caught.value).isprintable()


@pytest.mark.parametrize(
    ("code", "body", "limit"),
    [
        (400, {"code": "context_length_exceeded", "message": "Too much."}, None),
        (400, "This model's maximum context length is 8192 tokens. However, you requested 9000", 8192),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        (400, "input length and `max_tokens` exceed context limit: 199000 + 4096 > 200000", 200_000),
        (400, "The prompt (length 5000) is longer than the maximum model length of 4096.", 4096),
        (400, "request (5000 tokens) exceeds the available context size (4096 tokens)", 4096),
        (500, {"type": "exceed_context_size_error", "n_prompt_tokens": 900, "n_ctx": 512}, 512),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        (400, "The input token count (9000) exceeds the maximum number of tokens allowed (8,192).", 8192),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 2048. Given: 3000", 2048),
        (400, "the model is loaded with context length of only 4096 tokens", 4096),
        (400, "the input length exceeds the context length", None),
        (429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000.", 30_000),
        (413, "<html>big</html>", None),
    ],
)
def test_overflows_are_known_in_many_wordings(code, body, limit):
    error = from_status(ENDPOINT, code, body, {})
    assert isinstance(error, ContextOverflow) and error.limit == limit


@pytest.mark.parametrize(
    "body",
    [
        "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000. Reduce the prompt length.",
        "You exceeded your current quota. quotaId: GenerateRequestsPerMinutePerProject",
    ],
)
def test_a_rate_limit_is_neither_an_overflow_nor_a_spent_quota(body):
    assert isinstance(from_status(ENDPOINT, 429, body, {"retry-after": "soon"}), TransientError)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "custom_openai"])
def test_a_providers_key_never_goes_to_another_server_unasked(provider, monkeypatch):
    monkeypatch.delenv("SAFARI_API_KEY", raising=False)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, "private-value")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: private-value")
    with Provider(["a", "b"]) as server:
        client = connect(ModelSettings(f"{provider}/test", server.url, cache=False))
        client.complete(QUESTION, Usage())
        monkeypatch.setenv("SAFARI_API_KEY", "meant-for-it")
        client.complete(QUESTION, Usage())
    assert "private-value" not in str(server.headers)
    assert ["meant-for-it" in str(headers) for headers in server.headers] == [False, True]


def test_a_redirect_is_not_followed(serve):
    with Provider(["a"]) as elsewhere:
        _, client = serve("anthropic", [Fault("", 307, {"Location": f"{elsewhere.url}/messages"})])
        with pytest.raises(ProviderError, match="307"):
            client.complete(QUESTION, Usage())
    assert elsewhere.bodies == []


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_missing_key_is_named_at_the_first_call(provider, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # Anthropic's SDK also looks for a profile there
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    with Provider([]) as server:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url)
        client = connect(ModelSettings(f"{provider}/test"))
        with pytest.raises(ProviderError, match=f"set {provider.upper()}_API_KEY"):
            client.complete(QUESTION, Usage())
    assert server.bodies == []


def test_litellm_calling_a_missing_key_a_server_error_is_not_retried(serve, waits):
    _, client = serve("litellm", [status(500, "Missing API key. Set SOME_API_KEY.")])
    with pytest.raises(ProviderError, match="SOME_API_KEY"):
        client.complete(QUESTION, Usage())
    assert waits == []


def test_a_base_url_without_v1_gets_advice():
    with Provider([]) as server, pytest.raises(ProviderError, match="ends in /v1"):
        connect(ModelSettings("openai/test", server.root)).complete(QUESTION, Usage())


def test_an_unknown_provider_is_named(serve):
    _, client = serve("litellm", [], model="meta-lama/small")
    with pytest.raises(ProviderError, match="no provider 'meta-lama'"):
        client.complete(QUESTION, Usage())


@pytest.mark.parametrize(
    ("model", "url", "words"),
    [
        ("claude-haiku-4-5", None, "anthropic/claude-haiku-4-5"),
        ("openai/", None, "openai/NAME"),
        ("openai/test", "localhost:8000", "http or https"),
        ("openai/test", "http://localhost:port", "http or https"),
    ],
)
def test_bad_names_are_usage_errors(model, url, words):
    with pytest.raises(UsageError, match=words):
        connect(ModelSettings(model, url))
