import re

import pytest

from safari.text.hints import has_hint, hinted_matches


@pytest.mark.parametrize(
    "text", ["was skipped", "WAS SKIPPED", "SKİPPED", "skıpped", "ſkipped", "s\u212aipped"]
)
def test_a_hint_is_found_wherever_a_pattern_that_ignores_case_finds_it(text):
    assert re.search("skipped", text, re.IGNORECASE)
    assert has_hint(text, ("denied", "skipped"))


def test_a_text_without_any_hint_is_ruled_out():
    assert not has_hint("all went well", ("denied", "skipped"))


@pytest.mark.parametrize(
    "text", ["", "no count", "12 passed", "a\nran 12 passed\nOK\n3 passed", "not OK\nOK"]
)
def test_hinted_matches_are_those_of_the_pattern_from_any_start(text):
    pattern = re.compile(r"\b\d+ passed|^OK", re.MULTILINE)
    for start in range(len(text) + 1):
        found = hinted_matches(pattern, (" passed", "OK"), text, start)
        assert [each.span() for each in found] == [each.span() for each in pattern.finditer(text, start)]
