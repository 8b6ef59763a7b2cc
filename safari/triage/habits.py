"""What the user keeps correcting, by a model: it sorts the incidents, and code counts and checks them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from safari.answers.evidence import Evidence
from safari.errors import ProviderError
from safari.judging.asking import reply_room
from safari.llm.client import Client
from safari.llm.fence import log_prompt
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, Tokens, UserTurn
from safari.llm.structured import Unusable, ask_and_correct
from safari.resources import prompt
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import one_line
from safari.toolbox.evidence import Miss, locate
from safari.toolbox.view import widest_fit
from safari.triage.by_code import Found
from safari.triage.cause_list import KnownCause
from safari.triage.collection import FoundIn, LostRun
from safari.triage.describing import example
from safari.triage.incidents import FEWEST_FOR_A_RULE, Incident
from safari.triage.model_stages import Stages
from safari.triage.naming import slug
from safari.triage.result import Behaviour, CauseExample, CausesEstimate, ModelWork, RunCount

_INCIDENT_TOKENS, _MOST_IN_A_CALL = 1000, 20
_USUAL_REPLY, _EXAMPLES = 1000, 3
_LINE = "Add to AGENTS.md: "


@dataclass(frozen=True)
class _Case:
    incident: int
    step: int
    quote: str


@dataclass(frozen=True)
class _Proposal:
    cases: list[_Case]
    name: str = ""
    line: str = ""
    id: str | None = None


@dataclass
class _Habit:
    id: str
    name: str
    line: str
    seen: dict[int, CauseExample] = field(default_factory=dict)  # by the run's number


class Habits:
    """The latest `sample` of the failed requests are read, some at a time, with the habits found so far."""

    def __init__(self, stages: Stages, known: Sequence[KnownCause], sample: int) -> None:
        self._stages, self._runs = stages, stages.runs
        self._chosen = np.flatnonzero(self._runs.failed)[:sample].tolist()
        saved = (cause for cause in known if cause.fix.startswith(_LINE))
        self._habits = {each.id: _Habit(each.id, each.name, each.fix.removeprefix(_LINE)) for each in saved}
        self.is_read = np.zeros(len(self._runs), bool)
        self.doubt: str | None = None

    def run(self) -> None:
        with self._stages.client() as client:
            for incidents in self._groups(client):
                if problem := self._sort(incidents, client):
                    unread = len(self._chosen) - self.is_read.sum()
                    self.doubt = (
                        f"{unread} of {len(self._chosen)} requests were not sorted. {problem.problem}"
                    )
                    return

    def behaviours(self) -> list[Found]:
        habits = sorted(self._habits.values(), key=lambda habit: -len(habit.seen))
        return [self._described(habit) for habit in habits if habit.seen]

    def work(self) -> ModelWork:
        return ModelWork(
            self._stages.settings.model, 0, int(self.is_read.sum()), self._stages.usage.to_json()
        )

    def estimate(self) -> CausesEstimate:
        with self._stages.client() as client:
            sizes = [client.size(self._request(incidents, client)) for incidents in self._groups(client)]
            usual = Tokens(input=sum(sizes), output=_USUAL_REPLY * len(sizes))
            most = Tokens(input=2 * usual.input, output=2 * reply_room(client) * len(sizes))  # asked twice
            cost, most_cost = client.price(usual), client.price(most)
        tokens = usual.input + usual.output
        return CausesEstimate(
            0, len(self._chosen), tokens, most.input + most.output, cost, most_cost, tokens, cost
        )

    def _groups(self, client: Client) -> list[list[Incident]]:
        size = min(max(client.window // 2 // _INCIDENT_TOKENS, 1), _MOST_IN_A_CALL)
        incidents = [Incident(self._runs, number) for number in self._chosen]
        return [incidents[start : start + size] for start in range(0, len(incidents), size)]

    def _request(self, incidents: list[Incident], client: Client) -> Request:
        def listing(width: int) -> str:
            texts = [incident.render(width // len(incidents)) for incident in incidents]
            return log_prompt("causes/incidents", incidents=texts, known=self._habits.values())

        tokens = min(2 * _INCIDENT_TOKENS * len(incidents), client.window // 2)
        text, _ = widest_fit(listing, tokens, client.count)
        return Request(prompt("causes/habits_system"), (UserTurn(text),), (), reply_room(client))

    def _sort(self, incidents: list[Incident], client: Client) -> Unusable | None:
        request, read = self._request(incidents, client), partial(self._read, incidents=incidents)
        try:
            found = ask_and_correct(client, request, self._stages.usage, read)
        except BudgetSpent as spent:
            return Unusable(f"The budget is spent: {spent}.")
        except ContextOverflow as overflow:
            return Unusable(f"The request is too long: {overflow}.")
        except ProviderError as error:
            path = self._runs.shown_info(incidents[0].number).path
            self._runs.errors.append(LostRun(path, None, "provider", self._runs.mask(str(error))))
            return Unusable("The provider failed.")
        if isinstance(found, Unusable):
            return found
        for habit in found:
            self._habits.setdefault(habit.id, habit).seen |= habit.seen
        self.is_read[[incident.number for incident in incidents]] = True
        return None

    def _read(self, record: dict[str, Any], incidents: list[Incident]) -> list[_Habit] | Unusable:
        try:
            proposals = msgspec.convert(record.get("behaviours"), list[_Proposal], strict=False)
        except msgspec.ValidationError as error:
            return Unusable(f'The reply\'s "behaviours" was not as asked: {error}.')
        habits = []
        for proposal in proposals:
            if (habit := self._named(proposal, incidents)) is None:
                return Unusable("A behaviour had neither a known id, nor a name and a line.")
            for case in proposal.cases:
                if not 1 <= case.incident <= len(incidents):
                    return Unusable(f"The incidents are numbered from 1 to {len(incidents)}.")
                incident = incidents[case.incident - 1]
                if isinstance(deed := _deed(incident, case), Miss):
                    hint = f"Incident {case.incident}: {deed.reason}"
                    return Unusable("A quote was not of the agent's work.", "unverified_quote", hint)
                habit.seen[incident.number] = self._example(incident, deed)
            habits.append(habit)
        return habits

    def _named(self, proposal: _Proposal, incidents: list[Incident]) -> _Habit | None:
        if proposal.id in self._habits:
            return replace(self._habits[str(proposal.id)], seen={})
        mask = self._runs.mask.knowing(*(incident.view.run for incident in incidents))
        name, line = one_line(mask(proposal.name), 160), one_line(mask(proposal.line), 400)
        return _Habit(slug(name, name), name, line) if name and line else None

    def _example(self, incident: Incident, deed: Evidence) -> CauseExample:
        objection = next(each for each in incident.objections if each.after >= deed.step)
        words = incident.words_of(objection)
        evidence = (deed, words) if words else (deed,)
        summary = f"The user {objection.kind} what the agent did at step {deed.step}"
        summary += f", and spoke at step {words.step}." if words else "."
        return example(self._runs, incident.number, deed.step, summary, evidence)

    def _described(self, habit: _Habit) -> Found:
        shown = np.isin(np.arange(len(self._runs)), list(habit.seen))
        self._runs.found_in[habit.id] = FoundIn(shown, habit.seen.__getitem__)
        recurs, unasked = len(habit.seen) >= FEWEST_FOR_A_RULE, RunCount(0, 0)
        behaviour = Behaviour(
            habit.id,
            habit.name,
            "model",
            failed=RunCount.of(shown, self.is_read),
            passed=unasked,
            unlabelled=unasked,
            p_adjusted=None,
            examples=tuple(habit.seen.values())[:_EXAMPLES],
            fix=_LINE + habit.line if recurs else "",
            doubt=None if recurs else "seen once, which makes no rule",
            agents_md=habit.line if recurs else None,
        )
        return behaviour, shown


def _deed(incident: Incident, case: _Case) -> Evidence | Miss:
    """The user's own words are never the cause."""
    run = incident.view.run
    is_objected_to = run.scope.start <= case.step <= incident.objections[-1].after
    if not is_objected_to or voice_of(run.steps[case.step]) is not Voice.AGENT:
        return Miss(f"Step {case.step} is not one of the agent's turns that the user objected to.")
    return locate(incident.view, case.step, case.quote)
