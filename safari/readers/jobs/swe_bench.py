"""SWE-bench: a trajectory for each instance, with the evaluation's reports in that folder or beside it.

The agent and the evaluation are separate programs, so all that ties their files is the instance's id.
"""

import re
from pathlib import Path

from safari.readers.bytes.source import JSON_SUFFIXES, log_suffix, stem
from safari.readers.jobs.layout import Log, Trial, children_of
from safari.readers.jobs.swe_bench_reports import (
    INSTANCE,
    Evaluation,
    evaluations_of,
    is_report_folder,
    other_names,
    predicted_patch,
    report_folders,
    verdicts_in,
)

_SUFFIXES = (".traj.json", ".traj", ".json", ".jsonl")
_ENDINGS = [suffix + packing for suffix in _SUFFIXES for packing in ("", ".gz", ".zst")]
_JOB_FILE = re.compile(
    r"(?:all_)?preds\.jsonl?|predictions\.jsonl?|minisweagent\.log|run_batch\.log|run\.json"
)
_EVALUATION_FOLDERS = ("logs", "run_evaluation")
_DEEPEST_REPORT = 5  # logs/run_evaluation/RUN/MODEL/INSTANCE


class SweBench:
    name = "swe-bench"

    def is_trial(self, folder: Path) -> bool:
        if not INSTANCE.fullmatch(folder.name):
            return False
        if not (log := _log_of(folder.name, folder.parent)):
            return is_report_folder(folder)
        logs = [path for path in children_of(folder) if log_suffix(path.name) in JSON_SUFFIXES]
        return log.parent != folder or set(logs) <= {log, folder / "report.json"}

    def trials_in(self, path: Path) -> list[Trial] | None:
        if path.is_dir():
            return _in_folder(path) if self.is_trial(path) else None
        if log_suffix(path.name) in JSON_SUFFIXES and INSTANCE.fullmatch(instance := stem(path.name)):
            holder = path.parent.parent if path.parent.name == instance else path.parent
            trial = _trial(instance, holder, path)
            return [trial] if trial.reward is not None or trial.is_void or trial.doubt else None
        if _JOB_FILE.fullmatch(path.name):
            return [] if _is_job_file(path) else None
        return _in_summary(path)


def _in_folder(folder: Path) -> list[Trial]:
    instance = folder.name
    log = _log_of(instance, folder.parent)
    if log and log.parent == folder:
        return [_trial(instance, folder.parent, log)]
    if _holders_of(instance, _job_of(folder)):
        return []  # it is read with its trajectory
    return [Evaluation.in_folder(folder).trial(instance)]


def _in_summary(path: Path) -> list[Trial] | None:
    """The instances that have neither a trajectory nor a report of their own."""
    verdicts = verdicts_in(path)
    job = path.parent.parent if path.parent.name == "results" else path.parent
    missing = [instance for instance in verdicts if not _holders_of(instance, job)]
    if len(missing) == len(verdicts):
        return None
    return [Evaluation(path, verdicts[each]).trial(each) for each in missing if not report_folders(each, job)]


def _is_job_file(path: Path) -> bool:
    if path.name == "run.json":
        return path.parent.parent.name == "run_evaluation"
    return _has_instances(path.parent) or any(
        _has_instances(path.parent / n) for n in other_names(path.parent)
    )


def _has_instances(folder: Path) -> bool:
    return any(INSTANCE.fullmatch(stem(each.name)) for each in children_of(folder))


def _job_of(report: Path) -> Path:
    above = [each for each in report.parents[: _DEEPEST_REPORT - 1] if each.name in _EVALUATION_FOLDERS]
    return above[-1].parent if above else report.parent.parent


def _log_of(instance: str, holder: Path) -> Path | None:
    places = (folder / f"{instance}{end}" for folder in (holder / instance, holder) for end in _ENDINGS)
    return next(filter(Path.is_file, places), None)


def _holders_of(instance: str, job: Path) -> list[Path]:
    """The folders of trajectories, of the job and in it, that have this instance's."""
    folders = [job, *filter(Path.is_dir, (job / name for name in other_names(job)))]
    return [folder for folder in folders if _log_of(instance, folder)]


def _trial(instance: str, holder: Path, log: Path) -> Trial:
    found = evaluations_of(instance, holder)
    is_shared = False
    if not found and (found := evaluations_of(instance, holder.parent)):
        is_shared = len(_holders_of(instance, holder.parent)) > 1
    fitting = _fitting(found, holder, predicted_patch(instance, holder), is_shared=is_shared)
    if len({each.verdict for each in fitting}) == 1:
        trial = fitting[0].trial(instance)
    else:
        trial = Trial(name=instance, task_id=instance)
        if found:
            trial.doubt = (
                f"it is not clear which evaluation is of this run, such as {found[0].path}. "
                "Put the right one alone in the folder of the trajectories"
            )
    trial.logs = [Log(log, is_certain=True)]
    return trial


def _fitting(
    found: list[Evaluation], holder: Path, patch: str | None, *, is_shared: bool
) -> list[Evaluation]:
    """Of several agents' or nights' evaluations, those of this patch, or else those named as this folder."""
    if patch is not None and any(each.patch is not None for each in found):
        return [each for each in found if each.patch == patch] or [
            each for each in found if not patch and each.verdict == "empty_patch"
        ]
    named = [each for each in found if holder.name in each.names]
    return named or ([] if is_shared else found)
