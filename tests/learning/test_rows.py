import json

import pytest

from safari.errors import InputError, UsageError
from safari.learning.rows import RowWriter, cgd_row, preference_row, read_rows

ASKED, WRONG, RIGHT = (
    {"role": role, "content": text}
    for role, text in (("user", "2+2?"), ("assistant", "5"), ("assistant", "4"))
)
CGD = cgd_row([ASKED], WRONG, "Add again.", RIGHT, [])


def rows_of(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "rows.jsonl").write_bytes(text.encode(encoding))
    return read_rows(path)


@pytest.mark.parametrize(
    "record",
    [
        CGD,
        preference_row([ASKED], WRONG, RIGHT, []),
        {"prompt": [ASKED], "completion": [RIGHT]},
        {"prompt": "2+2?", "completion": "4"},
        {"messages": [ASKED, RIGHT]},
    ],
)
def test_every_shape_gives_the_plain_prompt_and_the_answer(tmp_path, record):
    (row,) = rows_of(tmp_path, json.dumps(record))
    assert (row.plain_prompt, row.completion, row.is_cgd) == ([ASKED], [RIGHT], record is CGD)


def test_a_cgd_prompt_ends_with_the_flawed_step_and_its_critique(tmp_path):
    (row,) = rows_of(tmp_path, json.dumps(CGD))
    assert row.prompt == [ASKED, WRONG, {"role": "user", "content": "Add again."}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    line = json.dumps({"prompt": "a\u2028é", "tools": '[{"name": "add"}]'}, ensure_ascii=False)
    first, second = rows_of(tmp_path, f"{line}\r\n\r\n{line}\r\n", encoding)
    assert (first.prompt[0]["content"], first.completion, first.tools) == ("a\u2028é", [], [{"name": "add"}])
    assert second.where.endswith("line 3")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"prompt": "cut', "line 2: not valid JSON"),
        ("3", "must be a JSON object"),
        ('{"input": "a"}', "has no prompt"),
        ('{"prompt": 3}', r"\$.prompt"),
        ('{"messages": [{"content": "a"}]}', "needs a 'role'"),
        (json.dumps(CGD | {"format_version": 2}), "upgrade safari"),
        (json.dumps(CGD | {"safari": "credit-row"}), "must not be imitated"),
        (json.dumps(CGD | {"prompt": [ASKED]}), "needs the flawed step"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path, f"{json.dumps(CGD)}\n{line}")


def test_the_writer_replaces_only_its_own_rows_and_only_with_a_row(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(f"{json.dumps(CGD)}\n" * 3)
    writer = RowWriter(path, "cgd")
    assert len(read_rows(path)) == 3
    assert (writer.add(CGD), len(read_rows(path))) == (1, 1)
    with pytest.raises(UsageError, match="holds more than safari's preference-rows"):
        RowWriter(path, "preference")
    path.write_text(f'{json.dumps(CGD)}\n{{"prompt": "my own"}}\n')
    with pytest.raises(UsageError, match="would be overwritten"):
        RowWriter(path, "cgd")
