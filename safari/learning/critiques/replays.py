"""Running the agent with a repair in place of its logged reply, against tries that keep that reply."""

import math
from dataclasses import replace

from safari.errors import InputError, ProviderError
from safari.learning.critiques.checking import calls_of
from safari.learning.critiques.result import NoRow, RepairTries
from safari.llm.budget import Amount
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent
from safari.llm.usage import Usage
from safari.readers.messages.message import Message, call
from safari.readers.values import Json
from safari.replaying.budget import Budget
from safari.replaying.plan import Plan
from safari.replaying.processes import Command, run_to_end
from safari.replaying.result import Trial
from safari.replaying.settings import ReplaySettings
from safari.results import RunInfo
from safari.trajectory import Run

_NO_LIMIT = Amount(math.inf, math.inf)


def plan_for(run: Run, info: RunInfo, step: int, command: Command, options: ReplaySettings) -> Plan:
    """Tries that keep the reply at `step`. The variables tell one command which of many tasks to run."""
    names = {"SAFARI_RUN_PATH": run.path, "SAFARI_RUN_ID": run.id, "SAFARI_TASK_ID": info.task_id or ""}
    if options.folder:  # a suite's agent, which takes its task from here
        names["SAFARI_TASK"] = run.task
    variables = tuple((name, value.replace("\0", "")) for name, value in names.items())
    try:
        plan = Plan.checked(run, command, replace(options, start=step + 1, variables=variables))
    except InputError as error:
        raise NoRow("not_replayed", str(error)) from error
    if step not in plan.log.turns:
        raise NoRow("not_replayed", f"step {step} is not a reply that the agent asked its model for")
    return plan


class Replays:
    """The tries of all repairs, which share --max-replays, and --max-cost with the teacher."""

    def __init__(self, client: Client, usage: Usage) -> None:
        self._client, self._usage = client, usage
        self.made = 0

    def compare(self, plan: Plan, repair: Json) -> RepairTries:
        from safari.replaying.conclusions import effect_of

        calls = [call(each["name"], each["arguments"]) for each in calls_of(repair)]
        repaired = self._trial(plan, Message("assistant", repair["content"], calls=calls))
        kept = self._trial(plan, None) if repaired.passed else Trial(repaired.start, 0, 0)
        effect = effect_of("", kept, repaired)
        # With three samples or fewer, even the clearest outcome has a p-value of 0.05 or more.
        works = effect.helps or (repaired.passed == repaired.total and not kept.passed)
        return RepairTries(repaired.passed, repaired.total, kept.passed, kept.total, effect.p_value, works)

    def check_room(self, options: ReplaySettings) -> None:
        if self.made + options.tries_from_start > options.max_replays:
            raise BudgetSpent(f"the next tries would pass --max-replays {options.max_replays}")

    def _trial(self, plan: Plan, repair: Message | None) -> Trial:
        from safari.replaying.engine import Replayer

        self.check_room(options := plan.settings)
        ledger, usage = self._client.ledger, Usage()
        dollars = options.max_cost and max(options.max_cost - ledger.spent().cost, 0.0)
        options = replace(
            options, repair=repair, max_cost=dollars, max_replays=options.max_replays - self.made
        )
        try:
            result = run_to_end(
                Replayer(plan.log, plan.command, options, Budget(dollars, usage)).from_step(
                    options.start or 0
                )
            )
        finally:
            self._usage.add(usage)
            ledger.reserve(spent := Amount(0, usage.cost or 0.0), _NO_LIMIT)
            ledger.settle(spent, spent)
        self.made += result.replays
        if result.provider_failure:
            raise ProviderError(result.provider_failure)
        if result.stopped_by in ("max_cost", "max_replays"):
            cap = f"--max-replays {plan.settings.max_replays} allowed too few tries"
            raise BudgetSpent(result.reason if result.stopped_by == "max_cost" else cap)
        if result.status != "ok":
            raise NoRow("not_replayed", [*result.errors, *result.discarded][-1].message)
        return result.trials[0]
