import pytest

from safari.errors import InputError
from support.logs import RESULT, lines, run, runs, said

ORDER = {"order": 1042}


def test_an_obvious_list_is_found_in_unknown_json():
    turns = [{"speaker": "Human", "text": "Hi"}, {"speaker": "planner", "text": "Hello"}]
    found = run({"meta": {"tags": ["x"]}, "log": {"turns": turns}})
    assert [(step.role, step.agent) for step in found.steps] == [("user", "user"), ("assistant", "planner")]


ODD = {
    "job": {
        "items": [
            {"who": "planner", "out": {"body": "Plan the trip now."}},
            {"who": "booker", "out": {"body": "It is booked."}},
        ]
    }
}


def test_unknown_json_gets_a_map_that_works():
    with pytest.raises(InputError, match="the keys job") as raised:
        runs(ODD)
    suggestion = str(raised.value).split("--map ")[1]
    assert suggestion == "steps=job.items,agent=who,text=out.body"
    assert [(step.agent, step.text) for step in run(ODD, field_map=suggestion).steps] == [
        ("planner", "Plan the trip now."),
        ("booker", "It is booked."),
    ]


def test_a_map_can_name_calls_and_errors_on_lines():
    log = lines({"k": "ai", "f": "refund", "a": ORDER}, {"k": "tool", "say": RESULT, "bad": True})
    found = run(log, field_map="role=k,text=say,tool=f,arguments=a,error=bad")
    assert said(found) == [("assistant", 'refund({"order": 1042})'), ("tool", RESULT)]
    assert found.steps[1].is_error and found.steps[0].tool_calls[0].result_step == 1


@pytest.mark.parametrize(
    ("field_map", "cause"),
    [
        ("steps=nope", "no list at steps=nope. The keys are: job"),
        ("steps=job.items,text=x", "text=x in no step"),
    ],
)
def test_a_map_that_misses_says_what_is_there(field_map, cause):
    with pytest.raises(InputError, match=cause):
        runs(ODD, field_map=field_map)


@pytest.mark.parametrize(
    "transcript",
    [
        "Chat of Monday\nUser: Hi\nAssistant: Hello\nNote: two lines\nTool: 42\n",
        "[USER] Hi\r\n[ASSISTANT] Hello\r\nNote: two lines\r\n[TOOL] 42\r\n",
        "**Human:** Hi\n\n**AI:** Hello\nNote: two lines\n\n**Observation:** 42",
        "## User\nHi\n## Assistant\nHello\nNote: two lines\n## Tool\n42",
        "[2024-01-01 10:00:00] \x1b[1mUser\x1b[0m: Hi\n"
        "[2024-01-01 10:00:05] Agent: Hello\nNote: two lines\nTool: 42",
    ],
)
def test_plain_text_transcripts(transcript):
    assert said(run(transcript, "chat.txt")) == [
        ("user", "Hi"),
        ("assistant", "Hello\nNote: two lines"),
        ("tool", "42"),
    ]


def test_a_transcript_of_named_agents():
    found = run(
        "User: Plan a trip\nPlanner: Book it\nBooker: Done\nError: no seats\nPlanner: Good\n", "chat.txt"
    )
    assert [step.agent for step in found.steps] == ["user", "Planner", "Booker", "Planner"]


def test_agents_named_for_their_jobs_take_turns_beside_an_assistant():
    found = run("User: Add.\nPlanner: Go.\nCoder: 5\nPlanner: Again.\nCoder: 5\nAssistant: 5", "log.txt")
    assert [step.agent for step in found.steps][1:3] == ["Planner", "Coder"] and not found.warnings


def test_other_names_beside_an_assistant_are_a_warning_whose_advice_works():
    turns = "User: Add.\n{0}: Go.\n{1}: 5\n{0}: Again.\n{1}: 5\nAssistant: 5"
    assert "'Assistant (Ada):'" in run(turns.format("Ada", "Bo"), "log.txt").warnings[0]
    mended = run(turns.format("Assistant (Ada)", "Assistant (Bo)"), "log.txt")
    assert [step.agent for step in mended.steps][1:3] == ["Ada", "Bo"]
