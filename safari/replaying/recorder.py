"""`safari record`: one run of the agent, with each of its calls written down."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK
from safari.readers.formats.recording_lines import EndLine, ReplyLine, RequestLine
from safari.replaying.costs import add_call
from safari.replaying.endpoint import Endpoint, Observer
from safari.replaying.processes import Commands, Output, run_to_end
from safari.replaying.recording import Writer, check_destination
from safari.replaying.result import Recording
from safari.replaying.upstream import Upstream
from safari.storage import check_writable, reserved
from safari.text.excerpts import one_line

NO_CALLS = (
    "the command made no call to a model through safari. "
    "Its client must take its address from OPENAI_BASE_URL, OPENAI_API_BASE or ANTHROPIC_BASE_URL"
)


@dataclass
class _Tally(Observer):
    usage: Usage
    requests: int = 0
    failures: int = 0
    last_error: str = ""

    def answer(self, request: RequestLine) -> None:
        self.requests += 1

    def forwarded(self, request: RequestLine, reply: ReplyLine) -> None:
        if error := reply.error:
            self.failures, self.last_error = self.failures + 1, error
        add_call(self.usage, request, reply)


@dataclass(frozen=True)
class Recorder:
    command: list[str]
    path: Path | None  # None for a new name, made of the date and time
    upstream: Upstream
    check: str | None

    def run(self, output: Output = None) -> Recording:
        """`output` takes the standard output of the command and of the check."""
        if self.path:
            check_destination(self.path)
            writer = Writer(self.path)
        else:
            writer = Writer(Path(time.strftime("run-%Y%m%d-%H%M%S.jsonl")), is_name_free=True)
            check_writable(writer.path)
        with reserved(self.path) if self.path else nullcontext():
            try:
                return run_to_end(self._record(writer, output))
            except BaseException:
                _tell_what_is_left(writer)
                raise

    async def _record(self, writer: Writer, output: Output) -> Recording:
        tally = _Tally(Usage())
        code = check_code = passed = None
        try:
            with Commands(output, attended=True) as commands:
                async with Endpoint(self.upstream, tally, writer).serving() as variables:
                    code = await commands.run(self.command, variables)
                if self.check is not None:
                    check_code = await commands.run_shell("--check", self.check, {})
                passed = (code if check_code is None else check_code) == 0
        finally:
            writer.close(EndLine(time.time(), code, passed))
        if writer.failure:
            raise writer.failure
        return Recording(
            output=str(writer.path) if writer.has_started else None,
            exit_code=code,
            check_exit_code=check_code,
            passed=passed,
            calls=tally.requests,
            usage=tally.usage,
            warnings=tuple(_warnings(writer, tally)),
        )


def _warnings(writer: Writer, tally: _Tally) -> Iterator[str]:
    if not writer.has_started:
        yield f"nothing was written to {writer.path}: {NO_CALLS}"
    if writer.backup:
        yield _where_the_earlier_is(writer.backup)
    if tally.failures:
        last = one_line(DEFAULT_MASK(tally.last_error), 300)
        yield f"{tally.failures} of {tally.requests} calls failed; the last with {last}"


def _tell_what_is_left(writer: Writer) -> None:
    log = logging.getLogger("safari")
    if writer.has_started:
        log.warning("%s holds the calls so far, with any secrets in them", writer.path)
    if writer.backup:
        log.warning("%s", _where_the_earlier_is(writer.backup))


def _where_the_earlier_is(backup: Path) -> str:
    return f"the earlier recording is kept as {os.path.relpath(backup)}"
