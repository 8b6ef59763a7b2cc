"""Finding what sets a batch's failed runs apart."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from safari.checks.file import existing_checks
from safari.datasets.labels import LabelTable
from safari.gates import Unknown, settle
from safari.llm.settings import ModelSettings
from safari.storage import check_writable
from safari.triage.by_code import CodeSearch, Found
from safari.triage.candidates import Candidates, overlap
from safari.triage.cause_checks import pin_checks
from safari.triage.cause_list import KnownCause, add_causes, as_known, read_causes, united
from safari.triage.causes_gate import NewCauseGate
from safari.triage.collection import BatchSettings, Collection
from safari.triage.contrast import Flags
from safari.triage.incidents import FEWEST_FOR_A_RULE, Incident
from safari.triage.result import Behaviour, Causes, RunTotals, status_of

_MOST_NAMED = 20
SURE = 0.005  # of causes with a p under this, the one with the wider gap comes first
_SAME_AS_THE_JUDGE = 0.8  # the overlap from which code and the judge are taken to count one behaviour


@dataclass(frozen=True, kw_only=True)
class CausesSettings:
    model: ModelSettings | None
    sample: int  # failed runs, and as many passing ones, that a model reads
    max_turns: int
    dry_run: bool
    baseline: Path | None
    save: Path | None
    pin: Path | None = None
    use_grader: bool = True


def find_causes(
    paths: Sequence[str], labels: LabelTable | None, batch: BatchSettings, settings: CausesSettings
) -> Causes:
    baseline = read_causes(settings.baseline) if settings.baseline else None
    saved = read_causes(settings.save) if settings.save and settings.save.exists() else ()
    if settings.save:
        check_writable(settings.save)
    if settings.pin:
        check_writable(settings.pin)
        existing_checks(settings.pin)  # a file that cannot be added to is an error before any work
    if settings.model:
        from safari.judging.engine import open_writer

        open_writer(settings.model, "finding causes")  # a bad name is refused before any log is read
    known = united(saved, baseline or ())
    with closing(Collection(batch)) as runs:
        runs.read(paths, labels)
        runs.warn_of_labels()
        result = _causes_in(runs, known, baseline, settings)
        if settings.pin and not settings.dry_run:
            result = replace(result, pinned=pin_checks(result.causes, settings.pin, runs))
        if batch.on_result:
            batch.on_result(result, runs)
    if settings.save and not settings.dry_run:
        worth_asking = (lead for lead in result.leads if lead.question)
        found = map(as_known, (*result.causes, *worth_asking))
        add_causes(settings.save, united(baseline or (), found))
    return result


def _causes_in(
    runs: Collection,
    known: Sequence[KnownCause],
    baseline: Sequence[KnownCause] | None,
    settings: CausesSettings,
) -> Causes:
    failed, candidates = runs.failed, Candidates(runs)
    search = CodeSearch(runs, candidates, known)
    design, excused = search.design, search.excused
    suspects = failed if failed.any() else runs.unlabelled
    result = Causes(
        status="ok",
        method=design.method if design else "counts",
        runs=RunTotals(int(failed.sum()), int(runs.passed.sum()), int(runs.unlabelled.sum())),
        not_graded=int(runs.not_graded.sum()),
        unexplained=0,
    )
    found, shared = ([], []) if settings.dry_run else (search.found(suspects), search.shared())
    found.sort(key=lambda each: _weakness(each[0]) if design else (0, 0))

    is_judged, discovery = np.ones(len(runs), bool), None
    if runs.settings.by_request:
        result, found, is_judged = _with_corrections(result, found, runs, known, settings)
    elif settings.model:
        from safari.triage.discovery import Discovery
        from safari.triage.model_stages import Stages

        stages = Stages(runs, settings.model)
        own = suspects & ~excused
        discovery = Discovery(stages, own, known, settings.sample, settings.max_turns, settings.use_grader)
        if settings.dry_run:
            result = replace(result, estimate=discovery.estimate())
        else:
            discovery.run()
            is_judged = np.isin(np.arange(len(runs)), discovery.verdicts.sample)
            found = _together(discovery.behaviours(), found, is_judged & suspects)
            shared += discovery.outside_faults()
            excused = excused | discovery.excused
            result = replace(result, model=discovery.work(), reason=discovery.doubt())
    elif unasked := sum(bool(cause.question) for cause in known):
        runs.warn(f"saved causes that only a model can count are left out: {unasked}")
    if design and len(runs.models) > 1 and not runs.settings.by_request:
        runs.warn(f"the runs are of {len(runs.models)} models, so a cause may only mark the weaker ones")

    known_ids = {cause.id for cause in baseline or ()}
    if baseline is not None:
        found = [(replace(each, is_new=each.id not in known_ids), shown) for each, shown in found]
    causes, explained = (
        tuple(each for each, _ in found if not each.doubt),
        excused | _explained(found, len(runs)),
    )
    if runs.settings.is_gated and not settings.dry_run:
        gate = NewCauseGate(runs, candidates, baseline or ())
        unknowns: Iterable[Unknown] = gate.unknowns(causes, explained, has_model=bool(settings.model))
        if discovery:
            unknowns = chain(unknowns, discovery.unknowns(known_ids, explained))
        verdict = settle(any(cause.is_new for cause in causes), unknowns)
        reason = " ".join(filter(None, [result.reason, verdict.reason])) or None
        result = replace(result, gate_tripped=verdict.is_tripped, reason=reason)

    left = suspects & ~explained
    runs.unexplained = np.flatnonzero(left).tolist()
    return replace(
        result,
        status=status_of(result.reason, runs.errors),
        not_the_agent=int((excused & failed).sum()),
        shared=tuple(each for each, _ in shared),
        causes=causes,
        leads=tuple(each for each, _ in found if each.doubt),
        unexplained=int(left.sum()),
        unexplained_runs=tuple(runs.shown_info(number).name for number in runs.unexplained[:_MOST_NAMED]),
        unjudged=int((left & ~is_judged).sum()),
        errors=tuple(runs.errors),
        skipped=tuple(runs.skipped),
        warnings=tuple(runs.warnings),
    )


def _with_corrections(
    result: Causes,
    found: list[Found],
    runs: Collection,
    known: Sequence[KnownCause],
    settings: CausesSettings,
) -> tuple[Causes, list[Found], Flags]:
    """The user has said what was wrong, so a model need not investigate. The flags are the runs it read."""
    incidents = (Incident(runs, int(number)) for number in np.flatnonzero(runs.failed))
    corrections = tuple(each for incident in incidents for each in reversed(incident.corrections()))
    result = replace(result, sessions=runs.sessions, corrections=corrections)
    found = [(each, shown) for each, shown in found if each.failed.count >= FEWEST_FOR_A_RULE]
    if not settings.model:
        return result, found, np.ones(len(runs), bool)
    from safari.triage.habits import Habits
    from safari.triage.model_stages import Stages

    habits = Habits(Stages(runs, settings.model), known, settings.sample)
    if settings.dry_run:
        return replace(result, estimate=habits.estimate()), found, habits.is_read
    habits.run()
    found = _together(habits.behaviours(), found, habits.is_read)
    return replace(result, model=habits.work(), reason=habits.doubt), found, habits.is_read


def _explained(found: list[Found], size: int) -> Flags:
    """The runs that show any cause."""
    explained = np.zeros(size, bool)
    for behaviour, shown in found:
        if not behaviour.doubt:
            explained |= shown
    return explained


def _together(by_model: list[Found], by_code: list[Found], among: Flags) -> list[Found]:
    """Where code and the judge mark the same runs, the model's name says more, and is kept."""
    found = list(by_model)
    for behaviour, shown in by_code:
        for place, (named, its_runs) in enumerate(found[: len(by_model)]):
            is_same = overlap(shown & among, its_runs & among) >= _SAME_AS_THE_JUDGE
            if is_same and (behaviour.doubt or not named.doubt):
                also, patterns = (*named.also, behaviour.name), (*named.patterns, *behaviour.patterns)
                found[place] = (
                    replace(named, also=also, patterns=patterns, check=behaviour.check or named.check),
                    its_runs,
                )
                break
        else:
            found.append((behaviour, shown))
    return sorted(found, key=lambda each: _weakness(each[0]))


def _weakness(behaviour: Behaviour) -> tuple[float, float]:
    p = 1.0 if behaviour.doubt or behaviour.p_adjusted is None else max(behaviour.p_adjusted, SURE)
    return p, behaviour.passed.share - behaviour.failed.share - behaviour.unlabelled.share
