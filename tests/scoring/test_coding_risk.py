"""The risk of an agent that works alone, and of a session's requests."""

from dataclasses import replace
from pathlib import Path

import pytest

import safari
from safari.detectors.registry import OWN_KINDS
from safari.detectors.scan import Scanner, findings_of
from safari.fitting.risk.examples import examples_of
from safari.fitting.risk.training import fit_profile
from safari.fitting.risk.tuning import Tuner
from safari.scoring.engine import Scorer, score
from safari.scoring.features import FEATURES, STANDING_KINDS, UNFINISHED_KINDS
from safari.scoring.meter import measure
from safari.scoring.tracer import Parameters
from safari.scoring.turns import SignalModels
from safari.trajectory import LabelledRun, Labels
from support.coding_risk import TASK, finished, given_up, plan, session, written
from support.risk_runs import Chat, refund

STORED = Path(__file__).parents[1] / "compatibility" / "v2" / "profile.json"


def signs(run):
    row = measure(run, SignalModels(), with_terms=False).features[-1]
    return {
        feature.name for feature, value in zip(FEATURES, row, strict=True) if feature.since == 3 and value
    }


def run_report(result):
    return written().call("Bash", {"command": "python report.py"}, result)


@pytest.mark.parametrize(
    ("chat", "expected"),
    [
        (finished(), set()),
        (written().agent("The report is ready."), {"untested_change"}),
        (run_report("NameError: name 'x' is not defined").agent("It is ready."), {"failed_last_run"}),
        (run_report("12").agent("I was unable to read two rows."), {"admitted_obstacle"}),
        (run_report("12").agent(""), {"unfinished"}),
        (Chat().user(TASK).call("Bash", {"command": "ls"}, "a.csv").agent("Which one?"), {"unfinished"}),
        (plan(written(), "completed", "pending"), {"open_plan"}),
        (plan(plan(written(), "pending"), "completed"), set()),
        (run_report("NameError: name 'x' is not defined"), set()),  # it is still at work
        (Chat().user("Refund me.").agent("I cannot do that."), set()),
    ],
)
def test_how_the_work_stands_when_the_agent_stops(chat, expected):
    assert signs(chat.run()) == expected


def test_a_run_that_a_limit_stopped_is_unfinished():
    assert "unfinished" in signs(replace(run_report("12").run(), stop_reason="max_steps"))


def test_giving_up_sounds_the_alarm_with_a_finding_that_investigate_shows():
    run = given_up().run()
    result = score(run)
    assert result.first_alarm_step == len(run.steps) - 1
    assert result.episodes[0].finding in findings_of(run)
    assert score(finished().run()).first_alarm_step is None


def test_an_ignored_kind_does_not_count():
    run = replace(given_up().run(), ignored_kinds=frozenset({"unfinished_plan"}))
    assert "unfinished" not in signs(run)


def test_a_message_that_more_work_follows_is_no_ending():
    run = plan(finished(given_up()), "completed", "completed").run()
    scorer = Scorer(run)
    for step in run.steps:
        scorer.add(step)
        scorer.result()
    assert scorer.result() == score(run)
    assert score(run).first_alarm_step is None


def test_a_watch_counts_the_ending_only_once_the_log_is_over(cli, tmp_path):
    path = given_up().write(tmp_path / "run.jsonl")
    done = cli("score", path, "--follow", "--idle", 0, "--fail-above", 0.8)
    steps = len(given_up().messages)
    assert done.code == 1
    assert done.out.startswith(f"step {steps - 1:<5} risk 0.") and done.out.count("ALARM") == 1
    assert float(done.out.split()[3]) < 0.8


def test_each_request_of_a_session_is_scored_as_if_it_were_chosen(tmp_path):
    path = session().write(tmp_path / "session.jsonl")
    whole = safari.score(path)
    alone = [safari.score(path, request=number) for number in (1, 2, 3)]
    assert [(each.risk, each.first_alarm_step) for each in whole.requests] == [
        (each.risk, each.first_alarm_step) for each in alone
    ]
    assert alone[1].risk > max(alone[0].risk, alone[2].risk)
    assert (whole.risk, whole.tracer, whole.episodes) == (alone[1].risk, alone[1].tracer, alone[1].episodes)
    assert whole.contributions == alone[1].contributions


def test_many_good_requests_are_no_riskier_than_one():
    chat = finished()
    for number in range(40):
        finished(chat.user(f"Now write the totals of shop {number} to report.py."))
    result = score(chat.run())
    assert len(result.requests) == 41
    assert result.risk == pytest.approx(score(finished().run()).risk, abs=0.02)
    assert not result.extrapolated


def test_a_session_is_shown_by_its_requests_with_secrets_masked(cli, tmp_path):
    key = "sk-ant-api03-" + "Zq7x" * 12
    chat = finished(session().user(f"Now write the totals again, with the key {key}."))
    path = chat.write(tmp_path / "session.jsonl")
    assert "request 2 of 4, which is the riskiest" in cli("score", path).out
    assert "Zq7x" not in cli("score", path, "--json").out


def test_a_stored_profile_scores_a_session_whole():
    result = safari.score(session().run(), profile=STORED)
    assert result.requests == ()
    assert result.risk == result.steps[-1].risk


def test_a_later_kind_of_finding_does_not_move_a_stored_profile(monkeypatch):
    run = refund("invented").run()
    assert safari.score(run, profile=STORED).contributions["harmful_findings"] > 0
    standing = Scanner.standing

    def renamed(scanner):
        return [replace(each, kind=replace(each.kind, name="new")) for each in standing(scanner)]

    monkeypatch.setattr(Scanner, "standing", renamed)
    assert safari.score(run, profile=STORED).contributions["harmful_findings"] <= 0
    assert OWN_KINDS.keys() >= STANDING_KINDS | UNFINISHED_KINDS


def test_a_fit_takes_a_sessions_riskiest_request_and_no_run_that_was_not_graded():
    runs = [
        LabelledRun(session().run(), Labels(passed=False)),
        LabelledRun(finished().run(), Labels(graded=False)),
    ]
    (example,), warnings = examples_of(runs, SignalModels())
    stuck = score(session().run()).requests[1]
    assert len(example.measured.features) == stuck.end - stuck.start + 1
    assert warnings == ["left out 1 of 2 runs, which were not graded"]


def examples(*groups):
    """From (chat, passed, how many), each as a task of its own."""
    runs = [(chat.run(), passed) for chat, passed, count in groups for _ in range(count)]
    labelled = [
        LabelledRun(run, Labels(passed=passed, task_key=str(task))) for task, (run, passed) in enumerate(runs)
    ]
    return examples_of(labelled, SignalModels())[0]


def test_runs_that_failed_before_any_code_do_not_raise_a_fitted_alarms_level():
    refusal = Chat().user(TASK).agent("Which totals?")
    fitted_on = examples((finished(), True, 20), (given_up(), False, 10), (refusal, False, 6))
    profile, _ = fit_profile(fitted_on, SignalModels(), Parameters(), vocabulary=False)
    assert profile.threshold(0.1) < 0.5


def test_tuning_never_weighs_only_a_signal_that_the_runs_lack():
    polling = written()
    for _ in range(3):
        polling.call("Bash", {"command": "cat status"}, "busy")
    best = Tuner(examples((polling, True, 10), (written(), False, 10))).best()
    assert best.alpha or best.beta
