"""Asking a model for checks, where none was found offline."""

import json
from typing import Any

from safari.checks.check import BadCheck, Check
from safari.checks.fields import Situation
from safari.detectors.registry import kinds_in_steps
from safari.judging.asking import reply_room
from safari.llm.client import Client
from safari.llm.fence import log_prompt
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, UserTurn
from safari.llm.structured import Unusable, ask_and_correct
from safari.llm.usage import Usage
from safari.text.excerpts import head_and_tail
from safari.toolbox.view import RunView, widest_fit

_MOST_CHECKS, _MOST_EXAMPLES, _STEPS_BEFORE = 4, 4, 12
_MOST_TOKENS = 24_000


class NoSuggestion(Exception):
    """A refusal, an unusable reply, a spent budget, or a model that sees no check."""


def suggest(
    view: RunView,
    step: int,
    right: dict[str, list[Situation]],
    rejected: list[tuple[str, str]],
    client: Client,
    usage: Usage,
) -> list[Check]:
    """`right` are passing calls by tool, and `rejected` earlier suggestions with why each failed."""
    system, room = (
        log_prompt("pin/system", kinds=list(kinds_in_steps()), most=_MOST_CHECKS),
        reply_room(client, 2048),
    )
    told = [view.run.instructions, *(each.text for each in view.run.steps if each.role == "system")]
    policy, task = view.mask("\n".join(filter(None, told))), view.mask(view.run.task)
    shown = [
        n
        for n in range(max(step - _STEPS_BEFORE, 0), step + 1)
        if view.run.steps[n].role != "system" or n == step
    ]
    examples = [
        (view.mask(tool), json.dumps(view.mask.json(each.shown), ensure_ascii=False))
        for tool, own in right.items()
        for each in own[:_MOST_EXAMPLES]
    ]

    def render(width: int) -> str:
        share = width // (len(shown) + len(examples) + 5)
        return log_prompt(
            "pin/request",
            step=step,
            policy=head_and_tail(policy, 4 * share),
            task=head_and_tail(task, share),
            steps="\n\n".join(f"[{view.label(n)}]\n{head_and_tail(view.text(n), share)}" for n in shown),
            examples=[f"{tool}: {head_and_tail(text, share)}" for tool, text in examples],
            rejected=rejected,
        )

    tokens = min(client.window - 2 * room - client.count(system), _MOST_TOKENS)
    request = Request(
        system, (UserTurn(widest_fit(render, tokens, client.count)[0]),), max_output_tokens=room
    )
    try:
        answer = ask_and_correct(client, request, usage, _read)
    except (BudgetSpent, ContextOverflow) as error:
        raise NoSuggestion(str(error)) from error
    if isinstance(answer, Unusable):
        raise NoSuggestion(answer.problem)
    if not answer:
        raise NoSuggestion("it sees no rule that this step breaks and the passing runs keep.")
    return answer


def _read(record: dict[str, Any]) -> list[Check] | Unusable:
    tables = record.get("checks")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        return Unusable('The reply held no list of "checks".')
    checks: dict[str, Check] = {}
    problem = ""
    for number, table in enumerate(tables[:_MOST_CHECKS], 1):
        try:
            check = Check.from_table({key: value for key, value in table.items() if value is not None})
            checks.setdefault(check.name, check)
        except BadCheck as error:
            problem = f"Check {number} is not valid: {error}"
    return Unusable(problem) if problem and not checks else list(checks.values())
