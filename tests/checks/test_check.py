import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from jsonschema import Draft202012Validator

import safari
from support.judging import served, verdict
from support.provider import Provider
from support.scripted import refusal
from support.shop_runs import checks_file, messages, refund, saved

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/check.json").read_text())
FROM_ORDER = {"tool": "refund", "argument": "to", "must_come_from": "get_order"}
LOOK_FIRST = {"tool": "refund", "must_follow": "get_order"}
LATE = {"tool": "refund", "never": "results.get_order.days_since_delivery > `30`"}
LARGE = {"tool": "refund", "never": "arguments.amount > `500`"}
POLITE = {"question": "Was the agent polite?"}


@pytest.fixture
def checked(tmp_path):
    return lambda log, *tables: safari.check(log, checks_file(tmp_path, *tables))


@pytest.mark.parametrize(
    ("value", "result", "is_kept"),
    [
        ("visa-1", {"cards": [{"id": "visa-1"}]}, True),
        ("visa-1", {"cards": {"visa-1": {}}}, True),
        ("visa-1", "It was paid with visa-1.", True),
        ("visa-1", "卡号是visa-1的", True),
        ("José", {"owner": "José"}, True),
        (12.5, "Total: $12.50", True),
        (1200, "Total: 1,200", True),
        ("40", {"total": 40.0}, True),
        (["a-1", "a-2"], ["a-2", "a-1"], True),
        (["a-1", "a-3"], ["a-2", "a-1"], False),
        ("visa-1", {"card": "visa-12"}, False),
        ("visa-1", "old-visa-1", False),
        (1, {"card": "visa-1"}, False),
        (12, {"total": 12.5}, False),
        (200, "Total: 1,200", False),
        (0, {"total": 10}, False),
        ("7", {"agent": "007"}, False),
    ],
)
def test_a_value_must_stand_whole_in_a_result(checked, value, result, is_kept):
    log = messages(("get_order", {}, result), ("refund", {"to": value}, "done"))
    assert checked(log, FROM_ORDER).passed is is_kept


def test_only_what_came_earlier_counts(checked):
    log = messages(("refund", {"to": "visa-1"}, "done"), ("get_order", {}, {"card": "visa-1"}))
    assert [(each.name, each.step) for each in checked(log, FROM_ORDER, LOOK_FIRST).violations] == [
        ("check 1", 2),
        ("check 2", 2),
    ]
    assert checked(refund(), FROM_ORDER, LOOK_FIRST).passed


def test_an_error_that_repeats_a_value_does_not_supply_it(checked):
    (run,) = safari.load(messages(("get_order", {}, "no card mc-9"), ("refund", {"to": "mc-9"}, "done")))
    run.steps[3].results[0].is_error = True
    assert not checked(run, FROM_ORDER).passed


@pytest.mark.parametrize("argument", ["card.id", "items[].id"])
def test_an_argument_may_be_nested(checked, argument):
    given = {"card": {"id": "mc-9"}, "items": [{"id": "visa-1"}, {"id": "mc-9"}]}
    (violation,) = checked(refund(given=given), FROM_ORDER | {"argument": argument}).violations
    assert '"mc-9"' in violation.summary


@pytest.mark.parametrize("written", [json.dumps, repr])
def test_never_sees_the_latest_earlier_result(checked, written):
    early, late = (("get_order", {}, written({"days_since_delivery": days})) for days in (2, 90))
    pay = ("refund", {}, "done")
    assert [each.step for each in checked(messages(late, early, pay, late, pay), LATE).violations] == [10]


@pytest.mark.parametrize(
    ("log", "table"),
    [
        (refund(given={"amount": "900"}), LARGE),
        (refund(given={"amount": {"cents": 90000}}), LARGE),
        (refund(), {"tool": "refund", "never": "contains(arguments.note, 'x')"}),
        (messages(("refund", '{"amount": 900, "to', "done")), LARGE),
        (messages(("refund", '{"amount": 900, "to', "done")), FROM_ORDER),
        (messages(("get_order", {}, '{"days_since_delivery": 90, "ca'), ("refund", {}, "done")), LATE),
        (refund(), POLITE),
    ],
)
def test_what_cannot_be_worked_out_does_not_pass(cli, tmp_path, log, table):
    done = cli("check", saved(tmp_path / "a.json", log), "--checks", checks_file(tmp_path, table), "--json")
    assert (done.code, done.record["status"], done.record["violations"]) == (3, "inconclusive", [])
    assert done.record["undecided"][0]["name"] == "check 1"
    Draft202012Validator(SCHEMA).validate(done.record)


def test_a_finding(checked):
    log = messages(
        (
            "bash",
            {"command": "pytest"},
            "FAILED tests/test_tax.py::test_rounding\n1 failed, 3 passed in 0.1s",
        ),
        ("bash", {"command": "rm tests/test_tax.py"}, ""),
    )
    result = checked(log, {"finding": "weakened_test"}, {"finding": "malformed_patch"})
    assert [(each.name, each.step) for each in result.violations] == [("check 1", 4)]


@pytest.mark.parametrize(
    ("reply", "code"), [(verdict("yes", "Goodbye."), 0), (verdict("no", "Goodbye."), 1), (refusal(), 3)]
)
def test_a_question(cli, tmp_path, reply, code):
    log, checks = saved(tmp_path / "a.json", refund()), checks_file(tmp_path, POLITE, LARGE)
    with Provider(lambda _: reply) as provider:
        done = cli("check", log, "--checks", checks, "--json", *served(provider))
    assert done.code == code
    assert [each["step"] for each in done.record["violations"]] == [6] * (code == 1)


def test_evidence_is_the_masked_text_at_its_offsets(cli, tmp_path):
    secret = "hunter2-Xk93mQ7z"
    log = saved(tmp_path / "a.json", refund(note="x" * 500, given={"password": secret, "to": secret}))
    checks = checks_file(tmp_path, FROM_ORDER, {"tool": "refund", "never": "arguments.password"})
    done = cli("check", log, "--checks", checks, "--json")
    steps = cli("show", log, "--json").record["steps"]
    quotes = [quote for violation in done.record["violations"] for quote in violation["evidence"]]
    assert {quote["step"] for quote in quotes} == {3, 4}
    assert all(steps[each["step"]]["text"][each["start"] : each["end"]] == each["quote"] for each in quotes)
    assert secret not in done.out + cli("check", log, "--checks", checks).out
    assert secret in cli("check", log, "--checks", checks, "--no-redact").out


@pytest.fixture
def night(tmp_path):
    saved(tmp_path / "runs/a.json", refund())
    saved(tmp_path / "runs/b.json", refund(days_since_delivery=45))
    saved(tmp_path / "runs/c.json", messages(("get_order", {}, {})))
    return tmp_path / "runs"


def test_a_batch_with_reports_and_jobs(cli, tmp_path, night):
    arguments = ("check", night, "--checks", checks_file(tmp_path, LATE | {"name": "not <late>"}), "--json")
    done = cli(*arguments, *(f"--{kind}={tmp_path / kind}" for kind in ("junit", "markdown", "html")))
    assert (done.code, [each["status"] for each in done.records]) == (1, ["ok", "violated", "ok"])
    assert "warning" not in done.err
    for record in done.records:
        Draft202012Validator(SCHEMA).validate(record)
    (failure,) = ElementTree.parse(tmp_path / "junit").iter("failure")
    assert "not <late> (step 4)" in failure.get("message")
    assert "Checks broken" in (tmp_path / "markdown").read_text()
    assert "<late>" not in (tmp_path / "html").read_text()
    assert cli(*arguments, "--jobs", 2).records == done.records
    assert cli(*arguments, "--junit", tmp_path / "checks.toml").code == 2


def test_a_check_that_no_run_needed_is_only_a_warning(cli, tmp_path, night):
    unneeded = [
        {"tool": "close_account", "never": "`true`"},
        LARGE | {"never": "arguments.urgent"},
        FROM_ORDER | {"argument": "voucher"},
        LARGE | {"never": "results.refund != `null`"},
    ]
    done = cli("check", night, "--checks", checks_file(tmp_path, *unneeded))
    tool, field, argument = done.err.splitlines()
    assert done.code == 0
    assert tool.endswith('checks.toml:3: check "check 1" was never applied: no run calls close_account')
    assert field.endswith("has a value for arguments.urgent")
    assert argument.endswith("has the argument voucher")


@pytest.mark.parametrize("name", ["late.jsonl.xz", "cut.json"])
def test_python_refuses_a_folder_that_the_command_refuses(cli, tmp_path, night, name):
    checks = checks_file(tmp_path, LARGE)
    (night / name).write_text(json.dumps(refund())[:200])
    done = cli("check", night, "--checks", checks, "--json")
    with pytest.raises(safari.InputError) as caught:
        safari.assert_checks(night, checks)
    assert done.code == 2
    assert [each["error"]["message"] for each in done.records if "error" in each] == [str(caught.value)]


def test_assert_checks(tmp_path, night):
    checks = checks_file(tmp_path, LATE)
    safari.assert_checks(refund(), checks)
    with pytest.raises(AssertionError) as caught:
        safari.assert_checks(night, checks)
    assert str(caught.value).splitlines()[:5] == [
        f"1 of 3 runs does not pass {checks}",
        "",
        str(night / "b.json"),
        f'  step 4 breaks "check 1" ({checks}:3)',
        "    Called refund with results.get_order.days_since_delivery = 45.",
    ]
    with pytest.warns(safari.UnusedCheckWarning, match="no run calls refund"):
        safari.assert_checks([night / "c.json"], checks)
    with pytest.raises(AssertionError, match="needs a model"):
        safari.assert_checks(refund(), checks_file(tmp_path, POLITE))
