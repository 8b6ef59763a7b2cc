"""The warning for a log that opens but was not understood, tried on invented formats."""

import pytest

from safari.errors import InputError
from safari.readers import read_paths
from support.logs import CHAT, lines, run, runs

USER, CALL, TOOL, REPLY = CHAT[1:]
CODEX = {"type": "response_item", "payload": USER}
CLAUDE = {"uuid": "1", "parentUuid": None, "type": "user", "message": USER}


def call(name):
    return {"role": "assistant", "tool_calls": [{"id": name, "name": "look", "arguments": {}}]}


def reply(content, **more):
    return {"role": "assistant", "content": content, **more}


INVENTED = {
    "3 of 3 calls have no result": [USER, *(each for n in "abc" for each in (call(n), USER)), REPLY],
    "2 of 2 results answer no call": [USER, REPLY, TOOL, REPLY, TOOL | {"tool_call_id": "c2"}],
    "raw JSON in 1 of 3 steps": [USER, reply([{"type": "act", "verb": "look"}]), REPLY],
    "no known role in 1 of 3 steps": [USER, {"event": "ran", "what": "ls"}, REPLY],
    "(1 of 'asker', 1 of 'teller')": [{"role": "asker", "content": "a"}, {"role": "teller", "content": "b"}],
    "(1 of 'sandbox_output')": [USER, REPLY, {"role": "sandbox_output", "content": "ok"}],
    "calls were passed over (1 of 'moves')": [USER, reply("On it.", moves=[{"tool": "look", "args": {}}])],
    "2 of 3 steps are empty": [USER, reply("", said="a"), reply("", said="b")],
    "no call was found": [USER, reply("<<call look order=1042>>"), USER, REPLY],
    "(1 of 'speech')": [CODEX, {"type": "event_msg", "payload": {"type": "speech", "text": "It is done."}}],
    "(1 of 'reply-v2')": [CLAUDE, {"type": "reply-v2", "body": {"segments": ["It is done."]}}],
}


@pytest.mark.parametrize("seen", INVENTED)
def test_each_sign_warns_once_with_advice_and_strict_refuses(seen):
    (warning,) = run(lines(*INVENTED[seen])).warnings
    assert seen in warning and "safari show" in warning
    with pytest.raises(InputError, match=r"misread.*refused by --strict"):
        run(lines(*INVENTED[seen]), strict=True)


def test_a_file_of_many_doubtful_runs_warns_once():
    found = runs(lines(*[{"messages": INVENTED["raw JSON in 1 of 3 steps"]}] * 3))
    assert [len(each.warnings) for each in found] == [1, 0, 0]


@pytest.mark.parametrize(
    "log",
    [
        [USER, {"role": "assistant", "tool_calls": call("a")["tool_calls"] + call("b")["tool_calls"]}],
        [USER, reply('{"type": "refund", "total": 4}'), reply({"total": 4})],
        [USER, {"role": "Planner", "content": "a"}, {"role": "Coder", "content": "b"}],
        [*CHAT[1:], {"reward": 0, "task_id": 3}],
        [CODEX, {"type": "event_msg", "payload": {"type": "echo", "text": USER["content"]}}],
        [CLAUDE, {"type": "theme", "name": "dark"}],
    ],
)
def test_sound_logs_raise_no_doubt(log):
    assert not run(lines(*log), strict=True).warnings


def test_no_public_log_is_doubted(public_data):
    found = read_paths([public_data / name for name in ("logs", "attribution", "outcomes")])
    assert not [warning for each in found for warning in each.run.warnings if "misread" in warning]
