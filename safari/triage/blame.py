"""The failures for which a model's investigations blame another party than the agent."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.party import Party
from safari.investigation.result import Investigation
from safari.triage.collection import Collection, FoundIn
from safari.triage.contrast import Flags
from safari.triage.describing import counts, example, example_runs
from safari.triage.result import Behaviour, CauseExample


def blamed_party(
    party: Party, results: Mapping[int, Investigation], runs: Collection
) -> tuple[Behaviour, Flags]:
    """With the runs that it is blamed for. `results` are by run."""

    def example_in(number: int) -> CauseExample:
        result = results[number]
        fault = result.faults[0] if result.faults else None
        quotes = result.party_evidence or ((*fault.evidence, *fault.grader_evidence) if fault else ())
        summary = fault.summary if fault else result.reason or ""
        told = example(
            runs, number, None, summary, tuple(each for each in quotes if isinstance(each, Evidence))
        )
        return replace(
            told, grader_evidence=tuple(each for each in quotes if isinstance(each, GraderEvidence))
        )

    numbers, own_id = np.arange(len(runs)), f"fault-of-the-{party}"
    blamed = [
        number for number, each in results.items() if each.party == party and each.status != "inconclusive"
    ]
    shown = np.isin(numbers, blamed)
    runs.found_in[own_id] = FoundIn(shown, example_in)
    behaviour = Behaviour(
        own_id,
        f"The model blames the {party}",
        "model",
        *counts(runs, shown, np.isin(numbers, list(results))),
        p_adjusted=None,
        examples=tuple(map(example_in, example_runs(runs, shown))),
        fix=f"Read why, and mend the {party}. No change to the prompt will help these runs.",
        party=party,
    )
    return behaviour, shown
