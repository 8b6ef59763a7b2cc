import json

import pytest

import safari
from safari.toolbox.fold import Fold, folded_length
from safari.toolbox.opening import Opening
from safari.toolbox.origin import Origin
from safari.toolbox.question import shortened_task
from safari.toolbox.view import RunView

LISTING = "\n".join(f"crate {n} stands on shelf {n * 7}" for n in range(400))
QUESTION = "Which harbour had the most arrivals in 1911, counting only sailing ships?"
PREAMBLE = "You are a careful helper, and you must give it all you can. " * 60


def used(name, result, **arguments):
    call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


def said(role, text):
    return {"role": role, "content": text}


def view_of(*messages):
    (run,) = safari.load(list(messages))
    return RunView(run)


def folded(*messages):
    view = view_of(said("user", "Count the crates."), *messages)
    text = Fold(view).steps(view.run.scope)
    assert len(text) <= 1.25 * folded_length(view.run, view.run.scope)
    return text


def test_words_and_calls_stay_and_a_result_shrinks():
    words = "I think that the count is wrong. " * 30
    text = folded(*used("list", LISTING, aisle=4), said("assistant", words))
    assert 'list({"aisle": 4})' in text and words.strip() in text
    assert "crate 0 " in text and "shelf 2793" in text and len(text) < len(words) + 500


def test_a_result_keeps_its_error_and_what_the_agent_takes_from_it():
    result = LISTING.replace("crate 90 stands on shelf 630", "Error: shelf 630 is missing")
    text = folded(*used("list", result), said("assistant", "So crate 212 is the one, at 1484."))
    assert "Error: shelf 630" in text and "212 stands on shelf 1484" in text


def test_a_long_call_does_not_hide_the_next():
    calls = [
        {"id": name, "function": {"name": name, "arguments": json.dumps({"text": text})}}
        for name, text in [("write", LISTING), ("erase", "the ledger"), ("append", LISTING)]
    ]
    assert 'erase({"text": "the ledger"})' in folded({"role": "assistant", "tool_calls": calls})


def test_a_subagents_report_is_kept_as_words_are():
    report = " ".join(f"Harbour {n} had {n * 3} arrivals." for n in range(35))
    assert report in folded(*used("Task", report)) and report not in folded(*used("read", report))


def test_boilerplate_goes_but_an_error_that_comes_again_stays():
    banner, error = (
        "Welcome to the warehouse system, version twelve.",
        "Error: the shelf index could not be opened today",
    )
    text = folded(*(step for n in range(6) for step in used(f"try{n}", f"{banner}\nrun {n}\n{error}")))
    assert (text.count(banner), text.count(error)) == (2, 6)


def test_markup_goes():
    page = (
        "<html><head><script>var a = 1;</script></head><body>"
        + '<div class="x"></div>' * 99
        + "<p>Open at nine</p>"
    )
    text = folded(*used("fetch", page))
    assert "Open at nine" in text and "<div" not in text and "var a" not in text


@pytest.mark.parametrize(
    "task",
    [
        f"{PREAMBLE}\nHere is the task:\n{QUESTION}",
        f"{PREAMBLE}\n\n{QUESTION}\n\n{PREAMBLE}",
        f"{PREAMBLE}<issue>{QUESTION}</issue>{PREAMBLE}",
        f"{PREAMBLE}\n## Your task\n{QUESTION}",
    ],
    ids=["introduced", "asked", "tagged", "headed"],
)
def test_the_question_is_never_cut_before_its_preamble(task):
    short = shortened_task(task, 400)
    assert QUESTION in short and len(short) < 500
    assert QUESTION in Opening(view_of(said("user", task), said("assistant", "Oslo"))).render(
        1200, whole=False
    )


def test_the_opening_says_where_the_final_answer_first_appeared():
    steps = [*used("search", "Bergen had 412 arrivals."), said("assistant", "FINAL ANSWER: Bergen")]
    opening = Opening(view_of(said("user", QUESTION), *steps)).render(4000, whole=False)
    assert '"Bergen": first at step 2' in opening


def test_an_echo_of_the_agents_own_answer_is_no_tools_word():
    view = view_of(said("user", QUESTION), *used("run", "Bergen", code="print('Bergen')"))
    assert "only as an echo" in Origin(view, "Bergen").total()


def test_an_old_rule_of_the_users_outlasts_newer_messages():
    chat = [step for n in range(200) for step in (said("user", f"Now part {n}."), said("assistant", "Done."))]
    view = view_of(said("user", "Hello."), said("user", "By the way: never commit to main."), *chat)
    brief = Opening(view).brief(1500, first=view.last)
    assert "never commit to main" in brief and "Now part 199" in brief


def test_a_frameworks_own_prompts_are_not_the_users_words():
    prompt = "Please look at the facts above once more, and then write your plan for round"
    chat = [step for n in range(4) for step in (said("user", f"{prompt} {n}."), said("assistant", "Done."))]
    assert prompt not in Opening(view_of(said("user", QUESTION), *chat)).render(4000, whole=False)


def test_a_notice_of_compaction_is_no_standing_instruction():
    view = view_of(
        said("user", QUESTION), said("assistant", "Oslo"), said("system", "Conversation compacted")
    )
    assert "compacted" not in Opening(view).requirements(4000)


def test_a_part_of_a_word_is_not_where_an_answer_came_from():
    view = view_of(said("user", "Press the button."), said("assistant", "The page says: but"))
    assert Origin(view, "but").total() == "first at step 1, in 1 step(s), first from assistant"
