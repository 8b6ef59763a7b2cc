"""From a task to a rubric in two stages: its requirements, then questions for each."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypedDict, TypeVar

from safari.errors import ExitCode, SafariError, UsageError
from safari.judging.asking import reply_room
from safari.judging.rubric import Question, Rubric
from safari.llm.client import Client
from safari.llm.fence import fence
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, UserTurn
from safari.llm.structured import Read, Unusable, ask_and_correct
from safari.llm.usage import Usage, UsageJson
from safari.masking import DEFAULT_MASK, Mask
from safari.optimizing.duplicates import distinct
from safari.resources import prompt
from safari.results import SCHEMA_VERSION, Count

T = TypeVar("T")


class NoAnswer(SafariError):
    """The model gave nothing that can be used, or the budget ran out first."""

    kind = "inconclusive"
    exit_code = ExitCode.INCONCLUSIVE


class GeneratedJson(TypedDict):
    """One line: the rubric, and how it was made."""

    safari: Literal["questions"]
    task: str
    requirements: list[str]
    questions: list[Question]
    schema_version: Literal[1]
    status: Literal["ok"]
    warnings: list[str]
    output: str | None  # The file that was written; null for -o -.
    duplicates: Count  # Questions dropped as near-duplicates.
    usage: UsageJson


@dataclass(frozen=True)
class Generated:
    rubric: Rubric
    duplicates: int
    usage: Usage

    @property
    def warnings(self) -> list[str]:
        if len(self.rubric.questions) >= len(self.rubric.requirements):
            return []
        return ["there are fewer questions than requirements: check that each requirement has one"]

    def to_json(self, output: str | None) -> GeneratedJson:
        return {
            "safari": "questions",
            "task": self.rubric.task,
            "requirements": list(self.rubric.requirements),
            "questions": self.rubric.to_json()["questions"],
            "schema_version": SCHEMA_VERSION,
            "status": "ok",
            "warnings": self.warnings,
            "output": output,
            "duplicates": self.duplicates,
            "usage": self.usage.to_json(),
        }


def require_json(client: Client, usage: Usage, system: str, text: str, read: Read[T]) -> T:
    """Raises NoAnswer where a judge would give an unknown verdict."""
    request = Request(system, (UserTurn(text),), max_output_tokens=reply_room(client, 8192))
    try:
        answer = ask_and_correct(client, request, usage, read)
    except (BudgetSpent, ContextOverflow) as error:
        raise NoAnswer(str(error)) from error
    if isinstance(answer, Unusable):
        raise NoAnswer(f"no usable reply came. {answer.problem}")
    return answer


def texts_under(key: str, record: dict[str, Any]) -> list[str] | Unusable:
    items = record.get(key)
    if isinstance(items, list) and items and all(isinstance(item, str) and item.strip() for item in items):
        return [item.strip() for item in items]
    return Unusable(f'The reply\'s "{key}" was not a list of sentences.')


def _questions(mask: Mask, record: dict[str, Any]) -> list[Question] | Unusable:
    entries, keys = record.get("questions"), ("question", "dimension", "violation")
    if not isinstance(entries, list) or not entries:
        return Unusable('The reply held no list of "questions".')
    questions = []
    for number, entry in enumerate(entries, 1):
        for key in keys:
            if not (isinstance(entry, dict) and isinstance(entry.get(key), str) and entry[key].strip()):
                return Unusable(f'Question {number} had no text under "{key}".')
        question, dimension, violation = (mask(entry[key].strip()) for key in keys)
        questions.append(Question(question, dimension.lower(), violation))
    return questions


def generate_rubric(task: str, client: Client, *, mask: Mask = DEFAULT_MASK) -> Generated:
    task, usage = mask(task.strip()), Usage()
    if not task:
        raise UsageError("the task is empty")
    system = prompt("optimize/requirements_system")
    text = prompt("optimize/task", task=fence(task), requirements=None)
    listed: list[str] = require_json(client, usage, system, text, partial(texts_under, "requirements"))
    requirements = distinct(map(mask, listed))
    numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(requirements, 1))
    system = prompt("optimize/questions_system")
    text = prompt("optimize/task", task=fence(task), requirements=fence(numbered))
    drafted: list[Question] = require_json(client, usage, system, text, partial(_questions, mask))
    questions = distinct(drafted, lambda question: question.question)
    order = list(dict.fromkeys(question.dimension for question in questions))
    questions.sort(key=lambda question: order.index(question.dimension))
    rubric = Rubric(tuple(questions), task=task, requirements=tuple(requirements))
    return Generated(rubric, len(drafted) - len(questions), usage)
