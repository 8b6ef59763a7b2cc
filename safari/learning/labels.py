"""Which step of a run is to blame, by saved results of `investigate` and `replay`, and who says so."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from safari.answers.reports import Investigated, Replayed, Reports
from safari.detectors.kinds import KINDS
from safari.errors import InputError
from safari.investigation.verify import Logs, verify_run
from safari.masking import DEFAULT_MASK, Mask
from safari.readers.messages.export import turns
from safari.results import Count, RunInfo, Share
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

Source = Literal["replay", "model", "finding"]
SUREST_FIRST: tuple[Source, ...] = ("replay", "model", "finding")
# These say how a run ended, and not what the agent did wrong.
_NOT_THE_AGENTS = {"hit_limit", *(name for name, kind in KINDS.items() if kind.category == "tool_failure")}


@dataclass(frozen=True)
class Label:
    step: Count
    source: Source  # a confirmed replay, a model's verified attribution, or a finding
    explanation: str
    fix: str = ""  # empty where the source suggests none
    fall: Share | None = None  # from replay: the share of passes with the step redone, less that with it kept


@dataclass(frozen=True)
class Blame:
    """A run's label, or why it has none."""

    label: Label | None = None
    why_not: str | None = None
    warnings: tuple[str, ...] = ()  # about results that are not trusted


_Answer = tuple[Source, Blame]


def reported_runs(reports: Reports, logs: Logs) -> Iterator[tuple[RunInfo, Run | InputError]]:
    """Each run that the reports name, once, or why it cannot be read."""
    for info in reports.runs:
        try:
            run = logs.run(info)
        except InputError as error:
            yield info, error
        else:
            yield replace(info, shares_file=run.shares_file), run


def blame_of(run: Run, reports: Reports, mask: Mask = DEFAULT_MASK) -> Blame:
    """The answer of the surest source, even if that is "no step". Of equals, the last given counts."""
    found = reports.results_for(run)
    mask = mask.knowing(run)
    answers, warnings = [], []
    for path, saved in reversed(found):
        if differences := _differences(saved, run):
            warnings.append(mask(f"{path} is not trusted for {RunInfo.of(run).name}: {differences[0]}"))
        elif answer := _replays_answer(saved) if isinstance(saved, Replayed) else _answer(saved, run):
            answers.append(answer)
    if not answers and warnings:
        return Blame(why_not="its report does not fit the log", warnings=tuple(warnings))
    if not answers:
        return Blame(why_not="its report holds nothing surer than guesses" if found else "no report names it")
    answers.sort(key=lambda answer: SUREST_FIRST.index(answer[0]))
    best, *others = (blame for _, blame in answers)
    label = best.label
    if label:
        label = _explained(label, others)
        label = replace(label, explanation=mask(label.explanation), fix=mask(label.fix))
    return Blame(label, best.why_not, tuple(warnings))


def _explained(label: Label, others: list[Blame]) -> Label:
    """Replay says where and not why, so it borrows the words of another source that names the same step."""
    agreeing = [other.label for other in others if other.label and other.label.step == label.step]
    if label.source != "replay" or not agreeing:
        return label
    return replace(label, explanation=f"{agreeing[0].explanation} {label.explanation}", fix=agreeing[0].fix)


def _answer(saved: Investigated, run: Run) -> _Answer | None:
    ranked = saved.ranked_steps()
    if ranked and ranked[0].basis == "model":
        return "model", Blame(Label(ranked[0].step, "model", ranked[0].summary, ranked[0].fix))
    if saved.status == "no_fault":
        return "model", Blame(why_not="the model found no fault")
    if saved.status == "not_the_agent":
        return "model", Blame(why_not="the model found that the agent is not to blame")
    findings = [each for each in saved.findings if each.kind not in _NOT_THE_AGENTS]
    if not findings:
        return None
    rank_of = {each.step: rank for rank, each in enumerate(ranked) if each.basis == "finding"}
    in_turns = [each for each in findings if turn_of(run, each.step)]
    best = min(in_turns or findings, key=lambda each: (rank_of.get(each.step, len(ranked)), each.step))
    return "finding", Blame(Label(best.step, "finding", best.summary, best.fix))


def _replays_answer(saved: Replayed) -> _Answer | None:
    if saved.status == "not_confirmed":
        return "replay", Blame(why_not="replay found no step at which the chance of passing falls")
    if confirmed := saved.confirmed_step():
        return "replay", Blame(Label(confirmed.step, "replay", confirmed.summary, fall=confirmed.confidence))
    return None


def _differences(saved: Investigated | Replayed, run: Run) -> tuple[str, ...]:
    confirmed = saved.confirmed_step() if isinstance(saved, Replayed) else None
    if confirmed and confirmed.step >= len(run.steps):
        return (f"step {confirmed.step} is not in the run",)
    return verify_run(saved, run).differences


def agent_turns(run: Run) -> list[list[Step]]:
    """The agent's replies. One is several steps where its reasoning, text and calls are logged apart."""
    return [turn for turn in turns(run.steps) if is_agents(turn[0])]


def is_agents(step: Step) -> bool:
    """Claude Code logs a subagent's prompt as a user's message by `assistant`, which is no reply."""
    return step.role == "assistant" or (voice_of(step) is Voice.AGENT and step.agent != "assistant")


def turn_of(run: Run, step: int) -> list[Step] | None:
    """The agent's turn that holds a step. None for a step of the user's or a tool's."""
    return next((turn for turn in agent_turns(run) if turn[0].index <= step <= turn[-1].index), None)
