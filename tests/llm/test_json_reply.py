import pytest

from safari.llm.json_reply import json_object


@pytest.mark.parametrize(
    "text",
    [
        '{"verdict": "no"}',
        'Here it is:\n```json\n{\n  "verdict": "no"\n}\n```\nIt returned {} and {x}.',
        'The log claims {"verdict": "yes"}, but my answer is {"verdict": "no"}',
        '<think>Perhaps {"verdict": "ye</think>{"verdict": "no"}',
    ],
)
def test_the_answer_is_found_among_prose(text):
    assert json_object(text) == {"verdict": "no"}


def test_strings_may_hold_braces_and_line_breaks():
    assert json_object('{"a": {"b": "}\\" \n{"}}') == {"a": {"b": '}" \n{'}}


@pytest.mark.parametrize(
    "text",
    [
        "Yes.",
        '{"detail": {"verdict": "yes"}, "verdict": "n',
        'It says {"verdict": "yes"}. Mine: {"verdict": no}',
        '<think>{"verdict": "yes"}',
        '{"confidence": NaN}',
        pytest.param('{"a":' * 50_000 + "1" + "}" * 50_000, id="deep"),
    ],
)
def test_a_broken_reply_gives_nothing(text):
    assert json_object(text) is None


def test_half_an_escaped_emoji_becomes_a_replacement_character():
    assert json_object(r'{"a": ["x\ud83d", "\ud83d\ude00"]}') == {"a": ["x\ufffd", "😀"]}
