from collections import Counter

from safari.stats.folds import splits

TASKS = [f"task {number % 20}" for number in range(80)]


def grouped_folds(tasks, seed=0):
    fold_of = {index: fold for fold, (_, own) in enumerate(splits(tasks, seed=seed)) for index in own}
    return [fold_of[index] for index in range(len(tasks))]


def test_no_task_is_on_both_sides_and_each_item_is_measured_once():
    measured = []
    for fit, measure in splits(TASKS):
        assert not {TASKS[i] for i in fit} & {TASKS[i] for i in measure}
        measured += measure
    assert sorted(measured) == list(range(80))


def test_folds_are_even_seeded_and_blind_to_order():
    folds = grouped_folds(TASKS)
    assert set(Counter(folds).values()) == {16}
    assert grouped_folds(TASKS[::-1]) == folds[::-1]
    assert grouped_folds(TASKS, seed=1) != folds


def test_fewer_tasks_than_folds():
    assert len(list(splits(["a", "b", "a"]))) == 2
