"""Terminal-Bench 1: `RUN/TASK/TRIAL/`, with `results.json`, the terminal's `panes/` and `agent-logs/`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from safari.readers.bytes.source import JSON_SUFFIXES, log_suffix
from safari.readers.grading.grader_output import has_begun_tests
from safari.readers.jobs.layout import Log, Trial, children_of, fields_of, has_fields, json_of, text_of
from safari.readers.scalars import as_name, as_text
from safari.readers.values import Json, as_dict, dicts

_RUN_FILES = ("results.json", "run_metadata.json", "run.log")
_LOG_FOLDERS = ("agent-logs", "sessions", "panes")
_NO_FAILURE = ("", "unset", "none")
_OF_THE_GRADER = {"test_timeout": "the tests timed out", "parse_error": "the tests gave no result"}
_OF_THE_AGENT = {
    "agent_timeout": "The agent timed out",
    "context_length_exceeded": "The context window was exceeded",
    "output_length_exceeded": "A reply exceeded the token limit",
    "fatal_llm_parse_error": "The model's replies could not be parsed",
    "agent_installation_failed": "The agent could not be installed",
}
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\n]*\x07)|\r")
_KEYSTROKES = re.compile(r"<keystrokes[^>]*>(.*?)</keystrokes>", re.DOTALL)
_EPISODE = re.compile(r"episode-(\d{1,9})")


class TerminalBench:
    name = "terminal-bench"

    def is_trial(self, folder: Path) -> bool:
        if all((folder / name).is_dir() for name in ("panes", "agent-logs")):
            return True
        return has_fields(folder / "results.json", "trial_name", "is_resolved")

    def trials_in(self, path: Path) -> list[Trial] | None:
        if path.is_dir():
            folder = path.parent if path.name in _LOG_FOLDERS else path
            return [_trial_in(folder)] if self.is_trial(folder) else None
        if path.parent.name in _LOG_FOLDERS and self.is_trial(path.parent.parent):
            return [_trial_in(path.parent.parent)]
        if path.name not in _RUN_FILES:
            return None
        if self.is_trial(path.parent):
            return [_trial_in(path.parent)]
        folders = (each for task in children_of(path.parent) for each in children_of(task))
        names = {folder.name for folder in folders if self.is_trial(folder)}
        if not names:
            return None
        listed = _listed_in(path.parent) if path.name == "results.json" else {}
        return [_trial(name, result, None) for name, result in listed.items() if name not in names]


def _listed_in(run: Path) -> dict[str, Json]:
    """A trial that crashed has its result only in the run's list."""
    results = dicts(fields_of(run / "results.json").get("results"))
    return {name: each for each in results if (name := as_name(each.get("trial_name")))}


def _trial_in(folder: Path) -> Trial:
    run = folder.parent.parent
    result = as_dict(json_of(folder / "results.json")) or _listed_in(run).get(folder.name, {})
    trial = _trial(folder.name, result, text_of(folder / "panes" / "post-test.txt"))
    trial.task_id = trial.task_id or folder.parent.name
    if result.get("failure_mode") == "unknown_agent_error":
        trial.exception = _logged_error(run, trial.task_id) or _failed_request(folder) or trial.exception
    trial.logs = _logs(folder, trial.task)
    trial.model = as_name(fields_of(run / "run_metadata.json").get("model_name"))
    return trial


def _logged_error(run: Path, task: str) -> str | None:
    """What the agent raised, which only the run's own log tells."""
    log = text_of(run / "run.log") or ""
    errors: list[str] = re.findall(rf"Error running agent for task {re.escape(task)}: (.+)", log)
    return errors[-1].strip() if errors else None


def _failed_request(folder: Path) -> str | None:
    """Where Terminus has retried a request in vain, the harness logs nothing, and an episode has no reply."""
    episodes = _episode_folders(folder / "agent-logs")
    if episodes and not any(episodes[max(episodes)].glob("response.*")):
        return "API Error: the last request to the model got no reply (unknown_agent_error)."
    return None


def _trial(name: str, result: Json, test_output: str | None) -> Trial:
    mode, is_resolved = as_text(result.get("failure_mode")), result.get("is_resolved")
    trial = Trial(
        name=name,
        task_id=as_name(result.get("task_id")),
        task=as_text(result.get("instruction")),
        grader_log=test_output and _TERMINAL_CODE.sub("", test_output).strip(),
        has_started=bool(result.get("agent_started_at")) and mode != "agent_installation_failed",
        reward=float(is_resolved) if isinstance(is_resolved, bool) else None,
    )
    if mode in _OF_THE_GRADER:
        trial.grader_error = f"{_OF_THE_GRADER[mode]} ({mode})"
    elif mode not in _NO_FAILURE:
        trial.exception = f"{_OF_THE_AGENT.get(mode, 'The trial ended on an error')} ({mode})."
    # The harness gives no verdict where the tests hang or print none, which the agent's work may cause.
    if trial.reward is None and result and trial.grader_log:
        is_stuck_in_set_up = mode == "test_timeout" and not has_begun_tests(trial.grader_log)
        trial.reward = None if is_stuck_in_set_up else 0
    trial.is_void = trial.reward is None or (mode == "agent_installation_failed" and not trial.reward)
    return trial


def _logs(folder: Path, task: str) -> Iterator[Log]:
    """Terminus keeps its prompts and replies. Another agent leaves a log of its own, or only its terminal."""
    logs = folder / "agent-logs"
    if messages := list(_episodes(logs)):
        yield Log(logs, json.dumps(messages).encode(), is_certain=True)
    files = [path for path in logs.rglob("*") if log_suffix(path.name) in JSON_SUFFIXES and path.is_file()]
    yield from map(Log, sorted(files, key=lambda path: -path.stat().st_size))
    terminals = [folder / "sessions" / "agent.log", folder / "panes" / "post-agent.txt"]
    screens = {path: _TERMINAL_CODE.sub("", text).strip() for path in terminals if (text := text_of(path))}
    for path, screen in screens.items():
        if records := [line for line in screen.split("\n") if line.startswith('{"') and line.endswith("}")]:
            yield Log(path, "\n".join(records).encode())
    for path, screen in reversed(screens.items()):
        shown = [{"role": "user", "content": task}, {"role": "tool", "name": "terminal", "content": screen}]
        yield Log(path, json.dumps(shown).encode())


def _episode_folders(logs: Path) -> dict[int, Path]:
    return {int(found[1]): each for each in children_of(logs) if (found := _EPISODE.fullmatch(each.name))}


def _episodes(logs: Path) -> Iterator[Json]:
    """As a chat. Each prompt after the first is what the terminal showed after the last commands."""
    call_id = None
    for number, episode in sorted(_episode_folders(logs).items()) or [(0, logs)]:
        if (prompt := text_of(episode / "prompt.txt")) is None:
            continue
        speaker = {"role": "tool", "tool_call_id": call_id} if call_id else {"role": "user"}
        yield speaker | {"content": prompt}
        replies = (text_of(episode / name) for name in ("response.txt", "response.json"))
        reply = next((each for each in replies if each is not None), None)
        words, keys = _words_and_keys(reply or "")
        call_id = f"episode-{number}" if keys else None
        if keys:
            call = {"id": call_id, "function": {"name": "bash", "arguments": {"command": keys}}}
            yield {"role": "assistant", "content": words, "tool_calls": [call]}
        elif reply is not None:
            yield {"role": "assistant", "content": words}


def _words_and_keys(reply: str) -> tuple[str, str]:
    """What a reply says, and what it types. Terminus asks for JSON or for XML."""
    words, typed = _KEYSTROKES.sub("", reply), _KEYSTROKES.findall(reply)
    with suppress(ValueError, RecursionError):
        fields = as_dict(json.loads(reply[reply.index("{") : reply.rindex("}") + 1]))
        if commands := dicts(fields.get("commands")):
            words = "\n".join(value for value in fields.values() if isinstance(value, str))
            typed = [as_text(command.get("keystrokes")) for command in commands]
    return words, "\n".join(keys.rstrip("\n") for keys in typed)
