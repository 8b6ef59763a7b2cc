"""What the agent could see. Text that it could not see holds the word CANARY."""

import json
from pathlib import Path

import safari
from safari.learning.critiques.context import context_of
from safari.masking import NO_MASK
from safari.readers.messages.building import Message, Output, RunBuilder, call


def says(role, text, agent=None, tool=None):
    return Message(role, text, agent, calls=[call(tool, {}, tool)] if tool else [])


def result(tool, text):
    return Message("tool", outputs=[Output(text, tool)])


def view(messages, step, **settings):
    context = context_of(RunBuilder(messages, verbatim=True).finish(**settings).run, step, NO_MASK)
    assert "CANARY" not in repr(context)
    return [(each["role"], each["content"]) for each in (*context.seen, context.flawed)]


def test_a_users_own_tools_are_hidden_from_the_agent():
    run = [says("user", "No signal."), says("user", "", tool="CANARY"), result("CANARY", "CANARY")]
    run += [says("user", "I looked."), says("assistant", "Reboot.")]
    assert view(run, 4) == [("user", "No signal."), ("user", "I looked."), ("assistant", "Reboot.")]


def delegation(main, sub):
    return [
        says("user", main),
        says("assistant", main, "lead", "ask"),
        says("system", sub),
        says("user", sub),
        says("assistant", sub, "helper", "add"),
        result("add", sub),
        says("assistant", sub, "helper"),
        result("ask", main),
        says("assistant", main, "lead"),
    ]


def test_an_agent_and_its_subagent_do_not_see_each_others_steps():
    assert [role for role, _ in view(delegation("a", "CANARY"), 8)] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    roles = [role for role, _ in view(delegation("CANARY", "a"), 6, instructions="CANARY")]
    assert roles == ["system", "user", "assistant", "tool", "assistant"]


def test_a_subagent_in_the_background_is_known_by_its_prompt():
    run = [says("user", "Go."), says("assistant", "", tool="Task"), result("Task", "Launched.")]
    run += [
        says("user", "CANARY", "assistant"),
        says("assistant", "CANARY", "helper"),
        says("assistant", "Done."),
    ]
    assert [text for _, text in view(run, 5)] == ["Go.", "", "Launched.", "Done."]


def test_in_a_group_the_others_speak_as_users_and_keep_their_reasoning():
    planner = Message("assistant", "Search first.", "Planner", reasoning="CANARY")
    run = [planner, says("assistant", "It is 4.", "Solver"), says("assistant", "CANARY", "Planner")]
    assert view(run, 1, task="2+3?") == [
        ("user", "2+3?"),
        ("user", "Planner: Search first."),
        ("assistant", "It is 4."),
    ]


def test_an_agent_is_told_which_part_of_a_groups_instructions_is_its_own():
    run = [says("user", "Go."), says("assistant", "4.", "Solver")]
    assert view(run, 1, instructions="Planner:\nPlan.\n\nSolver:\nSolve.")[0][1].endswith("You are Solver.")


def test_a_task_that_the_user_states_later_is_not_shown():
    run = [says("assistant", "Bye."), says("user", "CANARY")]
    assert view(run, 0, instructions="Greet.") == [("system", "Greet."), ("assistant", "Bye.")]


def test_a_result_logged_in_the_flawed_step_is_cut_off():
    step = Message("assistant", "Listing.", calls=[call("ls", {}, "a")], outputs=[Output("CANARY", "a")])
    assert view([says("user", "Go."), step], 1) == [("user", "Go."), ("assistant", "Listing.")]


def test_a_reply_in_several_steps_is_one_flawed_message():
    run = [says("user", "Go."), says("assistant", "Listing."), says("assistant", "", tool="ls")]
    assert view([*run, result("ls", "CANARY")], 2) == [("user", "Go."), ("assistant", "Listing.")]


def test_a_recording_gives_the_very_request_and_its_own_tools():
    lines = [{"format": "safari-recording", "format_version": 1}]
    for number, text in enumerate(["CANARY before", "mine", "CANARY after"]):
        body = {"messages": [{"role": "user", "content": text}], "tools": [{"name": text}]}
        reply = {"choices": [{"message": {"role": "assistant", "content": f"About {text}."}}]}
        lines.append({"type": "request", "call": number, "time": 0, "api": "chat", "body": body})
        lines.append({"type": "reply", "call": number, "time": 0, "status": 200, "body": reply})
    Path("run.jsonl").write_text("\n".join(map(json.dumps, lines)))
    context = context_of(safari.load("run.jsonl")[0], 3, NO_MASK)
    assert (context.seen, context.is_recorded) == ([{"role": "user", "content": "mine"}], True)
    assert [tool["function"]["name"] for tool in context.tools] == ["mine"]
