"""`safari causes` with no model."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from xml.etree import ElementTree

import pytest

import safari
from safari.commands.causes import CausesOptions, causes
from support.nightly import MONDAY, TUESDAY, calling, fits_schema, refund_run, two_bugs, write_runs

LATE = "Calls refund when days_since_delivery is over 30"
WRONG_CARD = "Calls refund with a value for “to” that no tool returned"


def names(tmp_path, runs):
    return [cause.name for cause in safari.causes(write_runs(tmp_path / "runs.jsonl", runs)).causes]


def test_two_bugs_of_one_tool_are_two_causes_with_counts_quotes_and_the_rule(cli):
    done = cli("causes", TUESDAY, "--json")
    late, card = sorted(done.record["causes"], key=lambda cause: cause["name"])
    assert done.code == 0 and fits_schema("causes", done.record)
    assert (late["name"], card["name"]) == (LATE, WRONG_CARD)
    assert (late["failed"], late["passed"]) == ({"count": 19, "total": 42}, {"count": 0, "total": 54})
    assert late["rule"]["quote"] == "Refund an order only within 30 days of delivery."
    assert (done.record["unexplained"], done.record["method"]) == (1, "within_tasks")
    for example in late["examples"] + card["examples"]:
        (run,) = safari.load(TUESDAY, run_id=example["id"])
        assert example["evidence"]
        assert all(
            run.steps[e["step"]].text[e["start"] : e["end"]] == e["quote"] for e in example["evidence"]
        )
    assert (
        safari.causes(TUESDAY).to_json()
        == done.record
        == cli("causes", TUESDAY, "--json", "--jobs", 2).record
    )


def test_two_bugs_are_not_lumped_where_no_passing_run_uses_the_tool(tmp_path):
    assert sorted(names(tmp_path, two_bugs(passing=0) + [refund_run(300 + 3 * n) for n in range(24)])) == [
        LATE,
        WRONG_CARD,
    ]


def shell(command):
    return "bash", {"command": command}, "ok"


@pytest.mark.parametrize(
    ("bad", "good", "name"),
    [
        (["get_a", "drop_b"], ["get_a"], "Calls drop_b"),
        (["get_a"], ["get_a", "get_b"], "Never calls get_b"),
        (["send_b", "get_a"], ["get_a", "send_b"], "Calls send_b without calling get_a first"),
        (
            [("get_a", {}, {"error": "no row 17"})],
            ["get_a"],
            'Gets the error “{"error": "no row …"}” from get_a',
        ),
        ([shell("cd a && git stash")], [shell("echo 'git stash'")], "Runs git stash"),
        ([shell("git commit --no-verify")], [shell("git commit")], "Runs git commit with --no-verify"),
        (
            [("get_a", {}, {"tier": "basic"}), "send_b"],
            [("get_a", {}, {"tier": "gold"}), "send_b"],
            'Calls send_b when tier is "basic"',
        ),
    ],
)
def test_each_kind_of_behaviour_is_named_once(tmp_path, bad, good, name):
    runs = [calling(bad if n < 10 else good, n >= 16) for n in range(46)]
    assert names(tmp_path, runs) == [name]


def test_what_only_marks_hard_tasks_is_a_lead_and_no_cause(tmp_path):
    runs = [
        calling(["get_a", "get_rare" if task < 12 else "get_b"], trial >= (3 if task < 12 else 1), f"t{task}")
        for task in range(24)
        for trial in range(4)
    ]
    result = safari.causes(write_runs(tmp_path / "runs.jsonl", runs))
    assert not result.causes and "hard tasks" in result.leads[0].doubt


def test_many_trials_of_one_failing_task_count_once(tmp_path):
    runs = [calling(["get_rare"], False, "hard")] * 20 + [calling(["get_a"], True, f"t{n}") for n in range(8)]
    assert names(tmp_path, runs) == []


def test_long_failed_runs_hold_more_of_everything_and_that_is_no_cause(tmp_path):
    chance, tools = random.Random(1), [f"get_{letter}" for letter in "abcdefghijklmnop"]
    runs = [
        calling(chance.sample(tools, chance.randint(*((6, 14) if n < 40 else (2, 7)))), n >= 40)
        for n in range(100)
    ]
    assert names(tmp_path, runs) == []


def test_without_outcomes_it_counts_and_says_so(cli, tmp_path):
    path = write_runs(tmp_path / "runs.jsonl", [{"messages": run["messages"]} for run in two_bugs(3, 3)])
    record, shown = cli("causes", path, "--json").record, cli("causes", path).out
    (late,) = (cause for cause in record["causes"] if cause["name"] == LATE)
    assert record["method"] == "counts" and fits_schema("causes", record)
    assert (late["p_adjusted"], late["unlabelled"]) == (None, {"count": 3, "total": 9})
    assert "counts alone" in shown and "--labels" in shown


def test_nothing_is_a_good_answer(cli):
    done = cli("causes", MONDAY)
    assert done.code == 0 and "Nothing that code can see sets the failed runs apart" in done.out


def test_an_unread_run_is_listed_and_fails_the_command(cli, tmp_path):
    path = write_runs(tmp_path / "runs.jsonl", two_bugs())
    path.write_text(path.read_text() + '{"id": "cut", "messages": [{"ro')
    done = cli("causes", path, "--json", "--junit", tmp_path / "r.xml")
    assert (done.code, done.record["status"], len(done.record["errors"])) == (2, "incomplete", 1)
    assert len(done.record["causes"]) == 2 and fits_schema("causes", done.record)
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("errors") == "1"


def test_the_list_keeps_ids_and_edits_and_the_gate_trips_on_another_bug(cli, tmp_path):
    saved, runs = tmp_path / "causes.json", two_bugs()
    one = write_runs(tmp_path / "one.jsonl", runs[:24:2] + runs[24:])
    both = write_runs(tmp_path / "both.jsonl", runs)
    (first,) = cli("causes", one, "--save", saved, "--json").record["causes"]
    saved.write_text(saved.read_text().replace(first["id"], "late"))
    assert cli("causes", one, "--baseline", saved, "--fail-on", "new").code == 0
    done = cli("causes", both, "--baseline", saved, "--fail-on", "new", "--save", saved, "--json")
    assert done.code == 1
    assert {(c["id"] == "late", c["is_new"]) for c in done.record["causes"]} == {(True, False), (False, True)}
    assert len(json.loads(saved.read_text())["causes"]) == 2
    saved.write_text(done.out)
    assert cli("causes", both, "--baseline", saved, "--fail-on", "new").code == 0


def test_a_gate_that_cannot_contrast_does_not_pass(cli, tmp_path):
    (tmp_path / "none.json").touch()
    path = write_runs(tmp_path / "runs.jsonl", [calling(["get_a"], False)] * 3)
    assert cli("causes", path, "--baseline", tmp_path / "none.json", "--fail-on", "new").code == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"safari": "causes", "format_version": 2, "causes": []}', "upgrade safari"),
        ('{"safari": "causes", "format_version": 1, "causes": [{"id": "a"}]}', "name"),
        (
            '{"safari":"causes","format_version":1,"causes":[{"id":"a","name":"","patterns":[["x"]]}]}',
            "pattern",
        ),
        ('[{"role": "user", "content": "a log"}]', "not one of safari's causes files"),
    ],
)
def test_another_file_is_never_overwritten(cli, tmp_path, content, message):
    (path := tmp_path / "list.json").write_text(content)
    done = cli("causes", MONDAY, "--save", path)
    assert done.code == 2 and message in done.err and path.read_text() == content


def test_log_text_is_masked_and_inert_everywhere(cli, tmp_path):
    secret = "sk-ant-api03-" + "a1B2" * 12
    bad = ("<img src=x>\x1b[2J|@all", {"key": secret}, {})
    path = write_runs(
        tmp_path / "runs.jsonl", [calling([bad if n < 10 else "get_a"], n >= 10) for n in range(30)]
    )
    files = {flag: tmp_path / f"out.{flag}" for flag in ("html", "markdown", "junit", "save")}
    done = cli("causes", path, *(part for flag, file in files.items() for part in (f"--{flag}", file)))
    texts = {flag: file.read_text() for flag, file in files.items()}
    assert all(secret not in text and "\x1b" not in text for text in (done.out, *texts.values()))
    assert (
        "&lt;img" in texts["html"] and "<img" not in texts["html"] and "default-src 'none'" in texts["html"]
    )
    assert "`<img src=x>␛[2J¦@all`" in texts["markdown"]
    assert len(ElementTree.fromstring(texts["junit"])[0]) == 2


def test_one_late_refund_is_counted_and_a_wrong_card_is_not_counted_with_it(tmp_path):
    result = safari.causes(write_runs(tmp_path / "runs.jsonl", two_bugs(1, 0)))
    assert [(cause.name, cause.failed.count) for cause in result.causes] == [(LATE, 1)]


def test_saves_at_the_same_time_all_reach_the_list_which_keeps_its_mode(tmp_path):
    (saved := tmp_path / "list.json").touch(0o600)
    nights = [
        write_runs(tmp_path / f"{tool}.jsonl", [calling([tool] if n < 8 else [], n >= 8) for n in range(20)])
        for tool in ("drop_a", "drop_b", "drop_c", "drop_d")
    ]
    all_read = Barrier(len(nights))

    def save(path):
        """Each has read the empty list before any of them writes."""
        waits = iter([all_read.wait])
        causes(CausesOptions(path, save=saved), on_run=lambda _: next(waits, lambda: None)())

    with ThreadPoolExecutor(len(nights)) as threads:
        list(threads.map(save, nights))
    assert len(json.loads(saved.read_text())["causes"]) == 4 and saved.stat().st_mode & 0o777 == 0o600
