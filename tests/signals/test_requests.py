"""Where a session's requests begin. These test the rules; benchmarks/README.md says how often they hold."""

from dataclasses import replace

import pytest

import safari
from safari.signals.requests import BEFORE_THE_LOG, requests_of, with_request, without_later_requests
from support.logs import lines, run
from support.sessions import Claude

FIRST = "Add paging to the list of invoices."
INTERRUPTED = "[Request interrupted by user]"


def started():
    return Claude().user(FIRST).runs("cat invoices.py", "def invoices(): ...")


def read(session):
    return run(lines(*session.records))


def asked(session):
    return [request.text for request in requests_of(read(session))]


def test_requests_cover_the_steps_from_the_first_prompt():
    session = (
        Claude().command("/clear").user(FIRST).says("Added.").user("commit").runs("git commit").says("Ok.")
    )
    found = [(each.number, each.start, each.end, each.text) for each in requests_of(read(session))]
    assert found == [(1, 1, 2, FIRST), (2, 3, 6, "commit")]


@pytest.mark.parametrize(
    ("reply", "message", "is_new"),
    [
        ("Added.", "Write release notes.", True),
        ("Added.", "Great. Also sort them by date.", True),
        ("Added.", "Stop the dev server", True),
        ("Added.", "Retry logic is missing from the uploader", True),
        ("Added.", "Schreibe die Dokumentation.", True),
        ("Added.", "Thanks!", False),
        ("Added.", "ok now it works", False),
        ("Added.", "continue", False),
        ("Added.", "No, twenty to a page.", False),
        ("Added.", "It still shows all of them", False),
        ("Added.", "You forgot the last page", False),
        ("Added. Shall I commit it?", "Yes, and push", False),
        ("Added. Shall I commit it?", "commit", False),
        ("Added. Shall I run the tests?", "Add tests for the customer export", True),
        ("How many to a page?", "Twenty", False),
        ("How many to a page?", "Now rename the module", True),
        ("Added. Anything else?", "Rename the module", True),
    ],
)
def test_a_message_after_a_finished_turn(reply, message, is_new):
    assert asked(started().says(reply).user(message).says("Done.")) == [FIRST, message][: 1 + is_new]


def test_a_message_to_an_agent_at_work_steers_it():
    assert asked(started().user("Use the house style for headings").says("Done.")) == [FIRST]


@pytest.mark.parametrize(
    ("message", "is_new"),
    [
        ("Page the invoices by cursor", False),
        ("Forget that. Bump it.", True),
        ("Translate every menu label", True),
    ],
)
def test_after_an_interruption_only_another_topic_is_a_request(message, is_new):
    assert len(asked(started().user(INTERRUPTED).user(message).says("Done."))) == 1 + is_new


def test_work_that_was_left_for_hours_is_not_steered():
    session = started().user("Look at the invoices' dates", timestamp=10**9 + 10**6).says("Done.")
    assert len(asked(session)) == 2


def test_thanks_and_then_a_request_and_its_afterthought():
    session = (
        started().says("Added.").user("thanks").user("Bump the version").user("To 2.0 please").says("Ok.")
    )
    assert asked(session) == [FIRST, "Bump the version"]


def test_commands_for_the_client_and_compaction_begin_none():
    session = (
        started()
        .says("Added.")
        .command("/model", "small")
        .user("<local-command-stdout>Set</local-command-stdout>")
    )
    session.command("/commit").user("Commit the work.", isMeta=True).runs("git commit")
    session.user("What happened so far.", isCompactSummary=True).says("Committed.")
    assert asked(session) == [FIRST]
    session.command("/fix", "the footer").user("Fix what the user names.", isMeta=True).says("Fixed.")
    assert asked(session) == [FIRST, "/fix the footer"]


def test_a_subagents_prompt_is_no_request():
    session = (
        started().calls("Task", prompt="Survey the database").user("Survey the database", isSidechain=True)
    )
    assert asked(session.gets("Surveyed.").says("Done.")) == [FIRST]


def test_work_from_before_the_log_is_a_request_of_its_own():
    session = Claude()
    session.parent = "missing"
    assert asked(session.runs("make").says("Built.").user(FIRST).says("Added.")) == [BEFORE_THE_LOG, FIRST]


def chat(*texts):
    roles = ("user", "assistant")
    return safari.load([{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)])[0]


def test_a_dialogue_is_one_request_until_its_topic_changes():
    opening = (
        "I want to return my boots.",
        "Please provide your order number.",
        "W-1042",
        "They are returned.",
    )
    assert len(requests_of(chat(*opening, "Thank you, have a lovely evening", "Goodbye."))) == 1
    other = chat(*opening, "Explain how tides work", "The moon pulls.")
    assert [each.start for each in requests_of(other)] == [0, 4]
    assert len(requests_of(replace(other, format="tau2-bench"))) == 1


def test_a_request_has_its_own_task_and_ending():
    whole = read(started().says("Added.").user("Bump the version").calls("Bash", command="bump"))
    whole.stop_reason = "Out of quota."
    first, second = (with_request(whole, request) for request in requests_of(whole))
    assert (first.task, first.scope, first.stop_reason, len(first.steps)) == (FIRST, range(4), None, 6)
    assert (second.task, second.scope, second.stop_reason) == (
        "Bump the version",
        range(4, 6),
        "Out of quota.",
    )
    assert requests_of(second) == requests_of(whole)
    assert len(without_later_requests(first).steps) == 4


def test_a_customers_conversation_in_a_benchmark_is_one_request(public_data):
    runs = safari.load(min((public_data / "outcomes/tau2").rglob("*.json*")))
    assert {len(requests_of(each)) for each in runs} == {1}


def test_a_document_that_the_client_attaches_is_not_the_users_task(tmp_path):
    session = Claude().runs("ls")
    session.user([{"type": "document", "source": {"type": "base64", "data": ""}}], isSynthetic=True)
    (run,) = safari.load(session.says("It is an invoice.").save(tmp_path / "session.jsonl"))
    assert run.task == "" and all(step.role != "user" for step in run.steps)
