"""What SWE-bench's evaluation writes: a folder for each instance, and a summary of them all."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from safari.readers.bytes.source import stem
from safari.readers.jobs.layout import Trial, children_of, fields_of, text_of
from safari.readers.scalars import as_name, as_text
from safari.readers.values import Json, as_dict, as_list, dig

Verdict = Literal["resolved", "unresolved", "empty_patch", "error", "infra_failure"]

INSTANCE = re.compile(r"[\w.-]+__[\w.-]+-\d+")
_REPORT_FILES = ("report.json", "test_output.txt", "run_instance.log")
_FOLDER_OF_REPORTS = re.compile(r"logs|reports?|results|eval\w*")
# A summary's lists of instances. A later one overrides an earlier. Leaderboard entries have the short names.
_LISTS: dict[str, Verdict] = {
    "generated": "unresolved",
    "submitted_ids": "unresolved",
    "unresolved_ids": "unresolved",
    "no_logs": "error",
    "error_ids": "error",
    "infra_failure_ids": "infra_failure",
    "no_generation": "empty_patch",
    "empty_patch_ids": "empty_patch",
    "resolved": "resolved",
    "resolved_ids": "resolved",
}
_SUMMARY_KEY = re.compile(rb'"(?:\w+_instances|\w*resolved_ids|no_generation)"\s*:|"resolved"\s*:\s*\[')
_HEAD = 2048  # bytes
# The evaluation stops with no report on these, which the patch may have caused.
_PATCHS_DOING = re.compile(r">>>>> Patch Apply Failed|Timeout error: \d+ seconds|Test timed out after")


@dataclass(frozen=True)
class Evaluation:
    """Of one instance."""

    path: Path  # its own folder, or the summary that lists it
    verdict: Verdict
    output: str | None = None
    patch: str | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        report = as_dict(fields_of(folder / "report.json").get(folder.name))
        output = text_of(folder / "test_output.txt") or text_of(folder / "run_instance.log")
        verdict: Verdict = "unresolved"
        if report.get("resolved") is True:
            verdict = "resolved"
        elif report.get("infra_failure") is True:
            verdict = "infra_failure"
        elif "resolved" not in report and not _PATCHS_DOING.search(output or ""):
            verdict = "error"
        patch = text_of(folder / "patch.diff")
        return cls(folder, verdict, output, patch and patch.strip())

    @property
    def names(self) -> list[str]:
        """Those of the evaluation's run and model, from `RUN/MODEL/INSTANCE` or `MODEL.RUN.json`."""
        return list(self.path.parts[-3:-1]) if self.path.is_dir() else self.path.stem.rsplit(".", 1)

    def trial(self, instance: str) -> Trial:
        trial = Trial(name=instance, task_id=instance, grader_log=self.output)
        if self.verdict in ("error", "infra_failure"):
            trial.is_void, trial.grader_error = True, f"the evaluation failed ({self.verdict})"
        else:
            trial.reward = float(self.verdict == "resolved")
        return trial


def is_report_folder(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _REPORT_FILES)


def report_folders(instance: str, job: Path) -> list[Path]:
    holders = [job, *(job / name for name in other_names(job) if _FOLDER_OF_REPORTS.fullmatch(name))]
    for runs in (job / "logs" / "run_evaluation", job / "run_evaluation"):
        holders += [model for run in children_of(runs) for model in children_of(run)]
    return [holder / instance for holder in holders if is_report_folder(holder / instance)]


def evaluations_of(instance: str, job: Path) -> list[Evaluation]:
    """Those in this folder. A summary knows less than an instance's own report, which comes first."""
    reports = [Evaluation.in_folder(folder) for folder in report_folders(instance, job)]
    paths = [job / name for name in other_names(job) if name.endswith(".json")]
    listed = ((path, verdicts_in(path).get(instance)) for path in [*paths, job / "results" / "results.json"])
    summaries = [Evaluation(path, verdict) for path, verdict in listed if verdict]
    return reports + [each for each in summaries if not reports or each.verdict == "empty_patch"]


def verdicts_in(summary: Path) -> dict[str, Verdict]:
    """By instance. It is empty for any other file."""
    stamp = _stamp(summary)
    return _verdicts_in(summary, stamp) if stamp and summary.suffix == ".json" else {}


def predicted_patch(instance: str, holder: Path) -> str | None:
    """What the agent handed in, where its `preds.json` is beside the trajectories."""
    path = holder / "preds.json"
    prediction = dig(_predictions(path, _stamp(path)), instance)
    return None if prediction is None else as_text(dig(prediction, "model_patch")).strip()


def other_names(folder: Path) -> frozenset[str]:
    """What a folder holds that is not named as an instance."""
    return _other_names(folder, _stamp(folder))


# Every trajectory of a job asks for the same files, which are read again only when their stamp has changed.
Stamp = tuple[int, int] | None


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=64)
def _other_names(folder: Path, stamp: Stamp) -> frozenset[str]:
    names = (each.name for each in children_of(folder))
    return frozenset(name for name in names if "__" not in name or not INSTANCE.fullmatch(stem(name)))


@lru_cache(maxsize=4)
def _predictions(path: Path, stamp: Stamp) -> Json:
    return fields_of(path)


@lru_cache(maxsize=1024)
def _verdicts_in(summary: Path, stamp: Stamp) -> dict[str, Verdict]:
    try:
        if not summary.is_file():
            return {}
        with summary.open("rb") as file:
            fields = fields_of(summary) if _SUMMARY_KEY.search(file.read(_HEAD)) else {}
    except OSError:
        return {}
    lists = ((verdict, as_list(fields.get(key))) for key, verdict in _LISTS.items())
    return {name: verdict for verdict, names in lists for name in map(as_name, names) if name}
