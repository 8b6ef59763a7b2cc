import json

import pytest

from safari.learning.critiques.checking import BadRepair, calls_of, check_repair
from safari.learning.critiques.context import Context
from safari.learning.critiques.teacher import read_lesson
from safari.llm.structured import Unusable

CALL = {"name": "refund", "arguments": {"to": "amex"}}


def repair_of(given):
    return read_lesson({"critique": "Wrong card.", "repair": given}, 0).repair


def checked(arguments, schema):
    flawed = repair_of({"content": "Refunding.", "tool_calls": [CALL | {"arguments": {"to": "visa"}}]})
    tools = [{"type": "function", "function": {"name": "refund", "parameters": schema}}]
    return check_repair(repair_of(CALL | {"arguments": arguments}), Context(0, [], flawed, tools, False))


def schema_of(to, **more):
    return {"type": "object", "properties": {"to": to}, "required": ["to"], **more}


@pytest.mark.parametrize(
    "given",
    [
        {"content": None, "tool_calls": [CALL]},
        {"text": "", "calls": CALL},
        {
            "role": "assistant",
            "tool_calls": [{"function": {"name": "refund", "arguments": '{"to": "amex"}'}}],
        },
        {"content": [{"type": "tool_use", "id": "a", "name": "refund", "input": {"to": "amex"}}]},
        {"tool": "refund", "args": {"to": "amex"}},
        json.dumps({"tool_calls": [CALL]}),
        json.dumps(CALL),
        json.dumps([CALL]),
        [CALL],
        CALL,
    ],
)
def test_a_call_is_read_in_any_usual_shape(given):
    repair = repair_of(given)
    assert (repair["content"], calls_of(repair)) == ("", [CALL])


@pytest.mark.parametrize("text", ["Which card?", '{"name": "Mira", "total": 4}', "```bash\nls\n```"])
def test_text_stays_text(text):
    assert repair_of(text) == repair_of({"content": text}) == {"role": "assistant", "content": text}


def test_an_agent_with_no_tools_may_write_its_calls_as_text():
    lesson = read_lesson({"critique": "Wrong card.", "repair": json.dumps(CALL)}, 0, has_tools=False)
    assert lesson.repair == {"role": "assistant", "content": json.dumps(CALL)}


def test_null_in_quotes_is_no_repair():
    assert repair_of("null") is None


@pytest.mark.parametrize("given", ["", {}, [], [3], True, {"tool_calls": [{"arguments": {}}]}])
def test_an_empty_or_nameless_repair_is_unusable(given):
    assert isinstance(read_lesson({"critique": "Wrong card.", "repair": given}, 0), Unusable)


@pytest.mark.parametrize(
    ("arguments", "schema", "message"),
    [
        ({"to": "visa"}, {}, "the same calls"),
        ("{broken", {}, "not a JSON object"),
        ({}, schema_of({}), "'to' is a required property"),
        ({"to": "a", "fast": True}, schema_of({}), "'fast' was unexpected"),
        (
            {"to": "a"},
            schema_of({"$ref": "#/$defs/card"}, **{"$defs": {"card": {"enum": ["b"]}}}),
            "not one of",
        ),
        ({"to": "a", "fast": True}, schema_of({"$ref": "card.json"}), "'fast' was unexpected"),
        ({"to": "a" * 60 + "!"}, schema_of({"pattern": "^(a+)+$"}), "does not match"),
    ],
)
def test_a_call_that_the_tool_would_not_take_is_no_repair(arguments, schema, message):
    with pytest.raises(BadRepair, match=message):
        checked(arguments, schema)


def test_a_schema_may_allow_further_arguments():
    assert checked({"to": "a", "fast": True}, schema_of({}, additionalProperties=True)) == "schemas"


def test_a_schema_that_cannot_be_used_is_not_claimed_and_nothing_is_fetched(tmp_path):
    (tmp_path / "card.json").write_text('{"type": "string"}')
    for to in ({"type": "a card"}, {"$ref": (tmp_path / "card.json").as_uri()}, {"$ref": "#/nowhere"}):
        assert checked({"to": "a"}, schema_of(to)) == "names"
