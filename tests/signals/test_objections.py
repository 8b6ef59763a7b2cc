import pytest

import safari
from safari.signals.follow_ups import corrects
from safari.signals.objections import objections_in
from support.sessions import Claude, codex_meta, codex_says, save

REJECTED = "The user doesn't want to proceed with this tool use."
INTERRUPTED = "[Request interrupted by user]"


@pytest.mark.parametrize(
    ("text", "was_asked", "expected"),
    [
        ("No, use pnpm", False, True),
        ("Don’t touch the tests", False, True),
        ("Use tabs, not spaces", True, True),
        ("Thanks, but it still fails", False, True),
        ("Now it crashes on start", False, True),
        ("Commit it. Why did you delete the cache?", False, True),
        ("No, that's wrong", True, True),
        ("No, leave it for now", True, False),
        ("No thanks", False, False),
        ("Fix the broken link in the footer", False, False),
        ("Next, logging in doesn't work on phones", False, False),
        ("Don't forget the changelog", False, False),
        ("Great, commit this", False, False),
    ],
)
def test_a_correction_is_told_from_an_answer_or_further_work(text, was_asked, expected):
    assert corrects(text, was_asked) == expected


def at_work():
    return Claude().user("Add a footer").runs("ls", "index.html")


@pytest.mark.parametrize(
    ("session", "expected"),
    [
        (at_work().user(INTERRUPTED).user("Not that folder"), [("interrupted", 2, 4)]),
        (at_work().calls("Edit").gets(REJECTED, True).user(INTERRUPTED), [("rejected", 3, None)]),
        (at_work().user(INTERRUPTED).user("continue"), []),
        (at_work().user(INTERRUPTED).user("ok now it works"), []),
        (at_work().calls("Edit").gets(REJECTED, True).user(INTERRUPTED).user("Sorry, go on."), []),
        (at_work().user(INTERRUPTED).user("Continue, but in French"), [("interrupted", 2, 4)]),
        (at_work().user(INTERRUPTED).user("???"), [("interrupted", 2, 4)]),
        (at_work().says("Done.").user("It's not there"), [("corrected", 3, 4)]),
        (at_work().calls("ExitPlanMode").gets(REJECTED, True).user("Too much"), [("rejected", 3, 5)]),
        (at_work().calls("ExitPlanMode").gets(REJECTED, True).user(INTERRUPTED), []),
        (at_work().says("Done.").user("Add a header").user(INTERRUPTED), []),
        (at_work().says("Done.").command("/clear").user("The build is broken"), []),
        (at_work().runs("cat notes", f"{INTERRUPTED} No, that's wrong").says("Done."), []),
    ],
)
def test_each_pause_has_at_most_one_objection(tmp_path, session, expected):
    (run,) = safari.load(session.save(tmp_path / "s.jsonl"))
    assert [(each.kind, each.after, each.words) for each in objections_in(run)] == expected


@pytest.mark.parametrize(("reason", "expected"), [("interrupted", 1), ("replaced", 0)])
def test_a_turn_that_codex_aborts_itself_is_no_interruption(tmp_path, reason, expected):
    aborted = {"type": "event_msg", "payload": {"type": "turn_aborted", "reason": reason}}
    records = [codex_meta("a"), codex_says("user", "Add a footer"), codex_says("assistant", "On it"), aborted]
    (run,) = safari.load(save(tmp_path / "rollout.jsonl", records))
    assert len(objections_in(run)) == expected
