import json
import os
import pty
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

import safari
from support.investigations import (
    AGREE,
    EXAMPLES,
    FAULT,
    INVOICE,
    command,
    in_the_loop,
    model_flags,
    solver,
    submit,
    write_log,
)
from support.provider import PROTOCOLS, Provider, status
from support.scripted import call, calls, last_text

KEY = "sk-" + "Qw7" * 12


def test_the_example_is_solved_offline(cli):
    result = cli("investigate", EXAMPLES / "run.jsonl", "--json")
    record, steps = result.record, cli("show", EXAMPLES / "run.jsonl", "--json").record["steps"]
    assert (result.code, record["status"], record["engine"]) == (0, "suspects", "offline")
    assert record["faults"][0]["step"] == 49 and 22 in [step["step"] for step in record["ruled_out"]]
    for evidence in (quote for fault in record["faults"] for quote in fault["evidence"]):
        assert steps[evidence["step"]]["text"][evidence["start"] : evidence["end"]] == evidence["quote"]


def test_offline_output_says_what_it_is_and_how_to_add_a_model(cli, log):
    out = cli("investigate", log).out
    assert "--model" in out and f"safari show {log}" in out


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_loop_keeps_each_providers_rules_across_a_full_window(cli, monkeypatch, protocol):
    reads = [calls(call("read_segment", start=n, end=n + 60), call("nonsense")) for n in (0, 60, 120)]
    answer = submit(step=49, evidence=[{"step": 49, "quote": "comes to 4,100.00"}])
    with Provider(
        in_the_loop(["Thinking.", *reads, call("search", "{cut"), answer]), window=6000
    ) as provider:
        settings = provider.settings(protocol, monkeypatch)
        server = ["--base-url", settings.base_url] if settings.base_url else []
        flags = ["--model", settings.model, *server, "--context-window", 6000]
        result = cli("investigate", EXAMPLES / "run.jsonl", *flags, "--json")
    assert not provider.rejections
    assert (result.code, result.record["status"]) == (0, "attributed")
    assert result.record["coverage"]["model_turns"] == 6


def test_exit_codes(cli, log):
    def code(script, *flags):
        with Provider(script) as provider:
            return cli("investigate", log, *model_flags(provider), "--no-cache", *flags)

    assert code(solver).code == 0
    assert code(solver, "--fail-on", "fault").code == 1
    assert code(solver, "--max-cost", "1").code == 2  # its price is unknown
    unsure = code([submit(), "?", "?"], "--fail-on", "fault")
    assert unsure.code == 3 and "Inconclusive" in unsure.out and "unchecked" in unsure.out
    down = code([status(401)], "--json")
    assert (down.code, down.record["status"], down.record["error"]["kind"]) == (4, "error", "provider")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--fail-on", "fault"], "score --fail-above"),
        (["--dry-run"], "needs a model"),
        (["--base-url", "http://127.0.0.1:9"], "needs a model"),
        (["--model", "openai/test", "--fail-on", "new"], "--baseline"),
    ],
)
def test_wrong_usage_names_its_cause(cli, log, flags, cause):
    result = cli("investigate", log, *flags)
    assert result.code == 2 and cause in result.err


def test_a_dry_run_calls_nothing(cli, log):
    with Provider([]) as provider:
        record = cli("investigate", log, *model_flags(provider), "--dry-run", "--json").record
        assert "nothing was sent" in cli("investigate", log, *model_flags(provider), "--dry-run").out
    assert (
        not provider.bodies
        and record["estimate"]["min_tokens"] > 0
        and record["estimate"]["min_cost"] is None
    )


def test_a_dry_run_keeps_within_the_budget_and_says_when_it_is_too_small(cli, log):
    flags = ["--model", "anthropic/claude-sonnet-5-5", "--dry-run"]
    free = cli("investigate", log, *flags, "--json").record["estimate"]
    capped = cli("investigate", log, *flags, "--json", "--max-cost", 0.1).record["estimate"]
    assert capped["min_tokens"] < capped["max_tokens"] < free["max_tokens"] and capped["max_cost"] == 0.1
    assert "the budget does not cover" in cli("investigate", log, *flags, "--max-cost", 0.001).out


def test_memory_lasts_between_invocations_and_is_kept_apart_by_run(cli, log, tmp_path):
    memory, other = tmp_path / "memory.json", write_log(tmp_path / "other.jsonl", INVOICE[:4])
    with Provider(in_the_loop([call("remember", notes="look at 4,100"), submit(), submit()])) as provider:
        flags = [*model_flags(provider), "--memory", memory, "--json"]
        assert cli("investigate", log, *flags, "--max-turns", 1).code == 3
        assert cli("investigate", other, *flags).record["memory"]["notes"] == []
        assert cli("investigate", log, *flags).record["memory"]["notes"] == ["look at 4,100"]
    assert "look at 4,100" in last_text(provider.requests[4])
    assert json.loads(memory.read_text())["format_version"] == 1


@pytest.mark.parametrize("flag", ["--memory", "--transcript", "--junit"])
def test_the_log_is_never_overwritten_by_mistake(cli, log, flag):
    before = log.read_bytes()
    with Provider([]) as provider:
        assert cli("investigate", log.parent, *model_flags(provider), flag, log).code == 2
    assert log.read_bytes() == before and not provider.bodies


def test_the_transcript_records_each_call(cli, log, tmp_path):
    file = tmp_path / "transcript.jsonl"
    with Provider([call("search", pattern="paid"), submit(), AGREE]) as provider:
        for _ in range(2):
            cli("investigate", log, *model_flags(provider), "--transcript", file)
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert [line["purpose"] for line in lines] == ["investigate", "investigate", "evaluate", "compare"]
    assert "I paid" in lines[1]["sent"]["answers"][0]["content"]


def test_secrets_are_sent_only_with_no_redact(cli, tmp_path):
    log = write_log(tmp_path / "run.jsonl", [{"role": "user", "content": f"Use {KEY}"}, *INVOICE[1:]])
    for flags, is_sent in ([], False), (["--no-redact"], True):
        with Provider(solver) as provider:
            cli("investigate", log, *model_flags(provider), *flags)
        assert (KEY in json.dumps(provider.bodies)) is is_sent


def test_against_reaches_both_engines(cli):
    flags = [EXAMPLES / "run.jsonl", "--against", EXAMPLES / "passing.jsonl"]
    assert "the runs part at step 49" in cli("investigate", *flags).out
    with Provider(lambda _: "no idea") as provider:
        assert cli("investigate", *flags, *model_flags(provider), "--json").record["against"]["step"] == 49
    assert "same task:\n<log-data>\nat step 49" in last_text(provider.requests[0])


@pytest.fixture
def trials(tmp_path):
    def trial(name, task, passed, opening):
        messages = [{"role": "user", "content": opening}, {"role": "assistant", "content": f"I am {name}."}]
        return json.dumps({"id": name, "task_id": task, "passed": passed, "messages": messages})

    path = tmp_path / "trials.jsonl"
    rows = [
        trial("a1", "a", False, "Refund my order."),
        trial("b1", "b", True, "Move my flight."),
        trial("a2", "a", True, "I want my money back."),
        trial("c1", "c", False, "Move my flight."),
    ]
    path.write_text("\n".join(rows))
    return path


@pytest.mark.parametrize("jobs", [1, 2])
def test_against_pairs_trials_by_task_and_says_where_it_cannot(cli, trials, jobs):
    result = cli("investigate", trials, "--only-failed", "--against", trials, "--json", "--jobs", jobs)
    paired, alone = map(json.loads, result.out.splitlines())
    assert paired["against"]["id"] == "a2" and not paired["warnings"]
    assert alone["against"] is None and "no passing run" in alone["warnings"][0]


def test_against_pairs_a_run_from_elsewhere_by_its_words(cli, trials, tmp_path):
    log = tmp_path / "tonight.json"
    log.write_text(
        '[{"role": "user", "content": "Move my  flight."}, {"role": "assistant", "content": "No."}]'
    )
    assert cli("investigate", log, "--against", trials, "--json").record["against"]["id"] == "b1"


def test_python_callers_pair_trials_too(trials):
    assert safari.investigate(safari.load(trials)[0], against=trials).against.id == "a2"


def test_against_a_failed_run_warns(cli, trials, log):
    assert "labelled as failed" in cli("investigate", log, "--against", trials, "--against-run", "a1").err


def test_progress_shows_on_a_terminal(log):
    screen, terminal = pty.openpty()
    chunks = []

    def read_screen():  # as it goes: on a slow machine the bar fills the terminal's buffer, and blocks
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                chunks.append(chunk)

    (reader := threading.Thread(target=read_screen, daemon=True)).start()
    with Provider(solver) as provider:
        environment = os.environ | {"TERM": "xterm", "TTY_INTERACTIVE": "1"}
        arguments = command("investigate", log, *model_flags(provider), "--json")
        done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=terminal, env=environment, check=True)
    os.close(terminal), reader.join(10), os.close(screen)
    assert b"reading" in b"".join(chunks) and json.loads(done.stdout)["status"] == "attributed"


@pytest.mark.parametrize("arguments", [["--help"], ["investigate", "LOG"], ["score", "LOG"], ["show", "LOG"]])
def test_offline_commands_load_no_sdk_even_with_a_key_at_hand(log, arguments):
    script = (
        "import sys; from safari.cli.app import run; assert run(sys.argv[1:]) == 0; "
        "assert not {'openai', 'anthropic', 'litellm', 'tiktoken', 'torch'} & set(sys.modules)"
    )
    arguments = [str(log) if argument == "LOG" else argument for argument in arguments]
    environment = os.environ | {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy"}
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr


def test_the_python_api_takes_paths_and_runs(log):
    (run,) = safari.load(log)
    assert safari.investigate(log).faults == safari.investigate(run).faults
    assert safari.investigate(run, against=log).against.step is None
    assert 0 <= safari.score(run).risk <= 1
    with Provider(solver) as provider:
        assert safari.investigate(run, model="openai/test", base_url=provider.url).status == "attributed"
    with Provider([{"verdict": "yes", "explanation": "It greets."}]) as provider:
        pair = {"input": "Greet me.", "output": "Hello."}
        assert safari.judge(pair, model="openai/test", base_url=provider.url, questions="Polite?").score == 1
    write_log(log.with_name("second.jsonl"))
    with pytest.raises(safari.UsageError, match="one run"):
        safari.investigate(log.parent)


def test_a_second_rubric_is_refused_rather_than_dropped(cli, log):
    result = cli(
        "judge", log, "--rubric", "agent", "--rubric", "summary", "--model", "openai/test", "--dry-run"
    )
    assert result.code == 2 and "one --rubric" in result.err


def test_only_the_first_fault_has_its_evidence_checked(cli, log):
    other = FAULT | {"step": 4, "confidence": 0.5}
    compared = {"steps": [{"step": 3, "probability": 0.7}, {"step": 4, "probability": 0.3}]}
    with Provider([call("submit", faults=[FAULT, other]), AGREE, compared]) as provider:
        lines = cli("investigate", log, *model_flags(provider)).out.splitlines()
    assert [line[:9] for line in lines if "unchecked" in line] == ["2  step 4"]
    assert [line[:9] for line in lines if "evidence checked" in line] == ["1  step 3"]
