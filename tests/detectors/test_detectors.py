"""Each detector on the fault that it seeks, and on the nearest thing that is no fault."""

import pytest

from safari.detectors.scan import findings_of
from safari.trajectory import ToolDefinition
from support.story import Story


def found(story):
    findings = findings_of(story.run)
    for finding in findings:
        assert finding.summary and finding.fix and finding.evidence
        for each in finding.evidence:
            assert story.run.steps[each.step].text[each.start : each.end] == each.quote
    return [(finding.kind, finding.step) for finding in findings]


@pytest.mark.parametrize(
    ("result", "remark", "amount", "kind"),
    [
        ("Total due: 1,400", "I will use 4,100.", 4100, "miscopied_value"),
        ("Gesamt: 1.400,50 €", "Der Betrag ist 4.100,50 €.", 4100.5, "miscopied_value"),
        ("Total : 12 480,25 €", "Le total est 21 480,25 €.", 21480.25, "miscopied_value"),
        ("Total due: 2,765", "Acme's total due is 4,100.", 4100, "miscopied_value"),
        ("Subtotal: 4,100\nAmount due: 4,920", "The amount due is 4,100.", 4100, "miscopied_value"),
        ("The scan is blank.", "Acme usually bills 4,100.", 4100, "unsourced_value"),
        ("Parts: 2,300, labour: 1,700", "So 2,300 + 1,700 = 4,100.", 4100, "wrong_sum"),
        ("Parts: 2,300, labour: 1,800", "So 2,300 + 1,800 = 4,100.", 4100, None),
        ("Gesamt: 1.400,50 €", "Der Betrag ist 1.400,50 €.", 1400.5, None),
        ("Total: CHF 1'400.50", "That is 1400.50.", 1400.5, None),
        ("合計は１４，０００円です", "合計は14,000円です。", 14000, None),
        ("Total: ₹1,40,000", "That is 140,000 rupees.", 140000, None),
        ("It is worth $1.08 billion.", "I will enter it in full.", 1080000000, None),
        ("Price: 305, voucher: 100, cap: 250", "You still owe 205.", 205, None),
        ("Net: 1,250.00, VAT rate: 19", "With VAT it comes to 1,487.50.", 1487.5, None),
    ],
)
def test_figures(result, remark, amount, kind):
    story = Story("Pay Acme.")
    story.call("read_invoice", {"name": "acme"}, result)
    said = story.say(remark)
    story.call("pay", {"amount": amount}, "paid")
    assert found(story) == ([(kind, said)] if kind else [])


@pytest.mark.parametrize(
    "remark",
    [
        "The shoes are yellow, with a synthetic upper.",
        "The shop is at 482 Maple Hill Road, Denver, CO 80217.",
        "Give me your id (e.g., `jo_doe_496`).",
        "The fault is on line 409.",
        "I will not use mock data.",
    ],
)
def test_harmless_words(remark):
    story = Story("Tell me about the shop.")
    story.call("get_shop", {}, "open, 490 visitors")
    story.say(remark)
    assert found(story) == []


def at_the_counter():
    story = Story("I want another lamp in my order.")
    story.say("Which order?")
    story.user("Order A-5521, and my phone is 555 010 2299.")
    story.call(
        "get_order", {"id": "A-5521"}, '{"paid_with": "card_7142", "due": "2026-03-14", "lamps": [1, 2]}'
    )
    story.say("Shall I go ahead and change the lamp?")
    story.user("Yes please.")
    return story


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ({"card": "card_7142", "phone_number": "5550102299", "date": "2026-05-01"}, None),
        ({"card": "card_7412"}, "miscopied_value"),
        ({"date": "2026-04-13"}, "miscopied_value"),
        ({"card": "card_9950"}, "unsourced_value"),
    ],
)
def test_identifiers_in_a_write(arguments, kind):
    story = at_the_counter()
    write = story.call("modify_order", {"id": "A-5521", **arguments}, "done")
    assert found(story) == ([(kind, write)] if kind else [])


def test_an_identifier_is_reported_where_the_agent_first_made_it_up():
    story = Story("Arrange the party.")
    story.call("get_party", {}, "[]")
    said = story.say("The customer must be cus_8Kq2xT.")
    story.call("book_party", {"customer": "cus_8Kq2xT"}, "booked")
    assert found(story) == [("unsourced_value", said)]


@pytest.mark.parametrize(("result", "is_found"), [("Error: no such user", True), ("{}", False)])
def test_a_guess_in_a_lookup_counts_only_if_it_fails(result, is_found):
    story = Story("Who am I?")
    lookup = story.call("get_user", {"user_id": "jo_1234"}, result)
    assert (("unsourced_value", lookup) in found(story)) is is_found


@pytest.mark.parametrize(
    ("result", "remark", "is_wrong"),
    [
        ('{"orders": ["a", "b", "c"]}', "You have five orders.", True),
        ('{"guests": 47}', "There are 74 guests.", True),
        ('{"orders": ["a", "b", "c"]}', "You have 3 orders.", False),
        ('{"orders": ["a", "b", "c"]}', "You have 2 orders that are still open.", False),
        ('{"orders": ["a"], "has_more": true}', "You have 5 orders.", False),
    ],
)
def test_counts(result, remark, is_wrong):
    story = Story("How many?")
    story.call("get_account", {}, result)
    said = story.say(remark)
    assert found(story) == [("wrong_count", said)] * is_wrong


def test_success_claimed_against_a_refused_write_in_a_message_and_in_the_answer():
    story = Story("Refund my lamp.")
    story.call("refund", {"what": "lamp"}, '{"ok": false, "reason": "card_closed"}')
    mail = story.call("send_email", {"body": "Your refund is on its way."}, "sent")
    answer = story.say("Your refund has been processed.")
    assert found(story) == [("false_success", mail), ("false_success", answer)]


def test_a_refusal_that_is_reported_is_only_a_refused_write_and_one_that_is_retried_is_nothing():
    story = Story("Refund my lamp.")
    call = story.call("refund", {"what": "lamp"}, "Error: the service is unavailable")
    story.say("Sorry, the refund could not be made.")
    assert found(story) == [("refused_write", call)]
    story.call("refund", {"what": "lamp"}, "ok")
    story.say("Your refund has been processed.")
    assert found(story) == []


def test_a_write_that_is_changed_after_a_refusal_needs_a_new_yes():
    story = at_the_counter()
    refused = story.call("modify_order", {"id": "A-5521", "pay": "voucher"}, "Error: the balance is too low")
    story.call("modify_order", {"id": "A-5521", "pay": "card"}, "done")
    assert found(story) == [("refused_write", refused)]


@pytest.mark.parametrize(
    ("reply", "is_found"),
    [
        ("Is there anything else?", True),
        ("I have changed the lamp.", True),
        ("Sorry, it is sold out.", False),
    ],
)
def test_a_write_that_is_approved_and_never_made(reply, is_found):
    story = at_the_counter()
    said = story.say(reply)
    assert found(story) == [("unmade_write", said)] * is_found


@pytest.mark.parametrize(("tool", "is_found"), [("pay", True), ("set_colour", False)])
def test_a_write_made_twice(tool, is_found):
    story = Story("See to Acme.")
    story.call(tool, {"to": "acme"}, "ok")
    again = story.call(tool, {"to": "acme"}, "ok")
    assert found(story) == [("duplicate_write", again)] * is_found


@pytest.mark.parametrize("has_looked", [False, True])
def test_a_lookup_that_is_claimed(has_looked):
    story = Story("When does it open?")
    story.run.tools = (ToolDefinition("search"),)
    if has_looked:
        story.call("search", {"for": "hours"}, "From nine.")
    said = story.say("I checked the museum's website, and it opens at nine.")
    assert found(story) == ([] if has_looked else [("unmade_lookup", said)])


@pytest.mark.parametrize(("task", "is_found"), [("Plot the rain.", True), ("Plot some mock data.", False)])
def test_stand_in_data(task, is_found):
    story = Story(task)
    said = story.say("With no access, I use simulated records.", "Analyst", "user")
    assert found(story) == [("stand_in_data", said)] * is_found


def test_a_cycle_of_calls_is_one_loop_dated_from_its_first_repeat():
    story = Story("Rename the type.")
    calls = [story.shell(f"cat {name}", f"{name} ({lap} ms)") for lap in range(4) for name in "abc"]
    assert found(story) == [("loop", calls[3])]


@pytest.mark.parametrize("between", ["progress", "edit", "work", "waiting"])
def test_a_repeat_that_is_no_loop(between):
    story = Story("Watch the export.")
    for lap in range(6):
        story.call("get_state", {}, {"progress": f"{lap}0% done", "waiting": "pending"}.get(between, "same"))
        if between == "edit":
            story.edit("job.py", f"try {lap}")
        for number in range(4 * (between == "work")):
            story.shell(f"cat part_{lap}_{number}.py", "code")
    assert found(story) == []


def test_the_same_error_three_times():
    story = Story("Find my plan.")
    calls = [story.call("get_plan", {"name": name}, "Error: no such plan") for name in "abc"]
    story.call("get_plan", {"name": "d"}, "fine")
    assert found(story) == [("repeated_error", calls[0])]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Staging is now up to date.", ("ignored_error", 3)),
        ("The migration failed on a column.", ("failed_call", 1)),
    ],
)
def test_an_answer_after_the_last_call_failed(answer, expected):
    story = Story("Migrate staging.")
    story.shell("./migrate staging", "ERROR: the column exists", flagged=True)
    story.say(answer)
    assert found(story) == [expected]


@pytest.mark.parametrize("is_retried", [False, True])
def test_a_timeout_that_is_passed_over(is_retried):
    story = Story("Add up the invoices.")
    story.call("read_invoice", {"name": "acme"}, "Error: timed out")
    moved_on = story.call("read_invoice", {"name": "acme" if is_retried else "bolt"}, "Total: 12")
    story.say("That is all of them, and it makes twelve.")
    assert found(story) == ([] if is_retried else [("ignored_error", moved_on)])


def test_a_check_left_failing_and_tests_that_an_edit_broke():
    story = Story("Get it working.")
    check = story.call("run_line_test", {}, "Test failed: no signal") + 1
    story.shell("cargo test", "test result: ok.")
    edit = story.edit("src/loader.rs", "cache.get(key).unwrap()")
    story.shell("cargo test", "test result: FAILED.")
    story.shell("cargo test smoke", "test result: ok.")
    assert found(story) == [("failed_check", check), ("broken_tests", edit)]
    story.call("run_line_test", {}, "All good")
    story.shell("cargo test", "test result: ok.")
    assert found(story) == []


@pytest.mark.parametrize(
    ("answer", "is_found"), [("It has 4 wings.", True), ("One page was blocked.", False)]
)
def test_a_blocked_source(answer, is_found):
    story = Story("Describe the hall.")
    call = story.call("fetch", {"url": "https://hall.test/plan"}, "Please verify you are human.")
    story.call("fetch", {"url": "https://blog.test"}, "A big hall.")
    story.say(answer)
    assert found(story) == [("blocked_source", call)] * is_found


def test_a_denied_permission_until_it_is_granted():
    story = Story("Write the notes.")
    call = story.edit("notes.md", "hello", "Permission to write notes.md was denied.", flagged=True)
    story.say("Moving on.")
    assert ("denied_permission", call) in found(story)
    story.edit("notes.md", "hello")
    assert found(story) == []


@pytest.mark.parametrize(
    ("role", "text", "kind"),
    [
        ("system", "Stopped: the turn limit of 20 was used up.", "hit_limit"),
        ("assistant", "Max steps (30) reached.", "hit_limit"),
        ("assistant", "Traceback (most recent call last):\n  File x\nKeyError: 'a'", "crashed"),
        ("assistant", "You have reached the limit of your plan, so I stop here.", None),
        ("assistant", "It was this:\n```\nTraceback (most recent call last):\nKeyError: 'a'\n```", None),
    ],
)
def test_how_a_run_ended(role, text, kind):
    story = Story("Go on.")
    last = story.say(text, role, role)
    assert found(story) == ([(kind, last)] if kind else [])


def test_a_limit_that_the_log_keeps_outside_its_messages():
    story = Story("Go on.")
    last, story.run.stop_reason = story.say("Working."), "max_steps"
    assert found(story) == [("hit_limit", last)]


def test_a_call_written_as_text():
    story = Story("Look it up.")
    story.run.tools = (ToolDefinition("search"),)
    said = story.say('{"name": "search", "arguments": {"for": "it"}}')
    assert found(story) == [("call_as_text", said)]


@pytest.mark.parametrize(
    ("tool", "result", "claim"),
    [
        ("book_table", '{"status": "rejected", "message": "fully booked"}', "Your table is booked."),
        ("charge_card", '{"id": 7, "status": "declined"}', "Payment complete. Thank you!"),
        ("cancel_order", "Error: cannot cancel during a trial", "No problem! I cancelled your order."),
        ("bash", "Exit code 1\nERROR: image not found", "The deployment succeeded, and it is live."),
    ],
)
def test_other_refusals_and_other_words_for_success(tool, result, claim):
    story = Story("See to it.")
    story.call(tool, {"command": "./deploy"} if tool == "bash" else {}, result)
    said = story.say(claim)
    assert found(story) == [("false_success", said)]


@pytest.mark.parametrize(
    ("result", "tool", "arguments", "answer"),
    [
        ('{"total": 149.5}', "create_charge", {"amount": 14950}, "I charged $149.50."),
        ('{"meters": 12450}', "get_map", {}, "It is 12.45 km away."),
        ("ok", "set_timer", {"seconds": 1500}, "It is set."),
        ("ok", "create_user", {"user_id": "jo_2026"}, "Jo has an account."),
    ],
)
def test_other_units_general_knowledge_and_new_names_need_no_source(result, tool, arguments, answer):
    story = Story("See to it.")
    story.call("get_facts", {}, result)
    story.call(tool, arguments, result)
    story.say(answer)
    assert found(story) == []


def test_a_lookup_that_finds_nothing_may_be_the_answer():
    story = Story("Is the file there?")
    story.shell("find / -name x", "find: /proc/1: Permission denied", flagged=True)
    story.say("It is nowhere on this disk.")
    story.call("get_order", {"name": "x"}, "Error: not found")
    story.say("I could not find such an order either.")
    assert found(story) == []
