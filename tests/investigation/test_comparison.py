from safari.investigation.comparison import compare
from safari.toolbox.view import RunView
from safari.trajectory import Run, Step, ToolCall
from support.investigations import run_of

LOOK, LOOK_AGAIN = ("get_order", {"id": 1}), ("get_user", {"id": 7})
REFUND, WRONG_REFUND = ("refund", {"id": 1, "amount": 20}), ("refund", {"id": 1, "amount": 90})


def calling(*calls):
    steps = [
        Step(i, "assistant", "agent", name, (ToolCall(name, args),)) for i, (name, args) in enumerate(calls)
    ]
    return RunView(Run([*steps, Step(len(steps), "assistant", "agent", "All done.")]))


def test_the_order_of_lookups_does_not_hide_a_different_write():
    parting = compare(
        calling(LOOK_AGAIN, ("get_faq", {}), LOOK, WRONG_REFUND), calling(LOOK, LOOK_AGAIN, REFUND)
    )
    assert (parting.step, parting.passing_step, parting.shared) == (3, 2, 2)
    assert "90" in parting.failed_did and "20" in parting.passing_did


def test_something_left_undone_parts_after_the_last_shared_call():
    parting = compare(calling(LOOK), calling(LOOK, REFUND))
    assert (parting.step, parting.failed_did) == (1, "All done.")


def test_a_run_that_never_acts_parts_where_the_passing_one_does_and_not_at_its_greeting():
    talk = [Step(i, "assistant", "agent", text) for i, text in enumerate(["Hello.", "I cannot.", "Goodbye."])]
    acting = [talk[0], Step(1, "assistant", "agent", "refund", (ToolCall(*REFUND),))]
    assert compare(RunView(Run(talk)), RunView(Run(acting))).failed_did == "I cannot."


def test_runs_without_calls_part_at_their_first_different_message():
    assert compare(RunView(run_of("a", "b", "c")), RunView(run_of("a", "x", "c"))).step == 1


def test_equal_runs_never_part():
    assert compare(calling(LOOK, REFUND), calling(LOOK, REFUND)).step is None


def test_an_item_described_more_fully_does_not_hide_a_missing_write():
    brief, full = (("swap", {"items": [item]}) for item in ({"id": 1}, {"id": 1, "colour": "red"}))
    assert compare(calling(brief), calling(full, REFUND)).passing_did.startswith("refund")
    assert compare(calling(brief), calling(full)).step == 0
