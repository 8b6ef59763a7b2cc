"""A recording knows how it was made, and stores each text once."""

import asyncio
import json
import os
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import safari
from safari.readers.formats.recording import _put_back_repeats
from safari.readers.formats.recording_lines import EndLine, ReplyLine, RequestLine
from safari.readers.loading import read_paths
from safari.replaying.budget import Budget
from safari.replaying.recorder import Recorder
from safari.replaying.recording import Writer
from safari.replaying.repeats import Repeats
from safari.replaying.upstream import Upstream


def write_run(turns):
    """With tools, a system prompt, a mark that moves to the last message, and an event for each word."""
    writer, messages = Writer(Path("run.jsonl")), [{"role": "user", "content": "Read it all."}]
    fixed = {
        "model": "m",
        "system": "Be careful. " * 200,
        "tools": [{"name": "read", "description": "x" * 2000}],
    }
    for turn in range(turns):
        marked = [*messages[:-1], messages[-1] | {"cache_control": {"type": "ephemeral"}}]
        writer.write(RequestLine(turn, 0, "chat", fixed | {"messages": marked}))
        words = [f"word{turn} "] * 30
        events = [f"data: {json.dumps({'choices': [{'delta': {'content': word}}]})}\n\n" for word in words]
        writer.write(ReplyLine(turn, 0, 200, stream="".join(events) + "data: [DONE]\n\n"))
        messages += [
            {"role": "assistant", "content": "".join(words)},
            {"role": "user", "content": f"page {turn} " + "of the file " * 100},
        ]
    writer.close(EndLine(0, 0, True))


def test_a_long_run_takes_under_four_times_its_text():
    write_run(100)
    (run,) = safari.load("run.jsonl")
    assert len(run.steps) == 201 and run.steps[-2].text.startswith("page 98 ") and not run.warnings
    assert Path("run.jsonl").stat().st_size < 4 * sum(len(step.text) for step in run.steps)


def test_a_lost_line_is_a_loss_and_costs_no_later_step():
    write_run(6)
    lines = Path("run.jsonl").read_text().splitlines(keepends=True)
    Path("run.jsonl").write_text("".join(lines[:5] + lines[6:]))
    (run,) = safari.load("run.jsonl")
    assert run.steps[-2].text.startswith("page 4 ") and "repeat a line that is lost" in run.losses[0]


ITEMS = st.sampled_from([None, "a", {"text": "b" * 90}, {"text": "c" * 90}, ["d"]])


@settings(max_examples=60)
@given(st.lists(st.dictionaries(st.sampled_from("xy"), ITEMS | st.lists(ITEMS, max_size=8)), max_size=6))
def test_any_requests_come_back_whole(bodies):
    repeats, read = Repeats(), {}
    for number, body in enumerate(bodies):
        line = repeats.left_out_of(RequestLine(number, 0, "chat", body))
        assert _put_back_repeats(line, read) and line.body == body
        read[number] = line.body


def test_the_task_and_the_checks_output_are_kept_and_replay_asks_for_the_check(record, replay):
    check = 'echo "$SAFARI_TASK_ID: $SAFARI_TASK"; echo expected 3 >&2; exit 1'
    task = "Count $(touch ran)."
    record("--check", check, "--task-id", "shelves", "--task", task)
    (labelled,) = read_paths(["run.jsonl"])
    assert (labelled.task_id, labelled.run.task, Path("ran").exists()) == ("shelves", task, False)
    assert sorted(labelled.labels.grader_log.splitlines()) == ["expected 3", f"shelves: {task}"]
    assert "echo" not in Path("run.jsonl").read_text()
    refused = replay("--find")
    assert refused.code == 2 and "give the same --check" in refused.err
    again = replay("--from", 10, "--samples", 1, "--check", 'test "$SAFARI_TASK_ID" = shelves', "--json")
    assert again.record["trials"][0]["passed"] == 1


def test_version_1_shows_its_check_by_an_outcome_at_odds_with_the_exit_code(replay):
    lines = Path(__file__).with_name("recording_v1.jsonl").read_text().splitlines()
    end = {"type": "end", "time": 0, "exit_code": 0, "passed": False}
    Path("run.jsonl").write_text("\n".join([*lines[:-1], json.dumps(end)]))
    assert "give the same --check" in replay("--find").err


def test_a_run_with_nothing_recorded_is_no_success(record):
    assert record(command=["true"]).code == 3


@pytest.mark.parametrize("name", ["CLAUDE_CODE_USE_BEDROCK", "MY_MODEL_URL"])
def test_a_variable_that_leads_around_safari_is_named(record, replay, upstream, monkeypatch, name):
    monkeypatch.setenv(name, upstream.url)
    assert record("--json").record["warnings"][0].startswith(name)
    assert replay("--from", 11, "--samples", 1, "--json").record["warnings"][0].startswith(name)


def test_a_connection_straight_to_the_upstream_stays_on_record(record, replay, upstream, agent):
    port = upstream.url.split(":")[2].removesuffix("/v1")
    holding = f"import socket, time; c = socket.create_connection(('127.0.0.1', {port})); time.sleep(1)"
    command = ["sh", "-c", f"{shlex.join(agent)}; {shlex.join([*agent[:2], '-c', holding])}"]
    assert "connected straight to" in record(command=command).err
    (warning,) = replay("--from", 11, "--samples", 1, "--json").record["warnings"]
    assert "connected straight to" in warning


def test_recordings_run_side_by_side_with_one_budget_and_an_edit(upstream, agent):
    def edit(api, body):
        return body | {"messages": [{"role": "system", "content": "Look twice"}, *body["messages"]]}

    async def both():
        server, budget = Upstream.choose(upstream.url, os.environ), Budget(5)
        recorders = [
            Recorder(agent, Path(f"{n}.jsonl"), server, None, n, edit=edit, budget=budget) for n in "ab"
        ]
        return await asyncio.gather(*(each.record() for each in recorders)), budget

    results, budget = asyncio.run(both())
    assert [(each.passed, each.usage.calls) for each in results] == [
        (True, 5)
    ] * 2 and budget.usage.calls == 10
    assert "Look twice" not in Path("a.jsonl").read_text()
