"""The endpoint as a client sees it: by hand, and through the openai and anthropic SDKs."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import safari
from safari.masking import Mask
from safari.readers.formats.recording_lines import EndLine
from safari.readers.messages.export import chat_messages
from safari.replaying import upstream as upstreams
from safari.replaying.budget import Budget
from safari.replaying.endpoint import Endpoint, _proxy_for
from safari.replaying.logged import LoggedRun
from safari.replaying.observer import Observer
from safari.replaying.recording import Writer
from safari.replaying.serving import Server, Setup
from safari.replaying.settings import ReplaySettings
from support.replay_upstream import Raw, failure, say, turn_of

KEY = "plain-looking-0451"
BODY = b'{ "messages" : [{"role": "user", "content": "caf\xc3\xa9 \\ud83d"}],\n "n": 1.50 }'
CHUNK = b'data: {"choices": [{"delta": {"content": "hello"}}]}\n\n'


def through(url, client, observer=Observer, path="run.jsonl"):
    """Call `client` with the agent's variables, while an endpoint records."""

    async def serve():
        writer = Writer(Path(path))
        try:
            async with Endpoint(
                upstreams.Upstream.choose(url, {}), observer(), writer
            ).serving() as variables:
                return await asyncio.to_thread(client, variables)
        finally:
            writer.close(EndLine(0, 0, True))

    return asyncio.run(serve())


def send(variables, path="/chat/completions", body=BODY, read=lambda response: response.read(), base=None):
    url = urlsplit(variables["OPENAI_BASE_URL"])
    connection = HTTPConnection(url.netloc, timeout=30)
    headers = {"Authorization": f"Bearer {KEY}", "X-Team": "header-value"}
    try:
        connection.request("POST", (url.path if base is None else base) + path, body, headers)
        with connection.getresponse() as response:
            return response.status, read(response)
    finally:
        connection.close()


def test_bytes_pass_unchanged_and_no_key_or_header_is_stored(upstream):
    answer = b'{"error":  {"message": "Incorrect key: %b"} }' % KEY.encode()
    upstream.script = lambda _: Raw([answer], 401)
    assert through(upstream.url, lambda v: send(v, "/chat/completions?v=a%2Fb")) == (401, answer)
    ((path, headers, content),) = upstream.received
    assert (path, content, headers["Authorization"]) == (
        "/v1/chat/completions?v=a%2Fb",
        BODY,
        f"Bearer {KEY}",
    )
    stored = Path("run.jsonl").read_text()
    assert "Incorrect key: [key]" in stored and not any(t in stored for t in (KEY, "header-value", "a%2Fb"))
    assert safari.load("run.jsonl")[0].task.startswith("café")


def test_a_key_that_the_check_prints_is_not_stored():
    writer = Writer(Path("run.jsonl"))
    writer.keys.learn({"Authorization": f"Bearer {KEY}"})
    writer.write(EndLine(0, 0, False, check_output=f"KEY={KEY}"))
    assert "KEY=[key]" in Path("run.jsonl").read_text()


def test_only_the_secret_path_on_loopback_is_served(upstream):
    def client(variables):
        assert urlsplit(variables["ANTHROPIC_BASE_URL"]).hostname == "127.0.0.1"
        wrong = [send(variables, base=base)[0] for base in ("/v1", "", f"/{'0' * 32}/openai/v1")]
        return [*wrong, send(variables, "/../admin")[0], send(variables, "/%2e%2e/admin")[0]], variables

    (statuses, first), (_, second) = through(upstream.url, client), through(upstream.url, client)
    assert statuses == [404] * 5 and not upstream.received
    assert urlsplit(first["OPENAI_BASE_URL"]).path != urlsplit(second["OPENAI_BASE_URL"]).path


def test_other_requests_pass_unlogged_and_a_redirect_is_not_followed(upstream):
    upstream.script = lambda _: Raw([b"moved"], 307)
    assert through(upstream.url, lambda v: send(v, "/embeddings")) == (307, b"moved")
    assert len(upstream.received) == 1 and not Path("run.jsonl").exists()


def test_an_upstream_that_is_down_gives_an_error_that_names_it():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unheard.getsockname()[1]}"
        status, body = through(f"http://{host}/v1", send)
    assert status == 502 and f"no reply from {host}" in body.decode()


def test_a_proxy_is_chosen_for_the_upstream_and_never_for_loopback(monkeypatch):
    """Only addresses are compared: nothing is sent."""
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "inner.invalid")
    urls = ("https://outer.invalid/v1", "https://inner.invalid/v1", "https://127.0.0.1:2/v1")
    assert [_proxy_for(url) for url in urls] == ["http://127.0.0.1:1", None, None]
    assert (
        Endpoint(upstreams.Upstream({}), Observer())._variables("")["no_proxy"] == "inner.invalid,127.0.0.1"
    )


def test_a_stream_arrives_as_it_comes(upstream):
    has_first, waited = threading.Event(), []
    pieces = [CHUNK, lambda: waited.append(has_first.wait(20)), b"data: [DO", b"NE]\n\n"]
    upstream.script = lambda _: Raw(pieces, kind="text/event-stream")

    def read(response):
        first = response.read(len(CHUNK))
        has_first.set()
        return first + response.read()

    assert through(upstream.url, lambda v: send(v, read=read)) == (200, CHUNK + b"data: [DONE]\n\n")
    assert waited == [True] and safari.load("run.jsonl")[0].steps[1].text == "hello"


def test_a_broken_stream_breaks_for_the_agent_and_is_logged_as_an_error(upstream):
    upstream.script = lambda _: Raw([CHUNK], kind="text/event-stream", missing=50)
    with pytest.raises(IncompleteRead):
        through(upstream.url, send)
    assert safari.load("run.jsonl")[0].steps[1].is_error


def test_calls_run_side_by_side(upstream):
    all_in = threading.Barrier(4, timeout=20)
    upstream.script = lambda body: (all_in.wait(), say(body["messages"][0]["content"].upper()))[1]
    bodies = [json.dumps({"messages": [{"role": "user", "content": word}]}) for word in "abcd"]
    with ThreadPoolExecutor(4) as pool:
        through(upstream.url, lambda v: list(pool.map(lambda body: send(v, body=body), bodies)))
    texts = [step.text for step in safari.load("run.jsonl")[0].steps]
    assert (sorted(texts[:4]), sorted(texts[4:])) == (list("abcd"), list("ABCD"))


def chat_agent(variables, stream):
    import openai

    messages = [{"role": "user", "content": "Count."}]
    with openai.OpenAI(base_url=variables["OPENAI_BASE_URL"], api_key=KEY, max_retries=0) as client:
        while True:
            if stream:
                with client.chat.completions.stream(model="m", messages=messages) as events:
                    reply = events.get_final_completion().choices[0].message
            else:
                reply = client.chat.completions.create(model="m", messages=messages).choices[0].message
            yield reply.content
            if not reply.tool_calls:
                return
            result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "12"}
            messages += [reply.model_dump(exclude_none=True), result]


def responses_agent(variables, stream):
    import openai

    items = [{"role": "user", "content": "Count."}]
    with openai.OpenAI(base_url=variables["OPENAI_BASE_URL"], api_key=KEY, max_retries=0) as client:
        while True:
            if stream:
                with client.responses.stream(model="m", input=items) as events:
                    reply = events.get_final_response()
            else:
                reply = client.responses.create(model="m", input=items)
            yield reply.output_text
            if (last := reply.output[-1]).type != "function_call":
                return
            items += [item.model_dump(exclude_none=True, warnings=False) for item in reply.output]
            items.append({"type": "function_call_output", "call_id": last.call_id, "output": "12"})


def messages_agent(variables, stream):
    import anthropic

    messages = [{"role": "user", "content": "Count."}]
    with anthropic.Anthropic(base_url=variables["ANTHROPIC_BASE_URL"], api_key=KEY, max_retries=0) as client:
        while True:
            if stream:
                with client.messages.stream(model="m", max_tokens=99, messages=messages) as events:
                    reply = events.get_final_message()
            else:
                reply = client.messages.create(model="m", max_tokens=99, messages=messages)
            yield reply.content[0].text
            if reply.stop_reason != "tool_use":
                return
            result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "12"}
            messages += [
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": [result]},
            ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("sdk_agent", [chat_agent, responses_agent, messages_agent])
def test_an_sdk_is_recorded_and_replayed_with_advice(upstream, sdk_agent, stream):
    def client(variables):
        return list(sdk_agent(variables, stream))

    def replayed(run):
        setup = Setup(LoggedRun.of(run), [], ReplaySettings(mask=Mask()), None, str, Budget())
        upstream.bodies.clear()
        return through(upstream.url, client, lambda: Server(setup, 5, "Look twice"), "new.jsonl")

    assert through(upstream.url, client) == ["right", "right", "wrong", "right", "done"]
    (run,) = safari.load("run.jsonl")
    assert [step.text for step in run.steps[4:7]] == ["12", 'wrong\ncount({"shelf": 2})', "12"]
    assert len(run.steps) == 10 and KEY not in Path("run.jsonl").read_text()
    chat_log = safari.load(chat_messages(run))[0]
    for log in (run, chat_log):
        assert replayed(log) == ["right", "right", "right", "right", "done"]
        sent = [(turn_of(body), "Look twice" in json.dumps(body)) for body in upstream.bodies]
        assert sent == [(2, True), (3, False), (4, False)]


def test_an_error_of_the_upstream_reaches_the_sdk_as_it_is(upstream):
    import openai

    upstream.script = lambda _: failure(429, "slow down")
    with pytest.raises(openai.RateLimitError, match="slow down"):
        through(upstream.url, lambda variables: list(chat_agent(variables, False)))


def served(upstream, client, start):
    """Replay run.jsonl to `client`, and give its result and the try's server."""
    log, servers = LoggedRun.of(safari.load("run.jsonl")[0]), []

    def server():
        servers.append(Server(Setup(log, [], ReplaySettings(mask=Mask()), None, str, Budget()), start, None))
        return servers[0]

    upstream.received.clear()
    return through(upstream.url, client, server, "new.jsonl"), servers[0]


def fetch(url, body=None, **headers):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=30)) as connection:
        path = f"{parts.path}?{parts.query}".rstrip("?")
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        with connection.getresponse() as response:
            return response.status, response.read().decode()


def as_json(value):
    return Raw([json.dumps(value).encode()])


def test_gemini_is_recorded_and_served(upstream):
    def client(variables):
        url = variables["GOOGLE_GEMINI_BASE_URL"] + "/v1beta/models/flash:streamGenerateContent?alt=sse"
        return fetch(url, {"contents": [{"role": "user", "parts": [{"text": "Count."}]}]})

    assert '"functionCall"' in through(upstream.url, client)[1]
    assert upstream.received[0][0] == "/v1beta/models/flash:streamGenerateContent?alt=sse"
    (run,) = safari.load("run.jsonl")
    assert (run.model, run.steps[1].text) == ("flash", 'right\ncount({"shelf": 0})')
    assert '"functionCall"' in served(upstream, client, 2)[0][1] and not upstream.received


def test_azure_is_served_only_where_it_is_named_and_keeps_its_own_server(upstream):
    import openai

    async def serve():
        named = upstreams.Upstream.choose(None, {"AZURE_OPENAI_ENDPOINT": upstream.url.removesuffix("/v1")})
        async with Endpoint(named, Observer(), Writer(Path("run.jsonl"))).serving() as variables:
            await asyncio.to_thread(ask, variables["AZURE_OPENAI_ENDPOINT"])

    def ask(address):
        with openai.AzureOpenAI(azure_endpoint=address, api_key=KEY, api_version="1") as client:
            client.chat.completions.create(model="ours", messages=[{"role": "user", "content": "Count."}])

    asyncio.run(serve())
    assert upstream.received[0][0] == "/openai/deployments/ours/chat/completions?api-version=1"
    assert len(safari.load("run.jsonl")[0].steps) == 2 and KEY not in Path("run.jsonl").read_text()
    assert "azure" not in upstreams.Upstream.choose(upstream.url, {}).bases


def test_a_websocket_is_turned_away_so_that_the_client_falls_back(upstream):
    def client(variables):
        return fetch(variables["OPENAI_BASE_URL"] + "/responses", Upgrade="websocket", Connection="Upgrade")

    assert through(upstream.url, client)[0] == 426 and not upstream.received


def test_a_response_made_in_the_background_is_recorded_when_it_is_done(upstream):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "shipped"}]}
    states = [("completed", [said]), ("in_progress", []), ("queued", [])]
    upstream.script = lambda _: as_json({"id": "resp_1", "status": states[-1][0], "output": states.pop()[1]})

    def client(variables):
        url = variables["OPENAI_BASE_URL"] + "/responses"
        fetch(url, {"input": "Where is it?", "background": True})
        return [fetch(url + "/resp_1")[1] for _ in range(2)][-1]

    through(upstream.url, client)
    assert [step.text for step in safari.load("run.jsonl")[0].steps] == ["Where is it?", "shipped"]
    assert "shipped" in served(upstream, client, 2)[0] and not upstream.received


def test_compaction_is_recorded_and_served_and_its_ciphertext_is_not_shown(upstream):
    sealed = {"type": "compaction", "encrypted_content": "gAAAA-sealed"}
    upstream.script = lambda body: (
        say("done") if "next" in json.dumps(body) else as_json({"output": [sealed]})
    )

    def client(variables):
        url = variables["OPENAI_BASE_URL"] + "/responses"
        short = json.loads(fetch(url + "/compact", {"input": "A long story."})[1])["output"]
        return fetch(url, {"input": [*short, {"role": "user", "content": "next"}]})[0]

    through(upstream.url, client)
    texts = [step.text for step in safari.load("run.jsonl")[0].steps]
    assert texts == ["A long story.", "(The provider compacted the conversation.)", "next", "done"]
    assert served(upstream, client, 3)[0] == 200 and len(upstream.received) == 1


def test_a_billing_block_is_no_part_of_the_prompt(upstream):
    def client(variables):
        system = [
            {"type": "text", "text": text} for text in (f"x-anthropic-billing-header: {marks.pop()}", "Hi.")
        ]
        body = {"system": system, "messages": [{"role": "user", "content": "Count."}]}
        return fetch(variables["ANTHROPIC_BASE_URL"] + "/v1/messages", body)[0]

    marks = ["cch=one", "cch=other"]
    through(upstream.url, client)
    assert safari.load("run.jsonl")[0].steps[0].text == "Hi."
    assert served(upstream, client, 3)[0] == 200 and not upstream.received


@pytest.mark.parametrize(("attempts", "failed"), [(1, "HTTP 429 from /embeddings"), (2, None)])
def test_a_side_request_that_succeeds_on_a_retry_is_no_failure(upstream, attempts, failed):
    through(upstream.url, send)
    answers = [as_json({"data": []}), failure(429)]
    upstream.script = lambda _: answers.pop()
    _, server = served(upstream, lambda v: [send(v, "/embeddings") for _ in range(attempts)], 0)
    assert server.provider_failure() == failed


def test_a_conversation_that_an_earlier_run_has_filled_is_refused(upstream):
    def client(variables):
        return fetch(variables["OPENAI_BASE_URL"] + "/responses", {"conversation": "conv_1", "input": "Hi"})[
            0
        ]

    through(upstream.url, client)
    status, server = served(upstream, client, 0)
    assert (status, server.stopped.result().kind, upstream.received) == (400, "history", [])
