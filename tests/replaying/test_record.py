import gzip
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import safari
from safari.replaying.protocols import with_logprobs
from safari.replaying.upstream import Upstream
from support.replay_upstream import Raw, failure, say


def test_a_recording_is_a_log_with_its_outcome(record, cli):
    done = record("--json")
    assert (done.code, done.record["calls"], done.record["passed"]) == (1, 5, False)
    (run,) = safari.load("run.jsonl")
    assert [step.role for step in run.steps] == ["system", "user", *["assistant", "tool"] * 4, "assistant"]
    assert (run.format, run.model, run.task) == ("safari-recording", "gpt-4.1", "Count the stock.")
    assert run.steps[6].tool_calls[0].result_step == 7 and not run.warnings
    for arguments in (["investigate"], ["score"], ["show"], ["search", "wrong"]):
        opened = cli(arguments[0], ".", *arguments[1:], "--json")
        assert (opened.code, opened.record["run"]["passed"]) == (0, False)


@pytest.mark.parametrize(("check", "code"), [("true", 0), ("exit 5", 5)])
def test_check_gives_the_outcome_and_the_exit_code(record, check, code):
    done = record("--check", check, "--json")
    assert (done.code, done.record["passed"], done.record["exit_code"]) == (code, code == 0, 1)


def test_python_records_and_replays(upstream, agent, model):
    recorded = safari.record(agent, "run.jsonl", upstream=upstream.url)
    model.is_wrong = False
    result = safari.replay(recorded.output, agent, from_step=6, samples=1, upstream=upstream.url)
    assert (recorded.passed, result.status, result.trials) == (False, "ok", (safari.Trial(6, 1, 1),))
    upstream.script = lambda _: failure(401)
    with pytest.raises(safari.ProviderError, match="HTTP 401"):
        safari.replay("run.jsonl", agent, from_step=6, max_replays=1, upstream=upstream.url)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["true"], "would be overwritten"),
        ([], "after --"),
        (["no-such-agent"], "no such command"),
        (["sh agent.sh"], "without quotes"),
    ],
)
def test_a_mistake_costs_no_earlier_file(record, command, message):
    Path("run.jsonl").write_text("earlier")
    done = record(command=command)
    assert done.code == 2 and message in done.err and Path("run.jsonl").read_text() == "earlier"


def test_an_agent_that_calls_no_model_is_told_why(record):
    done = record("--json", command=["sh", "-c", "exit 7"])
    assert (done.code, done.record["status"], done.record["output"]) == (7, "inconclusive", None)
    assert "OPENAI_BASE_URL" in done.err and not Path("run.jsonl").exists()


def test_a_failed_call_is_an_error_step(record, upstream, model):
    faults = [failure(429, "slow down")]
    upstream.script = lambda body: faults.pop() if faults else model(body)
    assert "1 of 6 calls failed; the last with HTTP 429: slow down" in record().err
    assert [step.index for step in safari.load("run.jsonl")[0].steps if step.is_error] == [2]


def test_a_reply_that_the_agent_gave_up_on_is_not_replayed(record, replay, upstream, model, monkeypatch):
    def slow_at_first(body):
        if len(upstream.bodies) == 1:
            wait_until(lambda: len(upstream.bodies) > 1)
            return say("too late")
        wait_until(lambda: "too late" in Path("run.jsonl").read_text())
        return model(body)

    monkeypatch.setenv("PATIENCE", "1")
    upstream.script = slow_at_first
    assert "stopped waiting" in record().err
    monkeypatch.delenv("PATIENCE")
    assert replay("--from", 8, "--samples", 1, "--json").record["status"] == "ok"


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_stopping_safari_leaves_a_log_and_no_process(upstream, agent, monkeypatch, number, code):
    monkeypatch.setenv("HANG_AT", "2")
    # A suite that runs in the background inherits an ignored SIGINT.
    start = "import signal, safari.cli; signal.signal(2, signal.default_int_handler); safari.cli.main()"
    command = [sys.executable, "-c", start, "record", "-o", "run.jsonl", "--upstream", upstream.url, "--"]
    with subprocess.Popen([*command, *agent], stderr=subprocess.DEVNULL) as process:
        wait_until(Path("pids").exists)
        process.send_signal(number)
    assert process.returncode == code
    wait_until(lambda: all(has_ended(int(pid)) for pid in Path("pids").read_text().split()))
    (run,) = safari.load("run.jsonl")
    assert len(run.steps) == 5 and "has no end" in run.warnings[0]


def test_what_the_agent_leaves_running_is_there_for_the_check_and_then_ended(record):
    done = record("--check", "kill -0 $(cat pid)", "--json", command=["sh", "-c", "sleep 60 & echo $! > pid"])
    assert done.record["passed"]
    wait_until(lambda: has_ended(int(Path("pid").read_text())))


def test_a_cut_or_packed_recording_opens_and_a_newer_one_is_refused(failed, cli, replay):
    text = Path("run.jsonl").read_text()
    Path("cut.jsonl").write_text(text[:-200])
    assert cli("show", "cut.jsonl", "--json").record["run"]["steps"] == 10
    Path("run.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    assert (
        replay("--from", 6, "--samples", 1, "--json", log="run.jsonl.gz").record["trials"][0]["passed"] == 1
    )
    header, _, rest = text.partition("\n")
    Path("new.jsonl").write_text(json.dumps(json.loads(header) | {"format_version": 3}) + "\n" + rest)
    assert "upgrade safari" in cli("show", "new.jsonl").err


def test_version_1_stays_readable():
    (run,) = safari.load(Path(__file__).with_name("recording_v1.jsonl"))
    assert [step.text for step in run.steps] == [
        "Weather in Oslo?",
        'Checking.\nweather({"city": "Oslo"})',
        "4 °C",
        "It is cold.\nIt is 4 °C.",
    ]
    assert [step.tokens for step in run.steps[1::2]] == [(20, 9), (41, 12)]


def test_the_default_upstream_is_the_one_that_the_sdk_would_use():
    """Only addresses are compared: nothing is sent."""
    import anthropic
    import openai

    default = Upstream.choose(None, {})
    with openai.OpenAI(api_key="none") as one, anthropic.Anthropic(api_key="none") as other:
        assert default.url("openai", "/responses") == str(one.base_url.join("responses"))
        assert default.url("anthropic", "/v1/messages") == str(other.base_url.join("/v1/messages"))
    named = Upstream.choose(None, {"OPENAI_API_BASE": "http://localhost:1/v1/", "OPENAI_BASE_URL": ""})
    assert named.url("openai", "/responses", "a=1") == "http://localhost:1/v1/responses?a=1"
    assert named.bases["anthropic"] == default.bases["anthropic"]


@pytest.mark.parametrize("url", ["localhost:8000", "", "http://me:secret@localhost:1", "http://localhost:x"])
def test_a_bad_upstream_is_refused(cli, url):
    done = cli("record", "--upstream", url, "--", "true")
    assert done.code == 2 and "--upstream must" in done.err and "secret" not in done.err


def test_logprobs_are_asked_for_and_reach_the_score(record, replay, upstream):
    tokens = {"content": [{"token": "done", "logprob": -1.5}]}
    choice = {
        "message": {"role": "assistant", "content": "done"},
        "logprobs": tokens,
        "finish_reason": "stop",
    }
    sure = Raw([json.dumps({"choices": [choice]}).encode()])
    upstream.script = lambda body: sure if body.get("logprobs") else say("done")
    assert "logprobs" not in record().err and safari.score("run.jsonl").surprisal_source is None
    assert "logprobs" not in record("--logprobs").err
    assert safari.load("run.jsonl")[0].steps[2].logprobs == (("done", -1.5),)
    assert safari.score("run.jsonl").surprisal_source == "logprobs"
    assert replay("--from", "3", "--samples", "1", "--json").record["status"] == "ok"


def test_a_model_that_gives_no_logprobs_is_named(record):
    assert "no reply had logprobs" in record("--logprobs").err


@pytest.mark.parametrize(
    ("api", "body", "sent"),
    [
        ("chat", {"logprobs": False}, {"logprobs": True}),
        ("responses", {"include": ["other"]}, {"include": ["other", "message.output_text.logprobs"]}),
        ("messages", {}, {}),
    ],
)
def test_each_api_is_asked_for_logprobs_in_its_own_way(api, body, sent):
    assert with_logprobs(api, body) == sent == with_logprobs(api, sent)
