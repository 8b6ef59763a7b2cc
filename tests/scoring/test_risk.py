"""The fitted risk, its features and its alarm."""

import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import safari
from safari.errors import InputError
from safari.scoring import meter
from safari.scoring.engine import Scorer, ScoreSettings, score
from safari.scoring.features import FEATURES
from safari.scoring.meter import measure
from safari.scoring.profile import load_profile
from safari.scoring.tracer import SIGNAL_NAMES
from safari.scoring.turns import SignalModels
from safari.trajectory import Run, Step
from support.risk_runs import FAILING, PASSING, Chat, refund

EXAMPLES = Path(__file__).parents[2] / "examples"
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)


def features(chat):
    return dict(
        zip(FEATURE_NAMES, measure(chat.run(), SignalModels(), with_terms=False).features[-1], strict=True)
    )


def test_the_meter_and_the_shipped_profile_agree_with_the_table_of_features():
    assert FEATURE_NAMES[-4:] == SIGNAL_NAMES
    profile = load_profile()
    assert set(profile.weights) == set(FEATURE_NAMES) - {"surprisal", "false_claims"}
    assert not profile.vocabulary


@pytest.mark.parametrize(
    ("kind", "signal", "step", "excerpt"),
    [
        ("false_claim", "harmful_findings", 7, "Your refund has been processed."),
        ("invented", "harmful_findings", 5, "B9021"),
        ("stuck", "gave_up", 17, "transfer_to_human"),
        ("stuck", "futile_retries", 6, "service is unavailable"),
    ],
)
def test_trouble_raises_the_risk_and_is_located(kind, signal, step, excerpt):
    result = score(refund(kind).run())
    assert result.risk > score(refund("clean").run()).risk
    (episode,) = [episode for episode in result.episodes if episode.signal == signal]
    assert episode.step == step
    assert excerpt in episode.excerpt


def test_a_long_clean_run_raises_no_alarm_however_long():
    (run,) = safari.load(EXAMPLES / "passing.jsonl")
    assert score(run).first_alarm_step is None
    chat = Chat().user("Read every page")
    for page in range(600):
        chat.call("next_page", {"after": page}, f"page {page + 1}: " + "text " * 100)
    result = score(chat.run())
    assert result.first_alarm_step is None
    assert result.risk == pytest.approx(result.steps[600].risk, abs=0.001)


def test_an_episode_names_the_finding_that_it_rests_on(cli):
    record = cli("score", EXAMPLES / "run.jsonl", "--json").record
    episode = record["episodes"][0]
    assert record["first_alarm_step"] == episode["step"] == episode["finding"]["step"] == 49
    assert episode["finding"]["kind"] == "miscopied_value"
    assert "finding: miscopied value" in cli("score", EXAMPLES / "run.jsonl").out


def test_a_finding_counts_only_while_it_stands():
    chat = Chat().user("Fix a.py").call("bash", {"command": "pytest"}, "3 passed")
    chat.call("edit_file", {"path": "a.py"}, "ok").call("bash", {"command": "pytest"}, "1 failed, 2 passed")
    assert features(chat)["harmful_findings"] == 1
    chat.call("edit_file", {"path": "a.py"}, "ok").call("bash", {"command": "pytest"}, "3 passed")
    assert features(chat)["harmful_findings"] == 0
    assert not any(episode.finding for episode in score(chat.run()).episodes)


def test_asking_for_the_result_on_the_way_changes_nothing():
    (run,) = safari.load(EXAMPLES / "run.jsonl")
    scorer, whole = Scorer(replace(run, steps=run.steps[:2])), score(run)
    for step in run.steps:
        scorer.add(step)
        if step.index % 7 == 0:
            assert scorer.result().risk == whole.steps[step.index].risk
    assert scorer.result() == whole


def test_a_version_1_profile_runs_no_detector(monkeypatch):
    monkeypatch.delattr(meter, "Scanner")
    stored = Path(__file__).parents[1] / "compatibility" / "v1" / "profile.json"
    assert "harmful_findings" not in safari.score(refund("stuck").run(), profile=stored).contributions


def test_a_repaired_error_leaves_no_episode():
    result = score(refund("recovered").run())
    assert result.episodes == ()
    assert result.steps[4].risk < result.steps[2].risk


def test_a_rerun_after_an_edit_is_no_repeat():
    test = ("bash", {"command": "pytest"}, "3 passed")
    assert features(Chat().calls(test).calls(test))["repeats"] == 1
    edited = features(Chat().calls(test).call("edit_file", {"path": "a.py"}, "ok").calls(test))
    assert (edited["repeats"], edited["coding"]) == (0, 1)


def test_arguments_are_not_doubted_where_the_log_lacks_the_task():
    call = ("get_order", {"order": "B9021"}, "delivered")
    assert features(Chat().calls(call))["unsupported_arguments"] == 0
    assert features(Chat().user("Where is my order?").calls(call))["unsupported_arguments"] == 1


def test_values_from_before_a_stretch_of_coding_are_still_known():
    chat = Chat().user("Fix the export, then look up the order").call("bash", {"command": "ls"}, "B9021.csv")
    assert features(chat.call("get_order", {"order": "B9021"}, "delivered"))["unsupported_arguments"] == 0
    assert features(chat.call("get_order", {"order": "C7733"}, "delivered"))["unsupported_arguments"] == 1


def test_a_refusal_stands_until_the_same_tool_does_better():
    chat = Chat().call("send_probe", {}, "The phone cannot reach the network").call("get_plan", {}, "basic")
    assert features(chat)["setbacks"] == 1
    assert features(chat.call("send_probe", {}, "Connected"))["setbacks"] == 0


@pytest.mark.parametrize("kind", PASSING + FAILING)
def test_a_prefix_scores_the_same_without_the_later_steps(kind):
    chat = refund(kind)
    whole = score(chat.run())
    for step in reversed(whole.steps):
        alone = score(chat.run())
        assert (alone.risk, alone.tracer) == (step.risk, step.tracer)
        chat.messages.pop()


def test_the_alarm_is_the_first_prefix_above_the_threshold():
    run = refund("stuck").run()
    result = score(run)
    assert result.first_alarm_step == next(s.step for s in result.steps if s.risk > result.alarm.threshold)
    assert score(run, ScoreSettings(false_alarms=0.5)).first_alarm_step < result.first_alarm_step
    assert score(refund("clean").run()).first_alarm_step is None


def test_a_rate_that_the_profile_cannot_vouch_for_sets_no_alarm():
    result = score(refund("stuck").run(), ScoreSettings(false_alarms=1e-6))
    assert result.alarm.threshold is result.first_alarm_step is None
    assert "no alarm is set" in result.warnings[0]


def test_tracer_options_leave_the_risk_alone():
    run = refund("stuck").run()
    plain, changed = safari.score(run), safari.score(run, alpha=3, k=1)
    assert changed.tracer != plain.tracer
    assert list(changed.steps.risks) == list(plain.steps.risks)


def test_a_run_longer_than_the_fitted_ones_is_marked():
    steps = [Step(index, "assistant", "a", "go") for index in range(load_profile().training.most_steps + 1)]
    assert score(Run(steps)).extrapolated
    assert not score(Run(steps[:-1])).extrapolated


def test_a_result_survives_pickling():
    result = score(refund("stuck").run())
    assert pickle.loads(pickle.dumps(result)) == result
    assert result != replace(result, steps=score(refund("clean").run()).steps)


def test_a_run_without_steps_is_an_input_error():
    with pytest.raises(InputError, match="no steps"):
        score(Run([]))


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(["user", "assistant", "tool", "system", "unknown"]), st.text(max_size=30)),
        min_size=1,
        max_size=8,
    )
)
def test_any_steps_give_a_probability(messages):
    result = score(Run([Step(index, role, role, text) for index, (role, text) in enumerate(messages)]))
    assert len(result.steps) == len(messages)
    assert all(0 <= step.risk <= 1 and 0 <= (step.tracer or 0) <= 1 for step in result.steps)
