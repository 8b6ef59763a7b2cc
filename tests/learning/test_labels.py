from itertools import permutations
from pathlib import Path

import pytest

import safari
from safari.answers.reports import Reports
from safari.errors import InputError
from safari.investigation.verify import Logs
from safari.learning.labels import Label, agent_turns, blame_of, reported_runs, turn_of
from safari.readers import ReadOptions
from support.investigations import INVOICE, write_log
from support.saved_results import attributed, offline, replayed, save

RELEASED = Path(__file__).parents[1] / "compatibility" / "v1"


@pytest.fixture
def blame(tmp_path, invoice_run):
    def of(*records, run=invoice_run):
        return blame_of(run, Reports([save(tmp_path / f"{n}.json", each) for n, each in enumerate(records)]))

    return of


def test_a_finding_labels(blame, invoice_run):
    label = blame(offline(invoice_run)).label
    assert (label.step, label.source) == (3, "finding")
    assert "4,100" in label.explanation


def test_a_finding_in_a_turn_of_the_agent_comes_before_one_in_a_result(blame, invoice_run):
    report = offline(invoice_run) | {"faults": []}
    report["findings"].insert(0, report["findings"][0] | {"step": 2})
    assert blame(report).label.step == 3


def test_a_guess_does_not(blame, tmp_path):
    (run,) = safari.load(write_log(tmp_path / "fine.jsonl", INVOICE[:3]))
    report = offline(run)
    assert report["faults"][0]["basis"] == "guess"
    assert blame(report, run=run).label is None


def test_replay_outranks_a_model_which_outranks_a_finding(blame, invoice_run):
    reports = offline(invoice_run), attributed(invoice_run, 4), replayed(invoice_run, 1)
    for order in permutations(reports):
        label = blame(*order).label
        assert (label.step, label.source, label.fall) == (1, "replay", pytest.approx(0.6))
    for order in permutations(reports[:2]):
        assert blame(*order).label == Label(4, "model", "Step 4 is wrong.", "Put it right.")


def test_a_model_explains_the_step_that_replay_confirms(blame, invoice_run):
    label = blame(replayed(invoice_run, 4), attributed(invoice_run, 4)).label
    assert (label.source, label.fix) == ("replay", "Put it right.")
    assert label.explanation.startswith("Step 4 is wrong. 7 of 10 tries pass")


def test_leads_label_nothing(blame, invoice_run):
    lead = attributed(invoice_run, 4, verified=False) | {"status": "inconclusive", "findings": []}
    from_a_step = replayed(invoice_run, 1) | {"status": "ok"}
    assert blame(lead, replayed(invoice_run, 1, "inconclusive"), from_a_step).label is None


def test_a_replay_that_finds_no_fall_overrules_a_model(blame, invoice_run):
    result = blame(attributed(invoice_run, 4), replayed(invoice_run, 1, "not_confirmed"))
    assert result.label is None and "replay found no step" in result.why_not


def test_a_crash_is_not_blamed_on_the_agent(blame, invoice_run):
    report = offline(invoice_run)
    report["findings"][0]["kind"] = "crashed"
    assert blame(report).label is None


def test_a_changed_log_is_not_trusted(blame, invoice_run):
    reports = attributed(invoice_run, 3), replayed(invoice_run, 3)
    (changed,) = safari.load(
        write_log(Path(invoice_run.path), [*INVOICE[:4], INVOICE[4] | {"content": "No."}])
    )
    result = blame(*reports, run=changed)
    assert result.label is None
    assert ["the log has changed" in warning for warning in result.warnings] == [True, True]


def test_a_quote_or_step_that_is_not_in_the_log_is_not_trusted(blame, invoice_run):
    invented = [{"step": 3, "quote": "invented", "start": 0, "end": 8}]
    for report in attributed(invoice_run, 3, evidence=invented), replayed(invoice_run, 50):
        result = blame(report)
        assert result.label is None and "is not trusted" in result.warnings[0]


def test_a_renamed_log_keeps_its_label(blame, invoice_run, tmp_path):
    (moved,) = safari.load(write_log(tmp_path / "elsewhere" / "other.jsonl"))
    assert blame(attributed(invoice_run, 4), run=moved).label.step == 4


@pytest.mark.parametrize(("name", "label"), [("model", (3, "model")), ("offline", None)])
def test_reports_of_the_first_release(name, label):
    reports = Reports([RELEASED / f"report_{name}.jsonl"])
    _, run = next(reported_runs(reports, Logs([RELEASED], ReadOptions())))
    found = blame_of(run, reports).label
    assert (found and (found.step, found.source)) == label


def test_other_json_is_refused(blame):
    with pytest.raises(InputError, match="safari replay --json"):
        blame({"causes": []})


def test_the_agents_turns(invoice_run):
    assert [[step.index for step in turn] for turn in agent_turns(invoice_run)] == [[1], [3], [4]]
    assert turn_of(invoice_run, 3) == [invoice_run.steps[3]]
    assert turn_of(invoice_run, 2) is None


def test_runs_with_no_result_are_kept_with_the_reason(cli, tmp_path):
    (error,) = cli("investigate", tmp_path / "missing.jsonl", "--json").records
    ((run, why),) = Reports([save(tmp_path / "report.json", error)]).without_result
    assert (run.path, why) == (error["run"]["path"], error["error"]["message"])
