"""`safari record`: one run of the agent, with each of its calls written down."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK
from safari.readers.formats.recording import message_in
from safari.readers.formats.recording_lines import EndLine, Origin, ReplyLine, RequestLine
from safari.readers.values import Json
from safari.replaying import bypasses
from safari.replaying.budget import Budget
from safari.replaying.costs import add_call
from safari.replaying.deaths import last_words, uncaught_error
from safari.replaying.endpoint import Endpoint
from safari.replaying.live import Edit, LiveCalls
from safari.replaying.observer import SideRequest
from safari.replaying.processes import Commands, Ended, Shown, run_to_end
from safari.replaying.protocols import with_logprobs
from safari.replaying.recording import Writer, check_destination
from safari.replaying.result import Recording
from safari.replaying.upstream import Upstream
from safari.storage import check_writable, reserved
from safari.text.excerpts import one_line

_TIMED_OUT = 124  # the exit code that `timeout` gives


def no_calls(calls: LiveCalls) -> str:
    if calls.tried_websocket:
        return "the command tried only a WebSocket, which safari does not serve: set its client to use HTTP"
    return (
        "the command made no call to a model through safari. Its client must take its address from "
        "OPENAI_BASE_URL, ANTHROPIC_BASE_URL, GOOGLE_GEMINI_BASE_URL or AZURE_OPENAI_ENDPOINT. "
        "Codex needs: sh -c 'codex exec -c openai_base_url=\"$OPENAI_BASE_URL\" …'"
    )


class _Tally(LiveCalls):
    def __init__(self, budget: Budget, edit: Edit | None, *, logprobs: bool) -> None:
        super().__init__(budget, edit)
        self.usage, self.requests = Usage(), 0  # of this run alone
        self.errors: list[str] = []
        self._asks_for_logprobs = self.lacks_logprobs = logprobs

    def answer(self, request: RequestLine) -> None:
        self.requests += 1

    def outgoing(self, request: RequestLine, body: Json) -> Json | ReplyLine:
        return super().outgoing(
            request, with_logprobs(request.api, body) if self._asks_for_logprobs else body
        )

    def forwarded(self, request: RequestLine, reply: ReplyLine) -> None:
        super().forwarded(request, reply)
        self.errors += [reply.error] if reply.error else []
        self.lacks_logprobs = self.lacks_logprobs and not message_in(request, reply).logprobs
        add_call(self.usage, request.body, reply)

    def side_forwarded(self, side: SideRequest, reply: ReplyLine) -> None:
        super().side_forwarded(side, reply)
        if side.is_paid:
            add_call(self.usage, side.body, reply)


@dataclass(frozen=True)
class Recorder:
    command: list[str]
    path: Path | None  # None for a new name, made of the date and time
    upstream: Upstream
    check: str | None
    task_id: str | None = None
    task: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # for the agent and the check
    edit: Edit | None = None  # the recording keeps each request as the agent sent it
    budget: Budget = field(default_factory=Budget)
    logprobs: bool = False
    reset: str | None = None
    timeout: float | None = None  # a run that takes longer is ended, and fails
    folder: Path | None = None  # in which the commands run

    def run(self, shown: Shown = "as_usual") -> Recording:
        return run_to_end(self.record(shown))

    async def record(self, shown: Shown = "nowhere") -> Recording:
        """Several may be awaited side by side. A run that its budget cuts short has no outcome."""
        tally, end = _Tally(self.budget, self.edit, logprobs=self.logprobs), EndLine(0, None, None)
        with self._writing() as writer:
            try:
                agent = await self._run(writer, tally, end, shown)
            finally:
                tally.close()
                end.time = time.time()
                writer.close(end)
            if writer.failure:
                raise writer.failure
        assert end.exit_code is not None
        exited = f"It exited with {agent.code}{last_words(DEFAULT_MASK(agent.printed))}"
        return Recording(
            output=str(writer.path) if writer.has_started else None,
            exit_code=end.exit_code,
            check_exit_code=end.check_exit_code,
            passed=bool(end.passed),
            reason=tally.over_budget if writer.has_started else f"{no_calls(tally)}. {exited}",
            calls=tally.requests,
            usage=tally.usage,
            warnings=(
                *_warnings(writer, tally),
                *end.unrecorded,
                *bypasses.signs_in_settings(self.command, self.upstream),
            ),
        )

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        origin = Origin(self.task_id, self.task, checked=self.check is not None)
        if self.path:
            check_destination(self.path)
            writer = Writer(self.path, origin)
        else:
            writer = Writer(Path(time.strftime("run-%Y%m%d-%H%M%S.jsonl")), origin, is_name_free=True)
            check_writable(writer.path)
        with reserved(self.path) if self.path else nullcontext():
            try:
                yield writer
            except BaseException:
                _tell_what_is_left(writer)
                raise

    async def _run(self, writer: Writer, tally: _Tally, end: EndLine, shown: Shown) -> Ended:
        """Fill in `end` as far as the run gets."""
        variables = task_variables(self.task_id, self.task) | dict(self.variables)
        endpoint, connections = (
            Endpoint(self.upstream, tally, writer),
            bypasses.ConnectionWatch(self.upstream),
        )
        with Commands(shown, self.folder) as commands:
            await commands.reset(self.reset, variables, DEFAULT_MASK)
            async with endpoint.serving() as addresses:
                watching = asyncio.create_task(connections.watch(commands.started, endpoint.used_sdks))
                try:
                    async with asyncio.timeout(self.timeout):
                        agent = await commands.run(self.command, variables | addresses)
                except TimeoutError:
                    end.exit_code, end.passed = _TIMED_OUT, False
                    end.error = f"TimeoutError: it was ended after {self.timeout:g} s"
                    return Ended(_TIMED_OUT, end.error)
                finally:
                    watching.cancel()
            end.exit_code, end.error = agent.code, uncaught_error(*agent)
            end.unrecorded = [*connections.signs, *bypasses.signs_in_calls(tally)]
            if self.check is not None:
                end.check_exit_code, end.check_output = await self._graded(commands, self.check, variables)
        if tally.over_budget is None:
            end.passed = (agent.code if end.check_exit_code is None else end.check_exit_code) == 0
        return agent

    async def _graded(self, commands: Commands, check: str, variables: Mapping[str, str]) -> Ended:
        """Work that makes its check hang has failed."""
        try:
            async with asyncio.timeout(self.timeout):
                return await commands.run_shell("--check", check, variables)
        except TimeoutError:
            return Ended(_TIMED_OUT, f"The check was ended after {self.timeout:g} s.")


def task_variables(task_id: str | None, task: str | None) -> dict[str, str]:
    """How a task reaches the agent and its check: as data, and never through a shell."""
    named = {"SAFARI_TASK_ID": task_id, "SAFARI_TASK": task}
    return {name: value.replace("\0", "") for name, value in named.items() if value is not None}


def _warnings(writer: Writer, tally: _Tally) -> Iterator[str]:
    if not writer.has_started:
        yield f"nothing was written to {writer.path}: {no_calls(tally)}"
    if writer.backup:
        yield _where_the_earlier_is(writer.backup)
    if tally.errors:
        last = one_line(DEFAULT_MASK(tally.errors[-1]), 300)
        yield f"{len(tally.errors)} of {tally.requests} calls failed; the last with {last}"
    if tally.lacks_logprobs and writer.has_started:
        yield (
            "no reply had logprobs. --logprobs asks in Chat Completions and Responses, "
            "where a model that reasons, or only calls tools, may give none or refuse the request"
        )
    if tally.over_budget:
        yield tally.over_budget


def _tell_what_is_left(writer: Writer) -> None:
    log = logging.getLogger("safari")
    if writer.has_started:
        log.warning("%s holds the calls so far, with any secrets in them", writer.path)
    if writer.backup:
        log.warning("%s", _where_the_earlier_is(writer.backup))


def _where_the_earlier_is(backup: Path) -> str:
    return f"the earlier recording is kept as {os.path.relpath(backup)}"
