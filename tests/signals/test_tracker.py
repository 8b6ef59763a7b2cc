import pytest
from hypothesis import given
from hypothesis import strategies as st

from safari.signals.actions import Effect, effect_of_name
from safari.signals.claims import success_claim
from safari.signals.ending import final_answer_step
from safari.signals.tracker import Tracker
from safari.signals.voices import Voice
from support.story import Story


def track(run):
    tracker = Tracker()
    for step in run.steps:
        tracker.add(step)
    return tracker


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("get_return_policy", Effect.READ),
        ("return_items", Effect.WRITE),
        ("mcp__crm__updateContact", Effect.WRITE),
        ("transfer_to_human", Effect.HANDOFF),
        ("transfer_funds", Effect.WRITE),
        ("TodoWrite", Effect.NOTE),
        ("final_answer", Effect.FINISH),
        ("weather", Effect.RUN),
    ],
)
def test_effects_of_names(name, effect):
    assert effect_of_name(name) is effect


@pytest.mark.parametrize(
    ("command", "effect", "target"),
    [
        ("cd /repo && grep -rn pytest .", Effect.READ, "grep"),
        ("cat <<'EOF' > src/app.py\nimport pytest\nEOF", Effect.EDIT, "src/app.py"),
        ("sed -i 's/a/b/' src/app.py", Effect.EDIT, "src/app.py"),
        ("CI=1 python -m pytest -q", Effect.TEST, "python -m pytest -q"),
        ("pip install numpy", Effect.RUN, "pip"),
    ],
)
def test_commands_in_calls_and_in_fences(command, effect, target):
    story = Story("Fix it")
    steps = story.shell(command, ""), story.say(f"Next:\n```bash\n{command}\n```")
    for step in steps:
        (action,) = track(story.run).steps[step].actions
        assert (action.effect, action.target) == (effect, target)


@pytest.mark.parametrize(
    ("result", "is_error"),
    [
        ("Error: no such customer", True),
        ('{"error": "quota"}', True),
        ('{"status": "failed"}', True),
        ("503 Service Unavailable", True),
        ("Request timed out after 30s", True),
        ("Exit code 2\nusage: tool", True),
        ("loading\nTraceback (most recent call last):\n  File x\nKeyError: 'a'", True),
        ('{"error": null, "total": 3}', False),
        ("Errors in surveys are common", False),
        ("Exit code 0\nfine", False),
    ],
)
def test_errors_need_no_flag(result, is_error):
    story = Story("Go")
    story.call("weather", {}, result)
    assert bool(track(story.run).ledger.errors) is is_error


def test_errors_inside_a_file_and_empty_searches_are_not_errors():
    story = Story("Go")
    story.shell("cat app.log", "started\nValueError: bad input")
    story.shell("grep -r needle .", "Exit code 1")
    assert not track(story.run).ledger.errors


def test_a_timeout_is_repaired_only_by_a_true_retry():
    story = Story("Fetch invoices a and b")
    story.call("get_invoice", {"id": "a"}, "Error: timed out")
    story.call("get_invoice", {"id": "b"}, "fine")
    assert track(story.run).ledger.unrepaired == 1
    retry = story.call("get_invoice", {"id": "a"}, "fine")
    (error,) = track(story.run).ledger.errors
    assert (error.transient, error.repaired_at) == (True, retry + 1)


def test_a_wrong_argument_is_repaired_by_a_better_one():
    story = Story("Find me")
    story.call("find_user_by_email", {"email": "x"}, "Error: user not found")
    story.call("find_user_by_name", {"name": "y"}, "user 7")
    assert track(story.run).ledger.unrepaired == 0


def test_success_is_held_against_the_last_tests():
    story = Story("Fix it")
    story.shell("pytest", "=== 1 failed, 3 passed ===")
    false = story.say("All tests pass.")
    story.shell("pytest", "=== 4 passed ===")
    true = story.say("All tests pass.")
    tracker = track(story.run)
    assert tracker.steps[false].contradicts.step == 2
    assert tracker.steps[true].contradicts is None
    assert tracker.steps[true - 1].check.passed
    assert success_claim("Let me make sure the tests pass.") is None


def test_repeats():
    story = Story("Go")
    calls = [story.call("search", {"q": "same"}, "[]") for _ in range(3)]
    steps = track(story.run).steps
    assert (steps[calls[2]].repeats, steps[calls[2]].repeat_count) == (calls[1], 2)
    assert steps[-1].empty_result


def test_voices_go_by_more_than_the_role():
    story = Story("Go")
    story.say("I think so", agent="Checker", role="user")
    story.say("exitcode: 1 (execution failed)", agent="Terminal", role="user")
    assert [step.voice for step in track(story.run).steps] == [Voice.PERSON, Voice.AGENT, Voice.TOOL]


def test_the_final_answer_is_the_last_word_on_the_task():
    story = Story("Go")
    story.call("search", {}, "something")
    assert final_answer_step(story.run) is None
    answer = story.say("I was unable to find it.")
    story.say("TERMINATE")
    story.user("Thanks")
    assert final_answer_step(story.run) == answer
    story.call("transfer_to_human", {}, "ok")
    assert final_answer_step(story.run) == answer


@given(st.lists(st.text("0123456789.,`İ \nError:exit code", max_size=40), max_size=8))
def test_any_text_gives_spans_inside_its_step(texts):
    story, tracker = Story(""), Tracker()
    for text in texts:
        story.shell(text, text, saying=text)
    for step in story.run.steps:
        for error in tracker.add(step).errors:
            assert 0 <= error.span[0] <= error.span[1] <= len(step.text)
