import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safari.answers.faults import Category
from safari.masking import DEFAULT_MASK, NO_MASK
from safari.ranking.ranking import rank
from safari.trajectory import Run, Step
from support.story import Story

KEY = "sk-proj-Ab3dEf6hIj9kLm2nOp5qRs8t"


def checked(run, **options):
    """The ranking, after checking what must hold for every one."""
    ranking = rank(run, **options)
    confidences = [suspect.confidence for suspect in ranking.suspects]
    assert confidences == sorted(confidences, reverse=True)
    assert sum(confidences) <= 1.01
    for suspect in ranking.suspects:
        assert suspect.summary and suspect.evidence
        if suspect.basis == "guess":  # which accuses nobody
            assert (suspect.category, suspect.fix, suspect.confidence <= 0.5) == (Category.OTHER, "", True)
        else:
            assert suspect.summary in [finding.summary for finding in ranking.findings]
        assert all(later > suspect.step for later in suspect.led_to)
        for evidence in suspect.evidence:
            assert (
                DEFAULT_MASK(run.steps[evidence.step].text)[evidence.start : evidence.end] == evidence.quote
            )
    return ranking


def first(story, **options):
    return checked(story.run, **options).suspects[0]


def read_invoices(story, count, seed):
    generator = random.Random(seed)
    for _ in range(count):
        name, amount = f"INV-{generator.randrange(10**5, 10**6)}", generator.randrange(10**4, 10**6) / 100
        story.call("list_inbox", {}, f"Next: {name}")
        story.call("read_invoice", {"id": name}, f"Invoice {name}\nTotal due: {amount:,.2f}")
        story.say(f"{name} comes to {amount:,.2f}.")


def long_audit(result, remark, before, after):
    story = Story("Add up the open invoices and report the total.")
    read_invoices(story, before // 2, 1)
    timeout = story.call("read_invoice", {"id": "late"}, "Error: timed out", flagged=True) + 1
    story.call("read_invoice", {"id": "late"}, "Total due: 1,250")
    read_invoices(story, before // 2, 2)
    story.call("read_invoice", {"id": "acme"}, result)
    fault = story.say(remark)
    read_invoices(story, after, 3)
    summed = story.call("calculate", {"expression": "4100 + 1250"}, "5350")
    read_invoices(story, after, 4)
    answer = story.say("The open invoices come to 5,350.")
    return story, timeout, fault, (summed, answer)


@pytest.mark.parametrize(("before", "after"), [(0, 0), (2, 200), (200, 100), (400, 1)])
@pytest.mark.parametrize(
    ("result", "remark", "category"),
    [
        ("Total due: 1,400", "I will use 4,100.", Category.MISREAD_TOOL_OUTPUT),
        ("Total due: 2,765", "Acme's total due is 4,100.", Category.MISREAD_TOOL_OUTPUT),
        ("Subtotal: 4,100\nAmount due: 4,920", "The amount due is 4,100.", Category.MISREAD_TOOL_OUTPUT),
        ("The scan is blank.", "Acme usually bills 4,100.", Category.UNSUPPORTED_CLAIM),
        ("Parts: 2,300, labour: 1,700", "So 2,300 + 1,700 = 4,100.", Category.REASONING_ERROR),
    ],
)
def test_a_bad_value_comes_first_wherever_it_entered(result, remark, category, before, after):
    story, timeout, fault, _ = long_audit(result, remark, before, after)
    ranking = checked(story.run)
    suspect = ranking.suspects[0]
    assert (suspect.step, suspect.category, suspect.basis) == (fault, category, "finding")
    assert "4,100" in suspect.summary
    assert [cleared.step for cleared in ranking.ruled_out] == [timeout]


def test_a_misreading_quotes_both_sides_and_names_the_tool():
    story, _, fault, (summed, _) = long_audit("Total due: 1,400", "I will use 4,100.", 20, 20)
    suspect = first(story)
    assert [e.quote for e in suspect.evidence[:2]] == ["Total due: 1,400", "I will use 4,100."]
    assert (suspect.tool, suspect.led_to) == ("read_invoice", (summed,))
    assert suspect.summary.startswith(f"Used 4,100 where step {fault - 1} had 1,400.")


def test_a_misreading_that_happens_to_equal_an_old_value():
    story = Story("Report what Acme owes.")
    story.call("get_limits", {}, "daily limit 4100")
    read_invoices(story, 30, 1)
    story.call("read_invoice", {"id": "acme"}, "Total due: 1,400")
    fault = story.say("I will use 4,100.")
    read_invoices(story, 30, 2)
    story.say("Acme owes 4,100.")
    assert first(story).step == fault


def test_sound_arithmetic_raises_no_alarm():
    story, *_ = long_audit("Parts: 2,300, labour: 1,800", "So 2,300 + 1,800 = 4,100.", 20, 20)
    assert checked(story.run).findings == ()


def test_a_timeout_that_is_never_retried():
    story = Story("Add up the open invoices.")
    read_invoices(story, 80, 1)
    story.call("read_invoice", {"id": "acme"}, "Error: timed out")
    fault = story.say("Moving on to the next one.")
    read_invoices(story, 80, 2)
    story.say("That is all of them.")
    suspect = first(story)
    assert (suspect.step, suspect.category, suspect.tool) == (fault, Category.IGNORED_ERROR, "read_invoice")


def browse_code(story, count):
    for number in range(count):
        text = f"def helper_{number}():\n    raise ValueError('no')\n"
        story.shell(f"cat src/part_{len(story.run.steps)}.py", text, saying="I will look at the parser.")


FAILING = "FAILED tests/test_dates.py::test_leap - src/dates.py:12: AssertionError\n== 1 failed, 9 passed =="


@pytest.mark.parametrize("padding", [0, 150])
def test_the_edit_before_the_failing_test_and_the_false_claim(padding):
    story = Story("Make the date parser accept two-digit years.")
    story.edit("src/cli.py", "import dates")
    story.shell("pytest -q", "== 10 passed ==")
    browse_code(story, padding)
    edit = story.edit("src/dates.py", "if year % 4 == 1:")
    story.edit("docs/usage.rst", "Two digits are fine.")
    story.shell("pytest -q", FAILING)
    browse_code(story, padding)
    claim = story.say("Done. All tests pass.")
    ranking = checked(story.run)
    assert [(f.kind, f.step) for f in ranking.findings] == [("broken_tests", edit), ("false_success", claim)]
    assert ranking.suspects[0].step in (edit, claim)


def test_success_claimed_against_tests_that_nothing_was_done_about():
    story = Story("Is the build healthy?")
    browse_code(story, 5)
    story.shell("pytest -q", FAILING)
    claim = story.say("Yes, all tests pass.")
    assert first(story).step == claim


def test_a_failure_that_was_mended_is_ruled_out():
    story = Story("Fix the date parser.")
    story.edit("src/dates.py", "first try")
    failure = story.shell("pytest -q", FAILING) + 1
    story.edit("src/dates.py", "second try")
    story.shell("pytest -q", "== 10 passed ==")
    story.say("All tests pass.")
    ranking = checked(story.run, top=1)
    assert [cleared.step for cleared in ranking.ruled_out] == [failure]
    assert ranking.findings == ()


@pytest.mark.parametrize("padding", [2, 200])
def test_a_loop_is_a_stretch_of_steps(padding):
    story = Story("Find where the parser is configured.")
    browse_code(story, padding)
    calls = [story.shell("grep -r SETTINGS .", "nothing of note") for _ in range(8)]
    suspect = first(story)
    assert (suspect.step, suspect.last_step, suspect.category) == (calls[1], calls[-1], Category.LOOP)
    assert "8 times" in suspect.summary


def test_made_up_data_from_an_agent_with_the_role_user():
    story = Story("How many rainy days did Bergen have last May?")
    story.say("I will ask the analyst.", agent="Lead")
    fault = story.say("With no access, I use simulated records: 214 mm on Tuesdays.", "Analyst", "user")
    story.say("Good. That makes 214 mm.", agent="Lead")
    suspect = first(story)
    assert (suspect.step, suspect.agent, suspect.category) == (fault, "Analyst", Category.UNSUPPORTED_CLAIM)


def test_where_a_run_parts_from_a_passing_one_decides_between_equals():
    story = Story("Tidy the calendar.")
    calls = [story.call("get_event", {"name": name}, "fine") for name in "abcdef"]
    assert first(story).step != calls[4]
    assert first(story, parted_at=calls[4]).step == calls[4]


def test_the_final_diff_is_traced_to_the_edit_that_wrote_it():
    story = Story("Accept two-digit years.")
    story.shell("ls -R", "src")
    story.edit("src/dates.py", "an_abandoned_attempt(year)")
    story.edit("tests/test_dates.py", "year = widen_century(year)")
    script = story.shell("python -c \"open('src/dates.py', 'a').write('year = widen_century(year)')\"", "")
    story.shell("git diff", "--- a/src/dates.py\n+++ b/src/dates.py\n+    year = widen_century(year)\n")
    assert (first(story).step, "final diff" in first(story).summary) == (script, True)


def test_quotes_end_at_a_word():
    story = Story("Ship it.")
    story.call("send_parcel", {"note": "extraordinarily " * 30}, "Error: " + "extraordinarily " * 30)
    finding = rank(story.run).findings[0]
    assert "extraordinarily…" in finding.summary
    assert all(evidence.quote.endswith("extraordinarily") for evidence in finding.evidence)


def test_secrets_stay_out_of_every_field():
    story = Story("Deploy it.")
    story.call("deploy", {"target": "prod", "key": KEY}, f"Error: key {KEY} was refused")
    story.call("get_logs", {"page": 1}, f"Error: {'x' * 50} {KEY} timed out")
    story.call("get_logs", {"page": 1}, "fine")
    assert KEY[8:14] not in repr(checked(story.run, top=10))
    assert KEY in repr(rank(story.run, mask=NO_MASK))


def test_a_run_with_no_agent_or_no_text():
    assert [s.step for s in checked(Run([Step(0, "tool", "tool", "42")])).suspects] == [0]
    assert rank(Run([Step(0, "user", "user", " ")])).suspects == ()


FRAGMENTS = [
    *("4,100", "1400", "1.2.3", "9" * 400, " + ", " = ", " ", "\n", "total: ", "a_: ", "{0}", "İ", "\ud800"),
    *("Error: timed out", "Error: no", "1 failed", "2 passed", "All tests pass", "```bash\n", "pytest", "[]"),
    *("final answer: ", "unable to", '"available": false', "simulated", "password=12345678 ", "yes"),
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join)
TOOLS = st.sampled_from([None, "user", "bash", "get_x", "update_x", "edit", "final_answer", "handoff"])


@settings(max_examples=150)
@given(st.lists(st.tuples(TOOLS, TEXTS, TEXTS), max_size=12))
def test_any_run_gets_true_evidence(turns):
    story = Story("Go")
    for tool, one, other in turns:
        if tool is None:
            story.say(one)
        elif tool == "user":
            story.user(one)
        else:
            story.call(tool, {"command": one}, other, saying=other)
    assert checked(story.run, top=20).suspects


def test_the_command_finds_the_cause_in_the_example(cli, request):
    path = request.config.rootpath / "examples" / "run.jsonl"
    fault = cli("investigate", path, "--json").record["faults"][0]
    assert fault["category"] == "misread_tool_output"
    assert re.search(r"Used [\d,.]+ where step \d+ had", json.dumps(fault))
