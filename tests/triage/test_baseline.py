"""A saved list of causes as the baseline of `investigate`."""

import pytest

from support.investigations import model_flags
from support.nightly import analyst, fits_schema, refund_run, write_runs
from support.provider import Provider
from support.scripted import refusal


@pytest.fixture
def gate(cli, tmp_path):
    """Investigates a task's failed run against a list that knows only late refunds."""
    saved = tmp_path / "causes.json"
    with Provider(analyst) as provider:
        known = write_runs(tmp_path / "known.jsonl", [refund_run(0, slips=True)])
        cli("causes", known, *model_flags(provider), "--save", saved)

    def investigate(task, script=analyst):
        path = write_runs(tmp_path / "run.jsonl", [refund_run(task, slips=True)])
        with Provider(script) as provider:
            flags = (*model_flags(provider), "--baseline", saved, "--fail-on", "new", "--json")
            return cli("investigate", path, *flags)

    return investigate


def test_another_bug_is_new_though_it_shares_the_category_and_the_tool(gate):
    late, wrong_card = gate(3), gate(1)
    assert late.record["cause"] == wrong_card.record["cause"]
    assert (late.code, wrong_card.code, wrong_card.record["known_cause"]) == (0, 1, None)
    assert late.record["known_cause"].startswith("refunds-old") and fits_schema("investigate", late.record)


def test_a_fault_that_could_not_be_compared_is_new(gate):
    done = gate(3, lambda request: refusal() if "known behaviour" in request.system else analyst(request))
    assert done.code == 1 and "could not be compared" in done.err
