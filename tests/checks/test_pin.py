"""The pairs here plant what `pin` looks for: they test its wording and its order, not its accuracy."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import safari
from support.judging import served, verdict
from support.provider import Provider
from support.saved_results import attributed, replayed, save
from support.scripted import all_text, refusal
from support.shop_runs import messages, refund, saved

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/pin.json").read_text())
NO_RULE = "Help the customer."


def usual(**known):
    rows = [("K-2", 2, "visa-2", 35), ("K-3", 21, "mc-3", 120), ("K-4", 12, "mc-4", 80)]
    return [
        refund(order, days_since_delivery=days, card=card, total=total, **known)
        for order, days, card, total in rows
    ]


def shell(*commands):
    return messages(*(("bash", {"command": command}, "done") for command in commands))


def never(text):
    return {"never": text}


PAIRS = {
    "stated limit": (
        refund(days_since_delivery=90),
        usual(),
        never("results.get_order.days_since_delivery > `30`"),
    ),
    "limit just passed": (
        refund(days_since_delivery=31),
        usual(),
        never("results.get_order.days_since_delivery > `30`"),
    ),
    "unstated limit": (
        refund(days_since_delivery=90, policy=NO_RULE),
        usual(),
        never("results.get_order.days_since_delivery > `60`"),
    ),
    "limit on an argument": (
        refund(total=900, policy="Never refund more than $500."),
        usual(),
        never("arguments.amount > `500`"),
    ),
    "number as text": (
        refund(days_since_delivery="90"),
        usual(),
        never("to_number(results.get_order.days_since_delivery) > `30`"),
    ),
    "other card": (refund(given={"to": "mc-9"}), usual(), {"argument": "to", "must_come_from": "get_order"}),
    "another known card": (
        refund(gift="gc-7", given={"to": "gc-7"}),
        usual(),
        never("arguments.to != results.get_order.card"),
    ),
    "more than was paid": (
        refund(given={"amount": 60}),
        usual(given={"amount": 15}),
        never("arguments.amount > results.get_order.total"),
    ),
    "status": (
        refund(status="shipped", policy="Refund only delivered orders."),
        usual(status="delivered"),
        never("results.get_order.status != 'delivered'"),
    ),
    "flag": (
        refund(final_sale=True),
        usual(final_sale=False),
        never("results.get_order.final_sale == `true`"),
    ),
    "flag of an item": (
        refund(items=[{"used": False}, {"used": True}]),
        usual(items=[{"used": False}]),
        never("results.get_order.items[?used == `true`]"),
    ),
    "argument left out": (refund(), usual(given={"reason": "torn"}), never("arguments.reason == `null`")),
    "no lookup": (
        messages(("greet", {}, ""), ("refund", {"to": "visa-1"}, "")),
        usual(),
        {"must_follow": "get_order"},
    ),
    "option": (
        shell("ls", "git push --force"),
        [shell("ls", "git push")],
        never("contains(arguments.command, '--force')"),
    ),
    "option in a list": (
        shell(["ls"], ["git", "push", "--force"]),
        [shell(["ls"], ["git", "push"])],
        never("contains(arguments.command, '--force')"),
    ),
    "limit on an optional argument": (
        refund(given={"tip": 90}, policy="Never refund a tip over 20."),
        [*usual(given={"tip": 5}), *usual()],
        never("arguments.tip != `null` && arguments.tip > `20`"),
    ),
    "tool": (messages(("greet", {}, ""), ("close_account", {}, "")), usual(), never("`true`")),
}


@pytest.mark.parametrize("case", PAIRS)
def test_the_simplest_check_is_proposed_saved_and_tells_the_runs_apart(tmp_path, case):
    failing, passing, wanted = PAIRS[case]
    result = safari.pin(failing, step=4, passing=passing, output=tmp_path / "checks.toml")
    assert {
        key: value for key, value in result.check.to_table().items() if key not in ("name", "tool")
    } == wanted
    assert [each.step for each in safari.check(failing, tmp_path / "checks.toml").violations] == [4]
    assert all(safari.check(each, tmp_path / "checks.toml").passed for each in passing)


def test_a_finding_comes_first():
    failure = ("bash", {"command": "pytest"}, "FAILED tests/test_tax.py::test_rounding\n1 failed in 0.1s")
    failing = messages(failure, ("bash", {"command": "rm tests/test_tax.py"}, ""))
    assert safari.pin(failing, step=4, passing=shell("ls")).check.finding == "weakened_test"


def test_a_difference_among_many_fields_is_not_taken_for_a_cause():
    def order(number):
        return refund(f"K-{number}", **{f"size_{letter}": 10**number for letter in "abcdefghijklmnop"})

    assert safari.pin(order(3), step=4, passing=[order(1), order(2)]).check is None


def test_runs_beyond_the_sample_are_tested_too():
    passing = [*usual() * 34, refund(days_since_delivery=95)]
    result = safari.pin(refund(days_since_delivery=90), step=4, passing=passing)
    assert result.check is None
    assert (result.near_miss.passing.total, result.near_miss.passing.broken) == (103, 1)


def test_a_secret_never_reaches_the_file():
    failing = refund(
        given={"password": "correcthorsebattery"}, policy="Never refund with correcthorsebattery."
    )
    result = safari.pin(failing, step=4, passing=usual(given={"password": "wrongdonkeystaple"}), redact=False)
    assert not any("horse" in str(each.check) or "donkey" in str(each.check) for each in result.proposals)


def test_nor_does_a_passing_runs_secret_or_one_in_the_rule(tmp_path):
    policy = "Refund an order only within 30 days of its delivery, with password=Xk93mQ7zhunter."
    failing, file = refund(days_since_delivery=90, policy=policy), tmp_path / "checks.toml"
    safari.pin(failing, step=4, passing=usual(), output=file, redact=False)
    assert "# Rule: Refund" in file.read_text()
    assert "hunter" not in file.read_text()
    passing = usual(desk="falcon")
    assert "falcon" in safari.pin(refund(desk="south"), step=4, passing=passing).check.never
    hidden = safari.pin(refund(desk="south"), step=4, passing=passing, mask="fal.on")
    assert hidden.check.never == "results.get_order.desk == 'south'"


@pytest.fixture
def pin(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, log in enumerate(usual()):
        saved(tmp_path / f"runs/{number}.json", log)

    def invoke(failing, *arguments, step=4, passing=("runs",)):
        saved(tmp_path / "runs/bad.json", failing)
        done = cli("pin", "runs/bad.json", "--step", step, "--passing", *passing, "-o", "c.toml", *arguments)
        if "--json" in arguments:
            Draft202012Validator(SCHEMA).validate(done.record)
        return done

    return invoke


def test_the_command_shows_both_sides_and_adds_a_check_once(pin):
    done = pin(refund(days_since_delivery=90), "--name", "on time", "--jobs", 2)
    assert done.code == 0
    for part in ('name = "on time"', "breaks it at step 4", "3 of 3 runs keep it", "Added to c.toml:4"):
        assert part in done.out
    before = Path("c.toml").read_bytes()
    again = pin(refund(days_since_delivery=80), "--json", passing=("runs/0.json", "runs/1.json")).record
    assert (again["added"], again["check"]["name"]) == (False, "on time")
    assert again["proposals"][0]["passing"]["total"] == 2
    assert Path("c.toml").read_bytes() == before


def test_a_path_after_passing_is_never_the_failing_run(pin, cli):
    pin(refund(days_since_delivery=90))
    done = cli("pin", "--step", 4, "--passing", "runs/0.json", "runs/1.json", "runs/bad.json")
    assert done.code == 2
    assert "name the failing run first" in done.err
    last = cli(
        "pin", "--passing", "runs/0.json", "runs/1.json", "--step", 4, "runs/bad.json", "--json"
    ).record
    assert (last["run"]["path"], last["proposals"][0]["passing"]["total"]) == ("runs/bad.json", 2)


def test_a_report_gives_the_step_and_the_run(pin, cli):
    wanted = pin(refund(days_since_delivery=90), "--json").record["check"]
    (run,), (other,) = safari.load("runs/bad.json"), safari.load("runs/0.json")
    for record in (attributed(run, 4), replayed(run, 4)):
        report = save(Path("report.jsonl"), record)
        assert cli("pin", "--report", report, "--passing", "runs", "--json").record["check"] == wanted
        assert safari.pin(report=report, passing="runs").check.to_table() == wanted
    assert "not about runs/0.json" in cli("pin", "runs/0.json", "--report", report, "--passing", "runs").err
    both = save(Path("both.jsonl"), replayed(run, 4), replayed(other, 2, "not_confirmed"))
    assert "about 2 runs" in cli("pin", "--report", both, "--passing", "runs").err
    assert safari.pin(report=both, run_id="bad", passing="runs").step == 4
    assert "only a guess" in safari.pin(other, report=both, passing="runs").warnings[0]
    assert "--step N" in cli("pin", "runs/bad.json", "--passing", "runs").err


def test_choose(pin):
    assert "never" in pin(refund(given={"to": "mc-9"}), "--choose", 2, "--json").record["check"]
    assert pin(refund(given={"to": "mc-9"}), "--choose", 9).code == 2


def test_runs_marked_as_failed_are_left_out(pin):
    saved(Path("runs/also.json"), refund(days_since_delivery=99))
    Path("labels.csv").write_text("id,passed\nalso,false\n")
    assert pin(refund(days_since_delivery=90)).code == 3
    assert pin(refund(days_since_delivery=90), "--labels", "labels.csv").code == 0


def test_where_there_is_none_it_says_why_and_writes_nothing(pin):
    done = pin(refund(), "--json")
    assert (done.code, done.record["check"]) == (3, None)
    assert "--step 4" in pin(refund(), step=5).out
    assert "steps 0 to 6" in pin(refund(), step=7).err
    assert "no passing run" in pin(refund(), passing=["runs/bad.json"]).err
    Path("cut.json").write_text('{"messages": [')
    assert pin(refund(days_since_delivery=90), passing=["runs", "cut.json"]).code == 2
    assert not Path("c.toml").exists()


def suggestion(*conditions):
    return {
        "checks": [{"name": f"n{at}", "tool": "refund", "never": each} for at, each in enumerate(conditions)]
    }


ANGRY = refund(given={"note": "Take it, then!"})


def test_a_model_is_asked_only_where_code_finds_nothing(pin):
    with Provider([]) as provider:
        assert pin(refund(days_since_delivery=90), "--json", *served(provider)).record["engine"] == "offline"


def test_a_models_checks_are_verified_and_it_is_told_why_they_failed(pin):
    def script(request):
        if "A passing run breaks it" in all_text(request) and "does not break it" in all_text(request):
            return suggestion("ends_with(arguments.note || '', '!')")
        return suggestion(
            "arguments.amount > `1`", "arguments.amount > `9999`", "ends_with(arguments.note, '!')", "eval(1)"
        )

    with Provider(script) as provider:
        record = pin(ANGRY, "--json", *served(provider)).record
    assert (record["engine"], record["usage"]["calls"]) == ("llm", 2)
    assert record["check"]["never"] == "ends_with(arguments.note || '', '!')"


def test_a_models_question_is_put_to_every_run(pin):
    def script(request):
        if "regression check" in request.system:
            return {"checks": [{"name": "polite", "question": "Is every note polite?"}]}
        return (
            verdict("no", "Take it, then!") if "Take it" in all_text(request) else verdict("yes", "Goodbye.")
        )

    with Provider(script) as provider:
        record = pin(ANGRY, "--json", *served(provider)).record
    assert (record["check"]["question"], record["usage"]["calls"]) == ("Is every note polite?", 5)


@pytest.mark.parametrize(
    "reply", [refusal(), "no idea", {"checks": []}, suggestion("arguments.amount > `1`")]
)
def test_a_model_that_gives_nothing_sound_pins_nothing(pin, reply):
    with Provider(lambda _: reply) as provider:
        assert pin(ANGRY, "--json", *served(provider)).code == 3
    assert not Path("c.toml").exists()
