"""Before the first try: checking what is asked, ranking the suspects, and estimating the cost."""

import logging
import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

from safari.errors import UsageError
from safari.investigation.engine import InvestigationSettings, investigate
from safari.llm.client import connect
from safari.llm.messages import Tokens
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from safari.replaying.costs import CHARACTERS_PER_TOKEN, prices
from safari.replaying.logged import LoggedRun
from safari.replaying.options import ReplayOptions
from safari.replaying.processes import Command, checked_command, run_to_end
from safari.replaying.result import Replay, ReplayEstimate
from safari.replaying.upstream import Upstream
from safari.storage import check_writable
from safari.trajectory import Run

_SUSPECTS = 5
_TRIES_TO_CONFIRM, _TRIES_TO_HALVE = 18, 3.5  # about what benchmarks/replay/search.py measures


@dataclass(frozen=True)
class Plan:
    log: LoggedRun
    command: list[str]
    options: ReplayOptions

    @classmethod
    def checked(cls, run: Run, command: Command, options: ReplayOptions) -> "Plan":
        words, log = checked_command(command), LoggedRun.of(run)
        start, steps = options.start, len(run.steps)
        if start is not None and not 0 <= start <= steps:
            raise UsageError(f"--from must be between 0 and {steps}, which keeps all of the run's steps")
        if start is not None and options.advice and start > log.turns[-1]:
            raise UsageError(f"--advice needs a live request, and the last reply is step {log.turns[-1]}")
        if options.upstream is not None:
            Upstream.choose(options.upstream, {})
        if options.output:
            check_writable(options.output / "try.jsonl")
        if options.max_cost is not None and run.model and not prices(run.model).rates:
            raise UsageError(
                f"--max-cost needs a price, and none is known for {run.model}: use --max-replays"
            )
        return cls(log, words, options)

    def carry_out(self, model: ModelSettings | None = None) -> Replay:
        """`model` ranks the suspects for a search. What that costs counts towards the limit."""
        from safari.replaying.engine import Replayer

        usage = Usage()
        replayer = Replayer(self.log, self.command, self.options, usage)
        warn_of_real_tools(self.options)
        if self.options.start is not None:
            return run_to_end(replayer.from_step(self.options.start))
        options = InvestigationSettings(top=_SUSPECTS, mask=self.options.mask)
        found = investigate(self.log.run, options, connect(model) if model else None)
        usage.add(found.usage)
        faults, warnings = found.faults, found.warnings
        if model:  # it may name only one step, or none
            faults += investigate(self.log.run, options).faults
        if model and found.status == "inconclusive":
            warnings += (f"the model gave no verified ranking ({found.reason})",)
        turns = self.log.turns  # a tool's result is put down to the reply that led to it
        suspects = dict.fromkeys(turns[max(0, bisect_right(turns, fault.step) - 1)] for fault in faults)
        return replace(run_to_end(replayer.find(list(suspects)[:_SUSPECTS])), warnings=warnings)

    def estimate(self) -> ReplayEstimate:
        options, run = self.options, self.log.run
        calls = [
            Tokens(
                _tokens(sum(len(part.text) for part in call.request)), _tokens(len(run.steps[call.step].text))
            )
            if (stated := run.steps[call.step].tokens) is None
            else Tokens(stated.input, stated.output)
            for call in self.log.calls
            if call.step >= (options.start or 0)
        ]
        if options.start is None:
            most = options.max_replays
            confirming = 2 * options.samples if options.samples else _TRIES_TO_CONFIRM
            usual = min(most, round(confirming + _TRIES_TO_HALVE * math.log2(len(calls) + 1)))
        else:
            most = usual = min(options.max_replays, options.tries_from_start)

        def of_a_try(amounts: list[float]) -> float:
            """For a search, the mean over the steps that a try may start from."""
            from_each = list(accumulate(reversed(amounts)))
            return sum(from_each) / len(from_each) if options.start is None else sum(amounts)

        tokens, facts = (
            round(usual * of_a_try([call.input + call.output for call in calls])),
            prices(run.model),
        )
        if not facts.rates:
            return ReplayEstimate(run.model, usual, most, tokens, None, options.max_cost)
        costs = [facts.price(call) or 0.0 for call in calls]
        limit = math.inf if options.max_cost is None else options.max_cost
        cost, highest = min(limit, usual * of_a_try(costs)), min(limit, most * sum(costs))
        return ReplayEstimate(run.model, usual, most, tokens, cost, highest)


def warn_of_real_tools(options: ReplayOptions) -> None:
    logging.getLogger("safari").warning(
        "the agent's tools really run again in every try, even for steps served from the log. "
        "Use a test environment%s.",
        "" if options.reset else ", and put it back with --reset COMMAND",
    )


def _tokens(characters: int) -> int:
    return characters // CHARACTERS_PER_TOKEN
