import json
import sys
from pathlib import Path

import pytest

import safari
from safari.readers.messages.export import chat_messages
from support.replay_upstream import Upstream, failure, say, turn_of

AGENT = [sys.executable, "-IS", str(Path(__file__).parents[2] / "support" / "replay_agent.py")]
# It makes two requests in the API that it is given, and passes if the first reply has the right call.
ANY_API = """
import json, os, socket, sys
base, key = ("ANTHROPIC_BASE_URL", "messages") if "messages" in sys.argv else ("OPENAI_BASE_URL", "input")
_, _, host, path = os.environ[base].split("/", 3)
def ask(text):
    body = json.dumps({"stream": "stream" in sys.argv, key: [{"role": "user", "content": text}]})
    with socket.create_connection(host.split(":")) as server:
        route = path + ("/v1/messages" if key == "messages" else "/responses")
        server.sendall(f"POST /{route} HTTP/1.0\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n{body}".encode())
        return server.makefile().read()
is_right = "shelf_b" in ask("Count the stock.")
sys.exit(not ("done" in ask(f"It is right: {is_right}") and is_right))
"""


def lesson(text, shelf="shelf_b"):
    call = {"name": "count", "arguments": {"shelf": shelf}}
    return {"critique": "Count the other shelf.", "repair": {"content": text, "tool_calls": [call]}}


@pytest.fixture
def upstream():
    def model(body):  # the replies are steps 2, 4 and 6
        turn = turn_of(body)
        return say("done") if turn == 2 else say("wrong" if turn == 1 else "right", "count", shelf=turn)

    with Upstream(model) as server:
        yield server


@pytest.fixture
def replayed(cli, upstream, blame, critiques):
    assert cli("record", "-o", "run.jsonl", "--upstream", upstream.url, "--", *AGENT).code == 1
    blame("run.jsonl", 4)
    upstream.bodies.clear()
    return lambda reply, *flags: critiques(
        [reply], "--yes", "--upstream", upstream.url, "--samples", 2, *flags, "--", *AGENT
    )


def test_a_repair_that_works_is_kept_with_its_tries(replayed, upstream):
    done = replayed(lesson("right"), "--reset", "echo $SAFARI_RUN_PATH >> resets")
    tries = done.rows[0]["origin"]["replay"]
    counts = [tries[f"{side}_{key}"] for side in ("repair", "logged") for key in ("passed", "total")]
    assert (done.code, counts, done.record["replays"]) == (0, [2, 2, 0, 2], 4)
    assert Path("resets").read_text() == "run.jsonl\n" * 4
    assert ["shelf_b" in json.dumps(body) for body in upstream.bodies] == [True, True, False, False]
    assert "other shelf" not in json.dumps(upstream.bodies)


def test_a_suite_names_the_agent(replayed, critiques, upstream):
    keys = {"command": AGENT, "upstream": upstream.url, "reset": "echo $SAFARI_TASK >> resets"}
    Path("agent").mkdir()
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    Path("agent/suite.toml").write_text("\n".join([*lines, "[[task]]", "id = 1", "input = 'Count.'"]))
    done = critiques([lesson("right")], "--suite", "agent/suite.toml", "--samples", 2)
    assert (done.code, done.record["replays"], len(Path("agent/resets").read_text().split("\n"))) == (0, 4, 5)


@pytest.mark.parametrize(
    ("text", "flags", "tries"), [("wrong again", (), 2), ("right", ("--check", "true"), 4)]
)
def test_a_repair_that_fails_or_changes_nothing_is_dropped(replayed, text, flags, tries):
    done = replayed(lesson(text), *flags)
    assert (done.code, done.reasons, done.rows, done.record["replays"]) == (3, ["did_not_work"], [], tries)


@pytest.mark.parametrize(
    ("flags", "reason", "code"),
    [
        (("--max-replays", 3), "budget", 3),
        (("--price", "1,1", "--max-output-tokens", 100, "--max-cost", 0.005), "budget", 3),
        (("--reset", "false"), "stopped", 2),
    ],
)
def test_tries_that_cannot_be_made_give_no_row(replayed, flags, reason, code):
    done = replayed(lesson("right"), *flags)
    assert (done.code, done.reasons, done.rows) == (code, [reason], [])


def test_drift_and_a_failing_provider_say_nothing_of_the_repair(replayed, upstream, monkeypatch):
    upstream.script = lambda body: failure(500)
    done = replayed(lesson("right"))
    assert (done.code, done.reasons) == (4, ["provider"])
    monkeypatch.setenv("WORKERS", "another-task")
    done = replayed(lesson("right"))
    assert (done.code, done.reasons, done.rows) == (3, ["not_replayed"], [])


def test_an_ordinary_chat_log_is_replayed_too(replayed, blame):
    Path("chat.json").write_text(json.dumps(chat_messages(safari.load("run.jsonl")[0])))
    Path("report.jsonl").unlink()
    blame("chat.json", 4)
    (row,) = replayed(lesson("right"), "--jobs", 2).rows
    assert (row["origin"]["recorded"], row["origin"]["replay"]["repair_passed"]) == (False, 2)


def test_a_dry_run_starts_no_agent(replayed):
    done = replayed(lesson("right"), "--dry-run", "--reset", "touch ran")
    assert (done.record["estimate"]["replays"], done.requests, Path("ran").exists()) == (4, [], False)


@pytest.mark.parametrize("api", ["responses", "messages"])
@pytest.mark.parametrize("form", ["whole", "stream"])
def test_the_repair_is_served_in_the_agents_api(cli, upstream, blame, critiques, api, form):
    upstream.script = lambda body: say("done") if "It is" in json.dumps(body) else say("", "count", shelf="a")
    command = ("--upstream", upstream.url, "--", sys.executable, "-ISc", ANY_API, api, form)
    assert cli("record", "-o", "run.jsonl", *command).code == 1
    blame("run.jsonl", 1)
    done = critiques([lesson("")], "--yes", "--samples", 1, *command)
    assert (done.code, done.reasons) == (0, [None])
