"""Against a real Dask cluster, in processes of its own on 127.0.0.1."""

import json
import subprocess
import sys
import threading
import time
from importlib.util import find_spec

import pytest

from support.investigations import EXAMPLES, INVOICE, command, model_flags, solver, write_log
from support.provider import Provider

# Not imported here, as that takes a second and only the subprocesses use it.
pytestmark = pytest.mark.skipif(not find_spec("distributed"), reason="needs the dask extra")


class LocalCluster:
    def __init__(self, folder):
        self._folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self):
        return self._start("worker", self.address, "--nthreads", "2", "--no-nanny")

    def _start(self, part, *arguments):
        loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        line = [sys.executable, "-m", f"distributed.cli.dask_{part}", *loopback, *map(str, arguments)]
        self.processes.append(subprocess.Popen(line, cwd=self._folder, stderr=subprocess.DEVNULL))
        return self.processes[-1]


def stop(processes):
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    started = LocalCluster(tmp_path_factory.mktemp("cluster"))
    yield started
    stop(started.processes)


@pytest.fixture
def cluster(scheduler):
    """The tests share the scheduler, and each has workers of its own."""
    yield scheduler
    stop(scheduler.processes[1:])


def safari(*arguments):
    """In a process of its own, so that a batch that waits for ever fails the test."""
    done = subprocess.run(command(*arguments, "--json"), capture_output=True, text=True, timeout=240)
    return done.returncode, done.stdout


@pytest.fixture
def locally(cli):
    def run(*arguments):
        done = cli(*arguments, "--json")
        return done.code, done.out

    return run


def test_the_output_is_that_of_a_local_run_and_the_budget_is_shared(cluster, night, locally, monkeypatch):
    cluster.add_worker(), cluster.add_worker()
    (night / "05-bad.jsonl").write_text('{"role": "us')
    for name in ("investigate", "score"):
        assert locally(name, night) == safari(name, night, "--scheduler", cluster.address)
    monkeypatch.chdir(night)  # where the workers are not
    risky = EXAMPLES / "risk"
    locally("fit", risky / "runs.jsonl", "--labels", risky / "outcomes.csv", "-o", "profile.json")
    fitted = ["score", "00.jsonl", "--profile", "profile.json"]
    assert safari(*fitted, "--scheduler", cluster.address) == (0, locally(*fitted)[1])
    with Provider(solver) as provider:
        flags = [*model_flags(provider), "--max-tokens", 12_000, "--scheduler", cluster.address]
        _, out = safari("investigate", night, *flags)
    usages = [record["usage"] for record in map(json.loads, out.splitlines()) if "usage" in record]
    assert len(usages) == 12 and 0 < sum(u["input_tokens"] + u["output_tokens"] for u in usages) <= 12_000


def test_a_run_with_a_secret_is_investigated_on_this_machine(cluster, tmp_path, locally, monkeypatch):
    monkeypatch.setenv("SAFARI_API_KEY", "key-of-the-worker")
    cluster.add_worker()
    monkeypatch.setenv("SAFARI_API_KEY", "key-of-this-machine")
    told = {"role": "user", "content": "By the way, DB_PASSWORD=Tr0mb0ne!x9"}
    for number in range(8):
        write_log(tmp_path / f"{number}.jsonl", INVOICE if number % 7 else [*INVOICE, told])
    with Provider(solver) as provider:
        arguments = ["investigate", tmp_path, *model_flags(provider), "--no-cache", "--max-tokens", 10**6]
        remote = safari(*arguments, "--scheduler", cluster.address)
        callers = {
            ("By the way" in json.dumps(body), headers["authorization"])
            for body, headers in zip(provider.bodies, provider.headers, strict=True)
            if "tools" in body
        }
        assert callers == {(True, "Bearer key-of-this-machine"), (False, "Bearer key-of-the-worker")}
        assert remote == locally(*arguments) and remote[0] == 0


@pytest.mark.parametrize("flag", ["--against", "--ask"])
def test_a_secret_that_every_run_needs_keeps_all_work_on_this_machine(cluster, night, tmp_path, cli, flag):
    """The cluster has no worker, so work that was sent there would never end."""
    told = {"role": "user", "content": "By the way, DB_PASSWORD=Tr0mb0ne!x9"}
    passing = write_log(tmp_path / "ok" / "a.jsonl", [*INVOICE, told])
    arguments = ["investigate", night, flag, passing if flag == "--against" else told["content"]]
    done = subprocess.run(
        command(*arguments, "--json", "--scheduler", cluster.address),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.stdout == cli(*arguments, "--json").out
    assert "holds a secret, so the work stays on this machine" in done.stderr


def test_a_worker_killed_midway_changes_nothing(cluster, night, locally):
    doomed, once = cluster.add_worker(), threading.Lock()

    def killing_on_the_fifth_call(request):
        if len(provider.requests) >= 5 and once.acquire(blocking=False):
            doomed.kill()
            cluster.add_worker()
        return solver(request)

    with Provider(killing_on_the_fifth_call) as provider:
        arguments = ["investigate", night, *model_flags(provider), "--no-cache", "--max-tokens", 10**6]
        remote = safari(*arguments, "--scheduler", cluster.address)
        assert doomed.wait(5) == -9
        assert remote == locally(*arguments) and remote[0] == 0
