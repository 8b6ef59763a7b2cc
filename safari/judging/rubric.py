"""Yes/no questions, and the files that hold them."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from safari.errors import InputError, UsageError

FORMAT_VERSION = 1
BUILT_IN = ("agent", "consistency", "dialogue", "summary")
GENERAL = "general"

_QUESTION_KEYS = {"question": str, "dimension": str, "violation": str, "required": bool}
_RUBRIC_KEYS = {
    "safari": str,
    "format_version": int,
    "name": str,
    "task": str,
    "guidance": str,
    "requirements": list,
    "per_claim": bool,
    "questions": list,
}
_TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", list: "a list"}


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
    per_claim: bool = False  # a local model checks each claim of the output in the questions' place

    def to_json(self) -> dict[str, Any]:
        optional = {
            "name": self.name,
            "task": self.task,
            "guidance": self.guidance,
            "requirements": list(self.requirements),
            "per_claim": self.per_claim,
        }
        return {
            "safari": "rubric",
            "format_version": FORMAT_VERSION,
            **{key: value for key, value in optional.items() if value},
            "questions": [asdict(question) for question in self.questions],
        }

    def to_text(self) -> str:
        return json.dumps(self.to_json(), indent=2, ensure_ascii=False) + "\n"


def read_text(path: Path) -> str:
    """A file that a person wrote."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start})") from error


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
    added += [Question(text.strip(), required=True) for text in required]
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


def _check_keys(record: dict[str, Any], allowed: dict[str, type], where: str) -> None:
    # A misspelt "required" that was passed over would open a gate.
    for key, value in record.items():
        if key not in allowed:
            raise InputError(f"{where}: unknown key {key!r}; the keys are {', '.join(allowed)}")
        if type(value) is not allowed[key]:
            raise InputError(f"{where}: {key!r} must be {_TYPE_NAMES[allowed[key]]}")


def _parse_question(entry: Any, where: str) -> Question:
    record = {"question": entry} if isinstance(entry, str) else entry
    if not isinstance(record, dict):
        raise InputError(f"{where} must be text or an object")
    _check_keys(record, _QUESTION_KEYS, where)
    if not record.get("question", "").strip():
        raise InputError(f"{where} has no text under 'question'")
    return Question(
        record["question"].strip(),
        record.get("dimension", "").strip() or GENERAL,
        record.get("violation", ""),
        record.get("required", False),
    )


def _parse(document: Any, source: str) -> Rubric:
    record = {"questions": document} if isinstance(document, list) else document
    if not isinstance(record, dict) or record.get("safari", "rubric") != "rubric":
        raise InputError(f"{source} is not a rubric")
    version = record.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this safari reads {FORMAT_VERSION}: upgrade safari"
        )
    _check_keys(record, _RUBRIC_KEYS, source)
    if not record.get("questions"):
        raise InputError(f"{source} holds no questions")
    return Rubric(
        tuple(
            _parse_question(entry, f"{source}, question {number}")
            for number, entry in enumerate(record["questions"], 1)
        ),
        name=record.get("name") or Path(source).stem,
        task=record.get("task", ""),
        guidance=record.get("guidance", ""),
        requirements=tuple(map(str, record.get("requirements", ()))),
        per_claim=record.get("per_claim", False),
    )
