"""One try: reset, run the agent against the log and then the live model, and see whether it passed."""

import asyncio
import re
import tempfile
import time
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import IO

from safari.errors import UsageError
from safari.llm.messages import Tokens
from safari.llm.usage import Usage
from safari.masking import Mask
from safari.readers.formats.recording_lines import EndLine, ReplyLine, RequestLine
from safari.replaying import costs
from safari.replaying.endpoint import Endpoint, Observer
from safari.replaying.logged import LoggedCall, LoggedRun
from safari.replaying.matching import Parts
from safari.replaying.playback import Playback
from safari.replaying.processes import Commands
from safari.replaying.protocols import refusal
from safari.replaying.rebuilding import rebuilt
from safari.replaying.recorder import NO_CALLS
from safari.replaying.recording import Writer
from safari.replaying.result import Discarded, Drift, IgnoredDifference
from safari.replaying.settings import ReplaySettings
from safari.replaying.upstream import Upstream
from safari.text.excerpts import one_line

# Filling the model's window is the agent's own doing, unlike the provider's other errors.
_OVERFLOW = re.compile(r"context.(?:length|window)|prompt is too long", re.IGNORECASE)


@dataclass
class Setup:
    """What all tries share."""

    log: LoggedRun
    command: list[str]
    settings: ReplaySettings
    upstream: Upstream
    mask: Mask
    usage: Usage
    reserved: dict[tuple[int, int], float] = field(default_factory=dict)  # for calls under way, in dollars
    ignored: dict[tuple[int, str], IgnoredDifference] = field(default_factory=dict)  # by step and value


class Try(Observer):
    def __init__(self, setup: Setup, start: int, advice: str | None, job: int) -> None:
        self._setup, self._start, self._advice, self._job = setup, start, advice, job
        self._playback = Playback(setup.log, start, setup.mask)
        self._has_called = False
        self._exit_code: int | None = None
        self._waiting: dict[int, Parts] = {}  # live requests, by their number
        self._failures: dict[object, str] = {}  # by request
        self._answered: set[Parts] = set()  # a retry that succeeds makes up for a failure
        self._advised: Parts | None = None
        self._stopped: asyncio.Future[Discarded] = asyncio.get_running_loop().create_future()

    async def run(self) -> bool | Discarded:
        """Whether the agent passed, or why this try does not count."""
        settings = self._setup.settings
        writer = Writer(self._new_file(settings.output), is_name_free=True) if settings.output else None
        outcome: bool | Discarded | None = None
        try:
            with tempfile.TemporaryFile() as output, Commands(output) as commands:
                async with asyncio.timeout(settings.timeout):
                    outcome = await self._run(commands, writer, output)
        except TimeoutError:
            outcome = Discarded("timeout", 1, f"it was ended after {settings.timeout:g} s (--timeout)")
        finally:
            for number in self._waiting:
                self._setup.reserved.pop((self._job, number), None)
            if writer:
                passed = outcome if isinstance(outcome, bool) else None
                writer.close(EndLine(time.time(), self._exit_code, passed))
        if writer and writer.failure:
            raise writer.failure
        if isinstance(outcome, bool):
            for each in self._playback.ignored():
                self._setup.ignored.setdefault((each.step, each.logged), each)
        return outcome

    async def _run(self, commands: Commands, writer: Writer | None, output: IO[bytes]) -> bool | Discarded:
        setup, variables = self._setup, dict(self._setup.settings.variables, SAFARI_JOB=str(self._job))
        reset, check = setup.settings.reset, setup.settings.check
        if reset and (code := await commands.run_shell("--reset", reset, variables)):
            raise UsageError(f"the command of --reset exited with {code}{self._last_words(output)}")
        async with Endpoint(setup.upstream, self, writer).serving() as addresses:
            agent = asyncio.create_task(commands.run(setup.command, variables | addresses))
            try:
                ends: list[asyncio.Future[int] | asyncio.Future[Discarded]] = [agent, self._stopped]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            finally:
                agent.cancel()
                await asyncio.wait([agent])
        if self._stopped.done():
            return self._stopped.result()
        self._exit_code = code = agent.result()
        if not self._has_called:
            return Discarded("no_calls", 1, f"{NO_CALLS}. It exited with {code}{self._last_words(output)}")
        if errors := [error for request, error in self._failures.items() if request not in self._answered]:
            return Discarded("provider", 1, one_line(setup.mask(errors[-1]), 300))
        if drift := self._playback.at_end():
            return _drifted(drift, "" if drift.sent else f". It exited with {code}{self._last_words(output)}")
        passed = (code if check is None else await commands.run_shell("--check", check, variables)) == 0
        if not passed and not self._answered.issuperset(self._waiting.values()):
            return Discarded("provider", 1, "the agent ended while it was still waiting for a reply")
        return passed

    def answer(self, request: RequestLine) -> ReplyLine | None:
        self._has_called = True
        if not self._stopped.done():
            parts = self._setup.log.comparable(request)
            call = self._playback.take(parts, request.body.get("model"))
            if call and call.step < self._start:
                self._setup.usage.record(Tokens(), 0.0, cached=True)
                if (repair := self._setup.settings.repair) and call.step == self._start - 1:
                    self._playback.leave_log()
                    return rebuilt(request, repair, call.step)
                return call.reply_to(request)
            if drift := self._playback.go_live(parts, call):
                self._stopped.set_result(_drifted(drift))
            elif self._reserve(request):
                self._waiting[request.call] = parts
                self._advise(request, parts, call)
                return None
        return refusal(request, "this try has been stopped")

    def forwarded(self, request: RequestLine, reply: ReplyLine) -> None:
        parts = self._waiting.pop(request.call)
        self._setup.reserved.pop((self._job, request.call), None)
        costs.add_call(self._setup.usage, request, reply)
        if (error := reply.error) and not _OVERFLOW.search(error):
            self._failures[parts] = error
            return
        self._answered.add(parts)
        self._playback.has_live_reply = True
        if parts == self._advised:
            self._advice = None

    def other_failed(self, path: str, status: int) -> None:
        self._failures[path] = f"HTTP {status} from {path}"

    def _advise(self, request: RequestLine, parts: Parts, call: LoggedCall | None) -> None:
        """Advise the first live request and its retries, unless the log shows it to be another subagent's."""
        first_live = next((step for step in self._setup.log.turns if step >= self._start), None)
        if self._advised is None and (call is None or call.step == first_live):
            self._advised = parts
        if parts == self._advised:
            request.advice = self._advice

    def _reserve(self, request: RequestLine) -> bool:
        setup, limit = self._setup, self._setup.settings.max_cost
        if limit is None:
            return True
        cost, spent = costs.expected_cost(request.body), setup.usage.cost
        if cost is None or spent is None:
            model = one_line(setup.mask(str(request.body.get("model"))), 80)
            reason = f"--max-cost cannot be kept, as the price of {model} is not known: use --max-replays"
        elif spent + sum(setup.reserved.values()) + cost > limit:
            reason = "the next call could have gone over --max-cost"
        else:
            setup.reserved[self._job, request.call] = cost
            return True
        self._stopped.set_result(Discarded("max_cost", 1, reason))
        return False

    def _new_file(self, folder: Path) -> Path:
        """A name that no earlier try has, nor one that is running beside this one."""
        stem = f"from-{self._start}{'-advised' if self._advice else ''}"
        numbers = count(self._job + 1, self._setup.settings.jobs)
        return next(path for n in numbers if not (path := folder / f"{stem}-try-{n}.jsonl").exists())

    def _last_words(self, output: IO[bytes]) -> str:
        output.seek(max(0, output.seek(0, 2) - 4096))
        lines = self._setup.mask(output.read().decode(errors="replace")).strip().splitlines()
        return f", after printing: {one_line(lines[-1], 300)}" if lines else ""


def _drifted(drift: Drift, detail: str = "") -> Discarded:
    what = "drifted from the log at" if drift.sent is not None else "ended before"
    return Discarded("drift", 1, f"the agent {what} step {drift.step}{detail}", drift)
