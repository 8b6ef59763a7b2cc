"""What calls cost, and that `--max-cost` holds whatever the reply."""

import base64

import pytest

from safari.llm.catalog import _table
from safari.llm.usage import Usage
from safari.readers.formats.recording_lines import ReplyLine
from safari.replaying.budget import Budget, OverBudget
from safari.replaying.costs import add_call

GPT, CLAUDE = "gpt-6.1-sol", "claude-sonnet-5-5"
ASKED = {"model": GPT, "messages": [{"role": "user", "content": "Hello"}]}


def reply(usage, **more):
    return ReplyLine(0, 0, 200, {"choices": [], "usage": usage, **more})


def test_the_longest_replies_never_spend_more_than_the_limit():
    budget, calls = Budget(3.0), 0
    with pytest.raises(OverBudget, match="of --max-cost is left"):
        while True:
            hold = budget.hold("chat", ASKED)
            longest = hold.body.get("max_completion_tokens", _table()[GPT]["max_output_tokens"])
            budget.settle(hold, reply({"prompt_tokens": 9, "completion_tokens": longest}))
            calls += 1
    assert calls >= 3 and 2.5 < budget.usage.cost <= 3.0


def test_a_request_is_left_as_it_is_where_its_longest_reply_fits():
    short = ASKED | {"max_tokens": 100}
    assert Budget(100).hold("chat", ASKED).body is ASKED and Budget(0.01).hold("chat", short).body is short


def test_calls_under_way_and_calls_that_were_cut_off_count():
    budget = Budget(0.5)
    hold = budget.hold("chat", ASKED)
    for _ in range(2):
        with pytest.raises(OverBudget):
            budget.hold("chat", ASKED)
        budget.settle(hold, None)


def test_a_picture_is_sized_by_its_area_and_held_history_by_the_longest_seen():
    url = "data:image/png;base64," + base64.b64encode(bytes(1_500_000)).decode()
    body = {"model": GPT, "max_output_tokens": 10, "input": [{"type": "input_image", "image_url": url}]}
    assert Budget(1).hold("responses", body).dollars < 0.1
    budget = Budget(0.1)
    budget.expect_history(200_000)
    with pytest.raises(OverBudget):
        budget.hold("responses", body | {"previous_response_id": "resp_1"})


@pytest.mark.parametrize(
    ("model", "answer", "rate"),
    [
        (GPT, reply({"prompt_tokens": 1000}, service_tier="priority"), "input_cost_per_token_priority"),
        (GPT, reply({"prompt_tokens": 1000}, service_tier="default"), "input_cost_per_token"),
        (
            GPT,
            reply({"prompt_tokens": 1000, "prompt_tokens_details": {"cache_write_tokens": 1000}}),
            "cache_creation_input_token_cost",
        ),
        (
            CLAUDE,
            reply(
                {"input_tokens": 0, "cache_creation_input_tokens": 1000}
                | {"cache_creation": {"ephemeral_1h_input_tokens": 1000}}
            ),
            "cache_creation_input_token_cost_above_1hr",
        ),
    ],
)
def test_a_call_is_priced_on_its_terms(model, answer, rate):
    add_call(usage := Usage(), {"model": model}, answer)
    assert usage.cost == pytest.approx(1000 * _table()[model][rate])
