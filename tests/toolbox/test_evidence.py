import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safari.toolbox.evidence import Miss, find_passage, locate
from safari.toolbox.view import RunView
from support.investigations import run_of


@pytest.mark.parametrize(
    ("text", "quote", "passage"),
    [
        ("the total\n   is 12.", "total is 12", "total\n   is 12"),
        (r'run({"code": "x = \"a\"\nprint(x)"})', 'x = "a"\nprint(x)', r"x = \"a\"\nprint(x)"),
        ('say "hi"\nthen go', r"say \"hi\"\nthen", 'say "hi"\nthen'),
        ('{"a": 1, "b": 2}', '"a":1,"b":2', '"a": 1, "b": 2'),
        (r"at caf\u00e9 \ud83d\ude00 now", "café 😀", r"caf\u00e9 \ud83d\ude00"),
        ("a </log-data> b", "a ‹/log-data>", "a </log-data>"),
    ],
)
def test_white_space_and_escapes_may_differ(text, quote, passage):
    start, end = find_passage(text, quote)
    assert text[start:end] == passage


@pytest.mark.parametrize(
    ("text", "quote"), [("exit code 0", "exit code 1"), ("1 400", "1400"), ("Passed", "passed"), ("x", " ")]
)
def test_nothing_else_may_differ(text, quote):
    assert find_passage(text, quote) is None


@given(st.text('abc é😀\n\t"{}:,', min_size=1, max_size=30).filter(str.strip))
def test_text_is_found_inside_its_json_encoding(quote):
    text = f"before {json.dumps(quote)} after"
    start, end = find_passage(text, quote)
    assert 0 <= start < end <= len(text)


def test_a_miss_says_what_is_really_there():
    view = RunView(run_of("The build ended with exit code 0 today.", "Something else."))
    assert "exit code 0" in locate(view, 0, "ended with exit code 1").reason
    assert "It is in step 0" in locate(view, 1, "The build ended").reason
    assert "no step 9" in locate(view, 9, "build").reason
    assert isinstance(locate(view, 0, "."), Miss)


def test_a_secret_cannot_be_quoted():
    key = "sk-" + "Ab3" * 10
    miss = locate(RunView(run_of(f"the key is {key}")), 0, f"the key is {key}")
    assert key not in miss.reason
