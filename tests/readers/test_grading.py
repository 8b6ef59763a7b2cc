"""A run is not graded where its grader or its provider broke, and only there."""

import json

import pytest

from safari.datasets.labels import read_labels
from safari.readers import load, read_paths
from safari.readers.grading.verdict import settled
from safari.readers.passing_runs import PassingRuns
from safari.trajectory import Labels
from support.jobs import NO_RUNNER, atif, call, say, write

TASK = "Write /app/solver.py and a command called tally, which puts the total in /app/total.txt."


def collecting(error, *frames):
    places = "".join(
        f"{frame}:3: in <module>\n    import thing\n" for frame in ("/tests/test_it.py", *frames)
    )
    return (
        f"collected 0 items / 1 error\n___ ERROR collecting test_it.py ___\n{places}E   {error}\n"
        "ERROR ../tests/test_it.py\n!!! Interrupted: 1 error during collection !!!\n=== 1 error in 0.1s ===\n"
    )


def is_graded(output, command="echo 7 > /app/total.txt"):
    (run,) = load(atif(call("Bash", "", command=command), say("Done."), task=TASK))
    return settled(run, Labels(passed=False, grader_log=output)).graded


@pytest.mark.parametrize(
    "output",
    [
        NO_RUNNER,
        "/tests/test.sh: 4: npx: not found\n",
        "\x1b[31m/usr/bin/python3: No module named pytest\x1b[0m\r\n",
        "E: Could not get lock /var/lib/dpkg/lock-frontend\n",
        "error: Failed to download `numpy`\n  Caused by: operation timed out\n",
        "ERROR: No matching distribution found for pytest==9.9\n\n[notice] A new release of pip is there\n",
        "npm error network request failed\n",
        "tee: /tmp/out: No space left on device\n",
        "OSError: [Errno 28] No space left on device\n",
        "bash: /tests/test.sh: Permission denied\n",
        "bash: /tests/test.sh: /bin/bash^M: bad interpreter: No such file or directory\n",
        "/tests/test.sh: line 8: /root/.local/bin/env: No such file or directory\n",
        "ERROR: file or directory not found: /tests/test_it.py\n=== no tests ran in 0.00s ===\n",
        "collected 0 items\n=== no tests ran in 0.00s ===\n",
        "pytest: error: unrecognized arguments: --ctrf out.json\n",
        "curl: (28) Operation timed out after 300000 milliseconds\ncurl: (35) SSL error: astral.sh:443\n",
        "ConnectionError: HTTPSConnectionPool(host='hub.example', port=443): Max retries\n",
        "E: Failed to fetch http://deb.example/a.deb  Hash Sum mismatch\nE: Unable to fetch some archives\n",
        "go: dial tcp: lookup proxy.example: no such host\nFAIL\tapp [setup failed]\nFAIL\n",
        collecting("ModuleNotFoundError: No module named 'yaml'"),
        collecting("ImportError: libGL.so.1: cannot open shared object file: No such file or directory"),
        collecting("ImportError: cannot import name 'x' from 'y'", ".venv/lib/python3/site-packages/y/a.py"),
        collecting("AttributeError: module 'numpy' has no attribute 'int'", "/usr/lib/dist-packages/y/a.py"),
        collecting("SyntaxError: invalid syntax"),
    ],
)
def test_a_grader_that_broke(output):
    assert not is_graded(output)


@pytest.mark.parametrize(
    "output",
    [
        "",
        "score: 0\n",
        f"{NO_RUNNER}=== 2 failed in 0.1s ===\n",
        f"{NO_RUNNER}--- FAIL: TestTotal (0.00s)\n",
        "Ran 3 tests in 0.1s\nbash: coverage: command not found\n",
        "ERROR ../tests/test_it.py::test_up - Failed: the service is down\n=== 1 error in 2s ===\n",
        "W: Failed to fetch http://deb.example/InRelease\nThe total is wrong: 7\n",
        "/tests/test.sh: line 3: tally: command not found\n",
        "/tests/test.sh: line 3: ./tally: Permission denied\n",
        "cat: /app/total.txt: No such file or directory\n",
        "python3: can't open file '/app/solver.py': [Errno 2] No such file or directory\n",
        "curl: (7) Failed to connect to localhost port 8080\n",
        "curl: (52) Empty reply from server\n",
        "requests.exceptions.ConnectionError: HTTPConnectionPool(host='localhost', port=80): Max retries\n",
        "src/tally.c:3:1: error: unknown type name\nmake: *** [all] Error 1\n",
        "FAIL\tapp [build failed]\n",
        "Error: Cannot find module '../src/tally'\n",
        "Error: Cannot find module 'left-pad'\nRequire stack:\n- /app/index.js\n- /tests/run.js\n",
        "W: Failed to fetch http://deb.example/x\n"
        + collecting("ModuleNotFoundError: No module named 'solver'"),
        collecting("ModuleNotFoundError: No module named 'solver'"),
        collecting("ModuleNotFoundError: No module named 'yaml'", "/app/solver.py"),
        collecting("ImportError: cannot import name 'solve' from 'solver' (/app/solver.py)"),
        collecting("SyntaxError: invalid syntax", "/app/solver.py"),
        collecting("FileNotFoundError: [Errno 2] No such file or directory: '/app/out.json'"),
        collecting("pandas.errors.EmptyDataError: No columns", "/usr/lib/dist-packages/pandas/io.py").replace(
            "io.py:3: in <module>", "io.py:3: in read_csv"
        ),
        collecting("AssertionError: the total is missing"),
        collecting("IndexError: list index out of range"),
    ],
)
def test_a_failure_that_the_agent_earned(output):
    assert is_graded(output)


def test_a_runner_that_the_agent_removed_is_its_own_doing():
    assert is_graded("/usr/bin/python3: No module named pytest\n", "pip uninstall -y pytest")
    assert not is_graded(NO_RUNNER, "rm -r .pytest_cache && pip install pytest")


def ended_by(error, *, awaits_tool=False, **fields):
    calls = [{"id": "1", "function": {"name": "fetch", "arguments": "{}"}}] if awaits_tool else []
    messages = [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": "On it.", "tool_calls": calls},
    ]
    return {"messages": messages, "error": error, "passed": False} | fields


@pytest.mark.parametrize(
    ("record", "graded"),
    [
        (ended_by("HTTP 503: The service is overloaded."), False),
        (ended_by("Error code: 429 - slow down"), False),
        (
            ended_by(
                "Traceback (most recent call last):\n  File 'a.py'\nopenai.APIConnectionError: no route"
            ),
            False,
        ),
        (ended_by("litellm.InternalServerError: x", awaits_tool=True), False),
        (ended_by("HTTP 503", awaits_tool=True), True),
        (ended_by("HTTP 503", passed=True), True),
        (ended_by("API Error: 400 tool_use ids must be unique"), True),
        (ended_by("APIError: the prompt is too long"), True),
        (ended_by("docker.errors.APIError: 500 Server Error"), True),
        (ended_by("KeyError: 'total'"), True),
    ],
)
def test_only_the_providers_errors_void_a_run(tmp_path, record, graded):
    (found,) = read_paths([write(tmp_path / "run.json", record)])
    assert (found.labels.graded, found.labels.passed is not None) == (graded, graded)


def test_a_users_labels_are_held_to_the_same_rule(tmp_path):
    write(tmp_path / "runs/a.json", atif())
    write(tmp_path / "runs/b.json", json.dumps(ended_by("HTTP 503")))
    write(tmp_path / "a.txt", NO_RUNNER)
    table = read_labels(write(tmp_path / "labels.csv", "id,reward,grader_log\na.json,0,a.txt\nb.json,0,\n"))
    runs = list(map(table.apply, read_paths([tmp_path / "runs"])))
    assert [(each.labels.graded, each.labels.passed, each.labels.reward) for each in runs] == [
        (False, None, None)
    ] * 2
    assert not PassingRuns.among(runs, "runs")
