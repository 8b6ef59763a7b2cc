"""Having a model propose a few small edits, from the runs of the suggesting tasks."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from safari.errors import ProviderError
from safari.fixing.edits import Edit, Edits, Prompt, edited
from safari.fixing.result import TriedEdit
from safari.fixing.search import Proposal
from safari.fixing.subject import Case, Study
from safari.judging.engine import open_writer
from safari.llm.budget import LocalLedger
from safari.llm.fence import log_prompt
from safari.llm.settings import ModelSettings
from safari.llm.structured import Unusable
from safari.masking import Mask
from safari.optimizing.duplicates import distinct
from safari.optimizing.generation import NoAnswer, require_json
from safari.replaying.budget import Budget
from safari.text.excerpts import head_and_tail
from safari.toolbox.fold import Fold
from safari.toolbox.view import RunView, widest_fit

MOST_EDITS = 3
_MOST_FAILURES, _MOST_PASSES, _MOST_CAUSES = 8, 2, 5
_MOST_TOKENS = 40_000


class Proposer:
    def __init__(self, model: ModelSettings, prompt: Prompt, cap: int, mask: Mask, budget: Budget) -> None:
        self._model, self._prompt, self._cap, self._mask, self._budget = model, prompt, cap, mask, budget
        self._ledger = LocalLedger()

    def __call__(self, study: Study, accepted: Edits, tried: Sequence[TriedEdit]) -> Proposal:
        """Of the trials it is told only which edits were turned down, as held-out tasks must stay unseen."""
        logging.getLogger("safari.progress").info("asking the model for edits")
        settings, current = self._model, edited(self._prompt.text, accepted)
        if self._budget.limit is not None:  # the agent's calls have spent some of it
            settings = replace(settings, max_cost=max(0.0, self._budget.left) + self._ledger.spent().cost)
        client = open_writer(settings, "proposing edits", self._ledger)
        cases = (*study.failures[:_MOST_FAILURES], *study.passes[:_MOST_PASSES])
        views = [(case.run.passed, view) for case in cases if (view := self._view(case))]
        runs = [
            (passed, Fold(view).steps(range(view.last + 1)), view.grader_output) for passed, view in views
        ]
        mask = self._mask.knowing(*(view.run for _, view in views))
        system_steps = (
            step.text for _, view in views[:1] for step in view.run.steps if step.role == "system"
        )
        fixed_part = "" if self._prompt.path else "\n".join(system_steps)

        def message(width: int) -> str:
            return log_prompt(
                "fix/request",
                fixed_part=head_and_tail(mask(fixed_part), width // 4),
                current=mask(current.strip()),
                causes=study.causes[:_MOST_CAUSES],
                turned_down=[each.text for each in tried if each.outcome != "accepted"],
                runs=runs,
                width=max(width // max(len(runs), 1), 200),
            )

        text, _ = widest_fit(message, min(client.window // 2, _MOST_TOKENS), client.count)
        room = self._cap - len(current)
        system = log_prompt("fix/system", most=MOST_EDITS, room=room, can_replace=bool(self._prompt.path))
        try:
            proposal = require_json(client, self._budget.usage, system, text, partial(_read, mask))
        except ProviderError as error:
            if not tried:
                raise
            raise NoAnswer(str(error)) from error  # what has been found must not be lost
        known = {each.text for each in tried if each.outcome != "undecided"}
        return replace(proposal, edits=tuple(edit for edit in proposal.edits if edit.text not in known))

    def _view(self, case: Case) -> RunView | None:
        logged = case.run.read()
        return RunView(logged.run, self._mask, logged.labels.grader_log or "") if logged else None


def _read(mask: Mask, record: dict[str, Any]) -> Proposal | Unusable:
    entries = record.get("edits")
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        return Unusable('The reply held no list of objects under "edits".')
    edits = []
    for number, entry in enumerate(entries, 1):
        text, replaces, cause = (entry.get(key) or "" for key in ("text", "replaces", "cause"))
        if (
            not all(isinstance(each, str) for each in (text, replaces, cause))
            or not (text + replaces).strip()
        ):
            return Unusable(f'Edit {number} had no text under "text".')
        edits.append(Edit(mask(text.strip()), replaces.strip(), mask(cause.strip())))
    objection = mask(str(record.get("why_none") or "").strip())
    if not edits and not objection:
        return Unusable('Give at least one edit, or say under "why_none" why none would help.')
    return Proposal(tuple(distinct(edits, lambda edit: edit.text or edit.replaces)[:MOST_EDITS]), objection)
