"""Windows, prices, budgets and usage."""

import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from safari.errors import ProviderError, UsageError
from safari.llm import catalog, sizing, tokens
from safari.llm.messages import BudgetSpent, ContextOverflow, Reply, Request, Tokens, ToolSpec, UserTurn
from safari.llm.usage import Usage
from support.scripted import call, scripted_client

QUESTION = Request("Be brief.", (UserTurn("Why?"),), max_output_tokens=100)
BILLED = Reply("Because.", tokens=Tokens(20, 80))
TABLE = {
    "plain": {
        "litellm_provider": "openai",
        "max_input_tokens": 50_000,
        "max_output_tokens": 1000,
        "input_cost_per_token": 1.0,
        "output_cost_per_token": 5.0,
        "cache_read_input_token_cost": 0.1,
        "cache_creation_input_token_cost": 2.0,
        "input_cost_per_token_above_1k_tokens": 3.0,
    },
    "other/tiered": {
        "tiered_pricing": [
            {"range": [0, 100], "input_cost_per_token": 1.0, "output_cost_per_token": 1.0},
            {"range": [100, 900], "input_cost_per_token": 2.0, "output_cost_per_token": 2.0},
        ]
    },
}


@pytest.fixture
def own_table(monkeypatch):
    monkeypatch.setattr(catalog, "_table", lambda: TABLE)
    catalog.look_up.cache_clear()
    yield
    catalog.look_up.cache_clear()


def test_litellm_still_ships_its_table_and_ranks():
    assert tokens.litellm_file(tokens.RANKS_FILE).is_file()
    assert tokens.count("hello world") == 2
    facts = [catalog.look_up(model) for model in catalog._table() if model != "sample_spec"]
    assert sum(bool(one.rates) for one in facts) > 1000
    assert catalog.look_up("anthropic/claude-haiku-4-5").window == 200_000


def test_text_that_breaks_tiktoken_is_counted():
    assert tokens.count("<|endoftext|> \ud800") > 3
    assert 0 < tokens.count(" " * 1_000_000) < 1_000_000


def test_prices_follow_the_cache_and_long_prompts(own_table):
    price = scripted_client([], model="openai/plain").price
    assert price(Tokens(100, 10, cache_read=50, cache_write=20)) == 30 + 5 + 40 + 50
    assert price(Tokens(2000, 10)) == 6000 + 50
    assert [catalog.look_up("other/tiered").price(Tokens(size)) for size in (50, 200)] == [50, 400]
    assert catalog.look_up("elsewhere/plain").price(Tokens(1)) is None


def test_an_unknown_model_has_a_cautious_window_and_no_price():
    client, usage = scripted_client([BILLED]), Usage()
    client.complete(QUESTION, usage)
    assert (client.window, usage.to_json()["cost"]) == (catalog.CAUTIOUS_WINDOW, None)
    with pytest.raises(UsageError, match="--max-tokens"):
        scripted_client([], max_cost=1)


def test_the_reply_is_capped_at_what_the_model_can_write(own_table):
    client = scripted_client([BILLED], model="openai/plain")
    client.complete(replace(QUESTION, max_output_tokens=4096), Usage())
    assert client.adapter.requests[0].max_output_tokens == 1000


def test_a_request_that_does_not_fit_is_never_sent():
    exact = scripted_client([]).size(QUESTION) + QUESTION.max_output_tokens
    assert scripted_client(["Yes."], context_window=exact).complete(QUESTION, Usage()).text == "Yes."
    client = scripted_client(["Yes."], context_window=exact - 1)
    with pytest.raises(ContextOverflow) as caught:
        client.complete(QUESTION, Usage())
    assert (pickle.loads(pickle.dumps(caught.value)).limit, client.adapter.requests) == (exact - 1, [])


def test_size_counts_tools_calls_and_reasoning():
    size, words = scripted_client([]).size, "word " * 500
    sealed = Reply(tokens=Tokens(1, 500), native=[{"type": "reasoning", "encrypted_content": "x"}])
    replies = [call("search", pattern=words), Reply(native={"reasoning_content": words}), sealed]
    larger = [replace(QUESTION, messages=(*QUESTION.messages, reply)) for reply in replies]
    larger.append(replace(QUESTION, tools=(ToolSpec("search", words, {}),)))
    assert all(size(request) >= size(QUESTION) + 500 for request in larger)


def test_counts_allow_for_tokenizers_with_smaller_pieces():
    count = scripted_client([]).count
    assert count("1234567890" * 50) >= 490
    assert count("-" * 4000) >= 1000


def test_only_the_new_turn_is_counted():
    client = scripted_client([])
    turns = tuple(UserTurn(f"turn {number} of a long talk") for number in range(50))
    client.size(Request("s", turns[:-1]))
    before = sizing._remembered_count.cache_info().misses
    client.size(Request("s", turns))
    assert sizing._remembered_count.cache_info().misses == before + 1


@pytest.mark.parametrize(("cap", "flag"), [({"max_tokens": 1000}, "tokens"), ({"max_cost": 4300}, "cost")])
def test_threads_use_the_budget_up_and_never_pass_it(own_table, cap, flag):
    client = scripted_client(lambda request: time.sleep(0.01) or BILLED, model="openai/plain", **cap)
    usage = Usage()

    def ask(_):
        try:
            return client.complete(QUESTION, usage).text
        except BudgetSpent as spent:
            return str(spent)

    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(ask, range(32)))
    assert (usage.calls, usage.nominal_tokens, usage.cost) == (9, 900, 9 * 420)
    assert sum(f"--max-{flag}" in outcome for outcome in outcomes) == 32 - 9


def test_calls_within_the_budget_run_side_by_side():
    together = threading.Barrier(4, timeout=20)
    client = scripted_client(lambda request: str(together.wait()), max_tokens=10_000)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: client.complete(QUESTION, Usage()).text, range(4)))) == 4


def test_a_failed_call_gives_its_reservation_back():
    client = scripted_client([ProviderError("down"), BILLED], max_tokens=150)
    with pytest.raises(ProviderError):
        client.complete(QUESTION, Usage())
    assert client.complete(QUESTION, Usage()) == BILLED
    with pytest.raises(BudgetSpent):
        pickle.loads(pickle.dumps(client)).complete(QUESTION, Usage())


def test_cached_replies_are_free_but_nominally_the_same(own_table, tmp_path):
    first, again = Usage(), Usage()
    scripted_client([BILLED], model="openai/plain", cache_dir=tmp_path).complete(QUESTION, first)
    scripted_client([], model="openai/plain", cache_dir=tmp_path, max_cost=0).complete(QUESTION, again)
    assert (again.nominal_tokens, again.nominal_cost) == (first.nominal_tokens, first.cost) == (100, 420)
    assert again.to_json() == Usage().to_json() | {"cached_calls": 1}
    again.add(pickle.loads(pickle.dumps(first)))
    assert again.to_json() == first.to_json() | {"cached_calls": 1}


def test_connecting_and_sizing_load_no_sdk():
    program = """
import sys
from safari.llm import tokens
tokens.estimate("text")
assert "tiktoken" not in sys.modules
from safari.llm.client import connect
from safari.llm.settings import ModelSettings
for model in ("anthropic/a", "openai/b", "gemini/c"):
    connect(ModelSettings(model)).count("text")
print(sorted({"anthropic", "openai", "litellm"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
