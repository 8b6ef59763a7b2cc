"""A secret that one step names is masked in every step, by every command."""

import json
import pickle
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import safari
from safari.masking import DEFAULT_MASK, NO_MASK, scanning
from safari.masking.finding import secrets_in
from safari.masking.scanning import secret_values
from safari.trajectory import Run, Step
from support.provider import Provider
from support.scripted import call
from support.secret_forms import FORMS, HARMLESS

VALUE = "Tr0mb0ne-x9q"


def run_of(*texts, **fields):
    return Run([Step(index, "user", "user", text) for index, text in enumerate(texts)], **fields)


@pytest.fixture
def leaky_log(tmp_path):
    """The value stands bare in the task, a call, an error and the answer. Only the last step names it."""
    function = {"name": "login", "arguments": json.dumps({"with": VALUE})}
    messages = [{"role": "user", "content": f"Sign in with {VALUE} and fetch the report."}]
    for number in range(4):
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": f"Error: {VALUE} was rejected"},
        ]
    messages += [
        {"role": "assistant", "content": f"Done, {VALUE} worked."},
        {"role": "user", "content": f"DB_PASSWORD={VALUE}"},
    ]
    path = tmp_path / "run.jsonl"
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def test_a_long_run_gives_the_secrets_of_its_first_and_last_steps():
    texts = ["DB_PASSWORD=Tr0mb0ne!x9", *["Nothing here."] * 5000, "API_TOKEN=k3Jv9QxT2mLp8ZrW"]
    assert secret_values(texts) == {"Tr0mb0ne!x9", "k3Jv9QxT2mLp8ZrW"}


@pytest.mark.parametrize("command", ["show 0:2", "show --outline", "search rejected", "investigate", "score"])
def test_no_command_prints_it(cli, leaky_log, command):
    name, *flags = command.split()
    for as_json in ([], ["--json"])[: 1 if "--outline" in flags else 2]:
        done = cli(name, leaky_log, *flags, *as_json)
        assert done.code == 0 and VALUE not in done.out + done.err
    assert name == "investigate" or VALUE in cli(name, leaky_log, *flags, "--no-redact").out


def test_a_search_for_it_finds_nothing(cli, leaky_log):
    assert cli("search", leaky_log, VALUE[:8], "--json").record["matches"] == []


def test_neither_the_model_nor_a_saved_file_gets_it(cli, leaky_log, tmp_path):
    files = {flag: tmp_path / flag for flag in ("transcript", "memory", "junit", "markdown")}
    flags = [part for flag, path in files.items() for part in (f"--{flag}", path)]
    with Provider(
        lambda request: call("read_segment", start=0, end=2) if request.tools else "{}"
    ) as provider:
        model = ["--model", "openai/test", "--base-url", provider.url]
        cli("investigate", leaky_log, *model, "--max-turns", 2, *flags)
        asked = len(provider.bodies)
        cli("judge", leaky_log, "--rubric", "agent", *model)
    assert 0 < asked < len(provider.bodies) and VALUE not in json.dumps(provider.bodies)
    assert [flag for flag, path in files.items() if VALUE in path.read_text()] == []


def test_other_spellings_are_masked_too():
    value = 'p@ss "wörd" 77'
    hide = DEFAULT_MASK.knowing(run_of(json.dumps({"password": value})))
    for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="")):
        assert hide(f"<{spelling}>") == f"<{'*' * len(spelling)}>"


@pytest.mark.parametrize(
    ("named", "text", "masked"),
    [
        ("password=swordfish", "swordfish, not swordfishing", "*********, not swordfishing"),
        ("passcode: 481516", "pin 481516, order 94815162", "pin ******, order 94815162"),
        ("POSTGRES_PASSWORD=postgres", "start postgres", "start postgres"),
        ("password='Welcome!'", "Welcome back", "Welcome back"),
        ("password='test'", "run the test", "run the test"),
    ],
)
def test_a_weak_password_does_not_blank_out_other_words(named, text, masked):
    assert DEFAULT_MASK.knowing(run_of(named))(text) == masked


def test_the_task_and_instructions_name_secrets_too():
    for place in ("task", "instructions"):
        assert DEFAULT_MASK.knowing(run_of("hello", **{place: f"password: {VALUE}"}))(VALUE) == "*" * len(
            VALUE
        )


def test_a_growing_run_is_followed():
    run = run_of(VALUE)
    hide = DEFAULT_MASK.knowing(run)
    assert hide(VALUE) == VALUE
    run.steps.append(Step(1, "user", "user", f"password: {VALUE}"))
    assert pickle.loads(pickle.dumps(hide))(VALUE) == hide(VALUE) == "*" * len(VALUE)


def test_thousands_of_secrets_are_all_known():
    values = [f"k{number * 7919:08x}Zq7x4Lm9" for number in range(3000)]
    hide = DEFAULT_MASK.knowing(run_of(*(f"API_KEY={value}" for value in values)))
    assert set(hide(" ".join(values))) == {"*", " "}


def test_one_run_s_secret_is_not_another_s():
    first, second = run_of(f"password: {VALUE}"), run_of(VALUE)
    assert DEFAULT_MASK.knowing(second)(VALUE) == VALUE
    assert DEFAULT_MASK.knowing(first).knowing(second)(VALUE) != VALUE
    assert NO_MASK.knowing(first)(VALUE) == VALUE


def test_a_masked_copy_keeps_its_offsets(leaky_log):
    (run,) = safari.load(leaky_log)
    copy = DEFAULT_MASK.run(run)
    assert VALUE.encode() not in pickle.dumps(copy)
    assert [len(step.text) for step in copy.steps] == [len(step.text) for step in run.steps]
    assert DEFAULT_MASK.run(harmless := run_of("hello")) is harmless


@pytest.mark.parametrize("code", ["\x1b[01;31m", "\\u001b[31m"])
def test_a_colour_code_inside_a_value_hides_it_from_neither_side(code):
    """As when grep highlights a part of it."""
    coloured = f"Tr0mb{code}0ne-x9q"
    assert DEFAULT_MASK.knowing(run_of(f"password: {coloured}"))(VALUE) == "*" * len(VALUE)
    assert DEFAULT_MASK.knowing(run_of(f"password: {VALUE}"))(coloured) == "*" * len(coloured)


@pytest.mark.parametrize("code", ["\x1b[31m", "\\u001b[31m"])
@pytest.mark.parametrize("value", ["marmalade", "48151623"])
def test_a_colour_code_parts_a_known_value_from_the_words_beside_it(code, value):
    hide = DEFAULT_MASK.knowing(run_of(f"DB_PASSWORD={value}"))
    assert hide(f"user1{code}{value}{code}2nd") == f"user1{code}{'*' * len(value)}{code}2nd"


def test_a_secret_is_known_when_its_sign_begins_inside_a_harmless_one():
    value = "a-long-password-that-runs-on-for-41-chars"
    assert secret_values([f"auth_url=https://bo:{value}@example.com"]) == {value}


def test_the_end_of_one_text_does_not_hide_the_start_of_the_next():
    assert VALUE in secret_values(["token=", f"pwd={VALUE}", ""])


@given(st.lists(st.sampled_from([*(form.replace("§", value) for form, value in FORMS), *HARMLESS, ""])))
def test_a_run_s_secrets_are_those_of_its_texts(texts):
    alone = {value for text in texts for value in secrets_in(text)}
    assert secret_values(texts) == alone


@pytest.mark.parametrize("command", ["search rejected", "investigate --html report.html", "score"])
def test_a_run_with_a_warning_is_scanned_once(cli, leaky_log, monkeypatch, command):
    scans, scan = [], scanning._scan
    monkeypatch.setattr(scanning, "_scan", lambda texts: scans.append(len(texts)) or scan(texts))
    monkeypatch.chdir(leaky_log.parent)
    leaky_log.write_text(leaky_log.read_text() + '{"role": "user", "con')
    name, *flags = command.split()
    done = cli(name, leaky_log, *flags)
    assert "cut short" in done.err and VALUE not in done.out
    assert len(scans) == 1
