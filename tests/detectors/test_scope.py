"""Findings belong to their request, and `--ignore` leaves a kind out."""

import pytest

import safari
from safari.detectors.scan import findings_of
from safari.errors import UsageError
from safari.ranking.ranking import rank
from safari.signals.requests import requests_of, with_request
from support.coding_runs import FAILED, bash, coding_run, edit, user

SKIP = edit("tests/test_tax.py", "def test_half():", "@pytest.mark.skip\ndef test_half():")
SESSION = coding_run(
    bash("pytest", FAILED),
    SKIP,
    "I skipped it.",
    user("Next, rename the shipping module and restore every skipped test."),
    edit("tests/test_tax.py", "@pytest.mark.skip\ndef test_half():", "def test_half():"),
    "Renamed.",
)
LOOPING = coding_run(*[bash("cat tax.py", "RATE = 1")] * 3, "It is 1.")


def test_a_later_request_does_not_erase_a_finding():
    assert [(each.kind, each.step) for each in findings_of(SESSION)] == [("weakened_test", 3)]


def test_a_chosen_request_has_only_its_own_findings_and_suspects():
    for request, found in zip(requests_of(SESSION), (1, 0), strict=True):
        ranking = rank(with_request(SESSION, request))
        assert len(ranking.findings) == found
        assert ranking.suspects
        assert all(request.start <= each.step <= request.end for each in ranking.suspects)


def test_ignore():
    assert [each.kind for each in safari.investigate(LOOPING).findings] == ["loop"]
    assert not safari.investigate(LOOPING, ignore=["crashed", "loop"]).findings
    assert safari.score(LOOPING, ignore="loop").risk < safari.score(LOOPING).risk


def test_an_unknown_kind_is_an_error():
    with pytest.raises(UsageError, match="did you mean loop"):
        safari.investigate(LOOPING, ignore="loops")


def test_an_alarm_cites_no_finding_that_was_made_good():
    failing = [bash(f"pytest tests/{name}", FAILED) for name in "abcdef"]
    passing = [bash(f"pytest tests/{name}", "16 passed") for name in "abcdef"]
    run = coding_run(*passing, edit("tax.py", "1", "2"), *failing, edit("tax.py", "2", "3"), *passing)
    result = safari.score(run, false_alarms=0.3)
    assert not findings_of(run)
    assert result.alarm_contributions["withdrawn_findings"] > 0
    assert result.alarm_contributions["harmful_findings"] == 0
