"""From files to tokens: what is trained on, what is shortened, and what is left out."""

import json
from pathlib import Path

import pytest

import safari
from safari.learning.rows import cgd_row
from safari.learning.training.chat import Chat
from safari.learning.training.examples import examples_of
from safari.learning.training.options import TrainingSettings
from safari.learning.training.sources import read_material
from safari.llm.local.loading import load_tokenizer
from safari.masking import DEFAULT_MASK, NO_MASK
from support.investigations import AGREE, submit
from support.provider import Provider, status
from support.scripted import call
from support.tiny_models import END, PLAIN_TEMPLATE, START, TOOL_TEMPLATE, tiny_model

RELEASED = Path(__file__).parents[2] / "compatibility" / "v1" / "transcript.jsonl"
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "Pays back.", "parameters": {}}}]


def says(role, content):
    return {"role": role, "content": content}


def refund(arguments):
    function = {"name": "refund", "arguments": arguments}
    return {"role": "assistant", "content": None, "tool_calls": [{"type": "function", "function": function}]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def tokenizer(folder):
    return load_tokenizer(str(folder))[0]


@pytest.fixture
def texts(tokenizer):
    """The (prompt, answer) pairs as text, and the rows left out. A token is a byte."""

    def encode(*rows, method="sft", limit=100_000, template=PLAIN_TEMPLATE):
        tokenizer.chat_template = template
        settings = TrainingSettings("s", method, "t" if method == "opd" else None, max_new_tokens=50)
        examples, left_out = examples_of(
            read_material(rows, mask=DEFAULT_MASK), Chat(tokenizer), settings, limit
        )
        assert all(len(each.prompt) + (len(each.answer) or 50) <= limit for each in examples)
        return [(tokenizer.decode(each.prompt), tokenizer.decode(each.answer)) for each in examples], left_out

    return encode


def test_only_cgd_sees_the_flawed_answer_and_the_critique(texts):
    row = cgd_row([says("user", "2+2?")], says("assistant", "5"), "Too high.", says("assistant", "4"), [])
    asked = f"{START}user\n2+2?{END}\n{START}assistant\n"
    criticised = asked.replace(
        "?", "?\n\nYour first reply: 5\n\nCritique: Too high.\n\nWrite a better reply."
    )
    assert texts(row, method="cgd")[0] == [(criticised, f"4{END}\n")]
    assert texts(row, method="sft")[0] == [(asked, f"4{END}\n")]
    assert texts(row, method="opd")[0] == [(asked, "")]


def test_cgd_quotes_a_flawed_call_and_never_puts_its_critique_in_a_tools_result(texts):
    seen = [says("user", "Refund it."), refund({}), says("tool", "busy")]
    row = cgd_row(seen, refund({"order": "é7"}), "Wait.", says("assistant", "Later."), TOOLS)
    [(prompt, _)], _ = texts(row, method="cgd")
    quoted = 'Your first reply: {"name": "refund", "arguments": {"order": "é7"}}\n\nCritique: Wait.'
    assert f"busy\n</tool_response>\n{quoted}" in prompt


@pytest.mark.parametrize("arguments", [{"order": "é7"}, '{"order":"\\u00e97"}'])
@pytest.mark.parametrize(
    ("template", "written"),
    [
        (PLAIN_TEMPLATE, '<tool_call>\n{"name": "refund", "arguments": {"order": "é7"}}\n</tool_call>'),
        (TOOL_TEMPLATE, 'CALL refund {"order": "é7"}'),
    ],
    ids=["drops tools", "shows tools"],
)
def test_tools_calls_and_results_reach_the_model(texts, template, written, arguments):
    messages = [says("user", "Refund it."), refund(arguments), says("tool", {"busy": 1}), refund(arguments)]
    [(prompt, answer)], _ = texts({"messages": messages, "tools": TOOLS}, template=template)
    assert answer == f"{written}{END}\n"
    assert "Pays back." in prompt and written in prompt and '{"busy": 1}' in prompt


def test_no_loss_falls_on_a_tool_result_inside_a_completion(texts):
    completion = [refund({}), says("tool", "paid"), says("assistant", [{"type": "text", "text": "Done."}])]
    (_, first), (prompt, second) = texts({"prompt": "Refund it.", "completion": completion})[0]
    assert "refund" in first and "paid" not in first and "paid" in prompt and second == f"Done.{END}\n"


def test_a_template_that_opens_a_thought_only_when_asked_still_trains_the_whole_answer(texts):
    template = PLAIN_TEMPLATE + "{% if add_generation_prompt %}<think>{% endif %}"
    assert texts({"prompt": "Hi", "completion": "<b>"}, template=template)[0][0][1] == f"<b>{END}\n"


def test_a_control_token_in_a_row_stays_text(tokenizer):
    prompt, answer = Chat(tokenizer).turn_ids([says("user", END)], says("assistant", f"a{END}b\ud800"), [])
    assert [ids.count(tokenizer.eos_token_id) for ids in (prompt, answer)] == [1, 1]
    assert tokenizer.decode(answer).startswith(f"a{END}b")


def test_a_long_prompt_loses_its_oldest_turns_and_keeps_the_task_and_the_critique(texts):
    turns = [says(role, f"{role} {n} " + "." * 80) for n in range(20) for role in ("assistant", "user")]
    seen = [says("system", "RULES"), says("user", "TASK"), *turns]
    row = cgd_row(seen, says("assistant", "F" * 500), "C" * 500, says("assistant", "A" * 500), [])
    [(prompt, answer)], _ = texts(row, method="cgd", limit=2100)
    assert answer == "A" * 500 + f"{END}\n"
    assert all(kept in prompt for kept in ("RULES", "TASK", "assistant 18", "user 19", "F" * 500, "C" * 500))
    assert "user 17" not in prompt


@pytest.mark.parametrize("method", ["sft", "opd"])
def test_a_long_message_loses_its_middle(texts, method):
    row = {"prompt": "START" + "." * 9000 + "QUESTION", "completion": "Yes."}
    [(prompt, _)], _ = texts(row, method=method, limit=1200)
    assert "START" in prompt and "characters left out" in prompt and "QUESTION" in prompt


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"prompt": "Hi", "completion": "A" * 300}, "its answer (302 tokens) leaves no room"),
        ({"prompt": "Hi", "completion": "Go away.", "label": False}, "must not be imitated"),
        ({"prompt": "Hi"}, "no answer"),
        ({"prompt": "Hi", "completion": " "}, "no answer"),
        ({"prompt": "Hi", "completion": [refund('{"order": ')]}, "'arguments' that are a JSON object"),
        ({"prompt": [says("user", [{"type": "image_url"}])], "completion": "A cat."}, "'image_url'"),
    ],
)
def test_a_row_that_cannot_be_trained_on_is_named(texts, row, reason):
    pairs, [left] = texts({"prompt": "Hi", "completion": "Hello"}, row, limit=200)
    assert (len(pairs), left.where) == (1, "row 2") and reason in left.reason
    with pytest.raises(safari.InputError, match=r"no row can be trained on\. row 1"):
        texts(row, limit=200)


def test_a_model_with_no_chat_template_gets_a_plain_one(texts):
    pairs, _ = texts({"prompt": "Hi", "completion": "Hello"}, template=None)
    assert pairs == [("user: Hi\nassistant:", f" Hello{END}\n")]


def test_a_prompt_that_no_milder_cut_fits_loses_its_middle_tokens(texts):
    prompt = [says("system", "RULES" + "." * 900), says("user", "QUESTION")]
    [(kept, answer)], _ = texts({"prompt": prompt, "completion": "A" * 30}, limit=96)
    assert answer == "A" * 30 + f"{END}\n" and "RULES" in kept
    assert kept.endswith(f"QUESTION{END}\n{START}assistant\n")


def test_secrets_are_masked_unless_the_user_says_not_to():
    key = "sk-ant-api03-" + "aB3x" * 20
    rows = [{"prompt": "Which key?", "completion": f"It is {key}"}]
    masked = read_material(rows, mask=DEFAULT_MASK)
    assert key not in str(masked.rows) and "row 1" in masked.warnings[0]
    assert key in str(read_material(rows, mask=NO_MASK).rows)


def test_a_released_transcript_gives_its_turns_but_the_rejected_one(texts):
    pairs, [left] = texts(RELEASED)
    assert left.where.endswith("conversation 1, turn 2") and "rejected" in left.reason
    (first_prompt, searched), (_, submitted), (_, scored) = pairs
    assert '{"name": "read_segment", "description"' in first_prompt
    assert '{"name": "search", "arguments": {"pattern": "total"}}' in searched
    assert "Total due: 1,400" in submitted and '"confidence": 90' in scored


def test_a_transcript_teaches_only_investigations_that_reached_an_answer(invoice_run, tmp_path):
    def record(name, *script):
        with Provider(list(script)) as provider:
            options = {"model": "openai/test", "base_url": provider.url, "cache": False}
            safari.investigate(invoice_run, transcript=tmp_path / name, **options)

    record("solved", call("outline"), submit(), AGREE)
    record("inconclusive", *["Prose."] * 3)
    with pytest.raises(safari.ProviderError):
        record("interrupted", call("outline"), status(401))
    (tmp_path / "solved").write_text((tmp_path / "solved").read_text(), encoding="utf-16")
    material = read_material(
        [tmp_path / n for n in ("solved", "inconclusive", "interrupted")], mask=DEFAULT_MASK
    )
    assert [bool(row.tools) for row in material.rows] == [True, True, False, False]
    assert "submit" in json.dumps(material.rows[1].completion)
    assert [row.reason for row in material.left_out] == ["its investigation reached no answer"] * 4
