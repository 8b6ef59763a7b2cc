"""Files in `v1/`, which commit e843797 wrote, still open whole."""

import json
import shutil
import socket
from pathlib import Path

import pytest
from compatibility.internals import complete, reply_from

import safari
from support.provider import Provider
from support.scripted import all_text, call

V1 = Path(__file__).parent / "v1"
INVOICE = "logs/invoice.jsonl"
REPORTS = ("report_offline.jsonl", "report_model.jsonl")


def stored(name):
    return json.loads((V1 / name).read_bytes())


def stored_lines(name):
    return [json.loads(line) for line in (V1 / name).read_bytes().splitlines()]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    """Some commands write to the files that they read."""
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))


def model_flags(provider):
    return "--model", "openai/test", "--base-url", provider.url


def solver(request):
    """Names the fault that the stored report of a model names."""
    if not request.tools:
        return {"confidence": 90, "reason": "The quotes show it."}
    fault = stored("report_model.jsonl")["faults"][0]
    evidence = [{"step": one["step"], "quote": one["quote"]} for one in fault["evidence"]]
    named = {key: fault[key] for key in ("step", "summary", "category")}
    return call("submit", faults=[named | {"evidence": evidence}])


@pytest.mark.parametrize("report", REPORTS)
def test_every_quote_of_a_report_verifies(report, cli):
    done = cli("verify", report, "--json")
    assert done.code == 0
    for result, checked in zip(stored_lines(report), done.records, strict=True):
        quotes = sum(len(fault["evidence"]) for fault in result["faults"])
        assert (checked["status"], checked["quotes"], checked["differences"]) == ("ok", quotes, [])


@pytest.mark.parametrize(
    ("report", "is_new"), [("report_model.jsonl", False), ("report_offline.jsonl", True)]
)
def test_a_report_serves_as_a_baseline(report, is_new, cli):
    with Provider(solver) as provider:
        gate = ("--baseline", report, "--fail-on", "new")
        done = cli("investigate", INVOICE, *gate, "--json", *model_flags(provider))
    assert (done.record["is_new"], done.code) == (is_new, int(is_new))


@pytest.mark.parametrize("profile", stored("risks.json"))
def test_a_profile_gives_the_risks_that_it_gave(profile, cli):
    for log, before in stored("risks.json")[profile].items():
        now = cli("score", log, "--profile", profile, "--json").record
        assert [step["risk"] for step in now["steps"]] == before["steps"], log
        assert (now["risk"], now["first_alarm_step"]) == (before["risk"], before["first_alarm_step"]), log
        assert safari.score(log, profile=profile).to_json()["risk"] == before["risk"], log


def test_a_rubric_is_asked_whole():
    rubric = stored("rubric.json")
    pair = {"input": "What does a ticket cost?", "output": "Four pounds."}
    with Provider(lambda request: {"verdict": "yes", "explanation": "It does."}) as provider:
        result = safari.judge(pair, rubric="rubric.json", model="openai/test", base_url=provider.url)
    assert (result.status, result.score) == ("ok", 1)
    sent = "\n".join(map(all_text, provider.requests))
    assert rubric["task"] in sent
    for question, answer in zip(rubric["questions"], result.answers, strict=True):
        assert {key: getattr(answer.asked, key) for key in question} == question
        assert question["question"] in sent and question["violation"] in sent


def test_a_memory_is_resumed_whole():
    (before,) = stored("memory.json")["runs"].values()
    with Provider(solver) as provider:
        result = safari.investigate(INVOICE, memory="memory.json", model="openai/test", base_url=provider.url)
    assert result.status == "attributed" and not result.warnings
    opening = all_text(provider.requests[0])
    for text in (*before["notes"], *before["open_questions"], before["hypotheses"][0]["summary"]):
        assert text in opening
    (saved,) = json.loads(Path("memory.json").read_bytes())["runs"].values()
    for now in (result.memory.to_json(), saved):
        for key in before.keys() - {"run"}:
            assert now[key] == before[key], key


def test_a_transcript_may_be_replaced_by_a_new_one(cli):
    with Provider(solver) as provider:
        done = cli("investigate", INVOICE, "--transcript", "transcript.jsonl", *model_flags(provider))
    assert done.code == 0
    assert len(Path("transcript.jsonl").read_bytes().splitlines()) == len(provider.requests)


def test_stored_files_are_not_taken_for_logs(cli):
    for own in ("risks.json", "cache_requests.json"):
        Path(own).unlink()
    done = cli("show", ".", "--json")
    found = sorted(Path(record["run"]["path"]).name for record in done.records)
    assert (done.code, found) == (0, sorted(log.name for log in Path("logs").iterdir()))


@pytest.mark.parametrize("adapter", stored("cache_requests.json"))
def test_cached_replies_are_found_by_their_requests(adapter, monkeypatch):
    """The server's address is part of the key, so the stored address is used, with the network shut off."""

    def refuse(*_, **__):
        pytest.fail("the cache was missed, and a request was about to be sent")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    case = stored("cache_requests.json")[adapter]
    for name, value in case["environment"].items():
        monkeypatch.setenv(name, value)
    for exchange in case["exchanges"]:
        reply, usage = complete(case["model"], case["base_url"], Path("cache"), exchange["request"])
        assert reply == reply_from(exchange["reply"])
        assert (usage.calls, usage.cached_calls) == (0, 1)
