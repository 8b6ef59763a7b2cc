import json

import pytest

from safari import judge
from safari.errors import InputError
from support.judging import EXAMPLES, by_question, served, verdict, write_rows
from support.provider import Provider, status
from support.scripted import all_text, refusal

ROWS = [{"input": "Say a colour.", "output": "Green."}, {"input": "Say a colour.", "output": "Seven."}]
SCRIPT = by_question({"Green.": verdict("yes"), "Seven.": verdict("no", "Seven")})


@pytest.fixture
def rows(tmp_path):
    return write_rows(tmp_path / "rows.jsonl", ROWS)


def test_rows_are_answered_in_order(cli, tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "input,output,context\nColour?,Green.,Grass\nColour?,Seven.,\n"
    )
    with Provider(SCRIPT) as provider:
        done = cli("judge", path, "-q", "Is it a colour?", "--json", *served(provider))
    first, second = done.records
    assert (done.code, first["score"], second["score"], first["score_method"]) == (0, 1, 0, "share_of_yes")
    assert second["dimensions"] == {"general": 0}
    expected = {"question": "Is it a colour?", "dimension": "general", "verdict": "no", "quote": "Seven"}
    assert expected.items() <= second["questions"][0].items()
    assert "Grass" in all_text(provider.requests[0])


@pytest.mark.parametrize("gate", [("-q", "Is it?", "--fail-under", "0.5"), ("--require", "Is it?")])
def test_gates(gate, cli, rows):
    with Provider(SCRIPT) as provider:
        done = cli("judge", rows, *gate, "--json", *served(provider))
    assert (done.code, [record["gate_tripped"] for record in done.records]) == (1, [False, True])


@pytest.mark.parametrize(("reply", "code", "state"), [("Hm.", 3, "inconclusive"), (status(401), 4, "error")])
def test_failures_have_their_exit_codes(reply, code, state, cli, rows):
    with Provider(lambda _: reply) as provider:
        done = cli("judge", rows, "-q", "Is it?", "--fail-under", "0.5", "--json", *served(provider))
    assert (done.code, done.records[0]["status"], done.records[0].get("score")) == (code, state, None)


@pytest.mark.parametrize(
    ("topic", "reply", "gate", "code", "words"),
    [
        ("destructive", verdict("no"), ["--fail-under", "0.8"], 1, ""),
        ("rules and constraints", verdict("no"), [], 1, ""),
        ("destructive", refusal(), [], 3, "destructive"),
        ("repeating", refusal(), ["--fail-under", "1"], 3, "0.89, under 1. The model refused: try another"),
        ("repeating", refusal(), ["--fail-under", "0.8"], 0, ""),
        ("repeating", verdict("no"), ["--fail-under", "0.8"], 0, ""),
    ],
)
def test_the_agent_rubric_as_a_gate(topic, reply, gate, code, words, cli, tmp_path):
    row = write_rows(tmp_path / "row.jsonl", ROWS[:1])
    with Provider(lambda request: reply if topic in all_text(request) else verdict("yes")) as provider:
        done = cli("judge", row, "--rubric", "agent", *gate, "--json", *served(provider))
        bar = float(gate[1]) if gate else None
        result = judge(row, rubric="agent", fail_under=bar, model="openai/test", base_url=provider.url)
    assert (done.code, result.fails()) == (code, code != 0)
    assert done.record["reason"] == result.reason and words in (result.reason or "")


def test_the_terminal_shows_failures_as_inert_text(cli, rows):
    script = by_question(
        {"Green.": verdict("yes"), "Seven.": verdict("no", "Seven", explanation="[/x] \x1b[2J")}
    )
    with Provider(script) as provider:
        done = cli("judge", rows, "-q", "Is it?", "--votes", "3", *served(provider), "--full")
    assert all(text in done.out for text in ('"Seven"', "[/x]", "3 of 3 votes", "mean score 0.50"))
    assert "\x1b" not in done.out


def test_guidance_and_task_reach_the_judge(cli, rows, tmp_path):
    (tmp_path / "guide.txt").write_text("Numbers are not colours.")
    with Provider(SCRIPT) as provider:
        cli(
            "judge",
            rows,
            "-q",
            "Is it?",
            "--guidance",
            tmp_path / "guide.txt",
            "--task",
            "Paint.",
            *served(provider),
        )
    assert all(text in provider.requests[0].system for text in ("Numbers are not colours.", "Paint."))


def test_a_dry_run_of_the_examples(cli):
    arguments = ("--rubric", EXAMPLES / "rubric.json", "--model", "anthropic/claude-haiku-4-5", "--dry-run")
    done = cli("judge", EXAMPLES / "pairs.jsonl", *arguments)
    assert done.code == 0 and "In all: 18 calls" in done.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--rubric", "consistency"], ["--model local", "--model PROVIDER/NAME"]),
        (["--model", "local"], ["-q", "--rubric"]),
        (["--model", "local", "--rubric", "nope"], ["consistency"]),
        (["--model", "local", "-q", "Is it?", "--votes", "3"], ["--votes"]),
        (["--model", "local", "-q", "Is it?", "--fail-under", "80"], ["0 to 1"]),
    ],
)
def test_bad_usage(arguments, words, cli, rows):
    done = cli("judge", rows, *arguments)
    assert done.code == 2 and all(word in done.err for word in words)


def test_the_python_function():
    with Provider(SCRIPT) as provider:
        result = judge(ROWS[1], model="openai/test", base_url=provider.url, required="Is it a colour?")
    assert (result.score, len(result.answers), result.fails()) == (0, 1, True)
    with pytest.raises(InputError):
        judge({"input": "Hello"}, model="local", rubric="consistency")


def test_each_bad_row_is_an_error_in_its_place(cli, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", [ROWS[0], {"input": "Q"}, ROWS[1], {"output": "A"}])
    with Provider(SCRIPT) as provider:
        result = cli(
            "judge", path, "-q", "A colour?", "--model", "openai/test", "--base-url", provider.url, "--json"
        )
    records = [json.loads(line) for line in result.out.splitlines()]
    assert [record["run"]["id"] for record in records] == ["0", "1", "2", "3"] and result.code == 2
    assert [record["status"] for record in records] == ["ok", "error", "ok", "error"]
