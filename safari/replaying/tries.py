"""One try: reset, run the agent against the log and then the live model, and see whether it passed."""

import asyncio
import time
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from safari.readers.formats.recording_lines import EndLine
from safari.replaying import deaths
from safari.replaying.endpoint import Endpoint
from safari.replaying.processes import Commands, Ended
from safari.replaying.recorder import no_calls, task_variables
from safari.replaying.recording import Writer
from safari.replaying.result import Discarded
from safari.replaying.serving import Server, Setup, drifted


@dataclass(frozen=True)
class Counted:
    passed: bool
    death: str | None = None  # the agent failed by dying of an error that the log lacks


class Try:
    def __init__(
        self, setup: Setup, start: int, advice: str | None, job: int, *, paced: bool = False
    ) -> None:
        self._setup, self._start, self._advice, self._job = setup, start, advice, job
        self._server = Server(setup, start, advice, paced=paced)
        self._end = EndLine(0, None, None)
        origin = setup.log.contents.origin
        self._variables = task_variables(origin.task_id, origin.task) | dict(setup.settings.variables)
        self._variables["SAFARI_JOB"] = str(job)

    async def run(self) -> Counted | Discarded:
        """How the agent did, or why this try does not count."""
        settings, writer = self._setup.settings, self._writer()
        outcome: Counted | Discarded | None = None
        try:
            with Commands("nowhere", settings.folder) as commands:
                async with asyncio.timeout(settings.timeout + self._server.pauses):
                    outcome = await self._run(commands, writer)
        except TimeoutError:
            outcome = Discarded("timeout", 1, f"it was ended after {settings.timeout:g} s (--timeout)")
        finally:
            self._server.close()
            if writer:
                passed = outcome.passed if isinstance(outcome, Counted) else None
                writer.close(replace(self._end, time=time.time(), passed=passed))
        if writer and writer.failure:
            raise writer.failure
        if isinstance(outcome, Counted):
            self._server.report_differences()
        return outcome

    async def _run(self, commands: Commands, writer: Writer | None) -> Counted | Discarded:
        setup, server = self._setup, self._server
        await commands.reset(setup.settings.reset, self._variables, setup.mask)
        async with Endpoint(setup.upstream, server, writer).serving() as addresses:
            running = asyncio.create_task(commands.run(setup.command, self._variables | addresses))
            try:
                ends: list[asyncio.Future[Ended] | asyncio.Future[Discarded]] = [running, server.stopped]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            finally:
                running.cancel()
                await asyncio.wait([running])
        if server.stopped.done():
            return server.stopped.result()
        agent = running.result()
        self._end.exit_code, self._end.error = agent.code, deaths.uncaught_error(*agent)
        return self._mishap(agent) or await self._graded(commands, agent)

    def _mishap(self, agent: Ended) -> Discarded | None:
        server = self._server
        if not server.has_been_called:
            return Discarded("no_calls", 1, f"{no_calls(server)}. {self._how_it_exited(agent)}")
        if failure := server.provider_failure():
            return Discarded("provider", 1, failure)
        if drift := server.playback.at_end():
            return drifted(drift, "" if drift.sent else f". {self._how_it_exited(agent)}")
        return None

    async def _graded(self, commands: Commands, agent: Ended) -> Counted | Discarded:
        log, mask, code = self._setup.log, self._setup.mask, agent.code
        if (check := self._setup.settings.check) is not None:
            code, printed = await commands.run_shell("--check", check, self._variables)
            self._end.check_exit_code, self._end.check_output = code, printed
            if code and (death := deaths.new_death_of_check(code, mask(printed), log.contents)):
                return Discarded("error", 1, f"the check ended in an error that the log lacks: {death}")
        if code == 0:
            return Counted(True)
        if self._server.is_waiting:
            return Discarded("provider", 1, "the agent ended while it was still waiting for a reply")
        was_cut_short = self._server.awaits_results and not log.ends_with_a_call
        death = deaths.new_death_of_agent(
            agent.code, mask(agent.printed), log.contents, was_cut_short=was_cut_short
        )
        return Counted(False, death and f"the agent ended in an error that the log lacks: {death}")

    def _writer(self) -> Writer | None:
        """With a name that no earlier try has, nor one that is running beside this one."""
        settings = self._setup.settings
        if (folder := settings.output) is None:
            return None
        stem = f"from-{self._start}{'-advised' if self._advice else ''}"
        numbers = count(self._job + 1, settings.jobs)
        path = next(path for n in numbers if not (path := folder / f"{stem}-try-{n}.jsonl").exists())
        origin = replace(self._setup.log.contents.origin, checked=settings.check is not None)
        return Writer(path, origin, is_name_free=True)

    def _how_it_exited(self, agent: Ended) -> str:
        return f"It exited with {agent.code}{self._last_words(agent.printed)}"

    def _last_words(self, printed: str) -> str:
        return deaths.last_words(self._setup.mask(printed))
