"""Answers to questions, and the scores that follow from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NotRequired, TypedDict

import msgspec

from safari.answers.evidence import Evidence
from safari.errors import ExitCode
from safari.gates import GateVerdict, Unknown, settle
from safari.judging.rubric import Question
from safari.llm.usage import Usage, UsageJson
from safari.results import Count, Share

Verdict = Literal["yes", "no", "unknown"]
ScoreMethod = Literal["share_of_yes", "mean_probability"]
Reading = Literal["whole", "toolbox", "passages"]
Cause = Literal[
    "undecidable",
    "refusal",
    "malformed",
    "unverified_quote",
    "budget",
    "too_long",
    "unfinished",
    "split_vote",
]

VERDICTS: tuple[Verdict, ...] = ("yes", "no", "unknown")
MAX_UNKNOWN = 0.25

_REMEDIES: dict[Cause, str] = {
    "undecidable": "The text does not decide it: reword the question, or add --guidance.",
    "refusal": "The model refused: try another --model.",
    "malformed": "The model's reply held no verdict: try another --model.",
    "unverified_quote": "The model's quote is not in the text: try a stronger --model.",
    "budget": "Raise --max-cost or --max-tokens.",
    "too_long": "The text does not fit: name a --model with a larger window.",
    "unfinished": "The model ran out of turns: raise --max-turns.",
    "split_vote": "The votes were split: reword the question, or raise --votes.",
}


class AnswerJson(TypedDict):
    question: str
    dimension: str
    required: bool  # A no trips the gate.
    verdict: Verdict
    explanation: str
    quote: str | None  # That of the first evidence.
    evidence: list[Evidence]
    cause: Cause | None  # Why the verdict is unknown.
    probability: Share | None  # Of yes, from a local model.
    votes: dict[Verdict, Count] | None  # With --votes.
    agreement: Share | None  # The commonest verdict's share of the votes.


@dataclass(frozen=True)
class Answer:
    asked: Question
    verdict: Verdict
    explanation: str
    evidence: tuple[Evidence, ...] = ()
    cause: Cause | None = None  # why the verdict is unknown
    probability: float | None = None  # of yes, from a local model
    votes: tuple[Verdict, ...] = ()  # empty where the question was asked once

    @property
    def agreement(self) -> float | None:
        """The share of the votes that the commonest verdict has."""
        return max(Counter(self.votes).values()) / len(self.votes) if self.votes else None

    def to_json(self) -> AnswerJson:
        return {
            "question": self.asked.question,
            "dimension": self.asked.dimension,
            "required": self.asked.required,
            "verdict": self.verdict,
            "explanation": self.explanation,
            "quote": self.evidence[0].quote if self.evidence else None,
            "evidence": msgspec.to_builtins(list(self.evidence)),
            "cause": self.cause,
            "probability": self.probability,
            "votes": {verdict: self.votes.count(verdict) for verdict in VERDICTS} if self.votes else None,
            "agreement": self.agreement,
        }


def unknown(question: Question, cause: Cause, explanation: str) -> Answer:
    return Answer(question, "unknown", explanation, cause=cause)


def _decided(answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.verdict != "unknown"]


def _undecided(answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.verdict == "unknown"]


def _doubt(cause: str, unknowns: Sequence[Answer]) -> Unknown:
    return Unknown(cause, _REMEDIES[unknowns[0].cause or "undecidable"])


def majority(ballots: Sequence[Answer]) -> Answer:
    """Yes or no needs more than half of all votes, the unknown ones included."""
    if len(ballots) == 1:
        return ballots[0]
    votes = tuple(ballot.verdict for ballot in ballots)
    leader, size = Counter(votes).most_common(1)[0]
    over_budget = next((ballot for ballot in ballots if ballot.cause == "budget"), None)
    if 2 * size > len(votes) and (leader != "unknown" or not over_budget):
        winners = [ballot for ballot in ballots if ballot.verdict == leader]
        return replace(max(winners, key=lambda ballot: bool(ballot.evidence)), votes=votes)
    tally = ", ".join(f"{votes.count(verdict)} {verdict}" for verdict in VERDICTS if verdict in votes)
    split = unknown(ballots[0].asked, "split_vote", f"No verdict has a majority: {tally}.")
    return replace(over_budget or split, votes=votes)


@dataclass(frozen=True)
class CostEstimate:
    """What `--dry-run` expects, if nothing is cached."""

    calls: Count
    input_tokens: Count
    output_tokens: Count
    cost: float | None  # In US dollars.


class JudgementJson(TypedDict):
    """One line for each run, or row of input and output."""

    score: Share | None  # Over the questions with a verdict; null if inconclusive or a dry run.
    score_method: ScoreMethod  # mean_probability is for a local model's claims.
    dimensions: dict[str, Share | None]  # Each dimension's score.
    questions: list[AnswerJson]
    counts: dict[Verdict, Count]
    agreement: Share | None  # The mean of the questions'.
    reason: str | None  # Why the result is inconclusive.
    model: str
    rubric: str | None  # Its name.
    reading: Reading  # How the model saw the text.
    redacted: bool  # Whether secrets are masked.
    usage: UsageJson | None  # Null where no provider is called.
    dry_run: NotRequired[bool]  # Only with --dry-run, and then true.
    estimate: NotRequired[CostEstimate]  # Only with --dry-run.


@dataclass(frozen=True)
class Judgement:
    answers: tuple[Answer, ...]
    model: str
    rubric: str = ""
    score_method: ScoreMethod = "share_of_yes"
    reading: Reading = "whole"
    max_unknown: float = MAX_UNKNOWN
    usage: Usage | None = None
    estimate: CostEstimate | None = None  # set by a dry run, which has no answers
    redacted: bool = True
    warnings: tuple[str, ...] = ()
    fail_under: float | None = None  # the bar that the call set
    is_fallback: bool = False  # a weaker local model stood in for the default one

    @property
    def reason(self) -> str | None:
        """Why the result is inconclusive, if it is."""
        return " ".join(map(str, self._lacking() or self.gate().doubts)) or None

    @property
    def status(self) -> str:
        return "inconclusive" if self.reason else "ok"

    @property
    def score(self) -> float | None:
        """Over all answered questions, which is not the mean of the dimensions."""
        return self._score(self.answers)

    @property
    def dimensions(self) -> dict[str, float | None]:
        names = dict.fromkeys(answer.asked.dimension for answer in self.answers)
        return {name: self._score([a for a in self.answers if a.asked.dimension == name]) for name in names}

    @property
    def failed_required(self) -> tuple[Answer, ...]:
        return tuple(answer for answer in self.answers if answer.asked.required and answer.verdict == "no")

    @property
    def agreement(self) -> float | None:
        shares = [answer.agreement for answer in self.answers if answer.agreement is not None]
        return fmean(shares) if shares else None

    def count(self, verdict: Verdict) -> int:
        return sum(answer.verdict == verdict for answer in self.answers)

    def fails(self, fail_under: float | None = None) -> bool:
        """True unless the gate passes: so also where unknown verdicts leave it open."""
        return self.gate(fail_under).exit_code != ExitCode.OK

    def gate(self, fail_under: float | None = None) -> GateVerdict:
        """It trips on a no to a required question, or on a low score. The bar defaults to the call's."""
        if self.estimate:
            return settle(is_tripped=False)
        bar = self.fail_under if fail_under is None else fail_under
        unknowns = self._lacking()
        if bar is None:
            return settle(bool(self.failed_required), unknowns)
        # Where too much is unknown for a score, only one that could not reach the bar is low.
        score = self._mean(self.answers, unknown_as=1.0) if unknowns else self._mean(_decided(self.answers))
        return settle(bool(self.failed_required) or score < bar, unknowns or self._doubts_at(bar))

    def _lacking(self) -> list[Unknown]:
        """What keeps the answers from having a score, whatever the bar."""
        unknowns = _undecided(self.answers)
        if not unknowns:
            return []
        if over_budget := [answer for answer in unknowns if answer.cause == "budget"]:
            return [_doubt(over_budget[0].explanation.rstrip("."), over_budget)]
        if len(unknowns) == len(self.answers) or len(unknowns) / len(self.answers) > self.max_unknown:
            return [_doubt(f"Unknown verdicts: {len(unknowns)} of {len(self.answers)}", unknowns)]
        if required := [answer for answer in unknowns if answer.asked.required]:
            return [_doubt(f"The required question “{required[0].asked.question}” has no verdict", required)]
        return []

    def _doubts_at(self, bar: float) -> list[Unknown]:
        doubts = []
        unknowns, lowest = _undecided(self.answers), self._mean(self.answers, unknown_as=0.0)
        if unknowns and lowest < bar:
            cause = (
                f"Unknown verdicts: {len(unknowns)} of {len(self.answers)}. "
                f"Counted as no, they leave a score of {lowest:.2f}, under {bar:g}"
            )
            doubts.append(_doubt(cause, unknowns))
        if self.is_fallback:
            doubts.append(Unknown(f"The weaker {self.model} stood in", "To accept it, name it as the model."))
        return doubts

    def _score(self, answers: Sequence[Answer]) -> float | None:
        decided = _decided(answers)
        return self._mean(decided) if decided and not self.reason else None

    def _mean(self, answers: Sequence[Answer], unknown_as: float = 0.0) -> float:
        def worth(answer: Answer) -> float:
            if answer.verdict == "unknown":
                return unknown_as
            if self.score_method == "mean_probability":
                return answer.probability or 0.0
            return float(answer.verdict == "yes")

        return fmean(map(worth, answers))

    def to_json(self) -> JudgementJson:
        record: JudgementJson = {
            "score": self.score,
            "score_method": self.score_method,
            "dimensions": self.dimensions,
            "questions": [answer.to_json() for answer in self.answers],
            "counts": {verdict: self.count(verdict) for verdict in VERDICTS},
            "agreement": self.agreement,
            "reason": self.reason,
            "model": self.model,
            "rubric": self.rubric or None,
            "reading": self.reading,
            "redacted": self.redacted,
            "usage": self.usage.to_json() if self.usage else None,
        }
        if self.estimate:
            record |= {"dry_run": True, "estimate": msgspec.to_builtins(self.estimate)}
        return record
