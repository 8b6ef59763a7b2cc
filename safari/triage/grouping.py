"""Having a model sort faults into behaviours, each with a question that finds it in other runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from safari.answers.faults import Fault
from safari.judging.asking import reply_room
from safari.llm.client import Client
from safari.llm.fence import log_prompt
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, UserTurn
from safari.llm.structured import Read, T, Unusable, ask_and_correct
from safari.llm.usage import Usage
from safari.masking import Mask
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.triage.cause_list import KnownCause
from safari.triage.naming import slug

MOST_NEW = 6  # behaviours from one round of investigations


@dataclass(frozen=True)
class _Proposal:
    name: str
    question: str
    faults: list[int]
    fix: str = ""


def group_faults(
    faults: Sequence[Fault],
    known: Sequence[KnownCause],
    proposed_from: tuple[str, ...],
    client: Client,
    usage: Usage,
    mask: Mask,
) -> list[KnownCause] | Unusable:
    """The behaviours that are not yet known. A rule comes from a fault, where code has found its words."""
    system = prompt("causes/group_system", most=MOST_NEW)
    render = partial(log_prompt, "causes/faults", faults=faults, known=known)
    proposals = _ask(client, usage, system, render, partial(_read_proposals, faults=len(faults)))
    if isinstance(proposals, Unusable):
        return proposals
    asked, causes = {each.question for each in known}, []
    for proposal in sorted(proposals, key=lambda each: -len(each.faults))[:MOST_NEW]:
        name, question = one_line(mask(proposal.name), 160), one_line(mask(proposal.question), 800)
        members = [faults[number - 1] for number in proposal.faults]
        rules = [fault.rule for fault in members if fault.rule]
        rule = max(rules, key=rules.count, default=None)
        fix = one_line(mask(proposal.fix), 600) or members[0].fix
        if question not in asked:
            asked.add(question)
            causes.append(KnownCause(slug(name, question), name, fix, question, rule, (), proposed_from))
    return causes


def match_fault(
    fault: Fault, known: Sequence[KnownCause], client: Client, usage: Usage
) -> list[KnownCause] | Unusable:
    """The known cause that the fault is a case of, in a list that is empty if there is none."""

    def read(record: dict[str, Any]) -> list[KnownCause] | Unusable:
        found = [each for each in known if each.id == record.get("id")]
        is_none = "id" in record and record["id"] is None
        return found if found or is_none else Unusable('The reply\'s "id" was neither null nor a known id.')

    render = partial(log_prompt, "causes/faults", faults=[fault], known=known)
    return _ask(client, usage, prompt("causes/match_system"), render, read)


def _ask(client: Client, usage: Usage, system: str, render: "partial[str]", read: Read[T]) -> T | Unusable:
    room = reply_room(client)
    for width in (400, 160, 60):  # of each quote, until the request fits
        request = Request(system, (UserTurn(render(width=width)),), max_output_tokens=room)
        if client.size(request) + room <= client.window:
            break
    try:
        return ask_and_correct(client, request, usage, read)
    except BudgetSpent as spent:
        return Unusable(f"The budget is spent: {spent}.")
    except ContextOverflow as overflow:
        return Unusable(f"The request is too long: {overflow}.")


def _read_proposals(record: dict[str, Any], faults: int) -> list[_Proposal] | Unusable:
    try:
        proposals = msgspec.convert(record.get("behaviours"), list[_Proposal], strict=False)
    except msgspec.ValidationError as error:
        return Unusable(f'The reply\'s "behaviours" was not as asked: {error}.')
    for each in proposals:
        if not (each.name.strip() and each.question.strip()):
            return Unusable("A behaviour had no name or no question.")
        if not each.faults or not all(1 <= number <= faults for number in each.faults):
            return Unusable(f"Each behaviour needs the numbers of its faults, from 1 to {faults}.")
    return proposals
