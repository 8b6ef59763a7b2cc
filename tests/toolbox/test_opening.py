from safari.toolbox.opening import Opening
from safari.toolbox.outline import outline
from safari.toolbox.view import RunView
from safari.trajectory import Run, Step


def view_of(*turns):
    steps = [
        Step(i, "user" if who == "user" else "assistant", who, text) for i, (who, text) in enumerate(turns)
    ]
    return RunView(Run(steps))


def with_task(view, task):
    return RunView(Run(view.run.steps, task=task))


def test_a_task_that_the_log_cuts_short_is_given_in_full():
    view = view_of(("user", "My oven broke.\n\nBook a repair for Monday."), ("agent", "Booked for Friday."))
    assert "for Monday" in Opening(with_task(view, "My oven broke.")).requirements(2000)
    assert "for Monday" not in Opening(with_task(view, "Order a new oven.")).render(2000, whole=True)


def test_a_long_later_message_keeps_the_request_at_its_end():
    view = view_of(("user", "Hello."), ("agent", "Hello."), ("user", "Well, " * 300 + "make it blue."))
    assert "make it blue." in Opening(with_task(view, "Hello.")).requirements(1000)


def test_a_coarse_outline_shows_the_worker_and_not_the_one_who_passes_the_word():
    rounds = (
        [
            ("chair", f"Round {n}."),
            ("chair", f"Your turn, {n}."),
            ("chair", f"Go on, {n}."),
            ("worker", f"Found {n}."),
        ]
        for n in range(100)
    )
    lines = outline(view_of(*(turn for turns in rounds for turn in turns)), 2000)
    assert "Found 0." in lines and "Round" not in lines
