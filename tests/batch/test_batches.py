import gc
import json
import signal
import subprocess
import threading

import pytest

from safari.batch.job import Job
from safari.batch.stream import Batch, Workers
from safari.investigation.engine import investigate
from safari.trajectory import Run
from support.investigations import AGREE, EXAMPLES, command, model_flags, solver, submit
from support.provider import Provider, status
from support.scripted import last_text
from support.treacherous import crash_or_die


@pytest.mark.parametrize("name", ["investigate", "score"])
def test_processes_give_the_serial_output_and_a_bad_file_stays_one_error(cli, night, name):
    (night / "05-bad.jsonl").write_text('{"role": "user", "conte')
    (night / "settings.json").write_text('{"colour": "red"}')
    (night / ".hidden.jsonl").write_text("junk")
    serial, parallel = cli(name, night, "--json"), cli(name, night, "--json", "--jobs", 2)
    assert serial == parallel and serial.code == 2 and "Passed over 2 files" in serial.err
    assert [record["status"] == "error" for record in serial.records] == [n == 5 for n in range(13)]


def test_threads_overlap_and_keep_the_order(cli, night):
    together = threading.Barrier(4, timeout=30)

    def when_four_ask(request):
        together.wait()
        return solver(request)

    with Provider(when_four_ask) as provider:
        result = cli("investigate", night, *model_flags(provider), "--jobs", 4, "--json")
    assert [(r["run"]["id"], r["status"]) for r in result.records] == [
        (f"{n:02}", "attributed") for n in range(12)
    ]


def test_one_budget_covers_the_batch(cli, night):
    with Provider(solver) as provider:
        result = cli(
            "investigate", night, *model_flags(provider), "--jobs", 3, "--max-tokens", 12_000, "--json"
        )
    spent = sum(r["usage"]["input_tokens"] + r["usage"]["output_tokens"] for r in result.records)
    assert result.code == 3 and 0 < spent <= 12_000 and len(result.records) == 12


def test_a_tripped_gate_wins_over_every_other_code(cli, night):
    with Provider(lambda request: solver if "shop 3." in last_text(request) else status(400)) as provider:
        assert cli("investigate", night, *model_flags(provider)).code == 4
        assert cli("investigate", night, *model_flags(provider), "--fail-on", "fault").code == 1


def test_no_runs_is_bad_input_but_all_passing_is_not(cli, night, tmp_path):
    (tmp_path / "empty").mkdir()
    assert cli("investigate", tmp_path / "empty").code == 2
    assert "The ids are: 00, 01" in cli("investigate", night, "--run", "nope").err
    labels = tmp_path / "labels.csv"
    labels.write_text("id,passed\n" + "".join(f"{n:02},{n != 7}\n" for n in range(12)))
    flags = ["--only-failed", "--labels", labels, "--json"]
    assert cli("investigate", night, *flags).record["run"]["id"] == "07"
    passing = cli("investigate", night / "01.jsonl", *flags)
    assert (passing.code, passing.record["status"]) == (0, "skipped")
    assert "Skipped 1 passing run" in passing.err


def test_only_a_new_cause_trips_the_baseline_gate(cli, night, tmp_path):
    def blaming(category):
        def model(request):
            chosen = category if "shop 3." in last_text(request) else "misread_tool_output"
            return submit(category=chosen) if request.tools else AGREE

        return Provider(model)

    baseline = tmp_path / "earlier.jsonl"
    gate = ["--baseline", baseline, "--fail-on", "new", "--no-cache"]
    with blaming("misread_tool_output") as provider:
        baseline.write_text(cli("investigate", night / "00.jsonl", *model_flags(provider), "--json").out)
        same = cli("investigate", night, *model_flags(provider), *gate)
    assert same.code == 0 and "12  misread tool output · billing" in same.out
    with blaming("loop") as provider:
        changed = cli("investigate", night, *model_flags(provider), *gate, "--json")
        assert "loop · billing  new" in cli("investigate", night, *model_flags(provider), *gate).out
    assert changed.code == 1
    assert [(r["run"]["id"], r["cause"]) for r in changed.records if r["gate_tripped"]] == [
        ("03", "loop:billing")
    ]


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_rerun_after_a_kill_repeats_no_finished_call(cli, night, tmp_path, stop, code):
    seventh, released, report = threading.Event(), threading.Event(), tmp_path / "report.xml"

    def stalling_once(request):
        if len(provider.requests) == 7:
            seventh.set()
            released.wait(30)
        return solver(request)

    with Provider(stalling_once) as provider:
        arguments = ["investigate", night, *model_flags(provider), "--json", "--junit", report]
        with subprocess.Popen(
            command(*arguments),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
        ) as process:
            assert seventh.wait(60)
            process.send_signal(stop)
            assert (process.wait(30), b"Traceback" in process.stderr.read()) == (code, False)
        released.set()
        assert not report.exists()
        rerun = cli(*arguments)
    assert rerun.code == 0 and sum(record["usage"]["calls"] for record in rerun.records) == 36 - 6


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_ends_quietly(flags):
    arguments = command("show", *flags, EXAMPLES)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_runs_are_let_go_as_the_batch_goes_on(tmp_path):
    log = tmp_path / "many.jsonl"
    log.write_text((json.dumps({"messages": [{"role": "assistant", "content": "Done."}]}) + "\n") * 300)

    def alive():
        return sum(type(value) is Run for value in gc.get_objects())

    before = alive()
    outcomes = Batch([str(log)], Job(investigate)).outcomes()
    assert max(alive() for number, _ in enumerate(outcomes) if number % 100 == 99) <= before + 3


def test_a_fault_in_an_engine_or_a_dead_worker_costs_one_run(night):
    job = Job(crash_or_die)
    outcomes = list(Batch([str(night)], job, workers=Workers(jobs=2)).outcomes())
    errors = {outcome.run.path[-8:]: outcome.failure.message for outcome in outcomes if outcome.failure}
    assert len(outcomes) == 12 and set(errors) == {"03.jsonl", "11.jsonl"}
    assert "ZeroDivisionError" in errors["03.jsonl"] and "worker died" in errors["11.jsonl"]
