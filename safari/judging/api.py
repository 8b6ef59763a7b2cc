"""`safari.judge`: the command's options as keywords."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from safari.errors import InputError
from safari.judging import engine
from safari.judging.rubric import Question, Rubric, assemble
from safari.judging.subject import pair
from safari.judging.verdicts import MAX_UNKNOWN, Judgement
from safari.llm.settings import ModelSettings
from safari.readers.formats.pairs import context_of
from safari.text.decoding import without_surrogates
from safari.trajectory import Run


def judge(
    run: Run | Mapping[str, str],
    *,
    model: str,
    questions: str | Iterable[str | Question] = (),
    rubric: Rubric | str | Path | None = None,
    required: str | Iterable[str] = (),
    guidance: str | None = None,
    votes: int = 1,
    max_unknown: float = MAX_UNKNOWN,
    base_url: str | None = None,
    context_window: int | None = None,
    timeout: float = ModelSettings.timeout,
    max_turns: int = engine.JudgeOptions.max_turns,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    concurrency: int = engine.JudgeOptions.concurrency,
    cache: bool = True,
    cache_dir: str | Path | None = None,
    redact: bool = True,
    dry_run: bool = False,
    max_output_tokens: int | None = None,
    price: tuple[float, float] | None = None,
) -> Judgement:
    """Answer yes/no questions about a run, or about a mapping with `input`, `output` and maybe `context`.

    `model` is "PROVIDER/NAME" or "local". `rubric` is a file or a built-in name; `questions` and
    `required` questions are added to it. The result's `score` is None where its `status` is
    "inconclusive". Raises ProviderError if the provider fails.
    """
    if isinstance(run, Mapping):
        if not all(isinstance(run.get(key), str) for key in ("input", "output")):
            raise InputError("a pair needs text under 'input' and 'output'")
        run = pair(*map(without_surrogates, (run["input"], run["output"], context_of(run))))
    asked = assemble(
        rubric,
        [questions] if isinstance(questions, str) else questions,
        [required] if isinstance(required, str) else required,
    )
    settings = ModelSettings(
        model=model,
        base_url=base_url,
        context_window=context_window,
        timeout=timeout,
        max_tokens=max_tokens,
        max_cost=max_cost,
        cache=cache,
        cache_dir=None if cache_dir is None else Path(cache_dir),
        max_output_tokens=max_output_tokens,
        price=price,
    )
    return engine.judge(
        run,
        asked if guidance is None else replace(asked, guidance=guidance),
        engine.open_model(settings),
        engine.JudgeOptions(votes, max_unknown, max_turns, concurrency, redact, dry_run),
    )
