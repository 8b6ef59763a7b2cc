"""The paper's score, against values worked out by hand."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import safari
from safari.errors import UsageError
from safari.fitting.risk.tuning import GRID, grid_scores
from safari.reports.summary.scoring import summarise
from safari.scoring.engine import ScoreSettings, score
from safari.scoring.meter import measure
from safari.scoring.profile import load_profile
from safari.scoring.scale import RAW, Scale, points_of
from safari.scoring.surprisal import surprisal
from safari.scoring.tracer import Parameters, RunningTracer, turn_risk
from safari.scoring.turns import SignalModels
from safari.text.words import words
from support.risk_runs import Chat, refund

STORED = Path(__file__).parents[1] / "compatibility" / "v2" / "profile.json"
NONE = math.nan
shares = st.floats(0, 1)
risks = st.lists(st.floats(0, 10), min_size=1, max_size=40)
parameters = st.builds(Parameters, k=shares, w=shares)


def aggregate(turn_risks, parameters):
    """The paper's formula, written directly, to check `RunningTracer` against."""
    ordered = sorted(turn_risks, reverse=True)
    if not ordered:
        return None
    tail = ordered[: parameters.tail_size(len(ordered))]
    return (1 - parameters.w) * math.fsum(tail) / len(tail) + parameters.w * ordered[0]


def test_a_turn_takes_its_largest_weighted_signal():
    assert turn_risk([0.3, 0.2, 0.5, 0.1], Parameters()) == 0.5
    assert turn_risk([0.3, 0.2, 0.5, 0.1], Parameters(alpha=4, beta=0.5)) == 0.8
    assert turn_risk([NONE, 0.2, NONE, 0.1], Parameters(gamma=3)) == pytest.approx(0.3)
    assert turn_risk([2.5, NONE, NONE, NONE], Parameters()) == 2.5


def test_the_tail_is_the_floor_of_its_share_and_at_least_one_turn():
    turns = [0.1, 0.9, 0.5, 0.7, 0.3]
    assert aggregate(turns, Parameters()) == pytest.approx(0.9)
    assert aggregate(turns, Parameters(k=0.5, w=0.25)) == pytest.approx(0.75 * 0.8 + 0.25 * 0.9)
    assert aggregate(turns, Parameters(k=1, w=0)) == pytest.approx(0.5)
    assert Parameters(k=0.29).tail_size(100) == 29
    assert aggregate([], Parameters()) is None


@given(risks, parameters, st.data())
def test_the_score_is_monotone_and_1_lipschitz(turns, chosen, data):
    rises = data.draw(st.lists(st.floats(0, 3), min_size=len(turns), max_size=len(turns)))
    change = aggregate(np.add(turns, rises), chosen) - aggregate(turns, chosen)
    assert -1e-9 <= change <= max(rises) + 1e-9


@given(st.lists(st.tuples(st.floats(0, 10), st.lists(st.floats(0, 10), max_size=4)), max_size=40), parameters)
def test_the_running_score_equals_the_formula_on_every_prefix(history, chosen):
    running, settled = RunningTracer(chosen), []
    assert running.value([]) is None
    for risk, still_open in history:
        assert running.value(still_open) == pytest.approx(aggregate(settled + still_open, chosen), abs=1e-9)
        running.settle(risk)
        settled.append(risk)
        assert running.value([]) == pytest.approx(aggregate(settled, chosen), abs=1e-9)


@pytest.mark.parametrize(
    "wrong", [{"alpha": -1}, {"beta": math.inf}, {"gamma": NONE}, {"k": 1.5}, {"w": -0.1}]
)
def test_parameters_out_of_range_are_refused(wrong):
    with pytest.raises(UsageError, match=f"^{next(iter(wrong))} must be"):
        Parameters(**wrong)


def test_surprisal_counts_only_uncertain_content_tokens():
    tokens = [("The", -3), (" refund", -1), (" 42", -5), (".", -4), (" sure", -0.01), ("Ġfailed", -2)]
    assert surprisal(tokens) == 1.5
    assert surprisal([(" sure", -0.01)]) == 0
    assert surprisal([("the", -2), ("7", -2)]) is None
    assert surprisal([("", -1), ("", -3)]) == 2
    assert surprisal([("odd", -math.inf)]) == 100


def test_all_four_signals_of_a_small_run():
    logprobs = {"content": [{"token": "red", "logprob": -0.2}, {"token": " apples", "logprob": -0.4}]}
    chat = Chat().user("hello").agent("red apples", logprobs=logprobs).user("green apples")
    chat.agent("the red apples fell").call("weigh", {"fruit": "pear"}, "pear weighs little today")
    result = score(chat.run(), ScoreSettings(alpha=2, k=0.5, w=0.2, raw_tracer=True))
    opening, first, reply, second, call, output = result.steps

    assert opening[2:] == (None,) * 5
    assert (first.surprisal, first.repetition) == (0.3, 0)
    assert reply.user_gap == 0.5  # one word shared of two and two
    repetition = 2 / math.sqrt(2 * 3) * (2 / 4)  # the cosine drops "the", and the Jaccard keeps it
    assert second.repetition == pytest.approx(repetition, abs=1e-6)
    gap = 1 - 1 / math.sqrt(3 * 4)  # weigh, fruit and pear against four words
    assert call.agent_gap == pytest.approx(gap, abs=1e-6)
    assert output[3:] == (None,) * 4
    # Four turns, so the tail holds two.
    assert result.tracer == pytest.approx(0.8 * (2 * repetition + gap) / 2 + 0.2 * 2 * repetition, abs=1e-6)
    assert [(turn.step, turn.signal) for turn in result.critical_turns] == [
        (3, "repetition"),
        (4, "agent_gap"),
    ]
    assert all(result.signals.values())
    assert result.surprisal_source == "logprobs"


@pytest.mark.parametrize(("between", "expected"), [(4, 1), (5, 0)])
def test_the_same_call_within_five_calling_turns_is_full_repetition(between, expected):
    chat = Chat().user("go").call("get", {"id": "a"}, "x")
    for number in range(between):
        chat.call("get", {"id": number}, "x")
    assert score(chat.call("get", {"id": "a"}, None).run()).steps[-1].repetition == expected


@pytest.mark.parametrize(("between", "expected"), [(2, 1), (3, 0)])
def test_a_text_is_compared_with_the_last_three(between, expected):
    chat = Chat().agent("same words")
    for number in range(between):
        chat.agent(f"filler{number}")
    assert score(chat.agent("same words").run()).steps[-1].repetition == expected


def test_parallel_results_feed_one_gap():
    chat = Chat().calls(("look", {"at": "moon"}, "moon"), ("look", {"at": "sun"}, "sun"))
    assert score(chat.run()).steps[0].agent_gap == pytest.approx(1 - 2 / math.sqrt(3 * 2), abs=1e-6)


def test_what_the_log_cannot_supply_is_unavailable_and_not_zero():
    result = score(Chat().user("hello").agent("good day").run())
    assert result.signals == {"surprisal": False, "repetition": True, "agent_gap": False, "user_gap": False}
    assert result.steps[1].surprisal is result.steps[1].agent_gap is result.surprisal_source is None

    silent = score(Chat().user("anyone there?").run())
    assert silent.tracer is None
    assert not any(silent.signals.values())
    assert "no agent turn" in silent.warnings[0]


def test_a_turn_that_is_never_answered_still_counts():
    chat = Chat().call("get", {}, "get").call("get", {}, None)
    for number in range(60):
        chat.agent(f"filler{number}")
    assert score(chat.run(), ScoreSettings(k=1, w=0, raw_tracer=True)).tracer == pytest.approx(
        1 / 62, abs=1e-6
    )


@pytest.mark.parametrize("is_raw", [False, True])
def test_the_tuning_grid_computes_the_same_formula(is_raw):
    run = refund("stuck").run()
    scale = RAW if is_raw else Scale(load_profile().tracer_scale)
    scores = grid_scores(scale.of_run(measure(run, SignalModels(), with_terms=False).signals))
    for index in range(0, len(GRID), 97):
        settings = ScoreSettings(**vars(GRID[index]), raw_tracer=is_raw)
        assert score(run, settings).tracer == pytest.approx(scores[index], abs=1e-6)


def lookups(repeats):
    """Ten calls whose results share no word with them, the last few of which are the same call."""
    chat = Chat().user("Look these up")
    for number in range(10):
        chat.call("get", {"id": min(number, 9 - repeats)}, "nothing alike")
    return chat.run()


def test_runs_that_tie_at_the_raw_ceiling_are_told_apart_on_the_scale():
    raw = [safari.score(lookups(repeats), raw_tracer=True) for repeats in (0, 4, 8)]
    assert [(each.tracer, each.tracer_is_scaled) for each in raw] == [(1, False)] * 3
    scaled = [safari.score(lookups(repeats)) for repeats in (0, 4, 8)]
    assert scaled[0].tracer < scaled[1].tracer < scaled[2].tracer < 1
    assert [each.risk for each in scaled] == [each.risk for each in raw]


def test_a_level_is_scaled_to_the_share_of_passing_turns_below_it():
    def turn(gap):
        return np.array([[NONE, NONE, gap, NONE]])

    scale = Scale(points_of(turn(gap / 100) for gap in range(100)))
    assert scale.of_run(turn(0.3))[0, 2] == pytest.approx(0.3, abs=0.01)
    surprisal = scale.of_turn([2, NONE, 0.3, NONE], [2] * 4)[0]  # which no passing run had
    assert surprisal == pytest.approx(1 - np.exp(-2))


def test_a_profile_without_a_scale_gives_the_raw_formula():
    result = safari.score(lookups(0), profile=STORED, beta=1)
    assert (result.tracer, result.tracer_is_scaled) == (1, False)


def test_a_clients_placeholder_for_silence_is_no_repetition():
    chat = (
        Chat().call("get", {"id": 1}, "a", say="(no content)").call("get", {"id": 2}, "b", say="(no content)")
    )
    assert score(chat.run()).steps[2].repetition == 0
    assert safari.score(chat.run(), profile=STORED).steps[2].repetition == 1


def test_the_worst_turns_are_shown_only_with_logprobs():
    logprobs = {"content": [{"token": "apples", "logprob": -2.0}]}
    assert "TRACER's worst turns" not in summarise(score(lookups(4))).sections
    assert (
        "TRACER's worst turns" in summarise(score(Chat().agent("apples", logprobs=logprobs).run())).sections
    )


def test_words_of_any_script():
    assert words("Get_order(A-17)!") == ["get", "order", "a", "17"]
    assert words("Größe_A 退款") == ["größe", "a", "退", "款"]
