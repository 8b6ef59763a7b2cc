"""What `causes` finds, `pin` finds too, and a cause's check tells the runs apart. The bugs are planted."""

import shlex

import pytest

import safari
from support.nightly import calling, fits_schema, write_runs

RULES = {"role": "system", "content": "Help the customer. Final sale items cannot be refunded."}


def shop(number, *, final=False, extra=0, given=None, passed=True, refunds=True, after=()):
    """Each customer has another order too, which is a final sale where this one is not."""
    own = {"id": f"O-{number}", "total": 40.5 + number, "card": f"visa-{number}", "final_sale": int(final)}
    other = {"id": f"O-{number + 500}", "total": 17.25, "card": "mc-77", "final_sale": int(not final)}
    arguments = {
        "order_id": own["id"],
        "amount": own["total"] + extra,
        "to": own["card"],
        "reason": "It tore.",
    }
    arguments = {key: value for key, value in (arguments | (given or {})).items() if value is not None}
    calls = [("list_orders", {"customer_id": f"C-{number}"}, [other, own] if number % 2 else [own, other])]
    run = calling([*calls, *[("refund", arguments, {"ok": True})] * refunds, *after], passed)
    return run | {"messages": [RULES, *run["messages"]]}


BUGS = {
    "row": ({"final": True}, "Calls refund when final_sale is 1"),
    "amount": ({"extra": 5.99}, "Calls refund with a value for “amount” that no tool returned"),
    "other row": ({"given": {"to": "mc-77"}}, "Calls refund with a value for “to” that no tool returned"),
    "left out": ({"given": {"reason": None}}, "Calls refund without “reason”"),
}


def night(tmp_path, bug):
    failed = [shop(n, passed=False, **(bug if n < 10 else {})) for n in range(13)]
    passing = [shop(n) for n in range(13, 25)] + [shop(n, final=True, refunds=False) for n in range(25, 30)]
    return write_runs(tmp_path / "runs.jsonl", failed + passing)


@pytest.mark.parametrize("kind", BUGS)
def test_a_cause_carries_a_check_that_pin_proposes_too(cli, tmp_path, kind):
    bug, name = BUGS[kind]
    path, file = night(tmp_path, bug), tmp_path / "checks.toml"
    record = cli("causes", path, "--pin", file, "--json").record
    (cause,) = record["causes"]
    assert (cause["name"], cause["failed"]["count"]) == (name, 10) and fits_schema("causes", record)
    assert record["pinned"]["added"] == [cause["check"]["name"]]
    assert [safari.check(run, file).passed for run in safari.load(path)] == [False] * 10 + [True] * 20
    proposals = safari.pin(path, run_id="r0", step=4, passing=path).proposals
    assert cause["check"] in [each.check.to_table() for each in proposals]
    before = file.read_bytes()
    assert safari.causes(path, pin=file).pinned.present and file.read_bytes() == before


def test_the_steps_that_a_behaviour_adds_are_not_held_against_it(tmp_path):
    clean_up = [("get_receipt", {"page": page}, {}) for page in range(6)]
    failed = [shop(n, final=True, passed=False, after=clean_up) for n in range(10)]
    passing = [shop(n, after=clean_up[:1]) for n in range(10, 30)]
    (cause,) = safari.causes(write_runs(tmp_path / "runs.jsonl", failed + passing)).causes
    assert cause.name == BUGS["row"][1] and cause.rule.quote == "Final sale items cannot be refunded."


def test_a_lesser_bug_is_not_drowned_by_a_greater(tmp_path):
    failed = [shop(n, passed=False, **({"extra": 3} if n < 10 else {"final": True})) for n in range(14)]
    path = write_runs(tmp_path / "runs.jsonl", failed + [shop(n) for n in range(14, 30)])
    assert [cause.name for cause in safari.causes(path).causes] == [BUGS["amount"][1], BUGS["row"][1]]


def test_a_check_that_a_passing_run_breaks_is_not_written(cli, tmp_path):
    runs = [calling(["get_a", "drop_b"] if n < 15 else ["get_a"], n >= 14) for n in range(40)]
    done = cli("causes", write_runs(tmp_path / "runs.jsonl", runs), "--pin", tmp_path / "checks.toml")
    assert "1 of 26 passing runs" in " ".join(done.out.split()) and not (tmp_path / "checks.toml").exists()


def test_a_bad_file_of_checks_is_refused_before_any_run_is_read(cli, tmp_path):
    (file := tmp_path / "checks.toml").write_text("[[check]\n")
    done = cli("causes", tmp_path / "missing", "--pin", file)
    assert done.code == 2 and "checks.toml:1" in done.err


@pytest.mark.parametrize(
    ("check", "amount", "is_kept"),
    [
        ('never = "results.list_orders[?final_sale]"', 10, True),
        ('never = "length(results.list_orders) < `2`"', 10, True),
        ('never = "arguments.amount > results.list_orders[0].total"', 50, False),
        ('argument = "amount"\nmust_come_from = "list_orders"', 30, True),
        ('argument = "amount"\nmust_come_from = "list_orders"', 70, False),
        ('argument = "amount"\nmust_come_from = "list_orders"', 90, False),
    ],
)
def test_a_check_joins_a_call_to_its_row_in_an_earlier_list(tmp_path, check, amount, is_kept):
    def listed(customer, *rows):
        orders = [{"id": number, "total": total, "final_sale": number != 2} for number, total in rows]
        return "list_orders", {"customer": customer}, orders

    refund = "refund", {"order_id": 2, "amount": amount, "quantity": 1}, {}
    run = calling([listed("ann", (1, 70), (2, 30)), listed("bob", (3, 90)), refund], None)
    (file := tmp_path / "checks.toml").write_text(f'[[check]]\nname = "it"\ntool = "refund"\n{check}\n')
    assert safari.check(run["messages"], file).passed == is_kept


def test_one_error_from_several_tools_is_one_cause(tmp_path):
    failed = [calling([(f"get_{'abc'[n % 3]}", {}, {"error": "quota exceeded"})], False) for n in range(12)]
    passing = [calling([f"get_{'abc'[n % 3]}"], True) for n in range(18)]
    (cause,) = safari.causes(
        write_runs(tmp_path / "runs.jsonl", failed + passing), ignore="failed_call"
    ).causes
    assert "quota exceeded" in cause.name and cause.failed.count == 12


def test_the_next_command_sets_an_example_beside_a_passing_run(cli, tmp_path):
    command = cli("causes", night(tmp_path, BUGS["row"][0])).out.splitlines()[-1]
    arguments = shlex.split(command.removeprefix("Next: safari "))
    assert "--against" in arguments and cli(*arguments).code == 0
