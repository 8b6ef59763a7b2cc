"""The model endpoint on loopback that the agent talks to. It forwards to the upstream, and nowhere else."""

import asyncio
import json
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from yarl import URL

from safari.readers.bytes.parsing import parse_one
from safari.readers.formats.recording_lines import Api, ReplyLine, RequestLine
from safari.replaying.protocols import api_of, with_advice
from safari.replaying.recording import Keys, Writer
from safari.replaying.upstream import VARIABLES, Upstream

_HOST = "127.0.0.1"
_PREFIXES = {"openai": "/openai/v1", "anthropic": "/anthropic"}
# These describe one connection or one encoding of the body, so each side sets its own.
_NOT_PASSED = frozenset(
    {"host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"}
    | {"proxy-authorization", "proxy-connection", "content-length", "content-encoding", "accept-encoding"}
)
_LAST_EVENT = re.compile(
    rb'data: ?\[DONE\]|"type": ?"(?:message_stop|response\.(?:completed|incomplete|failed))"'
)
_EVENTS = "text/event-stream"
_CONNECT_SECONDS = 30


class Observer:
    """What the endpoint asks and tells about each call. This one lets every call go to the upstream."""

    def answer(self, request: RequestLine) -> ReplyLine | None:
        """A reply to give in place of the upstream's. With none, it may set `request.advice`."""
        return None

    def forwarded(self, request: RequestLine, reply: ReplyLine) -> None:
        """The upstream has answered a call to the model, or failed to."""

    def other_failed(self, path: str, status: int) -> None:
        """The upstream failed a request of another kind, such as one for embeddings."""


@dataclass
class _Target:
    sdk: str
    path: str  # as the SDK adds it to its base URL
    query: str


class Endpoint:
    def __init__(self, upstream: Upstream, observer: Observer, writer: Writer | None = None) -> None:
        self._upstream, self._observer, self._writer = upstream, observer, writer
        self._secret = secrets.token_hex(16)
        self._keys, self._numbers = Keys(), count()
        self._proxies = {sdk: _proxy_for(base) for sdk, base in upstream.bases.items()}
        self._handling: set[asyncio.Task[object]] = set()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[dict[str, str]]:
        """Serve, and give the environment variables that point an agent here."""
        application = web.Application(client_max_size=0)  # no limit: a request may hold images
        application.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),  # the agent times the reply
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Content-Type", "User-Agent"),
        ) as self._client:
            await runner.setup()
            try:
                await web.TCPSite(runner, _HOST, 0).start()
                yield self._variables(f"http://{_HOST}:{runner.addresses[0][1]}/{self._secret}")
            finally:
                for task in self._handling:
                    task.cancel()
                await runner.cleanup()

    @staticmethod
    def _variables(root: str) -> dict[str, str]:
        variables = {name: root + _PREFIXES[sdk] for sdk, names in VARIABLES.items() for name in names}
        proxies = getproxies()
        if proxies.keys() - {"no"} and proxies.get("no") != "*":  # a proxy could not reach this machine
            direct = ",".join(filter(None, (proxies.get("no"), _HOST)))
            variables |= {"NO_PROXY": direct, "no_proxy": direct}
        return variables

    def _target(self, raw_path: str) -> _Target | None:
        path, _, query = raw_path.partition("?")
        secret, slash, rest = path[1:].partition("/")
        is_ours = secrets.compare_digest(os.fsencode(secret), self._secret.encode())
        if not is_ours or ".." in re.split(r"[/\\]", unquote(rest)):
            return None
        for sdk, prefix in _PREFIXES.items():
            if (slash + rest).startswith(prefix + "/"):
                return _Target(sdk, (slash + rest).removeprefix(prefix), query)
        return None

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        if (target := self._target(incoming.raw_path)) is None:
            raise web.HTTPNotFound
        if task := asyncio.current_task():
            self._handling.add(task)
            task.add_done_callback(self._handling.discard)
        try:
            body = await incoming.read()
        except ConnectionError:
            raise web.HTTPBadRequest from None
        self._keys.learn(incoming.headers, incoming.query)
        api = api_of(target.path) if incoming.method == "POST" else None
        request = self._request_line(api, body) if api else None
        if request is None:
            return await self._forward(incoming, target, body, None)
        reply = self._observer.answer(request)
        self._write(request)
        if reply is not None:
            self._write(reply)
            text = json.dumps(reply.body) if reply.stream is None else reply.stream
            kind = "application/json" if reply.stream is None else _EVENTS
            return web.Response(status=reply.status, body=text.encode(errors="replace"), content_type=kind)
        if request.advice:
            body = json.dumps(with_advice(request.api, parse_one(body), request.advice)).encode()
        return await self._forward(incoming, target, body, request)

    def _request_line(self, api: Api, body: bytes) -> RequestLine | None:
        content = _parsed(self._keys.removed_from(body))
        return RequestLine(next(self._numbers), time.time(), api, content) if type(content) is dict else None

    async def _forward(
        self, incoming: web.Request, target: _Target, body: bytes, request: RequestLine | None
    ) -> web.StreamResponse:
        try:
            async with self._client.request(
                incoming.method,
                URL(self._upstream.url(target.sdk, target.path, target.query), encoded=True),
                headers=[*_passed(incoming.headers), ("Accept-Encoding", "identity")],
                data=body or None,
                allow_redirects=False,
                proxy=self._proxies[target.sdk],
            ) as answer:
                if answer.content_type == _EVENTS and answer.ok:
                    return await self._stream(incoming, answer, request)
                status, headers, content = answer.status, _passed(answer.headers), await answer.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__  # its text may hold the URL
            message = f"safari got no reply from {self._upstream.host(target.sdk)}: {cause}"
            status, headers = 502, [("Content-Type", "application/json")]
            content = json.dumps({"error": {"type": "api_error", "message": message}}).encode()
        if request:
            stored = _parsed(self._keys.removed_from(content))
            has_left = incoming.transport is None
            self._finish(request, ReplyLine(request.call, time.time(), status, stored, abandoned=has_left))
        elif status == 429 or status >= 500:
            self._observer.other_failed(target.path, status)
        return web.Response(status=status, headers=headers, body=content)

    async def _stream(
        self, incoming: web.Request, answer: aiohttp.ClientResponse, request: RequestLine | None
    ) -> web.StreamResponse:
        outgoing = web.StreamResponse(status=answer.status, headers=_passed(answer.headers))
        received, event_start = bytearray(), 0

        def finish(has_left: bool = False) -> None:
            nonlocal request
            if request:
                stream = self._keys.removed_from(bytes(received)).decode(errors="replace")
                reply = ReplyLine(request.call, time.time(), answer.status, stream=stream, abandoned=has_left)
                self._finish(request, reply)
            request = None

        try:
            await outgoing.prepare(incoming)
            async for chunk in answer.content.iter_any():
                received += chunk
                if received.endswith((b"\n\n", b"\r\n\r\n")):
                    if _LAST_EVENT.search(received, event_start):
                        finish()  # now, or the agent's next request could be logged before this reply
                    event_start = len(received)
                await outgoing.write(chunk)
        except (aiohttp.ClientError, ConnectionError):
            finish(has_left=incoming.transport is None or incoming.transport.is_closing())
            if incoming.transport:
                incoming.transport.close()  # with no last chunk, so that the agent sees the break too
        finish()
        return outgoing

    def _finish(self, request: RequestLine, reply: ReplyLine) -> None:
        self._write(reply)
        # The reply goes out first, and this still runs before the agent's next request is read.
        asyncio.get_running_loop().call_soon(self._observer.forwarded, request, reply)

    def _write(self, line: RequestLine | ReplyLine) -> None:
        if self._writer:
            self._writer.write(line)


def _passed(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _NOT_PASSED]


def _parsed(body: bytes) -> object:
    try:
        return parse_one(body)
    except (ValueError, RecursionError):
        return body.decode(errors="replace")


def _proxy_for(url: str) -> str | None:
    """The proxy that the agent's SDK would have used."""
    parts = urlsplit(url)
    is_direct = parts.hostname in (_HOST, "localhost", "::1") or proxy_bypass(parts.netloc)
    return None if is_direct else getproxies().get(parts.scheme)
