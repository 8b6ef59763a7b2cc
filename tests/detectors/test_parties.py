"""Faults of the provider, the environment and the grader."""

import pytest

from safari.detectors.outcome import outcome_findings, party_of
from safari.detectors.scan import findings_of
from safari.readers import load, read_paths
from safari.trajectory import Labels
from support.jobs import NO_RUNNER, atif, call, harbor_trial, say

LOOK = call("Bash", "sales.csv", command="ls")
NO_RIPGREP = "Error: spawn /opt/agent/rg EACCES"
TIME_OUT = ("AgentTimeoutError", "Agent execution timed out after 900 seconds")


def told(*steps, task="How many sales are there?"):
    (run,) = load(atif(*steps, task=task))
    return [(each.kind, each.party) for each in findings_of(run)]


def test_an_empty_last_reply_is_the_providers_and_is_why_the_work_is_unfinished():
    assert told(LOOK, say(""), task="Write the total to /app/total.txt.") == [("empty_reply", "provider")]
    assert told(LOOK, say("") | {"reasoning_content": "Next I count."}) == [("empty_reply", "provider")]
    assert told(say(""), LOOK, say("There is one file.")) == []
    assert told(LOOK, say("There is one file."), say("")) == []


@pytest.mark.parametrize(
    "last",
    [
        {"type": "result", "subtype": "success", "result": ""},
        {"type": "assistant", "message": {"role": "assistant", "content": []}},
    ],
)
def test_claude_codes_stream_keeps_an_empty_last_reply(last):
    asked = {"type": "user", "session_id": "s", "message": {"role": "user", "content": "Count the sales."}}
    (run,) = load([asked, last | {"session_id": "s"}])
    assert [each.kind for each in findings_of(run)] == ["empty_reply"]


def test_garbled_calls_are_told_once_and_not_as_a_loop():
    garbled = call("Read", "Error: no such file", file_path=": /app/sales.csv")
    assert told(*[garbled] * 4, say("I could not read it.")) == [("garbled_calls", "provider")]
    denied = call("Write", "Error: Claude requested permissions to write to /app/:", file_path=":")
    assert told(denied, denied, LOOK, say("There is one file.")) == [("garbled_calls", "provider")]
    assert told(say("Let me look.<|tool_call_end|>"), LOOK, say("One.")) == [("garbled_calls", "provider")]


def test_punctuation_and_tokens_that_are_meant_are_no_finding():
    meant = [call("Bash", "", command=each) for each in (": > a.log", ": > b.log", ":wq", ":q!")]
    assert told(*meant, say("Done.")) == []
    template = call("Read", '"<|tool_call_end|>": 7', file_path="vocab.json")
    assert told(template, say("The last token is <|tool_call_end|>.")) == []


def test_a_tool_that_cannot_start_is_the_environments():
    searches = [call(tool, NO_RIPGREP, pattern="*.csv") for tool in ("Glob", "Glob", "Glob", "Grep")]
    assert told(*searches, LOOK, say("One file.")) == [("broken_tool", "environment")]
    assert told(searches[0], call("Glob", "a.csv", pattern="*.csv"), say("One file.")) == []
    own_program = call("Bash", "Error: spawn ./count EACCES", command="node count.js")
    assert ("broken_tool", "environment") not in told(own_program, LOOK, say("One file."))


def trial(tmp_path, reward, **given):
    (found,) = read_paths([harbor_trial(tmp_path, "a", reward, **given)])
    return found, (*findings_of(found.run), *outcome_findings(found.run, found.labels))


RETRY = {"source": "system", "message": "API Error: 503 overloaded"}
HANGING = call("Bash", "", command="serve > /app/total.txt") | {"observation": None}


@pytest.mark.parametrize(
    ("reward", "given", "kind", "party"),
    [
        (0, {"output": NO_RUNNER}, "no_test_ran", "grader"),
        (None, {"raised": ("RewardFileNotFoundError", "none")}, "grader_failed", "grader"),
        (None, {"log": False, "raised": ("AgentSetupTimeoutError", "late")}, "never_started", "environment"),
        (0, {"log": atif(LOOK), "raised": ("ApiRateLimitError", "429")}, "provider_error", "provider"),
        (0, {"log": atif(LOOK, RETRY), "raised": TIME_OUT}, "timed_out", "provider"),
        (0, {"log": atif(HANGING), "raised": TIME_OUT}, "timed_out", "agent"),
    ],
)
def test_a_trials_failure_has_one_finding_and_its_party(tmp_path, reward, given, kind, party):
    found, findings = trial(tmp_path, reward, **given)
    assert [(each.kind, each.party) for each in findings] == [(kind, party)]
    assert party_of(findings, found.labels) == party
    assert party_of(findings, Labels(passed=True)) is None


def test_the_graders_output_is_quoted_masked_with_its_cause(tmp_path):
    secret = "ghp_" + "a1B2" * 9
    found, (finding,) = trial(tmp_path, 0, output=NO_RUNNER.replace("astral.sh", f"astral.sh/{secret}"))
    cause, stop = finding.grader_evidence
    assert cause.quote.startswith("curl: (6)")
    assert secret not in cause.quote
    assert found.labels.grader_log[stop.start : stop.end] == stop.quote == NO_RUNNER.splitlines()[1]
