"""No recording is lost, and none is open to other users."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import safari
from support.replay_upstream import failure


def test_recordings_that_begin_in_the_same_second_are_all_kept(upstream, agent, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda form, *_: form.replace("%Y%m%d-%H%M%S", "now"))
    with ThreadPoolExecutor(8) as pool:
        recorded = list(pool.map(lambda _: safari.record(agent, upstream=upstream.url), range(8)))
    assert sorted(each.output for each in recorded) == sorted(path.name for path in Path().iterdir())
    assert [len(run.steps) for run in safari.load(".")] == [11] * 8


def test_a_file_that_another_process_is_writing_is_refused(record, upstream, model, agent):
    has_begun, may_go_on = threading.Event(), threading.Event()

    def waiting(body):
        has_begun.set()
        may_go_on.wait(30)
        return model(body)

    upstream.script = waiting
    command = [sys.executable, "-m", "safari", "record", "-o", "run.jsonl", "--upstream", upstream.url]
    with subprocess.Popen([*command, "--", *agent], stderr=subprocess.DEVNULL):
        assert has_begun.wait(30)
        seen_by_the_agent = list(Path().iterdir())
        second = record()
        may_go_on.set()
    assert second.code == 2 and "another process is writing run.jsonl" in second.err
    assert len(safari.load("run.jsonl")[0].steps) == 11
    assert seen_by_the_agent == [Path("run.jsonl")]


def test_the_earlier_recording_survives_and_is_not_read_as_a_second_run(record, upstream):
    record()
    earlier = Path("run.jsonl").read_bytes()
    upstream.script = lambda _: failure(500)
    assert "the earlier recording is kept as run.jsonl.bak" in record().err
    assert Path("run.jsonl.bak").read_bytes() == earlier != Path("run.jsonl").read_bytes()
    assert len(safari.load(".")) == 1


def test_with_no_room_for_a_new_recording_the_earlier_keeps_its_name(record, upstream, agent):
    record()
    earlier = Path("run.jsonl").read_bytes()
    start = "import resource as r, safari.cli; r.setrlimit(r.RLIMIT_FSIZE, (20, 20)); safari.cli.main()"
    command = [sys.executable, "-Bc", start, "record", "-o", "run.jsonl", "--upstream", upstream.url]
    done = subprocess.run([*command, "--", *agent], capture_output=True, text=True)
    assert done.returncode == 2 and "cannot write run.jsonl: File too large" in done.stderr
    assert [path.read_bytes() for path in Path().iterdir()] == [earlier]


def test_recordings_and_tries_are_private_and_said_to_hold_secrets(record, replay):
    assert "run.jsonl holds the conversation unmasked, with any secrets" in record().err
    assert (
        "Each try in tries holds the conversation" in replay("--from", 6, "--samples", 1, "-o", "tries").err
    )
    assert [path.stat().st_mode & 0o777 for path in Path().rglob("*.jsonl")] == [0o600] * 2
