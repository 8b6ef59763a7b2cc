"""`safari compare`."""

import json
from xml.etree import ElementTree

import pytest

import safari
from support.nightly import MONDAY, TUESDAY, calling, fits_schema, write_runs

GATE = ("--fail-on", "regression")


def sides(tmp_path, old, new):
    """Each side as a string with a letter for each task: p passed, f failed, ? no outcome, - no run."""
    outcome = {"p": True, "f": False, "?": None}
    return [
        write_runs(
            tmp_path / f"{name}.jsonl",
            [calling(["get_a"], outcome[o], f"t{n}") for n, o in enumerate(side) if o != "-"],
        )
        for name, side in (("old", old), ("new", new))
    ]


def test_a_real_drop_trips_the_gate_and_shows_where_runs_part(cli, tmp_path):
    files = [tmp_path / name for name in ("r.html", "r.md", "r.xml")]
    done = cli(
        "compare",
        MONDAY,
        TUESDAY,
        *GATE,
        "--json",
        "--html",
        files[0],
        "--markdown",
        files[1],
        "--junit",
        files[2],
    )
    record, rate = done.record, done.record["pass_rate"]
    assert done.code == 1 and fits_schema("compare", record)
    assert (rate["old"], rate["new"]) == pytest.approx((91 / 96, 54 / 96))
    assert rate["low"] < rate["difference"] < rate["high"] < 0
    task = next(each for each in record["tasks"] if each["task"] == record["regressed"][0])
    assert '"to": "mc-' in task["failing"]["did"] and '"to": "visa-' in task["passing"]["did"]
    assert [(each["old"]["count"], each["new"]["count"]) for each in record["causes"]] == [(1, 22), (2, 19)]
    assert all("mc-9019" in file.read_text() for file in files)
    assert ElementTree.parse(files[2]).getroot().get("failures") == "3"
    assert safari.compare(MONDAY, TUESDAY, fail_on="regression", jobs=2).to_json() == record
    assert cli("compare", TUESDAY, MONDAY, *GATE).code == cli("compare", MONDAY, TUESDAY).code == 0


def test_tasks_are_sorted_into_kinds_and_a_small_drop_passes(cli, tmp_path):
    done = cli("compare", *sides(tmp_path, "ppfpp-pppp", "fffp-ppppp"), *GATE, "--json")
    assert done.code == 0
    assert [done.record[key] for key in ("regressed", "fixed", "unpaired")] == [
        ["t0", "t1"],
        [],
        ["t4", "t5"],
    ]


@pytest.mark.parametrize("new", ["pp--------", "pp????????", "??????????", "----------p"])
def test_missing_runs_or_outcomes_never_pass_the_gate(cli, tmp_path, new):
    done = cli("compare", *sides(tmp_path, "p" * 10, new), *GATE, "--json")
    assert (done.code, done.record["status"]) == (3, "inconclusive") and fits_schema("compare", done.record)


def test_an_unread_run_never_passes_the_gate(cli, tmp_path):
    old, new = sides(tmp_path, "ppp", "ppp")
    new.write_text(new.read_text()[:-40])
    done = cli("compare", old, new, *GATE)
    assert done.code == 2 and "Incomplete" in done.out
    assert cli("compare", old, tmp_path / "missing").code == 2


def test_run_takes_a_task(cli):
    record = cli("compare", MONDAY, TUESDAY, "--run", "refund-19", "--json").record
    assert (record["paired"], record["regressed"]) == (1, ["refund-19"])


def logs(folder, **wordings):
    folder.mkdir()
    for name, wording in wordings.items():
        messages = [{"role": "user", "content": wording}, {"role": "assistant", "content": "Hello."}]
        (folder / f"{name}.json").write_text(json.dumps(messages))
    return folder


@pytest.mark.parametrize(
    ("old", "new", "paired_by"),
    [
        ({"a": "Hi", "b": "Hi"}, {"a": "Hi", "b": "Hi"}, "run_id"),
        ({"a": "Hi 1", "b": "Hi 2"}, {"a": "Hi 3", "b": "Hi 4"}, "run_id"),
        ({"a": "Pay", "b": "Book"}, {"c": "Pay", "d": "Book"}, "wording"),
        ({"a": "Pay", "b": "Book"}, {"a": "Book", "b": "Pay"}, "wording"),
    ],
)
def test_runs_with_no_task_id_are_paired_by_name_or_wording(tmp_path, old, new, paired_by):
    result = safari.compare(logs(tmp_path / "old", **old), logs(tmp_path / "new", **new))
    assert (result.paired_by, result.paired, result.pass_rate, result.status) == (paired_by, 2, None, "ok")


def test_one_row_of_labels_cannot_serve_both_sides(cli, tmp_path):
    old, new = logs(tmp_path / "old", a="Hi"), logs(tmp_path / "new", a="Hi")
    for name, rows in {
        "good": "a,true",
        "bad": "a,false",
        "both": "old/a.json,true\nnew/a.json,false",
    }.items():
        (tmp_path / f"{name}.csv").write_text(f"id,passed\n{rows}\n")
    refused = cli("compare", old, new, "--labels", tmp_path / "good.csv")
    assert refused.code == 2 and "--old-labels" in refused.err
    assert safari.compare(old, new, labels=tmp_path / "both.csv").regressed == ("a",)
    assert safari.compare(
        old, new, old_labels=tmp_path / "bad.csv", new_labels=tmp_path / "good.csv"
    ).fixed == ("a",)


def test_a_new_habit_shows_even_if_no_outcome_changes(tmp_path):
    old = write_runs(tmp_path / "old.jsonl", [calling(["get_a"], True, f"t{n}") for n in range(20)])
    new = write_runs(tmp_path / "new.jsonl", [calling(["get_a", "get_b"], True, f"t{n}") for n in range(20)])
    result = safari.compare(old, new)
    assert [(each.name, each.old.count, each.new.count) for each in result.habits] == [("Calls get_b", 0, 20)]
    assert (result.steps.difference, result.tokens) == (2, None)


def test_the_keyword_for_one_task_is_run():
    assert safari.compare(MONDAY, TUESDAY, run="refund-19").regressed == ("refund-19",)


def test_the_headline_leads_with_runs_that_have_no_outcome(cli, tmp_path):
    assert cli("compare", *sides(tmp_path, "pppp", "pp??")).out.startswith("2 runs had no outcome")


def trials_of(folder, outcomes):
    """Logs named as `record` names them, with no task id: boots-1, boots-2 and so on."""
    folder.mkdir()
    for task, passes in outcomes.items():
        for trial, outcome in enumerate(passes, 1):
            run = calling(["get_a"], outcome == "p")
            run["messages"][0]["content"] = f"Please refund my {task}."
            (folder / f"{task}-{trial}.json").write_text(json.dumps(run))
    return folder


@pytest.mark.parametrize(("before", "has_risen"), [("ppfff", True), ("ppppf", False)])
def test_trials_with_one_wording_are_one_task_and_always_passing_is_an_improvement(
    cli, tmp_path, before, has_risen
):
    old = trials_of(tmp_path / "old", dict.fromkeys(("boots", "lamp", "mug"), before))
    new = trials_of(tmp_path / "new", dict.fromkeys(("boots", "lamp", "mug"), "ppppp"))
    result = safari.compare(old, new)
    assert (result.paired, result.fixed, result.flaky) == (3, ("boots", "lamp", "mug"), ())
    assert result.pass_rate.has_risen == has_risen
    assert "improved on 3 tasks" in " ".join(cli("compare", old, new).out.split())


def test_task_ids_that_one_side_lacks_do_not_prevent_pairing(tmp_path):
    old = write_runs(tmp_path / "old.jsonl", [calling(["get_a"], True, f"t{n}") for n in range(3)])
    assert safari.compare(old, write_runs(tmp_path / "new.jsonl", [calling(["get_a"], True)] * 3)).paired == 3


def rewarded(tmp_path, name, key, values):
    runs = [calling(["get_a"], None, f"t{n}") | {key: value} for n, value in enumerate(values)]
    return write_runs(tmp_path / f"{name}.jsonl", runs)


@pytest.mark.parametrize(("full", "part"), [(1, 0.4), (10, 4)])
def test_partial_rewards_are_compared(cli, tmp_path, full, part):
    old = rewarded(tmp_path, "old", "reward", [full] * 16)
    new = rewarded(tmp_path, "new", "reward", [part] * 8 + [full] * 8)
    done = cli("compare", old, new, *GATE, "--json")
    assert (done.code, len(done.record["regressed"])) == (1, 8) and fits_schema("compare", done.record)
    assert done.record["pass_rate"]["new"] == pytest.approx(0.7)
    assert "Mean reward" in cli("compare", old, new).out
    assert cli("compare", new, new, *GATE).code == 0


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (1.0, 0.0), ("PASS", "Fail"), ("yes", "No")])
def test_a_log_may_spell_an_outcome_as_a_table_may(tmp_path, yes, no):
    old, new = rewarded(tmp_path, "old", "passed", [yes, no]), rewarded(tmp_path, "new", "passed", [no, yes])
    result = safari.compare(old, new)
    assert (result.regressed, result.fixed) == (("t0",), ("t1",))


def test_an_outcome_that_cannot_be_read_is_named(tmp_path):
    path = rewarded(tmp_path, "old", "passed", ["WAHR"])
    assert "passed is 'WAHR'" in safari.compare(path, path).warnings[0]


def test_the_smallest_drop_seen_is_where_the_gate_trips(cli, tmp_path):
    assert safari.compare(*sides(tmp_path, "p" * 20, "p" * 20)).smallest_drop_seen == pytest.approx(0.3)
    assert "about 30 points" in " ".join(cli("compare", *sides(tmp_path, "p" * 20, "p" * 20)).out.split())
    for lost, code in ((5, 0), (6, 1)):
        assert cli("compare", *sides(tmp_path, "p" * 20, "f" * lost + "p" * (20 - lost)), *GATE).code == code
    assert safari.compare(*sides(tmp_path, "ppp", "ppp")).smallest_drop_seen is None
