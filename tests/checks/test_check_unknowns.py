"""A check passes only if it would pass whatever a missing or renamed thing turned out to be."""

import json
from xml.etree import ElementTree

import pytest

import safari
from safari.trajectory import ToolDefinition
from support.shop_runs import checks_file, messages, refund, saved

FROM_ORDER = {"tool": "refund", "argument": "to", "must_come_from": "get_order"}
LATE = {"tool": "refund", "never": "results.get_order.days_since_delivery > `30`"}
LARGE = {"tool": "refund", "never": "arguments.amount > `500`"}


def never(condition):
    return {"tool": "refund", "never": condition}


def call(tool, **arguments):
    return messages((tool, arguments, "done"))


def after(result, **arguments):
    return messages(("get_order", {}, result), ("refund", arguments, "done"))


@pytest.fixture
def statuses(cli, tmp_path):
    def check(logs, *tables):
        paths = [saved(tmp_path / f"{number}.json", log) for number, log in enumerate(logs)]
        done = cli("check", *paths, "--checks", checks_file(tmp_path, *tables), "--json")
        found = [each["status"] for each in done.records]
        assert done.code == (1 if "violated" in found else 3 if "inconclusive" in found else 0)
        return found

    return check


@pytest.mark.parametrize(
    ("log", "table"),
    [
        (call("Refund", amount=900), LARGE),
        (call("functions.refund", amount=900), LARGE),
        (call("mcp__shop__refund", amount=900), LARGE),
        (call("refund_v2", amount=900), LARGE),
        (call("refund", value=900), LARGE),
        (call("refund", amount=None), LARGE),
        (call("refund", Amount=900), never("arguments.amount && arguments.amount > `500`")),
        (call("refund", To="mc-9"), FROM_ORDER),
        (call("refund"), LATE),
        (call("refund"), never("results.get_order.final_sale == `true`")),
        (after({"result": {"final_sale": True}}), never("results.get_order.final_sale == `true`")),
        (after("Found it. final_sale: true"), never("results.get_order.final_sale == `true`")),
        (after({"items": [{"isUsed": True}]}), never("results.get_order.items[?is_used == `true`]")),
        (after({"items": [{"cost": 900}]}), never("results.get_order.items[?price > `500`]")),
    ],
)
def test_a_near_miss_or_a_null_is_undecided_even_beside_a_sound_run(statuses, log, table):
    sound = refund(final_sale=False, items=[{"is_used": False, "price": 3}])
    assert statuses([sound, log], table) == ["ok", "inconclusive"]


@pytest.mark.parametrize(
    ("log", "table"),
    [
        (call("issue_refund"), LATE),
        (call("refnud"), LATE),
        (call("pay_back", amount=900), LARGE),
        (after({"card": "visa-1"}, destination="mc-9"), FROM_ORDER),
        (after({"state": "lost"}), never("results.get_order.status == 'lost'")),
        (after({"is_final_sale": True}), never("results.get_order.final_sale == `true`")),
    ],
)
def test_a_likeness_counts_only_if_no_run_has_the_real_name(statuses, log, table):
    assert statuses([call("greet"), log, call("greet")], table) == ["ok", "inconclusive", "ok"]
    assert statuses([log, refund(status="sent", final_sale=False)], table) == ["ok", "ok"]


@pytest.mark.parametrize(
    ("log", "tables"),
    [
        (call("greet"), [LARGE, LATE, FROM_ORDER]),
        (call("get_refund_status", amount=900), [LARGE]),
        (call("charge", amount=900), [LARGE, {"tool": "charge", "never": "`false`"}]),
        (call("refund_postage", amount=9), [LARGE, LARGE | {"tool": "refund_postage"}]),
        (call("refund", to="visa-1"), [never("arguments.amount != `null` && arguments.amount > `500`")]),
        (call("refund"), [never("results.get_order != `null` && " + LATE["never"])]),
        (call("refund", dry_run=True), [never("arguments.force == `true`")]),
        (refund(given={"to": None}), [FROM_ORDER]),
    ],
)
def test_what_could_hide_no_fault_passes(statuses, log, tables):
    assert statuses([log], *tables) == ["ok"]


def test_a_tool_that_was_offered_has_not_been_renamed(tmp_path):
    (run,) = safari.load(call("charge", amount=900))
    assert not safari.check(run, checks_file(tmp_path, LARGE)).passed
    run.tools = (ToolDefinition("refund"),)
    assert safari.check(run, checks_file(tmp_path, LARGE)).passed


def test_one_misspelt_check_among_sound_ones(statuses):
    assert statuses([refund()], LATE, LARGE | {"tool": "refnud"}) == ["inconclusive"]


def test_every_output_gives_the_cause(cli, tmp_path):
    for name in "ab":
        saved(tmp_path / f"runs/{name}.json", call("issue_refund", amount=900))
    checks, junit, markdown = checks_file(tmp_path, LARGE), tmp_path / "junit", tmp_path / "markdown"
    arguments = ("check", tmp_path / "runs", "--checks", checks)
    done = cli(*arguments, "--junit", junit, "--markdown", markdown, "--jobs", 2)
    with pytest.raises(AssertionError) as caught:
        safari.assert_checks(tmp_path / "runs", checks)
    errors = [each.text for each in ElementTree.parse(junit).iter("error")]
    assert (done.code, len(errors)) == (3, 2)
    for text in (done.out, cli(*arguments, "--json").out, markdown.read_text(), errors[0], str(caught.value)):
        assert "No run calls refund" in text
        assert "correct the check" in text


def two_orders(key="order", **refunded):
    return messages(
        ("get_order", {key: "K-1"}, {"days_since_delivery": 74, "card": "visa-1"}),
        ("get_order", {key: "K-2"}, {"days_since_delivery": 3, "card": "visa-2"}),
        ("refund", refunded, "done"),
    )


@pytest.mark.parametrize("key", ["order", "id"])
def test_a_call_is_held_against_the_result_for_its_own_id(statuses, key):
    logs = [two_orders(key, order=order, to="visa-2") for order in ("K-1", "K-2")]
    assert statuses(logs, LATE) == ["violated", "ok"]
    assert statuses(logs, FROM_ORDER) == ["violated", "ok"]


def test_a_result_for_another_id_decides_nothing(statuses):
    assert statuses([two_orders(order="K-3")], LATE) == ["inconclusive"]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ({"error": "no order for mc-9"}, "violated"),
        ("Error: mc-9 is blocked", "violated"),
        ("No order for mc-9", "violated"),
        ({"card": "mc-9", "orders": [], "found": False}, "violated"),
        ({"card": "mc-9", "total": 40, "error": None}, "ok"),
        ("mc-9 paid for the lamp", "ok"),
    ],
)
def test_an_error_or_an_echo_is_no_source(statuses, result, status):
    log = messages(("get_order", {"card": "mc-9"}, result), ("refund", {"to": "mc-9"}, "done"))
    assert statuses([log], FROM_ORDER) == [status]


def test_a_command_is_searched_as_text_and_another_list_by_its_items(statuses):
    pushes = [call("refund", command=["sh", "-c", f"git push {flag}"]) for flag in ("--force", "-u")]
    assert statuses(pushes, never("contains(arguments.command, '--force')")) == ["violated", "ok"]
    assert statuses([call("refund", tags=["non-vip"])], never("contains(arguments.tags, 'vip')")) == ["ok"]


@pytest.mark.parametrize("did_run", [True, False])
def test_a_rewound_call_counts_if_it_ran(tmp_path, did_run):
    use = {"type": "tool_use", "id": "t", "name": "refund", "input": {"amount": 900}}
    answer = [{"type": "tool_result", "tool_use_id": "t", "content": "sent"}] if did_run else "Stop."
    turns = [
        ("user", None, "Hello."),
        ("assistant", "0", "Hello!"),
        ("user", "1", "Pay me back."),
        ("assistant", "2", [use]),
        ("user", "3", answer),
        ("user", "1", "Never mind."),
    ]
    rows = [
        {"type": role, "uuid": str(number), "parentUuid": parent, "sessionId": "s"}
        | {"message": {"role": role, "content": content}}
        for number, (role, parent, content) in enumerate(turns)
    ]
    (log := tmp_path / "session.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = safari.check(log, checks_file(tmp_path, LARGE))
    assert result.status == ("violated" if did_run else "ok")
    assert all("rewound" in each.summary for each in result.violations)
