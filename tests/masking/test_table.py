"""Each made-up form is masked, also in JSON and where it comes up bare, and no harmless line is."""

import json

import pytest

from safari.masking import DEFAULT_MASK
from safari.trajectory import Run, Step
from support.secret_forms import FORMS, HARMLESS


@pytest.mark.parametrize(("form", "value"), FORMS, ids=range(len(FORMS)))
def test_a_form_is_masked_in_full(form, value):
    text, start = form.replace("§", value), form.index("§")
    assert DEFAULT_MASK(text)[start : start + len(value)] == "*" * len(value)
    assert value not in DEFAULT_MASK(json.dumps({"output": text}, ensure_ascii=False))


def test_a_value_from_any_form_is_masked_where_it_stands_bare():
    def is_hidden(form, value):
        run = Run([Step(0, "tool", "shell", form.replace("§", value))])
        return value not in DEFAULT_MASK.knowing(run)(f"I tried {value} twice.")

    assert [form for form, value in FORMS if len(value) >= 6 and not is_hidden(form, value)] == []


@pytest.mark.parametrize("line", HARMLESS, ids=range(len(HARMLESS)))
def test_a_harmless_line_is_left_alone(line):
    for text in (line, json.dumps({"output": line}, ensure_ascii=False)):
        assert DEFAULT_MASK(text) == text
