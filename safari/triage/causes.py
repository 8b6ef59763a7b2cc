"""Finding what sets a batch's failed runs apart."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from safari.datasets.labels import LabelTable
from safari.llm.settings import ModelSettings
from safari.storage import check_writable
from safari.triage.candidates import Candidates, overlap
from safari.triage.cause_list import KnownCause, add_causes, as_known, read_causes, united
from safari.triage.collection import BatchSettings, Collection
from safari.triage.contrast import Design, Flags
from safari.triage.describing import describe
from safari.triage.result import Behaviour, Causes, RunTotals

_MOST_COUNTED, _MOST_LEADS, _MOST_NAMED = 20, 3, 20
_SAME_RUNS = 0.6

Found = tuple[Behaviour, Flags]  # with the runs that show it


@dataclass(frozen=True, kw_only=True)
class CausesSettings:
    model: ModelSettings | None
    sample: int  # failed runs, and as many passing ones, that a model reads
    max_turns: int
    dry_run: bool
    baseline: Path | None
    save: Path | None


def find_causes(
    paths: Sequence[str], labels: LabelTable | None, batch: BatchSettings, settings: CausesSettings
) -> Causes:
    baseline = read_causes(settings.baseline) if settings.baseline else None
    saved = read_causes(settings.save) if settings.save and settings.save.exists() else ()
    if settings.save:
        check_writable(settings.save)
    if settings.model:
        from safari.judging.engine import open_writer

        open_writer(settings.model, "finding causes")  # a bad name is refused before any log is read
    known = united(saved, baseline or ())
    with closing(Collection(batch)) as runs:
        runs.read(paths, labels)
        result = _causes_in(runs, known, settings)
    if baseline is not None:
        result = _against(result, {cause.id for cause in baseline}, batch.is_gated)
    if settings.save and not settings.dry_run:
        worth_asking = (lead for lead in result.leads if lead.question)
        found = map(as_known, (*result.causes, *worth_asking))
        add_causes(settings.save, united(baseline or (), found))
    return result


def _causes_in(runs: Collection, known: Sequence[KnownCause], settings: CausesSettings) -> Causes:
    failed, passed = runs.failed, runs.passed
    suspects = failed if failed.any() else ~passed
    design = (
        Design.of(failed | passed, failed, runs.tasks, runs.steps) if failed.any() and passed.any() else None
    )
    result = Causes(
        status="ok",
        method=design.method if design else "counts",
        runs=RunTotals(int(failed.sum()), int(passed.sum()), int((~failed & ~passed).sum())),
        unexplained=0,
    )
    found, is_judged = _by_code(runs, design, suspects, known), np.ones(len(runs), bool)
    if settings.model:
        from safari.triage.discovery import Discovery
        from safari.triage.model_stages import Stages

        discovery = Discovery(
            Stages(runs, settings.model), suspects, known, settings.sample, settings.max_turns
        )
        if settings.dry_run:
            result, found = replace(result, estimate=discovery.estimate()), []
        else:
            discovery.run()
            is_judged = np.isin(np.arange(len(runs)), discovery.verdicts.sample)
            found = _together(discovery.behaviours(), found, is_judged & suspects)
            result = replace(result, model=discovery.work(), reason=discovery.doubt())
    elif unasked := sum(bool(cause.question) for cause in known):
        runs.warn(f"saved causes that only a model can count are left out: {unasked}")
    if runs.settings.is_gated and not (design or settings.model) and suspects.any():
        result = replace(result, reason="With no model, the gate needs both failed and passing runs.")
    if design and len(runs.models) > 1:
        runs.warn(f"the runs are of {len(runs.models)} models, so a cause may only mark the weaker ones")
    left = suspects & ~np.any([suspects & False, *(shown for each, shown in found if not each.doubt)], axis=0)
    return replace(
        result,
        status="incomplete" if runs.errors else "inconclusive" if result.reason else "ok",
        causes=tuple(each for each, _ in found if not each.doubt),
        leads=tuple(each for each, _ in found if each.doubt),
        unexplained=int(left.sum()),
        unexplained_runs=tuple(runs.shown_info(int(n)).name for n in np.flatnonzero(left)[:_MOST_NAMED]),
        unjudged=int((left & ~is_judged).sum()),
        errors=tuple(runs.errors),
        skipped=tuple(runs.skipped),
        warnings=tuple(runs.warnings),
    )


def _by_code(
    runs: Collection, design: Design | None, suspects: Flags, known: Sequence[KnownCause]
) -> list[Found]:
    candidates = Candidates(runs)
    if design is None:
        return [
            (describe(each, runs, known), each.runs) for each in candidates.counted(suspects)[:_MOST_COUNTED]
        ]
    failed, passed = runs.failed, runs.passed
    causes = candidates.contrasted(design, failed | passed)
    found = []
    for group in causes:
        doubt = "common in passing runs too" if group.is_usual(failed, passed) else None
        found.append((replace(describe(group, runs, known), doubt=doubt), group.runs))
    faults = (group for group in candidates.counted(failed) if group.key[0] in ("finding", "over_limit"))
    leads = [
        *(
            (e, "a fault, but the gap could be chance")
            for e in faults
            if e.runs[failed].mean() > e.runs[passed].mean()
        ),
        *(
            (replace(group, p_adjusted=None), "may only mark hard tasks or long runs")
            for group in candidates.contrasted(Design.pooled(failed | passed, failed), failed | passed)
            if group.key[0] != "argument"  # `origin = "JFK"` only says which task it was
        ),
    ]
    leads.sort(key=lambda lead: lead[0].runs[passed].mean() - lead[0].runs[failed].mean())
    for group, doubt in leads:
        is_told = any(overlap(group.runs & failed, shown & failed) >= _SAME_RUNS for _, shown in found)
        is_told |= any(group.key in (*cause.same, *cause.related) for cause in causes)
        if not is_told and len(found) < len(causes) + _MOST_LEADS:
            found.append((replace(describe(group, runs, known), doubt=doubt), group.runs))
    return found


def _together(by_model: list[Found], by_code: list[Found], among: Flags) -> list[Found]:
    """Where code and the judge mark the same runs, the model's name says more, and is kept."""
    found = list(by_model)
    for behaviour, shown in by_code:
        for place, (named, its_runs) in enumerate(found[: len(by_model)]):
            if overlap(shown & among, its_runs & among) >= 0.8 and (behaviour.doubt or not named.doubt):
                also, patterns = (*named.also, behaviour.name), named.patterns or behaviour.patterns
                found[place] = replace(named, also=also, patterns=patterns), its_runs
                break
        else:
            found.append((behaviour, shown))

    def weakness(each: Found) -> tuple[float, float]:
        one = each[0]
        return (
            1.0 if one.doubt else one.p_adjusted or 1.0,
            one.passed.share - one.failed.share - one.unlabelled.share,
        )

    return sorted(found, key=weakness)


def _against(result: Causes, baseline: set[str], is_gated: bool) -> Causes:
    causes, leads = (
        tuple(replace(each, is_new=each.id not in baseline) for each in part)
        for part in (result.causes, result.leads)
    )
    return replace(
        result, causes=causes, leads=leads, gate_tripped=is_gated and any(c.is_new for c in causes)
    )
