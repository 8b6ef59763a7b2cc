"""Harbor: a folder for each trial, with `result.json`, the agent's logs in `agent/`, and `verifier/`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from safari.readers.bytes.source import JSON_SUFFIXES, log_suffix
from safari.readers.grading.outages import is_provider_error
from safari.readers.jobs.layout import (
    Log,
    MissingTrials,
    Trial,
    children_of,
    fields_of,
    has_fields,
    json_of,
    last_record_of,
    output_in,
    text_of,
)
from safari.readers.scalars import as_int, as_name, as_number, as_text, as_time, error_text
from safari.readers.values import Json, as_dict, dicts, dig, first

_JOB_FILES = ("result.json", "config.json", "lock.json", "job.log", "analysis.json")
_TRIAL_FILES = ("verifier/reward.txt", "verifier/reward.json", "verifier/test-stdout.txt", "trial.log")
_GRADER_FILES = ("test-stdout.txt", "test-stderr.txt")
_OF_THE_GRADER = re.compile(r"Verifier|RewardFile|AddTestsDir")  # in the name of an exception
_COMMAND_FAILED = re.compile(r".{0,40}[Ff]ailed \(exit -?\d+\)")
_NO_LOGS = ("instruction.txt", "exit-code.txt")


class Harbor:
    name = "harbor"

    def is_trial(self, folder: Path) -> bool:
        if (folder / "agent").is_dir() and any((folder / name).is_file() for name in _TRIAL_FILES):
            return True
        has_result = has_fields(folder / "result.json", "trial_name", "task_name")
        return has_result or has_fields(folder / "config.json", "trial_name", "task")

    def trials_in(self, path: Path) -> list[Trial] | None:
        if path.is_dir():
            folder = path.parent if path.name == "agent" else path
            return [_trial(folder)] if self.is_trial(folder) else None
        if path.parent.name == "agent" and self.is_trial(path.parent.parent):
            return [_trial(path.parent.parent, path)]
        if path.name not in _JOB_FILES:
            return None
        if self.is_trial(path.parent):
            return [_trial(path.parent)] if path.name == "result.json" else []
        if not any(map(self.is_trial, children_of(path.parent))):
            return None
        if planned := as_int(fields_of(path).get("n_total_trials")):
            self._count(path, planned)
        return []

    def _count(self, summary: Path, planned: int) -> None:
        found = sum(map(self.is_trial, children_of(summary.parent)))
        if found < planned:
            raise MissingTrials(f"the job has {planned:,} trials, and only {found:,} have a folder")


def _trial(folder: Path, named_log: Path | None = None) -> Trial:
    result, config = as_dict(json_of(folder / "result.json")), fields_of(folder / "config.json")
    stages = _stages(folder, result)
    trial = Trial(
        name=as_name(result.get("trial_name")) or folder.name,
        task_id=as_name(result.get("task_name")) or _task_in(config) or folder.name.rsplit("__", 1)[0],
        logs=[Log(named_log, is_certain=True)] if named_log else _logs(stages),
        task=text_of(stages[0] / "agent" / "instruction.txt") or "",
        model=as_name(dig(result, "agent_info", "model_info", "name") or dig(config, "agent", "model_name")),
        has_started=bool(result.get("agent_execution")),
        ended_at=as_time(dig(result, "agent_execution", "finished_at")),
        reward=_reward(folder, result),
        grader_log=output_in(stage / "verifier" / name for stage in stages for name in _GRADER_FILES),
    )
    for holder in (result, *dicts(result.get("step_results"))):
        if raised := as_dict(holder.get("exception_info")):
            kind = as_text(raised.get("exception_type"))
            message = _without_the_command(as_text(raised.get("exception_message")))
            told = ": ".join(filter(None, (kind, message)))
            if _OF_THE_GRADER.search(kind):
                trial.grader_error = trial.grader_error or told
            else:
                trial.exception = trial.exception or told
    if trial.exception is None or "(exit " in trial.exception:  # which does not say why the agent stopped
        trial.exception = _last_outage(stages[-1] / "agent") or trial.exception
    if trial.reward is None and result.get("verifier_result"):
        trial.grader_error = trial.grader_error or "its reward is no number"
    is_checked = trial.reward is not None or not dig(result, "config", "verifier", "disable")
    trial.is_void = is_checked and (result.get("reward_valid") is False or trial.reward is None)
    return trial


def _without_the_command(message: str) -> str:
    """The agent's command line holds the whole task. The last line of its output says why it failed."""
    command, has_output, output = message.partition("\nstdout:")
    if not (has_output and (failed := _COMMAND_FAILED.match(command))):
        return message
    lines = [line.removeprefix("stderr:").strip() for line in output.splitlines()]
    return f"{failed[0]}: {next((line for line in reversed(lines) if line not in ('', 'None')), 'no output')}"


def _last_outage(agent: Path) -> str | None:
    """The provider's error on which the agent's own stream ends. Harbor leaves it out of the trajectory."""
    for path in filter(Path.is_file, sorted(agent.glob("*.txt"))):
        event = last_record_of(path)
        if event.get("is_error") or first(event, "status", "type") in ("error", "turn.failed"):
            error = error_text(first(event, "error", "result", "message"))
            if is_provider_error(error):
                return error
    return None


def _task_in(config: Json) -> str | None:
    path = as_text(dig(config, "task", "path")).replace("\\", "/")
    return as_name(dig(config, "task", "name")) or path.rstrip("/").rpartition("/")[2] or None


def _stages(folder: Path, result: Json) -> list[Path]:
    """The folders that hold an `agent` and a `verifier`. A task of several steps has one for each."""
    order = [each.get("step_name") for each in dicts(result.get("step_results"))]
    stages = [each for each in children_of(folder / "steps") if each.is_dir()]
    stages.sort(key=lambda stage: order.index(stage.name) if stage.name in order else len(order))
    return stages or [folder]


def _reward(folder: Path, result: Json) -> float | None:
    """The verifier's own files count where the result has no reward, as when it finished too late."""
    rewards = as_dict(dig(result, "verifier_result", "rewards"))
    rewards = rewards or fields_of(folder / "verifier" / "reward.json")
    if not rewards:
        return as_number(text_of(folder / "verifier" / "reward.txt"))
    given = [rewards["reward"]] if "reward" in rewards else rewards.values()
    numbers = [number for number in map(as_number, given) if number is not None]
    return sum(numbers) / len(numbers) if numbers else None


def _logs(stages: list[Path]) -> Iterator[Log]:
    """Harbor's trajectory, or where it wrote none, whatever the agent itself left."""
    found = [path for stage in stages for path in sorted((stage / "agent").glob("trajectory.json*"))[:1]]
    if len(found) > 1:
        parts = [as_dict(json_of(path)) for path in found]
        steps = [step for part in parts for step in dicts(part.get("steps"))]
        yield Log(found[0], json.dumps(parts[0] | {"steps": steps}).encode(), is_certain=True)
    elif found:
        yield Log(found[0], is_certain=True)
    agent = stages[-1] / "agent"
    sessions = [path for path in agent.glob("*sessions/**/*.jsonl") if not path.name.startswith("agent-")]
    files = [path for path in children_of(agent) if path not in found and path.name not in _NO_LOGS]
    records = [path for path in files if log_suffix(path.name) in JSON_SUFFIXES]
    outputs = [path for path in files if log_suffix(path.name) == ".txt"]
    for paths in (sessions, records, outputs):
        yield from map(Log, sorted(filter(Path.is_file, paths), key=lambda path: -path.stat().st_size))
