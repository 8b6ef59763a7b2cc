"""Before the first try: checking what is asked, ranking the suspects, and estimating the cost."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate

from safari.errors import UsageError
from safari.investigation.engine import InvestigationSettings, investigate
from safari.llm.client import connect
from safari.llm.messages import Tokens
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from safari.replaying.budget import Budget
from safari.replaying.costs import CHARACTERS_PER_TOKEN, prices
from safari.replaying.logged import LoggedCall, LoggedRun
from safari.replaying.processes import Command, checked_command, run_to_end
from safari.replaying.result import Replay, ReplayEstimate
from safari.replaying.settings import ReplaySettings
from safari.replaying.upstream import Upstream
from safari.replaying.values import check_patterns
from safari.storage import check_writable
from safari.trajectory import Run

_SUSPECTS = 5
_TRIES_TO_CONFIRM, _TRIES_TO_HALVE = 18, 3.5  # about what benchmarks/replay/search.py measures


@dataclass(frozen=True)
class Plan:
    log: LoggedRun
    command: list[str]
    settings: ReplaySettings
    suspects: list[int] | None = None  # for a search, from a saved report; otherwise they are ranked anew
    ranking_model: ModelSettings | None = None  # what it costs counts towards the limit

    @classmethod
    def checked(cls, run: Run, command: Command, settings: ReplaySettings) -> "Plan":
        words = checked_command(command, settings.folder)
        return cls(LoggedRun.of(run), words, settings)

    def __post_init__(self) -> None:
        run, settings, last_reply = self.log.run, self.settings, self.log.turns[-1]
        start, steps = settings.start, len(run.steps)
        if start is not None and not 0 <= start <= steps:
            raise UsageError(f"--from must be between 0 and {steps}, which keeps all of the run's steps")
        if start is not None and settings.advice and start > last_reply:
            raise UsageError(f"--advice needs a live request, and the last reply is step {last_reply}")
        if settings.check is None and self.log.contents.was_checked:
            raise UsageError(
                f"a check decided the outcome of {run.path}, and not the agent's exit code: "
                "give the same --check COMMAND as when it was recorded"
            )
        check_patterns(settings.vary)
        if settings.upstream is not None:
            Upstream.choose(settings.upstream, {})
        if settings.output:
            check_writable(settings.output / "try.jsonl")
        if settings.max_cost is not None and run.model and not prices(run.model).rates:
            raise UsageError(
                f"--max-cost needs a price, and none is known for {run.model}: use --max-replays"
            )

    def carry_out(self) -> Replay:
        from safari.replaying.engine import Replayer

        usage = Usage()
        replayer = Replayer(self.log, self.command, self.settings, Budget(self.settings.max_cost, usage))
        if self.settings.start is not None:
            return run_to_end(replayer.from_step(self.settings.start))
        suspects, warnings = self._investigate(usage) if self.suspects is None else (self.suspects, ())
        result = run_to_end(replayer.find(suspects[:_SUSPECTS]))
        return replace(result, warnings=warnings + result.warnings)

    def _investigate(self, usage: Usage) -> tuple[list[int], tuple[str, ...]]:
        """The replies to suspect, and warnings."""
        run, model = self.log.run, self.ranking_model
        settings = InvestigationSettings(top=_SUSPECTS, mask=self.settings.mask)
        found = investigate(run, settings, connect(model) if model else None)
        usage.add(found.usage)
        faults, warnings = found.faults, found.warnings
        if model:  # it may name only one step, or none
            faults += investigate(run, settings).faults
        if model and found.status == "inconclusive":
            warnings += (f"the model gave no verified ranking ({found.reason})",)
        return self.log.turns_behind(fault.step for fault in faults), warnings

    def estimate(self) -> ReplayEstimate:
        settings, model = self.settings, self.log.run.model
        calls = [self._tokens_of(call) for call in self.log.calls if call.step >= (settings.start or 0)]
        if settings.start is None:
            most = settings.max_replays
            confirming = 2 * settings.samples if settings.samples else _TRIES_TO_CONFIRM
            usual = min(most, round(confirming + _TRIES_TO_HALVE * math.log2(len(calls) + 1)))
        else:
            most = usual = min(settings.max_replays, settings.tries_from_start)
        tokens = round(usual * self._of_a_try([call.input + call.output for call in calls]))
        facts = prices(model)
        if not facts.rates:
            return ReplayEstimate(model, usual, most, tokens, None, settings.max_cost)
        costs = [facts.price(call) or 0.0 for call in calls]
        limit = math.inf if settings.max_cost is None else settings.max_cost
        cost, highest = min(limit, usual * self._of_a_try(costs)), min(limit, most * sum(costs))
        return ReplayEstimate(model, usual, most, tokens, cost, highest)

    def _tokens_of(self, call: LoggedCall) -> Tokens:
        reply = self.log.run.steps[call.step]
        if reply.tokens is not None:
            return Tokens(reply.tokens.input, reply.tokens.output)
        characters_sent = sum(len(part.text) for part in call.request)
        return Tokens(characters_sent // CHARACTERS_PER_TOKEN, len(reply.text) // CHARACTERS_PER_TOKEN)

    def _of_a_try(self, amounts: list[float]) -> float:
        """The sum over a try's calls. For a search, its mean over the steps that a try may start from."""
        if self.settings.start is not None:
            return sum(amounts)
        from_each_step = list(accumulate(reversed(amounts)))
        return sum(from_each_step) / len(from_each_step)
