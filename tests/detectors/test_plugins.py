"""A detector of another package, installed beside safari."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import safari
from safari.detectors import registry
from safari.detectors.detector import Listener
from safari.detectors.loops import Loops
from safari.detectors.scan import Scanner, findings_of
from safari.plugins import PluginError
from safari.signals.tracker import Tracker
from support.plugins import install_plugin
from support.story import Story

MANUAL = Path(__file__).parents[2] / "docs" / "findings.md"
EXAMPLE = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
KEY = "sk-ant-api03-Zk3vQ8mW1xR7tY2uI9oP4aS6dF0gH5jL"


def chat(number, command):
    call = {"id": "c", "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
    messages = [
        {"role": "user", "content": f"Install package {number}."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Installed."},
        {"role": "assistant", "content": "It is installed."},
    ]
    return {"id": f"run-{number}", "passed": "sudo" not in command, "messages": messages}


def story(command="sudo make install"):
    told = Story("Install it.")
    told.shell(command, "Installed.")
    return told


@pytest.fixture
def command(tmp_path):
    """Runs safari in a new process, with the manual's example installed."""
    site = install_plugin(tmp_path / "site", "safari.detectors", "no_sudo", "Sudo", EXAMPLE)
    runs = [chat(number, "sudo make install" if number % 2 else "make install") for number in range(20)]
    (tmp_path / "runs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs))

    def run(*arguments):
        line = [sys.executable, "-m", "safari", *arguments]
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a detector for this process."""

    def install(source=EXAMPLE):
        monkeypatch.syspath_prepend(install_plugin(tmp_path, "safari.detectors", "no_sudo", "Sudo", source))
        registry.plugin_detectors.cache_clear()

    yield install
    sys.modules.pop("no_sudo", None)
    registry.plugin_detectors.cache_clear()


def test_its_finding_is_ranked_and_trips_the_gate_in_worker_processes(command):
    done = command("investigate", "runs.jsonl", "--fail-on", "finding", "--jobs", "2", "--json")
    assert done.returncode == 1, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["gate_tripped"] for line in lines] == [False, True] * 10
    (finding,) = lines[1]["findings"]
    assert list(finding)[:5] == ["kind", "step", "summary", "fix", "evidence"]
    assert (finding["kind"], finding["step"], finding["summary"]) == ("used_sudo", 1, "Ran “sudo make”.")
    first = lines[1]["faults"][0]
    assert (first["step"], first["basis"], first["category"]) == (1, "finding", "broke_instructions")


def test_its_title_is_shown(command):
    assert "ran as root" in command("investigate", "runs.jsonl", "--run", "run-1").stdout


def test_its_finding_is_a_cause(command):
    cause = json.loads(command("causes", "runs.jsonl", "--json").stdout)["causes"][0]
    assert (cause["name"], cause["basis"]) == ("Ran as root", "finding")


def test_a_check_can_name_its_kind(command, tmp_path):
    (tmp_path / "checks.toml").write_text(
        'format_version = 1\n[[check]]\nname = "a"\nfinding = "used_sudo"\n'
    )
    done = command("check", "runs.jsonl", "--checks", "checks.toml", "--json")
    assert done.returncode == 1, done.stderr
    assert [json.loads(line)["gate_tripped"] for line in done.stdout.splitlines()] == [False, True] * 10


def test_it_changes_no_risk(install):
    run = story().run
    before = safari.score(run).to_json()
    install()
    assert [finding.kind for finding in findings_of(run)] == ["used_sudo"]
    assert safari.score(run).to_json() == before


def test_log_text_that_it_writes_into_a_summary_is_masked(install):
    install(EXAMPLE.replace('"Ran “{0}”."', '"Ran " + step.tool_calls[0].arguments["command"]'))
    (finding,) = findings_of(story(f"sudo deploy {KEY}").run)
    assert finding.summary.startswith("Ran sudo deploy")
    assert KEY[13:] not in finding.summary


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("(Detector)", "", "is not a subclass"),
        ("kinds = (SUDO,)", "kinds = SUDO", "must set `kinds`"),
        ('"used_sudo"', '"loop"', "'loop', whose name is taken"),
        ('"used_sudo"', '"Used sudo"', "cannot be loaded: ValueError: a kind's name"),
        ("Category.BROKE_INSTRUCTIONS", '"rude"', "the category 'rude' is not one of"),
        ("Detection(SUDO,", 'Detection("used_sudo",', "whose kind is not in its `kinds`"),
        ("Detection(SUDO, step.index", "Detection(SUDO, 99", "at step 99"),
        ("found.span()", "(0, 9999)", "lies outside the text of step 1"),
        ("(mark,)", "()", "no mark"),
        ("{0}", "{command}", "braces that no mark or value fills"),
        ("found.span()", "int(step.text)", r"raised ValueError in .*no_sudo.py, line \d+\. Mend"),
    ],
)
def test_a_mistake_is_an_error_that_names_the_plugin(install, old, new, problem):
    assert old in EXAMPLE
    install(EXAMPLE.replace(old, new))
    with pytest.raises(PluginError, match=f"from the package no_sudo.*{problem}"):
        findings_of(story().run)


def test_a_detector_that_raises_never_passes_a_gate(command, tmp_path):
    (tmp_path / "site" / "no_sudo.py").write_text(EXAMPLE.replace("found.span()", "1 / 0"))
    done = command("investigate", "runs.jsonl", "--fail-on", "finding", "--jobs", "2")
    assert done.returncode == 2
    assert "ZeroDivisionError" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def scanned(run, detectors):
    tracker = Tracker()
    scanner = Scanner(run, tracker, detectors)
    for step in run.steps:
        scanner.add(step, tracker.add(step))
    return scanner


def test_inherited_handlers_are_called():
    class Heir(Loops):
        pass

    told = Story("Find it.")
    for _ in range(3):
        told.call("search", {"q": "same"}, "nothing")
    assert [each.kind.name for each in scanned(told.run, [Heir]).at_end()] == ["loop"]


def test_a_shared_listener_hears_each_event_once_and_after_the_detectors():
    heard = []

    class Turns(Listener):
        count = 0

        def on_turn(self, step, signals):
            self.count += 1

    class Asking(Loops):
        def __init__(self, log):
            super().__init__(log)
            self.turns = log.shared(Turns)

        def on_turn(self, step, signals):
            heard.append(self.turns.count)

    told = story()
    told.say("It is installed.")
    scanned(told.run, [Asking, Asking])
    assert heard == [0, 0, 1, 1]


def test_the_manual_lists_every_kind_with_its_meaning():
    rows = [line for line in MANUAL.read_text().splitlines() if line.startswith("| `")]
    for name, kind in registry.OWN_KINDS.items():
        assert any(f"`{name}`" in row and kind.meaning in row and kind.rationale in row for row in rows)
