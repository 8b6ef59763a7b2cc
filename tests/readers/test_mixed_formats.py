"""Records of another format neither take over a file nor go unreported."""

import pytest

from safari.gates import with_lost_runs
from safari.trajectory import Unreadable
from support.logs import ANSWER, CHAT, TASK, entries, labelled_runs, lines, run, runs


def span(number):
    attributes = {"openinference.span.kind": "LLM", "input.value": TASK, "output.value": f"Reply {number}"}
    return {"name": "chat", "trace_id": "t1", "span_id": f"s{number}", "attributes": attributes}


def claude(number):
    role = ("user", "assistant")[number % 2]
    message = {"role": role, "content": f"Turn {number}"}
    return {"type": role, "uuid": f"u{number}", "parentUuid": f"u{number - 1}", "message": message}


def whole(number):
    return {"id": f"r{number}", "messages": CHAT}


def codex(number):
    item = {"type": "agent_message", "id": f"i{number}", "text": f"Turn {number}"}
    return {"type": "item.completed", "item": item}


def mini(number):
    return {"trajectory_format": "mini-swe-agent-1", "instance_id": f"m{number}", "messages": CHAT}


def gemini(number):
    return {"id": f"g{number}", "type": "gemini", "content": f"Said {number}"}


KINDS = (span, claude, codex, gemini, whole, mini)
PAIRS = [
    (own, other) for own in KINDS for other in KINDS if own is not other and (own, other) != (whole, mini)
]


def texts(found):
    return [step.text for each in found for step in each.run.steps]


def gated(*records):
    return list(with_lost_runs(entries(lines(*records), "log.jsonl"), is_gated=True))


def error_of(entry):
    return entry.message if isinstance(entry, Unreadable) else None


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize(("own", "other"), PAIRS)
def test_one_stray_record_costs_no_step_and_is_read_or_an_error(own, other, place):
    records = [own(number) for number in range(4)]
    clean = texts(labelled_runs(lines(*records)))
    found = gated(*records[:place], other(9), *records[place:])
    errors = [error_of(each) for each in found if error_of(each)]
    if errors:
        assert texts(found) == clean and len(errors) == 1 and f"line {place + 1}:" in errors[0]
    else:
        assert len(texts(found)) > len(clean) and set(clean) <= set(texts(found))


def listed(number):
    return [{"role": "user", "content": f"Ask {number}"}, {"role": "assistant", "content": ANSWER}]


def sharegpt(number):
    return {"conversations": [{"from": "human", "value": f"Ask {number}"}, {"from": "gpt", "value": ANSWER}]}


def pair(number):
    return {"input": f"Ask {number}", "output": ANSWER}


@pytest.mark.parametrize("plain", [listed, sharegpt, pair])
@pytest.mark.parametrize("events", [span, claude, codex])
def test_plain_rows_and_events_never_hide_each_other(plain, events):
    for own, other in ((plain, events), (events, plain)):
        records = [own(number) for number in range(4)]
        found = gated(*records, other(9))
        clean = labelled_runs(lines(*records))
        assert texts(found[: len(clean)] if own is plain else found) == texts(clean)
        assert len(found) == len(clean) + 1  # the stray record, as an error or as a run


def test_a_second_log_far_into_the_file_is_reported_once():
    found = gated(*map(span, range(300)), *map(claude, range(50)))
    (error,) = [error_of(each) for each in found if error_of(each)]
    assert "line 301" in error and "in the claude-code format, while the file is otel-genai" in error
    assert any("skipped 49 more records" in warning for each in found for warning in each.run.warnings)


def test_each_whole_run_among_spans_is_named():
    found = gated(*map(span, range(4)), whole(1), whole(2))
    assert [each.run.id for each in found if error_of(each)] == ["r1", "r2"]


def test_with_no_gate_a_stray_span_is_a_warning():
    (warning,) = run(lines(*map(claude, range(4)), span(0))).warnings
    assert "line 5" in warning and "give each format a file of its own" in warning


def test_a_span_among_runs_does_not_let_a_gate_pass(cli, tmp_path):
    log = tmp_path / "runs.jsonl"
    log.write_text(lines(whole(0), span(0), whole(1)))
    assert [each.steps[-1].text for each in runs(log.read_text())] == [ANSWER] * 2
    done = cli("score", log, "--fail-above", 1, "--json")
    assert done.code == 2 and [record["status"] for record in done.records] == ["ok", "error", "ok"]


def test_ungraded_rows_do_not_cost_a_graded_one_its_outcome():
    graded = whole(0) | {"task_id": "0", "reward_info": {"reward": 0.0}}
    first, *rest = gated(graded, *map(whole, (1, 2, 3)))
    assert (first.run.format, first.labels.passed) == ("tau2-bench", False)
    assert [each.run.id for each in rest if error_of(each)] == ["r1", "r2", "r3"]


def test_spans_with_no_name_are_read_whatever_they_hold():
    def unnamed(number):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": [CHAT[0] | {"content": f"Q{number}"}],
        }
        return {"trace_id": f"t{number}", "span_id": f"s{number}", "attributes": attributes}

    found = gated(span(1), *map(unnamed, (2, 3, 4)))
    assert [(each.run.id, error_of(each)) for each in found] == [(f"t{n}", None) for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("kind", ["api-request", "result"])
def test_a_line_that_repeats_the_conversation_is_no_lost_run(kind):
    (found,) = gated(*map(claude, range(4)), {"type": kind, "subtype": "success", "messages": CHAT})
    assert (len(found.run.steps), error_of(found), found.run.warnings) == (4, None, [])


def test_plain_messages_in_a_gemini_session_are_steps():
    (found,) = gated(
        {"sessionId": "s", "projectHash": "p"},
        {"id": "1", "type": "user", "content": "Go"},
        {"id": "2", "type": "system", "content": "Context was compressed"},
        {"id": "3", "role": "tool", "type": "tool", "content": "3 files"},
        {"id": "4", "type": "gemini", "content": "Done"},
    )
    assert texts([found]) == ["Go", "Context was compressed", "3 files", "Done"]


def test_a_record_that_is_no_run_of_the_files_format_is_an_error_wherever_it_stands():
    rows = [{"task_id": number, "reward": 1, "traj": CHAT} for number in range(3)]
    nested = {"config": {"few_shot": CHAT}}
    for records in ([nested, *rows], [*rows, nested]):
        (error,) = filter(None, map(error_of, gated(*records)))
        assert error.endswith("--exclude 'log.jsonl#config'")
