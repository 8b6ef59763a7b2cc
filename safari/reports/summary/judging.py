"""A judge's verdicts in words."""

from safari.judging.verdicts import Answer, CostEstimate, Judgement
from safari.llm.usage import Usage
from safari.reports.summary.model import GroupKey, Item, RunSummary, Tone
from safari.reports.wording import about_tokens, count, dollars, dotted, spending

_TONES: dict[str, Tone] = {"no": "bad", "unknown": "open", "yes": "good"}  # in the order of listing


def summarise(result: Judgement) -> RunSummary:
    if result.estimate:
        caveat = f"Dry run, nothing sent to {result.model}"
        return RunSummary("Dry run", "plain", expected([result.estimate]), caveat=caveat, is_dry_run=True)
    yes, no, unknown, score = result.count("yes"), result.count("no"), result.count("unknown"), result.score
    verdicts = [_verdict(position, answer) for position, answer in enumerate(result.answers, 1)]
    verdicts.sort(key=lambda item: list(_TONES).index(item.label))
    failed = f"“{verdicts[0].title}”" if no else ""
    if result.failed_required:
        failed = f"the required “{result.failed_required[0].asked.question}”"
    counted = f"{yes} of {yes + no} yes"
    answered = result.reason or dotted(counted, unknown and f"{unknown} unknown")
    method = "mean probability of yes" if result.score_method == "mean_probability" else counted
    dimensions = [f"{name} {'unknown' if x is None else f'{x:.2f}'}" for name, x in result.dimensions.items()]
    tone: Tone = "open" if result.reason else "bad" if no else "plain" if unknown else "good"
    usage = result.usage or Usage()
    return RunSummary(
        status={"open": "Inconclusive", "bad": "Has a no", "plain": "Partly answered"}.get(tone, "All yes"),
        tone=tone,
        headline=dotted(answered, failed and f"no to {failed}"),
        figure="" if score is None else f"score {score:.2f}",
        weight=1 - (score or 0),
        sections={"Verdicts": verdicts},
        facts={
            "Score": "" if score is None else dotted(f"{score:.2f}", method),
            "Dimensions": dotted(*dimensions) if len(dimensions) > 1 else "",
            "Agreement": "" if result.agreement is None else f"{result.agreement:.0%}",
            "Model": result.model,
            "Rubric": result.rubric or "",
            "Spent": spending(usage),
        },
        group_keys=[GroupKey("Questions answered no", item.title, "bad", item) for item in verdicts[:no]],
        usage=usage,
    )


def _verdict(position: int, answer: Answer) -> Item:
    notes = [
        "required" if answer.asked.required else "",
        "" if answer.probability is None else f"P(yes) {answer.probability:.2f}",
        f"{answer.votes.count(answer.verdict)} of {len(answer.votes)} votes" if answer.votes else "",
    ]
    return Item(
        answer.explanation,
        label=answer.verdict,
        tone=_TONES[answer.verdict],
        title=answer.asked.question,
        remark=", ".join(filter(None, notes)),
        position=position,
        quotes=answer.evidence,
    )


def expected(estimates: list[CostEstimate]) -> str:
    costs = [one.cost for one in estimates if one.cost is not None]
    return dotted(
        count(sum(one.calls for one in estimates), "call"),
        about_tokens(sum(one.input_tokens + one.output_tokens for one in estimates)),
        f"about {dollars(sum(costs))}" if len(costs) == len(estimates) else "cost unknown",
    )
