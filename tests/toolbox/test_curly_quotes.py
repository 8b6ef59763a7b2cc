import json

import pytest

from safari.toolbox.evidence import find_passage

RULE = "Never pay more than the invoice\u2019s \u201ctotal\u201d."


@pytest.mark.parametrize("logged", [RULE, json.dumps(RULE)[1:-1]])
def test_a_quote_typed_with_straight_marks_finds_the_logs_own_text(logged):
    text = f"Be polite. {logged} Be brief."
    start, end = find_passage(text, 'Never pay more than the invoice\'s "total".')
    assert text[start:end] == logged
