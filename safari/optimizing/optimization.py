"""Improving a prompt: failures become lessons, lessons an edit, and a validation split decides."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any, Literal, TypedDict

import msgspec

from safari.errors import InputError, UsageError
from safari.llm.fence import fence
from safari.llm.structured import Unusable
from safari.llm.usage import Usage, UsageJson
from safari.optimizing.duplicates import distinct
from safari.optimizing.editing import length_cap, unified_diff
from safari.optimizing.generation import NoAnswer, require_json, texts_under
from safari.optimizing.trials import PLACEHOLDER, Objective, Trial
from safari.resources import prompt
from safari.results import SCHEMA_VERSION, Count, Share
from safari.stats.folds import splits
from safari.trajectory import Run

progress = logging.getLogger("safari.progress")

MOST_LESSONS = 10
_MOST_CASES = 12
_FEW_EXAMPLES = 10

Mode = Literal["self_update", "cross_model"]


@dataclass(frozen=True)
class Round:
    number: int
    training: Share  # The score of the best prompt so far, whose failures gave the lessons.
    lessons: tuple[str, ...]
    outcome: Literal["kept", "no_gain", "unchanged", "inconclusive", "no_usable_edit"]
    validation: Share | None = None  # The edited prompt's score.
    length: Count | None = None  # The edited prompt's characters.


class OptimizationJson(TypedDict):
    safari: Literal["optimize"]
    schema_version: Literal[1]
    status: Literal["ok", "inconclusive"]
    warnings: list[str]
    mode: Mode  # cross_model is with --reference-model.
    improved: bool
    validation: dict[Literal["before", "after"], Share | None]  # The original's score, and the best one's.
    examples: dict[Literal["training", "validation"], Count]
    max_length: Count  # In characters.
    rounds: list[Round]
    reason: str | None  # Why it was cut short.
    usage: UsageJson
    output: str  # The file with the best prompt.
    diff: str  # The file with its diff.


@dataclass
class Optimization:
    mode: Mode
    original: str
    best: str
    max_length: int
    training_examples: int
    validation_examples: int
    usage: Usage
    warnings: list[str]
    before: float | None = None
    after: float | None = None
    rounds: list[Round] = field(default_factory=list)
    reason: str | None = None  # why it was cut short

    @property
    def improved(self) -> bool:
        return self.best != self.original

    def diff(self, old_name: str = "original", new_name: str = "optimized") -> str:
        return unified_diff(self.original, self.best, old_name, new_name)

    def to_json(self, output: str, diff: str) -> OptimizationJson:
        return {
            "safari": "optimize",
            "schema_version": SCHEMA_VERSION,
            "status": "inconclusive" if self.reason else "ok",
            "warnings": self.warnings,
            "mode": self.mode,
            "improved": self.improved,
            "validation": {"before": self.before, "after": self.after},
            "examples": {"training": self.training_examples, "validation": self.validation_examples},
            "max_length": self.max_length,
            "rounds": msgspec.to_builtins(self.rounds),
            "reason": self.reason,
            "usage": self.usage.to_json(),
            "output": output,
            "diff": diff,
        }


class Optimizer:
    def __init__(
        self,
        original: str,
        examples: Sequence[Run],
        objective: Objective,
        *,
        max_length: int | None = None,
        seed: int = 0,
    ) -> None:
        inputs = [run.task or run.steps[0].text for run in examples]
        if len(set(inputs)) < 2:
            raise InputError(
                "optimizing needs at least 2 different inputs: some to learn from, some to check"
            )
        if max_length is not None and max_length < len(original.strip()):
            raise UsageError(f"--max-length is below the prompt's own {len(original.strip()):,} characters")
        self.objective, self.editor = objective, objective.reference or objective.model
        self.mask, self.max_unknown = objective.options.mask, objective.options.max_unknown
        self.random = random.Random(seed)
        learnt_from, held_out = next(splits(inputs, 3, seed=seed))
        self.training = [examples[index] for index in learnt_from]
        self.validation = [examples[index] for index in held_out]
        max_length = max_length or length_cap(original)
        warnings = [self.mask.knowing(run)(warning) for run in examples for warning in run.warnings]
        if len(self.validation) < _FEW_EXAMPLES:
            warnings.append(f"a gain may be chance, with so few validation examples ({len(self.validation)})")
        if self.mask(original) != original:
            warnings.append("the prompt holds a secret, which an edited one will show as asterisks")
        mode: Mode = "cross_model" if objective.reference else "self_update"
        sizes = len(self.training), len(self.validation)
        self.result = Optimization(mode, original, original, max_length, *sizes, objective.usage, warnings)
        self._trials: dict[tuple[str, str], Trial] = {}

    def run(self, rounds: int = 5) -> Optimization:
        result = self.result
        try:
            result.before = result.after = self._score(result.best, "validation")
            for number in range(1, rounds + 1):
                if result.after == 1 or (training := self._score(result.best, "training")) == 1:
                    break
                result.rounds.append(self._round(number, training))
        except NoAnswer as error:
            result.reason = str(error)
        if result.rounds and all(one.outcome in ("inconclusive", "no_usable_edit") for one in result.rounds):
            result.reason = result.reason or "No edit could be measured."
        return result

    def _round(self, number: int, training: float) -> Round:
        progress.info("round %d: writing lessons and an edit", number)
        result = self.result
        lessons = self._lessons(number)
        candidate = self._edit(lessons)
        if candidate is None:
            return Round(number, training, lessons, "no_usable_edit")
        if candidate.strip() == self.mask(result.best).strip():
            return Round(number, training, lessons, "unchanged", result.after, len(candidate))
        old, new = self._trial(result.best, "validation"), self._trial(candidate, "validation")
        score = new.score(self.max_unknown)
        if score is None:
            return Round(number, training, lessons, "inconclusive", None, len(candidate))
        # More must pass, too: a share also rises when failures merely turn into unknowns.
        passes_more = new.passed > old.passed and new.failed_required <= old.failed_required
        if passes_more and score > (result.after or 0):
            result.best, result.after = candidate, score
            return Round(number, training, lessons, "kept", score, len(candidate))
        return Round(number, training, lessons, "no_gain", score, len(candidate))

    def _trial(self, candidate: str, split: str) -> Trial:
        if (candidate, split) not in self._trials:
            runs, trial = self.training if split == "training" else self.validation, Trial()
            for number, run in enumerate(runs, 1):
                progress.info("%s example %d of %d", split, number, len(runs))
                self.objective.attempt(candidate, run, trial)
            self._trials[candidate, split] = trial
        return self._trials[candidate, split]

    def _score(self, candidate: str, split: str) -> float:
        score = self._trial(candidate, split).score(self.max_unknown)
        if score is None:
            raise NoAnswer(f"Too many verdicts on the {split} examples are unknown.")
        return score

    def _lessons(self, number: int) -> tuple[str, ...]:
        editor, result = self.editor, self.result
        dropped = [lesson for one in result.rounds if one.outcome != "kept" for lesson in one.lessons]
        tried = fence("\n".join(dropped[-MOST_LESSONS:])) if dropped else None
        message = partial(prompt, "optimize/lessons", current=fence(self.mask(result.best)), tried=tried)
        cases = self._trial(result.best, "training").cases
        cases = self.random.sample(cases, min(len(cases), _MOST_CASES))
        room = editor.window // 2 - editor.count(message(cases=()))
        fitting = sum(size <= room for size in accumulate(map(editor.count, cases)))
        system = prompt("optimize/lessons_system", mode=result.mode, most=MOST_LESSONS, round=number)
        text = message(cases=cases[: max(fitting, 1)])
        lessons: list[str] = require_json(editor, result.usage, system, text, partial(texts_under, "lessons"))
        return tuple(distinct(map(self.mask, lessons))[:MOST_LESSONS])

    def _edit(self, lessons: Sequence[str]) -> str | None:
        """None where the model's edits broke the cap or lost a placeholder."""
        result, most, broke_a_rule = self.result, self.result.max_length, False

        def read(record: dict[str, Any]) -> str | Unusable:
            nonlocal broke_a_rule
            edited = record.get("prompt")
            if not isinstance(edited, str) or not edited.strip():
                return Unusable('The reply held no text under "prompt".')
            edited = self.mask(edited.strip()) + "\n"
            lost = set(PLACEHOLDER.findall(result.original)) - set(PLACEHOLDER.findall(edited))
            if lost or len(edited) > most:
                broke_a_rule = True
                return Unusable(prompt("optimize/broken_rule", length=len(edited), most=most, lost=lost))
            return edited

        system = prompt("optimize/edit_system", mode=result.mode, most=most)
        listed = "\n".join(f"- {lesson}" for lesson in lessons)
        text = prompt("optimize/edit", current=fence(self.mask(result.best)), lessons=fence(listed))
        try:
            return require_json(self.editor, result.usage, system, text, read)
        except NoAnswer as error:
            if broke_a_rule and error.__cause__ is None:  # a cause would be the budget or the window
                return None
            raise
