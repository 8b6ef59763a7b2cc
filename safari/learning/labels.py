"""Which step of a run is to blame, by saved results of `investigate` and `replay`, and who says so."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from safari.answers.reports import Investigated, Replayed, Reports
from safari.detectors.registry import all_kinds
from safari.errors import InputError
from safari.investigation.verify import Logs, verify_run
from safari.masking import DEFAULT_MASK, Mask
from safari.readers.messages.export import turns
from safari.results import Count, RunInfo, Share
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

Source = Literal["replay", "model", "finding"]
SUREST_FIRST: tuple[Source, ...] = ("replay", "model", "finding")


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
    warnings: tuple[str, ...] = ()  # about results that do not fit the log
    untrusted: Label | None = None  # the best one, where only a source that is not trusted has any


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


def blame_of(
    run: Run, reports: Reports, mask: Mask = DEFAULT_MASK, trusted: Collection[str] = SUREST_FIRST
) -> Blame:
    """The answer of the surest trusted source. Of equals, the last given counts.

    An answer of "no step" counts from any source, as it moves no blame.
    """
    found = reports.results_for(run)
    mask = mask.knowing(run)
    answers: list[_Answer] = []
    warnings: tuple[str, ...] = ()
    for path, saved in reversed(found):
        if differences := _differences(saved, run):
            warnings += (mask(f"{path} is not trusted for {RunInfo.of(run).name}: {differences[0]}"),)
        else:
            answers += _replays_answer(saved) if isinstance(saved, Replayed) else _answers(saved, run)
    if not answers and warnings:
        return Blame(why_not="its report does not fit the log", warnings=warnings)
    if not answers:
        return Blame(why_not="its report holds nothing surer than guesses" if found else "no report names it")

    answers.sort(key=lambda answer: SUREST_FIRST.index(answer[0]))
    labels = [_masked(blame.label, mask) for _, blame in answers if blame.label]
    for source, blame in answers:
        if blame.label is None:
            return replace(blame, warnings=warnings)
        if source in trusted:
            return Blame(_explained(_masked(blame.label, mask), labels), warnings=warnings)
    why_not = f"only a {labels[0].source} blames a step, and replay has not confirmed it"
    return Blame(why_not=why_not, warnings=warnings, untrusted=labels[0])


def _masked(label: Label, mask: Mask) -> Label:
    return replace(label, explanation=mask(label.explanation), fix=mask(label.fix))


def _explained(label: Label, labels: list[Label]) -> Label:
    """Replay says where and not why, so it borrows the words of another source that names the same step."""
    agreeing = [other for other in labels if other.step == label.step and other.source != "replay"]
    if label.source != "replay" or not agreeing:
        return label
    return replace(label, explanation=f"{agreeing[0].explanation} {label.explanation}", fix=agreeing[0].fix)


def _answers(saved: Investigated, run: Run) -> Iterator[_Answer]:
    ranked = saved.ranked_steps()
    if ranked and ranked[0].basis == "model":
        yield "model", Blame(Label(ranked[0].step, "model", ranked[0].summary, ranked[0].fix))
    elif saved.status == "no_fault":
        yield "model", Blame(why_not="the model found no fault")
    elif saved.status == "not_the_agent":
        yield "model", Blame(why_not="the model found that the agent is not to blame")
    if findings := [each for each in saved.findings if _is_the_agents(each.kind)]:
        rank_of = {each.step: rank for rank, each in enumerate(ranked) if each.basis == "finding"}
        in_turns = [each for each in findings if turn_of(run, each.step)]
        best = min(in_turns or findings, key=lambda each: (rank_of.get(each.step, len(ranked)), each.step))
        yield "finding", Blame(Label(best.step, "finding", best.summary, best.fix))


def _replays_answer(saved: Replayed) -> Iterator[_Answer]:
    if saved.status == "not_confirmed":
        yield "replay", Blame(why_not="replay found no step at which the chance of passing falls")
    elif confirmed := saved.confirmed_step():
        yield "replay", Blame(Label(confirmed.step, "replay", confirmed.summary, fall=confirmed.confidence))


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


def _is_the_agents(name: str) -> bool:
    """A limit or a tool's failure says how a run ended, and not what the agent did wrong."""
    kind = all_kinds().get(name)
    return kind is None or (name != "hit_limit" and kind.category != "tool_failure")
