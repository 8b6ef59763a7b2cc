"""A job's folder is one run for each trial."""

import json
import os
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from safari.batch.sources import with_logged_labels
from safari.datasets.labels import read_labels
from safari.errors import InputError
from safari.readers import ReadOptions, load, read_paths
from safari.trajectory import LabelledRun
from support.jobs import (
    NO_RUNNER,
    TASK,
    atif,
    call,
    harbor_trial,
    say,
    swe_trajectory,
    terminal_bench_trial,
    write,
)

PASSED, FAILED, UNKNOWN, NOT_GRADED = (True, True), (False, True), (None, True), (None, False)


def outcomes(path, is_gated=False):
    runs = list(read_paths([path], is_gated=is_gated))
    found = {each.labels.task_key: (each.labels.passed, each.labels.graded) for each in runs}
    assert len(found) == len(runs)
    return found


def only(path):
    (labelled,) = read_paths([path])
    return labelled


def test_a_clean_harbor_job_is_its_trials_and_nothing_else(tmp_path):
    for task, reward in (("a", 1), ("b", 0), ("c", 0.5)):
        folder = harbor_trial(tmp_path, task, reward)
        write(folder / "agent/copy.jsonl", {"role": "user", "content": "The same run again."})
        write(folder / "trial.log", "Started.")
    write(tmp_path / "result.json", {"n_total_trials": 3})
    write(tmp_path / "job.log", "Started.")
    assert outcomes(tmp_path, is_gated=True) == {"a": PASSED, "b": FAILED, "c": UNKNOWN}


def test_folders_that_only_share_harbors_names_are_searched(tmp_path):
    for name in ("agent/a.json", "agent/b.json", "verifier/c.json"):
        write(tmp_path / name, atif())
    assert len(load(tmp_path)) == 3


def test_a_job_that_lacks_some_of_its_trials_passes_no_gate(tmp_path):
    harbor_trial(tmp_path, "a", 1)
    write(tmp_path / "result.json", {"n_total_trials": 3})
    with pytest.raises(InputError, match="has 3 trials, and only 1 have a folder"):
        outcomes(tmp_path, is_gated=True)


@pytest.mark.parametrize("part", ["", "agent", "agent/trajectory.json", "result.json"])
def test_any_name_of_a_trial_gives_the_trial(tmp_path, part):
    folder = harbor_trial(tmp_path, "a", 0, raised=("AgentTimeoutError", "timed out after 9 seconds"))
    found = only(folder / part)
    assert (found.run.id, found.run.task, found.labels.passed) == ("a__x1", TASK, False)
    assert (
        found.run.steps[-1].text
        == found.labels.outcome_reason
        == "AgentTimeoutError: timed out after 9 seconds"
    )


def test_a_trial_is_chosen_by_its_name_or_its_task_and_keeps_its_labels_when_loaded(tmp_path):
    harbor_trial(tmp_path, "a", 1)
    harbor_trial(tmp_path, "b", 0)
    assert [each.run.id for each in read_paths([tmp_path], ReadOptions(run_id="b"))] == ["b__x1"]
    (run,) = load(tmp_path, run_id="a__x1")
    assert with_logged_labels(LabelledRun(run)).labels.passed is True


COMMAND = "Command failed (exit 1): agent -p 'Add a rate limit.'\nstdout: {}\nstderr: None"


@pytest.mark.parametrize(
    ("reward", "given", "outcome", "reason"),
    [
        (0, {"output": NO_RUNNER}, NOT_GRADED, "the grader ran no test: /tests/test.sh: line 9: pytest"),
        (0, {"raised": ("ApiOverloadedError", "529")}, NOT_GRADED, "the provider's errors ended the run"),
        (1, {"raised": ("ApiOverloadedError", "529")}, PASSED, "ApiOverloadedError"),
        (0, {"log": atif(say("API Error: 529 Overloaded"))}, NOT_GRADED, "the provider's errors"),
        (0, {"raised": ("NonZeroAgentExitCodeError", COMMAND.format("bad flag"))}, FAILED, "NonZero"),
        (0, {"raised": ("NonZeroAgentExitCodeError", COMMAND.format("status 503"))}, NOT_GRADED, "the prov"),
        (0, {"raised": ("ContextWindowExceededError", "API Error")}, FAILED, "ContextWindow"),
        (None, {"raised": ("VerifierTimeoutError", "late")}, NOT_GRADED, "the grader failed: VerifierTime"),
        (1, {"reward_valid": False}, NOT_GRADED, "the trial has no valid reward"),
        (None, {"config": {"verifier": {"disable": True}}}, UNKNOWN, ""),
        (
            None,
            {"log": False, "raised": ("RuntimeError", "No image.")},
            NOT_GRADED,
            "the trial never started",
        ),
        (0, {"log": False}, FAILED, ""),
        (0, {"log": atif() | {"steps": []}}, FAILED, ""),
        (float("nan"), {}, NOT_GRADED, "the grader failed: its reward is no number"),
    ],
)
def test_a_harbor_trials_outcome(tmp_path, reward, given, outcome, reason):
    labels = only(harbor_trial(tmp_path, "a", reward, **given)).labels
    assert (labels.passed, labels.graded) == outcome
    assert (labels.outcome_reason or "").startswith(reason)
    assert labels.graded or labels.reward is None


def test_the_verifiers_own_reward_counts_where_the_result_has_none(tmp_path):
    folder = harbor_trial(tmp_path, "a", None, raised=("VerifierTimeoutError", "late"))
    write(folder / "verifier/reward.txt", "1\n")
    assert only(folder).labels.passed is True
    assert "Verifier" not in only(folder).run.steps[-1].text
    write(folder / "verifier/reward.json", {"accuracy": 0})
    assert only(folder).labels.passed is False


def test_an_outage_that_only_the_agents_own_stream_shows(tmp_path):
    folder = harbor_trial(tmp_path, "a", 0)
    failed = {"type": "turn.failed", "error": {"message": "unexpected status 502 Bad Gateway"}}
    write(folder / "agent/codex.txt", f"{json.dumps(failed)}\n")
    assert outcomes(folder) == {"a": NOT_GRADED}
    write(folder / "agent/codex.txt", f"{json.dumps(failed)}\n{json.dumps({'type': 'turn.completed'})}\n")
    assert outcomes(folder) == {"a": FAILED}


def test_an_outage_that_only_terminal_benchs_own_log_shows(tmp_path):
    for task in "ab":
        write(
            terminal_bench_trial(tmp_path, task, False, "unknown_agent_error") / "panes/post-agent.txt", "$"
        )
    errors = {"a": "litellm.AuthenticationError: no key", "b": "'keystrokes'"}
    write(
        tmp_path / "run.log", "".join(f"Error running agent for task {k}: {v}\n" for k, v in errors.items())
    )
    unanswered = terminal_bench_trial(tmp_path, "c", False, "unknown_agent_error")
    write(unanswered / "agent-logs/episode-0/prompt.txt", "Go.")
    assert outcomes(tmp_path) == {"a": NOT_GRADED, "b": FAILED, "c": NOT_GRADED}


def test_with_no_trajectory_the_agents_own_log_is_read_and_with_neither_the_trial_is_named(tmp_path):
    folder = harbor_trial(tmp_path, "a", 0, log=False)
    assert only(folder).run.is_lost
    with pytest.raises(InputError, match="a__x1: the trial left no log"):
        outcomes(tmp_path, is_gated=True)
    line = {"type": "assistant", "session_id": "s", "message": {"role": "assistant", "content": "Done."}}
    write(folder / "agent/claude-code.txt", line)
    assert (only(folder).run.format, only(folder).run.losses) == ("claude-code", [])


@pytest.mark.parametrize("damaged", ["result.json", "agent/trajectory.json"])
def test_a_damaged_file_of_a_trial_is_an_error_that_names_it(tmp_path, damaged):
    write(harbor_trial(tmp_path, "a", 1) / damaged, '{"schema_version": "ATIF-v1.2", "st')
    with pytest.raises(InputError, match=damaged):
        outcomes(tmp_path)


def test_the_stages_of_a_harbor_task_are_joined_in_their_order(tmp_path):
    stages = [{"step_name": "write"}, {"step_name": "check"}]
    folder = harbor_trial(tmp_path, "a", 1, log=False, step_results=stages)
    for name in ("check", "write"):
        write(folder / f"steps/{name}/agent/trajectory.json", atif(say("Done."), task=name))
    assert [step.text for step in only(folder).run.steps] == ["write", "Done.", "check", "Done."]


def test_a_call_that_harbor_moved_to_the_end_goes_back_to_its_time(tmp_path):
    log = atif(say(""), call("Bash", "", command="ls") | {"observation": None})
    for step, second in zip(log["steps"], (1, 9, 2), strict=True):
        step["timestamp"] = f"2026-01-01T00:00:0{second}Z"
    steps = only(write(tmp_path / "log.json", log)).run.steps
    assert [step.text[:4] for step in steps] == ["Writ", "Bash", ""]


def test_labels_may_name_a_trial_by_its_trajectory_and_grade_it_anew(tmp_path):
    trial = only(harbor_trial(tmp_path / "job", "a", 0, output=NO_RUNNER))
    table = read_labels(write(tmp_path / "labels.csv", "id,passed\na__x1/agent/trajectory.json,false\n"))
    labels = table.apply(trial).labels
    assert (labels.passed, labels.graded, labels.outcome_reason) == (False, True, None)


def test_a_terminal_bench_run(tmp_path):
    cases = {
        "a": (True,),
        "b": (False, "agent_timeout"),
        "c": (None, "parse_error", NO_RUNNER),
        "d": (None, "test_timeout", "collected 2 items\n"),
        "e": (None, "test_timeout", "Unpacking gcc ...\n"),
        "f": (False, "agent_installation_failed"),
    }
    for task, case in cases.items():
        write(terminal_bench_trial(tmp_path, task, *case) / "panes/post-agent.txt", "$ ls\nsales.csv\n")
    crashed = {"trial_name": "g.1-of-1.x", "task_id": "g", "failure_mode": "unknown_agent_error"}
    write(tmp_path / "run_metadata.json", {"model_name": "m"})
    write(tmp_path / "run.log", "Started.")
    assert len(outcomes(tmp_path, is_gated=True)) == len(cases)
    write(tmp_path / "results.json", {"results": [crashed]})
    assert outcomes(tmp_path) == {"a": PASSED, "b": FAILED, "d": FAILED} | dict.fromkeys("cefg", NOT_GRADED)


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"analysis": "Look first.", "commands": [{"keystrokes": "ls\n"}]}),
        'Look first.<keystrokes duration="1">ls\n</keystrokes>',
    ],
)
def test_the_episodes_of_terminus_are_calls_and_their_results(tmp_path, reply):
    folder = terminal_bench_trial(tmp_path, "a", True)
    for number, (prompt, response) in {2: ("Go.", reply), 10: ("sales.csv", "Done.")}.items():
        write(folder / f"agent-logs/episode-{number}/prompt.txt", prompt)
        write(folder / f"agent-logs/episode-{number}/response.txt", response)
    run = only(tmp_path).run
    assert [step.role for step in run.steps] == ["user", "assistant", "tool", "assistant"]
    (made,) = run.steps[1].tool_calls
    assert (run.task, made.arguments, made.result_step) == (TASK, {"command": "ls"}, 2)


def test_an_installed_agents_stream_is_taken_from_the_terminal(tmp_path):
    line = {"type": "assistant", "session_id": "s", "message": {"role": "assistant", "content": "Done."}}
    screen = f"$ claude -p\r\n\x1b[?2004l\r{json.dumps(line)}\r\n$ "
    write(terminal_bench_trial(tmp_path, "a", True) / "sessions/agent.log", screen)
    run = only(tmp_path).run
    assert (run.format, run.task, run.steps[0].text) == ("claude-code", TASK, "Done.")


def report(folder, resolved, patch=None, **fields):
    write(folder / "report.json", {folder.name: {"resolved": resolved, **fields}})
    write(folder / "test_output.txt", "1 passed" if resolved else "1 failed")
    if patch:
        write(folder / "patch.diff", patch)


@pytest.mark.parametrize("logs", ["logs", "logs/run_evaluation/night/model"])
@pytest.mark.parametrize("place", ["{0}/{0}.traj.json", "trajs/{0}.traj", "out/{0}/{0}.traj.json"])
def test_swe_bench_trajectories_beside_their_reports(tmp_path, logs, place):
    a, b, c, d, e, f, g = (f"acme__parser-{number}" for number in range(7))
    for instance in (a, b, c, d, e):
        swe_trajectory(tmp_path / place.format(instance))
    report(tmp_path / logs / a, True)
    report(tmp_path / logs / b, False)
    write(tmp_path / logs / c / "run_instance.log", ">>>>> Patch Apply Failed:\nhunk 1")
    write(tmp_path / logs / d / "run_instance.log", "The image could not be built.")
    write(tmp_path / "preds.json", {})
    summary = {"total_instances": 9, "submitted_ids": [a, b, c, d, e], "resolved_ids": [a]}
    summary |= {"error_ids": [c, d], "empty_patch_ids": [e]}
    write(tmp_path / "model.night.json", summary)
    expected = {a: PASSED, b: FAILED, c: FAILED, d: NOT_GRADED, e: FAILED}
    assert outcomes(tmp_path, is_gated=True) == expected
    assert only(tmp_path / place.format(b)).labels.grader_log == "1 failed"
    report(tmp_path / logs / f, True)
    write(tmp_path / "model.night.json", summary | {"unresolved_ids": [g]})
    assert outcomes(tmp_path) == expected | {f: PASSED, g: FAILED}


def test_an_evaluation_counts_only_for_the_trajectories_that_it_is_of(tmp_path):
    instance, runs = "acme__parser-1", tmp_path / "logs/run_evaluation"
    for night in ("old", "new"):
        swe_trajectory(tmp_path / night / f"{instance}.traj.json")
    report(runs / "first/model" / instance, True, patch="old patch")
    assert outcomes(tmp_path / "new") == {instance: UNKNOWN}
    assert "not clear which evaluation" in only(tmp_path / "new").run.warnings[0]
    report(runs / "second/model" / instance, False, patch="new patch")
    for night, outcome in (("old", PASSED), ("new", FAILED)):
        write(tmp_path / night / "preds.json", {instance: {"model_patch": f"{night} patch\n"}})
        assert outcomes(tmp_path / night, is_gated=True) == {instance: outcome}


def test_a_public_harbor_job_has_the_counts_that_its_source_gives(tmp_path):
    packed = Path(os.environ.get("SAFARI_DATA", ""), "jobs/harbor.tar.xz")
    if not packed.is_file():
        pytest.skip("needs jobs/harbor.tar.xz in SAFARI_DATA")
    with tarfile.open(packed) as archive:
        archive.extractall(tmp_path, filter="data")
    assert Counter(outcomes(tmp_path, is_gated=True).values()) == {PASSED: 4, FAILED: 34, NOT_GRADED: 19}
