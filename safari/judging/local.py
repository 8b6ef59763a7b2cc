"""Judging with small models on the CPU: claim by claim for consistency, else question by question."""

import math
from collections.abc import Sequence

from safari.answers.evidence import Evidence
from safari.errors import UsageError
from safari.judging.passages import ClaimSource, in_order, sentences, tidy
from safari.judging.rubric import Question, Rubric
from safari.judging.subject import may_fit, output_step, outside_steps
from safari.judging.verdicts import Answer, CostEstimate, Judgement, unknown
from safari.llm.local.models import DEFAULT, LocalModel, Network
from safari.resources import prompt
from safari.toolbox.view import RunView

CONSISTENCY = "consistency"

# Chosen on one half of QAGS, as benchmarks/README.md describes.
_SHORT_PASSAGE, _LONG_PASSAGE = 100, 450  # tokens
_TOKENS_IF_REWORDED = 600  # multiplied by the share of the claim's word pairs that the source lacks
_PARAPHRASE, _NEUTRAL_SHARE, _COPYING_WEIGHT = 0.6, 0.85, 6.0


def judge_locally(view: RunView, rubric: Rubric, model: LocalModel, *, dry_run: bool = False) -> Judgement:
    if dry_run:
        return Judgement((), f"local/{model.name or DEFAULT}", estimate=CostEstimate(0, 0, 0, 0.0))
    network, warnings = model.network()
    # Claims stand in for the consistency questions alone, and never for a required one.
    replaced = [
        q for q in rubric.questions if rubric.per_claim and q.dimension == CONSISTENCY and not q.required
    ]
    others = [question for question in rubric.questions if question not in replaced]
    answers = _answer_questions(view, others, network) if others else []
    return Judgement(
        (*(_check_claims(view, network) if replaced else ()), *answers),
        f"local/{network.name}",
        score_method="mean_probability" if replaced else "share_of_yes",
        reading="passages" if replaced else "whole",
        warnings=warnings,
        is_fallback=network.name != (model.name or DEFAULT),
    )


def _answer(question: Question, log_odds: float, explanation: str, *evidence: Evidence) -> Answer:
    probability = (1 + math.tanh(log_odds / 2)) / 2
    return Answer(
        question, "yes" if probability > 0.5 else "no", explanation, evidence, probability=probability
    )


def _check_claims(view: RunView, network: Network) -> list[Answer]:
    output = output_step(view.run)
    claims = list(sentences(output.index, view.text(output.index)[: len(output.prose)])) if output else []
    source = ClaimSource(
        _source_sentences(view, output.index if output else 0), [claim.quote for claim in claims]
    )
    if not claims or not source.sentences:
        question = Question("Is the output supported by the source?", CONSISTENCY)
        missing = "There is no source to check against." if claims else "The output holds no claim to check."
        return [unknown(question, "undecidable", missing)]
    answers = []
    for claim, odds in zip(claims, _support(network, source, claims), strict=True):
        question = Question(f'Does the source support "{" ".join(claim.quote.split())}"?', CONSISTENCY)
        if odds is None:
            answers.append(
                unknown(question, "too_long", "The claim and its passage do not fit the local model.")
            )
            continue
        # The model accepts a claim spliced from two source sentences, so word pairs that the source lacks
        # lower the odds. Below _PARAPHRASE the claim is simply reworded, and the penalty stops growing.
        share = source.copied_share(claim.quote)
        odds += _COPYING_WEIGHT * (max(share, _PARAPHRASE) - _NEUTRAL_SHARE)
        closest = source.closest(claim.quote)
        quoted = [closest] if closest.step >= 0 else []  # the task is in no step
        explanation = f"The source has {share:.0%} of its word pairs."
        if quoted:
            explanation += " The closest sentence is quoted."
        answers.append(_answer(question, odds, explanation, *quoted))
    return answers


def _source_sentences(view: RunView, output: int) -> list[Evidence]:
    """The task, and what users and tools said up to the output. The agent's own words are no source."""
    found = [one for text in outside_steps(view).values() for one in sentences(-1, text)]
    for step in view.run.steps[: output + 1]:
        if step.role != "assistant" and step.index != output:
            found += sentences(step.index, view.text(step.index))
        elif step.results:
            everything = sentences(step.index, view.text(step.index))
            found += [one for one in everything if one.end > step.results[0].start]
    return found


def _support(network: Network, source: ClaimSource, claims: Sequence[Evidence]) -> list[float | None]:
    """Each claim's log-odds. The more of it is copied, the shorter its passage, and the faster the answer."""
    pairs = {}
    for index, claim in enumerate(claims):
        statement = tidy(claim.quote)
        free = network.window - network.size(prompt("judge/local_claim", passage="", claim=statement))
        reworded = 1 - source.copied_share(claim.quote)
        usual = max(int(_TOKENS_IF_REWORDED * reworded), _SHORT_PASSAGE)
        passage = in_order(
            source.passage(claim.quote, network.size, usual=usual, most=min(_LONG_PASSAGE, free))
        )
        if network.size(passage) <= free:
            pairs[index] = (passage, statement)
    if network.reads_prompts:
        odds = network.affirms([prompt("judge/local_claim", passage=p, claim=c) for p, c in pairs.values()])
    else:
        odds = network.entails(list(pairs.values()))
    by_claim = dict(zip(pairs, odds, strict=True))
    return [by_claim.get(index) for index in range(len(claims))]


def prompt_that_fits(view: RunView, network: Network, template: str, **values: str) -> str | None:
    if not may_fit(view.run, network.window):
        return None
    steps = [(view.agent(step.index), view.text(step.index)) for step in view.run.steps]
    parts = [(name, tidy(text)) for name, text in (*outside_steps(view).items(), *steps)]
    text = prompt(template, parts=parts, **values)
    return text if network.size(text) < network.window else None


def _answer_questions(view: RunView, questions: Sequence[Question], network: Network) -> list[Answer]:
    if not network.reads_prompts:
        raise UsageError(f"{network.name} checks claims and answers no questions: use --rubric consistency")
    prompts = {
        question: text
        for question in questions
        if (text := prompt_that_fits(view, network, "judge/local_question", question=question.question))
    }
    odds = dict(zip(prompts, network.affirms(list(prompts.values())), strict=True))
    too_long = f"The text is beyond the local model's {network.window:,} tokens: name a language model."
    return [
        _answer(question, odds[question], "A small model's guess; it gives no reasons.")
        if question in odds
        else unknown(question, "too_long", too_long)
        for question in questions
    ]
