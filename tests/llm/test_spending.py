"""Not paying for calls that cannot succeed, or twice for one."""

import pickle
import subprocess
import sys

import pytest

from safari.errors import ProviderError
from safari.llm.budget import LocalLedger
from safari.llm.messages import BudgetSpent, Reply, Request, Tokens, UserTurn
from safari.llm.usage import Usage
from support.investigations import write_log
from support.provider import CUT_JSON, Provider, status

QUESTION = Request("Be brief.", (UserTurn("Why?"),), max_output_tokens=100)


@pytest.mark.parametrize(
    ("fault", "calls"),
    [(status(401), 1), (status(404), 1), (status(403), 3), (CUT_JSON, 9), (status(400), 6)],
)
def test_a_batch_stops_calling_unless_the_fault_may_be_one_run_s(cli, tmp_path, fault, calls):
    logs = [write_log(tmp_path / f"{number}.jsonl") for number in range(6)]
    with Provider(lambda request: fault) as provider:
        done = cli("investigate", *logs, "--model", "openai/test", "--base-url", provider.url, "--jobs", 1)
    assert (done.code, len(provider.bodies)) == (4, calls)


def test_a_stopped_client_still_gives_cached_replies_and_its_copies_stop_together(serve):
    provider, client = serve("chat", ["Because.", status(401)])
    client.complete(QUESTION, Usage())
    for words in ("HTTP 401", "not asked"):
        copy = pickle.loads(pickle.dumps(client))
        with pytest.raises(ProviderError, match=words):
            copy.complete(Request("Other.", QUESTION.messages), Usage())
    assert (copy.complete(QUESTION, Usage()).text, len(provider.bodies)) == ("Because.", 2)


@pytest.mark.parametrize(("fault", "attempts"), [(CUT_JSON, 2), (status(504), 2), (status(429), 6)])
def test_an_attempt_that_may_be_billed_counts_against_the_cap(serve, fault, attempts):
    provider, client = serve("chat", lambda request: fault, max_tokens=300)
    with pytest.raises(ProviderError, match="--max-tokens" if attempts == 2 else "429"):
        client.complete(QUESTION, Usage())
    assert len(provider.bodies) == attempts


def test_a_given_price_lets_a_cost_cap_work(cli, log):
    with Provider(lambda request: "Hm.") as provider:
        command = ["investigate", log, "--model", "openai/test", "--base-url", provider.url, "--max-cost", 1]
        assert "--price IN,OUT" in cli(*command).err
        for wrong in ("2", "a,b", "-1,2", "nan,1", "1,2,3"):
            assert "such as 1.25,10" in cli(*command, f"--price={wrong}").err
        usage = cli(*command, "--price", "$2, 10", "--json").record["usage"]
    assert usage["cost"] == pytest.approx((2 * usage["input_tokens"] + 10 * usage["output_tokens"]) / 1e6)
    assert usage["cost"] > 0


def test_two_processes_on_one_cache_pay_once(tmp_path):
    program = """
import sys, time
from safari.llm.client import Client
from safari.llm.messages import Reply, Request, UserTurn
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage

class Slow:
    def complete(self, request):
        time.sleep(0.5)
        return Reply("Because.")

client, usage = Client(ModelSettings("openai/test", cache_dir=sys.argv[1]), Slow()), Usage()
print(client.count("ready"), flush=True)
input()
client.complete(Request("", (UserTurn("Why?"),)), usage)
print(usage.calls)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    both = [subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) for _ in range(2)]
    assert all(one.stdout.readline() for one in both)
    for one in both:
        print(file=one.stdin, flush=True)
    assert sorted(one.communicate()[0].strip() for one in both) == ["0", "1"]


def test_another_model_shares_the_server_and_the_budget(serve):
    provider, client = serve("chat", [Reply("a", tokens=Tokens(900, 50))], max_tokens=1000, price=(1, 2))
    client.with_model("openai/small").complete(QUESTION, Usage())
    assert provider.bodies[0]["model"] == "small"
    with pytest.raises(BudgetSpent):
        client.complete(QUESTION, Usage())
    client.ledger = LocalLedger()  # as a cluster does
    assert client.with_model("openai/small").ledger is client.ledger


def test_another_model_takes_the_given_price_only_for_want_of_its_own(serve):
    _, client = serve("chat", [], price=(1000, 1000))
    million = Tokens(output=1_000_000)
    assert client.with_model("openai/unlisted").price(million) == pytest.approx(1000)
    assert client.with_model("anthropic/claude-haiku-4-5").price(million) == pytest.approx(5)
