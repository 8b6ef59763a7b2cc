import json

import pytest

from safari.errors import InputError, UsageError
from safari.judging.rubric import BUILT_IN, Question, assemble, load_rubric
from safari.optimizing.duplicates import distinct
from support.judging import EXAMPLES, served
from support.provider import Provider
from support.scripted import last_text, refusal

REQUIREMENTS = {"requirements": ["Name the price.", "Name the price.", "Be polite."]}
QUESTIONS = {
    "questions": [
        {"question": text, "dimension": dimension, "violation": "It does not."}
        for text, dimension in [
            ("Does the reply name the price?", "Content"),
            ("Is the reply polite?", "tone"),
            ("Does the reply clearly name the price?", "content"),
            ("Does the reply name the date?", "content"),
        ]
    ]
}


@pytest.mark.parametrize("source", [*BUILT_IN, EXAMPLES / "rubric.json"])
def test_shipped_rubrics_are_complete_and_survive_a_round_trip(source, tmp_path):
    rubric = load_rubric(source)
    assert all(one.question.endswith("?") and one.violation for one in rubric.questions)
    (tmp_path / "copy.json").write_text(rubric.to_text())
    assert load_rubric(tmp_path / "copy.json") == rubric


def test_a_text_file_has_a_question_a_line(tmp_path):
    (tmp_path / "ask.txt").write_text("# mine\r\nIs it short?\r\n\r\nIs it kind?\r\n", encoding="utf-8-sig")
    assert load_rubric(tmp_path / "ask.txt").questions == (Question("Is it short?"), Question("Is it kind?"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("questions:\n- Is it?", "not JSON"),
        ('{"questions": []}', "no questions"),
        ('{"safari": "profile"}', "not one of safari's rubric files"),
        ('{"format_version": 2, "new": 1}', "upgrade"),
        ('{"format_version": "1", "questions": ["Is it?"]}', "must be a whole number, not the text '1'"),
        ('[{"question": "Is it?", "requierd": true}]', r"unknown field `requierd`.*questions\[0\]"),
        ('{"questions": ["Is it?"], "tsak": ""}', "unknown field `tsak`"),
        ('[{"question": "Is it?", "required": "no"}]', r"Expected `bool`.*questions\[0\].required"),
        ('["Is it?", {"dimension": "tone"}]', "question 2 has no text"),
        ("[3]", r"Expected `str \| object`.*questions\[0\]"),
    ],
)
def test_a_bad_rubric_names_the_cause(content, message, tmp_path):
    (tmp_path / "rubric.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load_rubric(tmp_path / "rubric.json")


def test_assembling():
    assert assemble(None, ["Is it?"], ["Is it?"]).questions == (Question("Is it?", required=True),)
    assert assemble("agent", ["Is it?"]).questions[:-1] == load_rubric("agent").questions
    for arguments in [(None,), (None, [" "]), ("agnet",)]:
        with pytest.raises(UsageError):
            assemble(*arguments)


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("Is the tone polite?", "is the tone  polite", 1),
        ("Does the output list all dates?", "Does the output list each date?", 1),
        ("Does the command end with exit code 0?", "Does the command end with exit code 1?", 2),
        ("Does the output mention the price?", "Does the output not mention the price?", 2),
        ("Does the title come before the body?", "Does the body come before the title?", 2),
    ],
)
def test_near_duplicates(first, second, kept):
    assert len(distinct([first, second])) == kept


def test_questions_are_written_in_two_stages_and_grouped(cli, tmp_path):
    path = tmp_path / "reply.json"
    with Provider([REQUIREMENTS, QUESTIONS]) as provider:
        done = cli("questions", "--task", "Quote a price.", "-o", path, *served(provider))
    assert done.code == 0 and "1 near-duplicate" in done.out
    assert "1. Name the price.\n2. Be polite." in last_text(provider.requests[1])
    rubric = load_rubric(path)
    assert [one.dimension for one in rubric.questions] == ["content", "content", "tone"]
    assert rubric.task == "Quote a price."


def test_an_edited_rubric_is_not_overwritten(cli, tmp_path):
    (path := tmp_path / "rubric.json").write_text("mine")
    with Provider([REQUIREMENTS, QUESTIONS]) as provider:
        arguments = ("questions", "--task", "Quote.", "-o", path, *served(provider))
        assert (cli(*arguments).code, path.read_text(), provider.requests) == (2, "mine", [])
        assert (
            cli(*arguments, "--force", "--json").record["questions"]
            == json.loads(path.read_text())["questions"]
        )


@pytest.mark.parametrize(
    "script", [[refusal()], ["Sure!", "Sure!"], [REQUIREMENTS, *[{"questions": ["A?"]}] * 2]]
)
def test_no_rubric_is_written_from_bad_replies(script, cli, tmp_path):
    with Provider(script) as provider:
        done = cli("questions", "--task", "Quote.", "-o", tmp_path / "rubric.json", *served(provider))
    assert (done.code, list(tmp_path.iterdir())) == (3, [])


def test_a_local_model_writes_no_questions(cli):
    done = cli("questions", "--task", "Quote.", "--model", "local")
    assert done.code == 2 and "language model" in done.err


def test_requirements_without_questions_are_pointed_out(cli):
    with Provider([REQUIREMENTS, {"questions": QUESTIONS["questions"][:1]}]) as provider:
        done = cli("questions", "--task", "Quote.", "-o", "-", *served(provider))
    assert len(json.loads(done.out)["questions"]) == 1 and "fewer questions" in done.err
