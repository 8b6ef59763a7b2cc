"""`safari record`: one run of the agent, with each of its calls written down."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK
from safari.readers.formats.recording import EndLine, ReplyLine, RequestLine
from safari.replaying.costs import add_call
from safari.replaying.endpoint import Endpoint, Observer
from safari.replaying.processes import Commands, Output
from safari.replaying.recording import Writer, check_destination
from safari.replaying.result import Recording
from safari.replaying.upstream import Upstream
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


async def record(
    command: list[str], path: Path, upstream: str | None, check: str | None, output: Output = None
) -> Recording:
    """`output` takes the standard output of the command and of the check."""
    check_destination(path)
    writer, tally = Writer(path), _Tally(Usage())
    endpoint = Endpoint(Upstream.choose(upstream, os.environ), tally, writer)
    code = passed = None
    try:
        with Commands(output, attended=True) as commands:
            async with endpoint.serving() as variables:
                code = await commands.run(command, variables)
            passed = (code if check is None else await commands.run_shell("--check", check, {})) == 0
    finally:
        writer.close(EndLine(time.time(), code, passed))
    if writer.failure:
        raise writer.failure
    warnings = [] if writer.has_started else [f"nothing was written to {path}: {NO_CALLS}"]
    if tally.failures:
        last = one_line(DEFAULT_MASK(tally.last_error), 300)
        warnings.append(f"{tally.failures} of {tally.requests} calls failed; the last with {last}")
    written = str(path) if writer.has_started else None
    return Recording(written, code, passed, tally.requests, tally.usage, tuple(warnings))
