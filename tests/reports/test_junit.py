from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safari.judging.verdicts import CostEstimate, Judgement
from safari.reports.junit import JUnitReport
from support.investigations import EXAMPLES, solver, write_log
from support.provider import Provider
from support.reports import fault, hostile_outcomes, investigation, judgement, outcome, unreadable, write


def suite_of(path, outcomes):
    return ElementTree.parse(write(JUnitReport, path, outcomes)).find("testsuite")


@pytest.mark.parametrize(
    ("given_outcome", "element", "kind"),
    [
        (outcome(investigation(fault()), gate_tripped=True), "failure", "gate"),
        (outcome(investigation(fault())), "system-out", None),
        (outcome(investigation(status="no_fault")), "system-out", None),
        (outcome(investigation(status="inconclusive", reason="budget")), "error", "inconclusive"),
        (outcome(investigation(status="no_fault"), gate_undecided=True), "error", "inconclusive"),
        (outcome(judgement("unknown")), "error", "inconclusive"),
        (outcome(judgement("no", "unknown"), gate_tripped=True), "failure", "gate"),
        (outcome(Judgement((), "openai/x", estimate=CostEstimate(2, 900, 50, None))), "skipped", None),
        (unreadable(), "error", "input"),
    ],
)
def test_what_each_outcome_becomes(tmp_path, given_outcome, element, kind):
    suite = suite_of(tmp_path / "r.xml", [given_outcome])
    assert [(child.tag, child.get("type")) for child in suite.find("testcase")] == [(element, kind)]
    totals = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == ["1", *(str(int(element == tag)) for tag in ("failure", "error", "skipped"))]


def test_a_gated_batch(cli, tmp_path):
    write_log(tmp_path / "logs/a.jsonl")
    (tmp_path / "logs/b.json").write_text('{"messages": [')
    with Provider(solver) as provider:
        model = ["--model", "openai/test", "--base-url", provider.url]
        done = cli("investigate", tmp_path / "logs", *model, "--fail-on", "fault", "--junit", tmp_path / "r")
    assert done.code == 1
    solved, broken = ElementTree.parse(tmp_path / "r").iter("testcase")
    assert solved.get("name").endswith("a.jsonl")
    assert "step 3: Used 4,100" in solved.find("failure").get("message")
    assert 'step 2: "Total due: 1,400"' in solved.findtext("failure")
    assert "b.json" in broken.find("error").get("message")


def test_a_risk_over_the_bar_is_a_failure(cli, tmp_path):
    done = cli("score", EXAMPLES / "run.jsonl", "--fail-above", 0, "--json", "--junit", tmp_path / "r.xml")
    failure = ElementTree.parse(tmp_path / "r.xml").find(".//failure")
    assert f"risk {done.record['risk']:.2f}" in failure.get("message")


def test_hostile_text_stays_text(tmp_path):
    suite = suite_of(tmp_path / "r.xml", hostile_outcomes())
    assert {node.tag for node in suite.iter()} == {"testsuite", "testcase", "failure", "error", "system-out"}
    assert all("<script>alert(2)</script> ]]>" in case[0].text for case in suite)
    assert "[[ATTACHMENT|" not in "".join(suite.itertext())


@settings(max_examples=30)
@given(st.text(st.characters(exclude_categories=()), min_size=1))
def test_any_text_gives_valid_xml(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.xml"
    assert len(suite_of(path, [unreadable(text, text), outcome(investigation(fault(summary=text)))])) == 2
