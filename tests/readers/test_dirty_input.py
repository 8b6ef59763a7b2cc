import gzip
import json
from importlib import import_module

import pytest

from safari.errors import InputError, UsageError
from safari.readers import NotALog
from safari.readers.bytes import limits, unpacking
from support.logs import CHAT, entries, lines, run, runs, said

CLEAN = lines(*CHAT)
PRETTY = json.dumps({"messages": CHAT}, indent=2, ensure_ascii=False)
HARMLESS = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": PRETTY.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "indented lines": "".join(f"  {line}\n" for line in CLEAN.splitlines()),
    "no last newline": CLEAN.rstrip(),
    "upper-case roles": lines(*({**message, "role": message["role"].upper()} for message in CHAT)),
    "pretty records": "\n".join(json.dumps(message, indent=2) for message in CHAT),
    "concatenated": CLEAN.replace("\n", ""),
    "concatenated and pretty": "".join(json.dumps(message, indent=1) for message in CHAT),
    "an element to a line": "[\n" + CLEAN.rstrip().replace("\n", ",\n") + "\n]",
    "trailing commas": PRETTY.replace("}\n  ]", "},\n  ],"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    "zstd": import_module(unpacking.ZSTD_MODULE).compress(PRETTY.encode()),
}
WARNED_OF = {
    "a title": "Run of 3 May\n" + CLEAN,
    "a title over a document": "# Exported log\n\n" + PRETTY,
    "a title like a speaker": 'System: export of "job": nightly\n' + CLEAN,
    "a footer": PRETTY + "\nDone in 3 s\n",
    "a fence": f"```json\n{PRETTY}\n```\n",
    "Windows-1252": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("dirt", [*HARMLESS, *WARNED_OF])
def test_dirty_files_give_the_clean_files_steps(dirt):
    found = run((HARMLESS | WARNED_OF)[dirt])
    assert found.steps == run(CLEAN).steps
    assert bool(found.warnings) == (dirt in WARNED_OF) and not found.losses


@pytest.mark.parametrize("cut", range(len(CHAT)))
def test_a_cut_line_leaves_a_placeholder_and_a_warning(cut):
    log = "\n".join(line[:20] if number == cut else line for number, line in enumerate(CLEAN.splitlines()))
    found, clean = run(log, "run.jsonl"), run(CLEAN)
    assert [step.text for step in found.steps] == [
        "[damaged line]" if step.index == cut else step.text for step in clean.steps
    ]
    assert found.warnings == found.losses == [f"run.jsonl, line {cut + 1}: the JSON is cut short"]
    with pytest.raises(InputError, match=f"run.jsonl, line {cut + 1}: .*--strict"):
        runs(log, "run.jsonl", strict=True)


def test_a_first_line_cut_anywhere_costs_only_itself():
    first = lines(CHAT[2]).rstrip()
    for end in range(1, len(first)):
        assert said(run(f"{first[:end]}\n{CLEAN}"))[1:] == said(run(CLEAN)), first[:end]


def test_damaged_lines_in_a_row_each_keep_their_place():
    found = run(lines(CHAT[0]) + '{"role": "us\n\0\0\0\0\n\n' + lines(CHAT[4]))
    assert [step.role for step in found.steps] == ["system", "unknown", "unknown", "assistant"]


def test_a_stray_message_among_runs_does_not_join_them_into_one():
    whole = [{"id": f"r{number}", "messages": CHAT} for number in range(3)]
    for place in range(4):
        found = runs(lines(*whole[:place], {"role": "user", "content": "hi"}, *whole[place:]))
        assert [(each.id, len(each.steps)) for each in found] == [(f"r{n}", len(CHAT)) for n in range(3)]


def test_a_damaged_run_among_many_keeps_its_position():
    line = lines({"messages": CHAT})
    log = line + line[:40] + "\n" + line + line[:9]
    found = entries(log)
    assert [each.run.id for each in found] == ["0", "1", "2", "3"]
    assert [each.message.split(":")[0] for each in found[1::2]] == ["log.json, line 2", "log.json, line 4"]
    with pytest.raises(InputError, match=r"line 2.*a run is lost"):
        runs(log)
    assert [each.id for each in runs(log, exclude=("log.json#[13]",))] == ["0", "2"]


def test_cut_gzip_gives_what_is_there():
    data = gzip.compress(lines(*({"role": "user", "content": str(n**9)} for n in range(2000))).encode())
    found = run(data[: len(data) // 2])
    assert 500 < len(found.steps) < 2000 and "gzip data is cut short" in found.warnings[-1]


def test_cut_zstd_gives_what_is_there():
    log = lines(*({"role": "user", "content": str(n**9)} for n in range(8000))).encode()
    data = import_module(unpacking.ZSTD_MODULE).compress(log)
    found = run(data[: len(data) // 2])
    assert 500 < len(found.steps) < 8000 and "zstd data is cut short" in found.warnings[-1]


def test_odd_values_survive():
    arguments = '{"n": 123456789012345678901234567890, "x": NaN, "y": 1e999}'
    log = (
        '{"role": "user", "content": "a\\ud83d b\u2028c\x85 \\ud83d\\ude00 \\\\ud83d", "score": NaN}\n'
        '{"role": "assistant", "content": "", "tool_calls": [{"name": "f", "arguments": '
        '{"n": -9999999999999999999}}]}\n'
        f'{{"role": "assistant", "tool_calls": [{{"name": "f", "arguments": {json.dumps(arguments)}}}]}}\n'
        '{"role": "assistant", "content": null, "tool_calls": [{"name": "f", "arguments": "{\\"a\\": "}]}\n'
        f'{{"role": "tool", "content": {"7" * 5000}}}\n'
    )
    assert [step.text for step in run(log).steps] == [
        "a\ufffd b\u2028c\x85 😀 \\ud83d",
        f'f({{"n": "-{"9" * 19}"}})',
        'f({"n": "123456789012345678901234567890", "x": "NaN", "y": "1e999"})',
        'f({"a": )',
        "7" * 5000,
    ]


def test_images_become_placeholders():
    image = "iVBORw0KGgo" + "A" * 9000
    blocks = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}},
        {"type": "image", "source": {"type": "base64", "data": image}},
        {"type": "text", "text": f"![](data:image/png;base64,{image})"},
    ]
    log = [
        {"role": "user", "content": blocks},
        {"role": "tool", "content": json.dumps({"screenshot": image})},
    ]
    assert said(run(log)) == [
        ("user", "[image]\n[image]\n![]([image/png])"),
        ("tool", '{"screenshot": "[image]"}'),
    ]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (b"", "it is empty"),
        (b"\xef\xbb\xbf \n", "it is empty"),
        (bytes(range(256)) * 4, "binary"),
        (b"\x1f\x8b" + b"x" * 40, "damaged gzip"),
        ("Just some words.", "not JSON"),
        (PRETTY[:-30], r"line \d+: the JSON is cut short"),
        (PRETTY.replace('"user",', '"user"'), "line 9: not valid JSON"),
        ("[\n" + CLEAN.replace("\n", ",\n"), "cut short"),
        (json.dumps(CHAT)[:-9], "line 1: the JSON is cut short"),
        ("[" * 100_000, "nested more than"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested more than"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_cannot_be_read_is_an_error_with_its_cause(log, cause):
    with pytest.raises(InputError, match=f"^log.json.*{cause}") as raised:
        runs(log)
    assert not isinstance(raised.value, NotALog)


def test_nesting_up_to_the_limit_is_read():
    depth = limits.MAX_NESTING - 5
    log = f'{{"role": "assistant", "tool_calls": [{{"name": "f", "args": {"[" * depth}{"]" * depth}}}]}}'
    assert run(log).steps[0].tool_calls[0].arguments == "[" * depth + "]" * depth


def test_size_limits(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        runs(gzip.compress(b" " * 2**23))
    monkeypatch.setattr(limits, "MAX_DAMAGED_LINES", 50)
    with pytest.raises(InputError, match="more than 50 damaged lines"):
        runs(CLEAN + '{"\n' * 60)
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        runs(CLEAN)


def test_a_document_with_a_lone_surrogate_is_read_whole_or_not_at_all():
    messages = [*CHAT, {"role": "user", "content": "😀é\\" * 900 + "\ud83d"}] * 20
    document = json.dumps({"id": 12345, "messages": messages}, indent=1)
    assert run(document).steps[-1].text == "😀é\\" * 900 + "\ufffd"
    assert len(runs(document + document)) == 2
    with pytest.raises(InputError, match="cut short"):
        runs(document[:-20])


def test_a_bad_byte_or_a_cut_letter_spoils_no_other_letter():
    log = lines({"role": "user", "content": "Zoë 日本 @"}, {"role": "user", "content": "語"}).encode()
    assert said(run(log.replace(b"@", b"\xe9")))[0] == ("user", "Zoë 日本 \ufffd")
    assert [step.text for step in run(log[:-4]).steps] == ["Zoë 日本 @", "[damaged line]"]


def test_long_integers_in_valid_json_become_strings():
    long = 10**30 + 1
    log = [
        {"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"n": [long, 2**63]}}]},
        {"role": "tool", "content": {"n": long}},
        {"role": "user", "content": long},
    ]
    assert [step.text for step in run(log).steps] == [
        f'f({{"n": ["{long}", {2**63}]}})',
        f'{{"n": "{long}"}}',
        str(long),
    ]


def test_options_that_make_no_sense_are_usage_errors():
    for options in ({"format": "yaml"}, {"field_map": "txt=a"}):
        with pytest.raises(UsageError):
            runs(CLEAN, **options)


def test_a_named_format_that_does_not_fit_is_an_error():
    with pytest.raises(InputError, match="when read as atif"):
        runs(CLEAN, format="atif")


@pytest.mark.parametrize("before", [0, 1, 499, 500, 501, 4200])
def test_a_small_image_is_found_among_many_short_lines(before):
    text = "x\n" * before + "{}" + "\nx" * (4200 - before)
    (step,) = run([{"role": "user", "content": text.format("/9j/" + "A" * 1000)}]).steps
    assert step.text == text.format("[image]")
