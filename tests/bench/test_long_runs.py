"""The plumbing of benchmarks/long_runs: who is shown which request, and how answers are counted."""

import importlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "benchmarks/long_runs"
SYSTEM = {"role": "system", "content": "Find the fault."}


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module


@pytest.fixture
def desk(script, tmp_path):
    return script("desk").Desk(tmp_path)


@pytest.fixture
def send(desk):
    """Sends a request from another thread, and returns once it is waiting."""
    with ThreadPoolExecutor(4) as pool:

        def sending(*texts):
            messages = [SYSTEM, *({"role": "user", "content": text} for text in texts)]
            with desk.changed:
                future = pool.submit(desk.ask, "arm", "run", {"messages": messages})
                desk.changed.wait(10)
            return future

        yield sending
        for conversation in desk.conversations["arm", "run"]:
            conversation.answered.set()


def test_a_continued_conversation_shows_only_what_is_new(desk, send, tmp_path):
    desk.join("a", "arm", ["run"], fresh=True)
    first = send("opening")
    assert "Find the fault." in desk.next("a")
    desk.reply("a", {"1": {"json": {"step": 3}}})
    assert first.result()[1]["text"] == '{"step": 3}'
    assert json.loads((tmp_path / "arm/run.jsonl").read_text())["answerer"] == "a"

    desk.join("b", "arm", ["run"], fresh=False)
    send("other")
    send("third")
    assert desk.next("b").count("Find the fault.") == 1
    desk.reply("b", {"2": "yes"})
    send("other", "result")
    page = desk.next("b")
    assert "continued" in page
    assert page.endswith("--- user ---\nresult\n\n>>> REPLY to: 4, 3")
    assert "other" not in page


def test_a_fresh_answerer_gets_one_conversation_of_a_run(desk, send):
    send("one")
    send("two")
    for name, number in (("a", 1), ("b", 2)):
        desk.join(name, "arm", ["run"], fresh=True)
        assert re.findall(r"=== request (\d+)", desk.next(name)) == [str(number)]


def test_a_long_request_comes_whole_in_pages(desk, send):
    desk.join("a", "arm", ["run"], fresh=False)
    send("§" * 60_000)
    pages = [desk.next("a") for _ in range(3)]
    assert max(map(len, pages)) < 28_000
    assert "".join(pages).count("§") == 60_000
    assert pages[-1].endswith("REPLY to: 1")


def test_arms_are_compared_only_on_the_cases_that_both_answered(script):
    score = script("score")
    key = {name: {"task": name, "steps": [1], "parties": []} for name in "abc"}
    base = {"a": {"steps": [12, 1]}, "b": {"steps": [1]}, "c": {"steps": [1]}}
    arm = {"a": {"steps": [1]}, "b": {"steps": [1]}}
    assert score.share(score.ROWS[0], key, base).startswith("2/3 ")
    assert score.difference(score.ROWS[0], key, arm, base) == "+50 (+0 to +100); won 1, lost 0 of 2"
