"""Yes/no questions, and the files that hold them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from safari.errors import InputError, UsageError
from safari.storage import StoredFormat, read_text

BUILT_IN = ("agent", "consistency", "dialogue", "summary")
GENERAL = "general"


@dataclass(frozen=True)
class Question:
    """Worded so that yes is good."""

    question: str
    dimension: str = GENERAL
    violation: str = ""  # an example of what earns a no
    required: bool = False


@dataclass(frozen=True)
class Rubric:
    questions: tuple[Question, ...]
    name: str = ""
    task: str = ""  # what the judged text was meant to do
    guidance: str = ""  # added to the judge's instructions
    requirements: tuple[str, ...] = ()  # what the questions were derived from; never shown to a judge
    per_claim: bool = (
        False  # a local model checks each claim of the output in place of the consistency questions
    )

    def to_json(self) -> dict[str, Any]:
        """Keys that are empty are left out, and the questions come last."""
        record = vars(self) | {"requirements": list(self.requirements)}
        settings = {key: value for key, value in record.items() if value and key != "questions"}
        return _FORMAT.marks | settings | {"questions": msgspec.to_builtins(list(self.questions))}

    def to_text(self) -> str:
        return json.dumps(self.to_json(), indent=2, ensure_ascii=False) + "\n"


# Unknown keys are refused: a misspelt "required" that was ignored would let a failing run pass the gate.
class _QuestionEntry(msgspec.Struct, forbid_unknown_fields=True):
    question: str = ""
    dimension: str = ""
    violation: str = ""
    required: bool = False


class _RubricFile(msgspec.Struct, forbid_unknown_fields=True):
    questions: tuple[str | _QuestionEntry, ...] = ()
    name: str = ""
    task: str = ""
    guidance: str = ""
    requirements: tuple[Any, ...] = ()
    per_claim: bool = False


_FORMAT = StoredFormat("rubric", 1, _RubricFile, InputError)


def load_rubric(source: str | Path) -> Rubric:
    """A built-in rubric by name, a JSON file, or a .txt file with a question on each line."""
    if source in BUILT_IN:
        text = files("safari.judging").joinpath(f"rubrics/{source}.json").read_text(encoding="utf-8")
        return _parse(json.loads(text), str(source))
    path = Path(source)
    if not path.exists():
        raise UsageError(f"no rubric {str(source)!r}: give a file, or one of {', '.join(BUILT_IN)}")
    text = read_text(path)
    if path.suffix.lower() == ".txt" and not text.lstrip().startswith("{"):
        lines = [line.strip() for line in text.splitlines()]
        return _parse([line for line in lines if line and not line.startswith("#")], str(path))
    try:
        return _parse(json.loads(text), str(path))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not JSON ({error}); a rubric is JSON, or a .txt file with a question on each line"
        ) from error


def assemble(
    rubric: Rubric | str | Path | None, questions: Iterable[str | Question] = (), required: Iterable[str] = ()
) -> Rubric:
    """A rubric with further questions after its own. One that is given twice is asked once."""
    base = Rubric(()) if rubric is None else rubric if isinstance(rubric, Rubric) else load_rubric(rubric)
    added = [Question(item.strip()) if isinstance(item, str) else item for item in questions]
    added += [question for text in required for question in _required(text.strip(), base)]
    distinct: dict[tuple[str, str], Question] = {}
    for question in (*base.questions, *added):
        if not question.question:
            raise UsageError("a question is empty")
        key = (question.question, question.dimension)
        first = distinct.setdefault(key, question)
        distinct[key] = replace(first, required=first.required or question.required)
    if not distinct:
        raise UsageError(
            f"nothing to ask: give -q 'A yes/no question?', or --rubric with a file or one of "
            f"{', '.join(BUILT_IN)}"
        )
    return replace(base, questions=tuple(distinct.values()))


def _required(text: str, rubric: Rubric) -> list[Question]:
    """The rubric's questions that `text` names, by their dimension or their words, or else a new one."""
    named = [one for one in rubric.questions if text.lower() in (one.dimension.lower(), one.question.lower())]
    if not named and (meant := get_close_matches(text, [one.dimension for one in rubric.questions], 1, 0.75)):
        raise UsageError(f"the rubric has no dimension {text!r} to require. Did you mean {meant[0]!r}?")
    if not named and rubric.questions and text.isascii() and text.replace("_", "").isalpha():
        known = ", ".join(dict.fromkeys(one.dimension for one in rubric.questions))
        raise UsageError(f"{text!r} is neither a question nor one of the rubric's dimensions: {known}")
    return [replace(one, required=True) for one in named or [Question(text)]]


def _parse(document: Any, source: str) -> Rubric:
    """A file that a person wrote may lack the marks, or be a bare list of questions."""
    record = {"questions": document} if isinstance(document, list) else document
    file = _FORMAT.convert(_FORMAT.marks | record if isinstance(record, dict) else record, source)
    if not file.questions:
        raise InputError(f"{source} holds no questions")
    questions = []
    for number, entry in enumerate(file.questions, 1):
        one = _QuestionEntry(entry) if isinstance(entry, str) else entry
        if not (text := one.question.strip()):
            raise InputError(f"{source}, question {number} has no text under 'question'")
        questions.append(Question(text, one.dimension.strip() or GENERAL, one.violation, one.required))
    name, requirements = file.name or Path(source).stem, tuple(map(str, file.requirements))
    return Rubric(tuple(questions), name, file.task, file.guidance, requirements, file.per_claim)
