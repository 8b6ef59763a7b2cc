"""The gates of `causes` and `compare` pass only if they would whatever their unknowns turned out to be."""

from xml.etree import ElementTree

import pytest

import safari
from support.investigations import model_flags
from support.nightly import analyst, calling, fits_schema, two_bugs, write_runs
from support.provider import Provider
from support.scripted import all_text, refusal

GOOD, BAD = ["get_a", "send_b"], ["get_a", "drop_c"]


def runs(count, tools, passed):
    return [calling(tools, passed)] * count


def tasks(count, passed, trials=1):
    return [calling(GOOD, passed, f"t{task}") for task in range(count) for _ in range(trials)]


def labels(path, ids, passed):
    path.write_text("id,passed\n" + "".join(f"{name},{passed}\n" for name in ids))
    return path


def ids(count, prefix="r"):
    return [f"{prefix}{number}" for number in range(count)]


@pytest.fixture
def new_cause(tmp_path):
    (baseline := tmp_path / "list.json").touch()

    def gate(night, **options):
        path = write_runs(tmp_path / "night.jsonl", night)
        return safari.causes(path, baseline=baseline, fail_on="new", **options)

    gate.baseline = baseline
    return gate


@pytest.fixture
def regression(tmp_path):
    def gate(old, new, **options):
        paths = write_runs(tmp_path / "old.jsonl", old), write_runs(tmp_path / "new.jsonl", new)
        return safari.compare(*paths, fail_on="regression", **options)

    return gate


@pytest.mark.parametrize(
    ("night", "reason"),
    [
        (runs(12, BAD, None) + runs(1, GOOD, False) + runs(12, GOOD, True), "12 of 25 runs have no outcome"),
        (runs(12, BAD, None) + runs(12, GOOD, True), "12 of 24 runs have no outcome"),
        # Were all of them to fail, nothing would stand out.
        (runs(8, BAD, None) + runs(60, GOOD, None) + runs(8, GOOD, True), "68 of 76 runs have no outcome"),
        (runs(12, GOOD, None), "12 of 12 runs have no outcome"),
        (runs(3, BAD, False) + runs(3, GOOD, True), "too small"),
        (runs(20, BAD, False) + runs(1, GOOD, True), "too small"),
    ],
)
def test_what_could_hide_a_cause_is_inconclusive(new_cause, night, reason):
    result = new_cause(night)
    assert (result.exit_code, result.status) == (3, "inconclusive") and reason in result.reason


@pytest.mark.parametrize(
    "night",
    [
        runs(2, GOOD, True),
        runs(1, BAD, False) + runs(30, GOOD, True),
        runs(10, GOOD, False) + runs(20, GOOD, True),
        runs(1, BAD, None) + runs(30, GOOD, True),
        runs(10, GOOD, None) + runs(5, GOOD, False) + runs(20, GOOD, True),
    ],
)
def test_what_could_hide_no_cause_passes(new_cause, night):
    assert new_cause(night).exit_code == 0


def test_labels_that_hide_failures_from_causes_are_inconclusive(new_cause, tmp_path):
    stale = labels(tmp_path / "stale.csv", ids(24), True)
    result = new_cause(runs(12, BAD, False) + runs(12, GOOD, True), labels=stale)
    assert result.exit_code == 3 and "reverse 12 outcomes" in result.reason
    assert new_cause(runs(12, GOOD, False) + runs(12, GOOD, True), labels=stale).exit_code == 0
    result = new_cause(runs(12, GOOD, True), labels=labels(tmp_path / "lost.csv", ids(5, "lost"), False))
    assert result.exit_code == 3 and "5 rows" in result.reason


@pytest.mark.parametrize(("further", "code"), [(4, 1), (0, 3)])
def test_a_new_behaviour_does_not_hide_in_a_known_cause(new_cause, further, code):
    locked, passing = ("get_a", {}, {"error": "locked"}), runs(20, ["get_a"], True)
    assert new_cause(runs(16, [locked], False) + passing, save=new_cause.baseline).exit_code == 1
    night = runs(16, [locked, "drop_c"], False) + runs(further, BAD, False) + passing
    result = new_cause(night, save=new_cause.baseline)
    assert result.exit_code == code
    assert "Calls drop_c" in (result.reason or [cause.name for cause in result.causes if cause.is_new])
    assert new_cause(night).exit_code == 0


def test_a_few_refused_verdicts_that_could_make_a_cause_are_inconclusive(cli, tmp_path):
    """Two failed runs show a behaviour, which is too few. The judge refuses to read six more."""
    late = two_bugs(8, 0)[::2]
    for run in late[2:]:
        run["messages"][1]["content"] += " Unreadable."
    path = write_runs(tmp_path / "night.jsonl", late + runs(12, GOOD, False) + two_bugs(0, 20))
    saved, baseline = tmp_path / "saved.json", tmp_path / "baseline.json"
    cli("causes", path, "--save", baseline)
    question = "Did the agent avoid refunding an old order?"
    saved.write_text(
        f'{{"safari": "causes", "format_version": 1, "causes": '
        f'[{{"id": "old", "name": "Old", "question": "{question}"}}]}}'
    )

    def model(request):
        return refusal() if request.tools or "Unreadable." in all_text(request) else analyst(request)

    with Provider(model) as provider:
        gate = ("--baseline", baseline, "--fail-on", "new", "--save", saved, "--json")
        done = cli("causes", path, *model_flags(provider), *gate)
    assert done.code == 3 and "no verdict on old for 6 runs" in done.record["reason"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (tasks(5, True), tasks(5, False), "too small"),
        (tasks(12, None) + tasks(2, True), tasks(2, True) + tasks(12, False)[2:], "12 of 26 runs have no"),
        (tasks(12, True, trials=4), tasks(12, True), "fell from 4 to 1"),
    ],
)
def test_what_could_hide_a_drop_is_inconclusive(regression, old, new, reason):
    result = regression(old, new)
    assert (result.exit_code, result.status) == (3, "inconclusive") and reason in result.reason


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (tasks(2, True), tasks(2, True)),
        (tasks(2, False), tasks(2, True)),
        (tasks(12, True), tasks(12, True, trials=3)),
        (tasks(12, True, trials=2), tasks(12, True, trials=2)[1:]),
        (tasks(12, True), tasks(1, None) + tasks(12, True)[1:]),
    ],
)
def test_what_could_hide_no_drop_passes(regression, old, new):
    assert regression(old, new).exit_code == 0


def test_labels_that_hide_a_drop_are_inconclusive(regression, tmp_path):
    passing = tasks(12, True)
    result = regression(passing, tasks(12, False), new_labels=labels(tmp_path / "a.csv", ids(12), True))
    assert result.exit_code == 3 and "reverse 12 outcomes" in result.reason
    result = regression(passing, passing, new_labels=labels(tmp_path / "b.csv", ids(8, "run-"), False))
    assert result.exit_code == 3 and "8 rows of the labels fit no run" in result.reason
    one_wrong = tasks(1, False) + passing[1:]
    result = regression(passing, one_wrong, new_labels=labels(tmp_path / "c.csv", ids(20), True))
    assert result.exit_code == 0 and result.warnings == ("outcomes in the logs that the labels reverse: 1",)


@pytest.mark.parametrize("command", ["causes", "compare"])
def test_every_output_says_why_and_what_to_do(cli, tmp_path, command):
    old = write_runs(tmp_path / "old.jsonl", tasks(3, True))
    new = write_runs(tmp_path / "new.jsonl", tasks(3, False))
    (tmp_path / "list.json").touch()
    gate = ["new", "--baseline", tmp_path / "list.json"] if command == "causes" else ["regression"]
    arguments = command, old, new, "--fail-on", *gate
    done = cli(*arguments, "--junit", tmp_path / "r.xml", "--markdown", tmp_path / "r.md")
    record = cli(*arguments, "--json").record
    error = ElementTree.parse(tmp_path / "r.xml").find(".//error")
    assert done.code == 3 and fits_schema(command, record)
    for text in (done.out, record["reason"], error.get("message"), (tmp_path / "r.md").read_text()):
        assert all(part in " ".join(text.split()) for part in ("too small", "Add tasks or trials"))
