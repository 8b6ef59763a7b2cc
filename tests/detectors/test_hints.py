"""A pattern is tried only on a text with one of its hints, so a wording without one would be missed."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from safari.detectors import grounding, identifiers, provider
from safari.detectors.coding import calls, runner_output, unfinished
from safari.text.hints import has_hint, hinted_matches

IN_ANY_CASE = {
    "looked": (grounding._LOOKED, grounding._LOOKED_HINTS),
    "faked": (grounding._FAKED, grounding._FAKED_HINTS),
    "stand-in": (grounding._STAND_IN, grounding._FAKED_HINTS),
    "told": (identifiers._TOLD, identifiers._TOLD_HINTS),
    "topic": (provider._TOPIC, provider._TOPIC_HINTS),
    "refusal": (calls._REFUSAL, calls._REFUSAL_HINTS),
    "plan": (unfinished._ONLY_A_PLAN, unfinished._PLAN_HINTS),
}
AS_SPELT = {
    "failure": (runner_output._FAILURE, runner_output._FAILURE_HINTS),
    "counted failure": (runner_output._COUNTED_FAILURE, runner_output._COUNTED_FAILURE_HINTS),
    "passed": (runner_output._PASSED, runner_output._PASSED_HINTS),
    "passed uncounted": (runner_output._PASSED_UNCOUNTED, runner_output._PASSED_UNCOUNTED_HINTS),
}
sampled = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("name", IN_ANY_CASE)
@sampled
@given(st.data())
def test_each_match_of_a_phrase_holds_a_hint(name, data):
    pattern, hints = IN_ANY_CASE[name]
    assert has_hint(data.draw(st.from_regex(pattern, fullmatch=True)), hints)


@pytest.mark.parametrize("name", AS_SPELT)
@sampled
@given(st.data())
def test_hints_lose_no_line_of_a_test_runner(name, data):
    pattern, hints = AS_SPELT[name]
    text = data.draw(st.from_regex(pattern, fullmatch=True))
    assert next(hinted_matches(pattern, hints, text)).span() == pattern.search(text).span()
