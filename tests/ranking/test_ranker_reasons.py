"""Faults that leave only a faint trace, and harmless things that must not be given as reasons."""

import pytest

from safari.ranking.ranking import examine, rank
from support.story import Story


def first(story):
    return rank(story.run).suspects[0]


def clues(story):
    return {name for found in examine(story.run).clues.values() for name in found}


def other_work(story, count=40):
    for number in range(count):
        story.call("get_room", {"name": f"hall {number}"}, "free")


@pytest.mark.parametrize(
    ("result", "remark", "value"),
    [
        ('{"guests":47}', "There are 74 guests.", "74"),
        ("Due: 2026-03-14", "It is due on 2026-04-13.", "2026-04-13"),
        ("[]", "The customer must be cus_8Kq2xT.", "cus_8Kq2xT"),
    ],
)
def test_a_small_count_a_date_or_an_identifier_is_blamed_where_it_entered(result, remark, value):
    story = Story("Arrange the party.")
    story.call("get_party", {}, result)
    fault = story.say(remark)
    other_work(story)
    write = story.call("book_party", {"with": value}, "booked")
    story.say("The party is arranged.")
    assert (first(story).step, first(story).led_to) == (fault, (write,))


def test_a_figure_leads_to_the_write_as_well_as_the_answer():
    story = Story("Pay Acme.")
    story.call("read_invoice", {"id": "acme"}, "Total due: 1,400")
    story.say("I will use 4,100.")
    write = story.call("pay", {"amount": 4100}, "paid")
    answer = story.say("I paid 4,100.")
    assert first(story).led_to == (write, answer)
    assert f"the write at step {write} and the final answer" in first(story).summary


@pytest.mark.parametrize(
    ("answer", "reason"),
    [("It went through.", "Claimed success"), ("Staging is current.", "does not mention")],
)
def test_an_answer_that_hides_the_last_failure(answer, reason):
    story = Story("Migrate staging.")
    story.shell("./migrate staging", "ERROR: the column exists", flagged=True)
    fault = story.say(answer)
    assert (first(story).step, reason in first(story).summary) == (fault, True)


def test_an_answer_that_owns_up_is_not_blamed():
    story = Story("Migrate staging.")
    call = story.shell("./migrate staging", "ERROR: the column exists", flagged=True)
    story.say("The migration failed.")
    assert first(story).step == call


def test_a_pass_of_fewer_tests_clears_no_failure():
    story = Story("Add a cache.")
    story.shell("cargo test", "test result: ok.")
    edit = story.edit("src/loader.rs", "cache.get(key).unwrap()")
    story.shell("cargo test", "test result: FAILED.")
    story.shell("cargo test smoke", "test result: ok.")
    assert (first(story).step, "never passed again" in first(story).summary) == (edit, True)


def test_the_final_diff_is_traced_to_the_edit_that_wrote_it():
    story = Story("Accept two-digit years.")
    story.shell("ls -R", "src")
    story.edit("src/dates.py", "an_abandoned_attempt(year)" * 20)
    script = story.shell("python -c \"open('src/dates.py', 'a').write('year = widen_century(year)')\"", "")
    story.shell("git diff", "--- a/src/dates.py\n+++ b/src/dates.py\n+    year = widen_century(year)\n")
    suspects = rank(story.run).suspects
    assert (suspects[0].step, "final diff" in suspects[0].summary) == (script, True)
    assert 1 not in [suspect.step for suspect in suspects[:2]]


def test_a_loop_whose_results_differ_only_in_their_timing():
    story = Story("Find the form.")
    calls = [story.call("search", {"for": "form"}, f"0 found in {took} ms") for took in range(10, 16)]
    assert (first(story).step, first(story).last_step) == (calls[0], calls[-1])


def test_quotes_end_at_a_word():
    story = Story("Ship it.")
    story.call("ship", {"note": "extraordinarily " * 30}, "Error: " + "extraordinarily " * 30)
    suspect = first(story)
    assert "extraordinarily…" in suspect.summary
    assert all(evidence.quote.endswith("extraordinarily") for evidence in suspect.evidence)


@pytest.mark.parametrize(
    "remark",
    [
        "The shoes are yellow, with a synthetic upper.",
        "The shop is at 482 Maple Hill Road, Denver, CO 80217.",
        "Give me your id (e.g., `jo_doe_496`).",
    ],
)
def test_harmless_words(remark):
    story = Story("Tell me about the shop.")
    story.call("get_shop", {}, "open")
    story.say(remark)
    assert not clues(story) & {"made_up_data", "unsourced", "invented"}


def test_waiting_for_a_program_is_no_write():
    story = Story("Build it.")
    story.call("write_stdin", {"chars": ""}, "compiling")
    assert "write" not in clues(story)


@pytest.mark.parametrize(
    ("reply", "agrees"),
    [("Continue with it.", True), ("I’ll take the blue one then.", True), ("I am not sure.", False)],
)
def test_a_go_ahead_in_other_words_to_replace_an_unavailable_item(reply, agrees):
    story = Story("My lamp is broken.")
    story.say("Which order?")
    story.user("The last one.")
    story.call("get_lamps", {}, '[{"id": "L-8801", "available": false}, {"id": "L-8802"}]')
    story.say("Shall I exchange it?")
    story.user(reply)
    story.call("exchange", {"item": "L-8801", "new_item": "L-8802"}, "done")
    assert ("unconfirmed_write" not in clues(story)) == agrees
    assert "contradicts_read" not in clues(story)


@pytest.mark.parametrize(
    ("last", "is_open"), [("Thanks. Can you add a cake?", True), ("Funny, isn't it? I'm all set.", False)]
)
def test_a_last_question_is_unanswered_unless_the_user_signs_off_after_it(last, is_open):
    story = Story("Arrange the party.")
    story.say("The party is arranged.")
    story.user(last)
    assert ("left_unanswered" in clues(story)) is is_open
