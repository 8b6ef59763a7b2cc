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
from safari.readers.values import Json, as_dict
from safari.replaying.observer import Observer, SideRequest
from safari.replaying.protocols import api_of, settings_in
from safari.replaying.recording import Keys, Writer
from safari.replaying.upstream import VARIABLES, Upstream

_HOST = "127.0.0.1"
_PREFIXES = {"openai": "/openai/v1", "anthropic": "/anthropic", "gemini": "/gemini", "azure": "/azure"}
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


@dataclass
class _Target:
    sdk: str
    path: str  # as the SDK adds it to its base URL
    query: str


class Endpoint:
    def __init__(self, upstream: Upstream, observer: Observer, writer: Writer | None = None) -> None:
        self._upstream, self._observer, self._writer = upstream, observer, writer
        self._secret = secrets.token_hex(16)
        self._keys, self._numbers = writer.keys if writer else Keys(), count()
        self._proxies = {sdk: _proxy_for(base) for sdk, base in upstream.bases.items()}
        self.used_sdks: set[str] = set()
        self._in_background: dict[str, RequestLine] = {}  # by the id of the response that is awaited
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

    def _variables(self, root: str) -> dict[str, str]:
        variables = {name: root + _PREFIXES[sdk] for sdk in self._upstream.bases for name in VARIABLES[sdk]}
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
        for sdk in self._upstream.bases:
            if (slash + rest).startswith((prefix := _PREFIXES[sdk]) + "/"):
                return _Target(sdk, (slash + rest).removeprefix(prefix), query)
        return None

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        if (target := self._target(incoming.raw_path)) is None:
            raise web.HTTPNotFound
        if incoming.headers.get("Upgrade", "").lower() == "websocket":
            self._observer.websocket_refused()
            raise web.HTTPUpgradeRequired  # on which Codex turns to HTTP at once
        if task := asyncio.current_task():
            self._handling.add(task)
            task.add_done_callback(self._handling.discard)
        try:
            body = await incoming.read()
        except ConnectionError:
            raise web.HTTPBadRequest from None
        self._keys.learn(incoming.headers, incoming.query)
        self.used_sdks.add(target.sdk)
        api = api_of(target.path) if incoming.method == "POST" else None
        content = _parsed(body)
        if api and type(content) is dict:
            return await self._call(incoming, target, api, body, content)
        named = settings_in(target.path) if incoming.method == "POST" else {}
        side = SideRequest(incoming.method, target.path, named | as_dict(content), hash(body))
        if reply := self._observer.answer_side(side):
            return _response(reply)
        return await self._forward(incoming, target, body, side)

    async def _call(
        self, incoming: web.Request, target: _Target, api: Api, body: bytes, content: Json
    ) -> web.StreamResponse:
        in_path, without_keys = settings_in(target.path), self._keys.removed_from(body)
        given = in_path | content
        stored = given if without_keys == body else in_path | as_dict(_parsed(without_keys))
        request = RequestLine(next(self._numbers), time.time(), api, stored)
        outcome: Json | ReplyLine | None = self._observer.answer(request)
        self._write(request)
        if outcome is None:
            outcome = self._observer.outgoing(request, given)
            if isinstance(outcome, dict) and outcome is not given:
                added = in_path.keys() - content.keys()
                body = json.dumps({key: value for key, value in outcome.items() if key not in added}).encode()
        if isinstance(outcome, dict):
            return await self._forward(incoming, target, body, request)
        await asyncio.sleep(outcome.time - time.time())
        self._write(outcome)
        return _response(outcome)

    async def _forward(
        self, incoming: web.Request, target: _Target, body: bytes, request: RequestLine | SideRequest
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
        stored = _parsed(self._keys.removed_from(content))
        self._finish(request, ReplyLine(0, time.time(), status, stored, abandoned=incoming.transport is None))
        return web.Response(status=status, headers=headers, body=content)

    async def _stream(
        self, incoming: web.Request, answer: aiohttp.ClientResponse, request: RequestLine | SideRequest
    ) -> web.StreamResponse:
        outgoing = web.StreamResponse(status=answer.status, headers=_passed(answer.headers))
        received, event_start, is_finished = bytearray(), 0, False

        def finish(has_left: bool = False) -> None:
            nonlocal is_finished
            if not is_finished:
                stream = self._keys.removed_from(bytes(received)).decode(errors="replace")
                self._finish(
                    request, ReplyLine(0, time.time(), answer.status, stream=stream, abandoned=has_left)
                )
            is_finished = True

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

    def _finish(self, request: RequestLine | SideRequest, reply: ReplyLine) -> None:
        """A response that is made in the background is finished by the request that finds it done."""
        response = as_dict(reply.body)
        name, is_pending = str(response.get("id")), response.get("status") in ("queued", "in_progress")
        if isinstance(request, SideRequest):
            self._observer.side_forwarded(request, reply)
            if not is_pending and name in self._in_background:
                self._finish(self._in_background.pop(name), reply)
        elif is_pending:
            self._in_background[name] = request
        else:
            reply.call = request.call
            self._write(reply)
            # The reply goes out first, and this still runs before the agent's next request is read.
            asyncio.get_running_loop().call_soon(self._observer.forwarded, request, reply)

    def _write(self, line: RequestLine | ReplyLine) -> None:
        if self._writer:
            self._writer.write(line)


def _response(reply: ReplyLine) -> web.Response:
    text, kind = (
        (json.dumps(reply.body), "application/json") if reply.stream is None else (reply.stream, _EVENTS)
    )
    return web.Response(status=reply.status, body=text.encode(errors="replace"), content_type=kind)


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
