import codecs
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from safari.checks.check import Check
from safari.checks.file import append_check, load_checks
from safari.errors import InputError, UsageError

GOOD = """# Ours. Café rules.
format_version = 1

[[check]]   # the first
name   = "look first"
tool   = "refund"
must_follow = "get_order"
"""
NEW = Check('no "big" refunds – ever', "refund", never="arguments.amount > `500`")
SAVED_AS = {
    "clean": GOOD.encode(),
    "no last newline": GOOD.rstrip().encode(),
    "bom": GOOD.encode("utf-8-sig"),
    "crlf": GOOD.replace("\n", "\r\n").encode(),
    "utf-16": GOOD.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + GOOD.encode("utf-16-be"),
    "windows-1252": GOOD.encode("cp1252"),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved_and_appending_keeps_its_bytes(tmp_path, how):
    (path := tmp_path / "checks.toml").write_bytes(SAVED_AS[how])
    first = Check("look first", "refund", must_follow="get_order")
    assert load_checks(path) == (first,)
    assert append_check(path, NEW, "Rule: small\nones") == (NEW, True)
    assert path.read_bytes().startswith(SAVED_AS[how])
    assert load_checks(path) == (first, NEW)
    if how == "crlf":
        assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")


def test_a_rule_is_added_once_and_a_taken_name_gets_a_number(tmp_path):
    path = tmp_path / "new" / "checks.toml"
    append_check(path, NEW)
    assert path.read_text().startswith("format_version = 1\n\n[[check]]\n")
    assert append_check(path, Check("other", "refund", never=NEW.never)) == (NEW, False)
    added, _ = append_check(path, Check(NEW.name, "refund", must_follow="get_order"))
    assert added.name == f"{NEW.name} (2)"
    assert len(load_checks(path)) == 2


def test_checks_added_at_once_are_all_kept(tmp_path):
    path = tmp_path / "checks.toml"
    checks = [Check(f"limit {n}", "refund", never=f"arguments.amount > `{n}`") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda check: append_check(path, check), checks))
    assert set(load_checks(path)) == set(checks)


def test_a_full_disk_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    def no_room(_):
        raise OSError("No space left on device")

    (path := tmp_path / "checks.toml").write_bytes(GOOD.encode())
    monkeypatch.setattr(os, "fsync", no_room)
    with pytest.raises(UsageError, match="No space"):
        append_check(path, NEW)
    assert path.read_bytes() == GOOD.encode()


def test_an_inline_list_is_read_and_left_alone(tmp_path):
    text = 'check = [{name = "a", tool = "b", must_follow = "c"}]\n'
    (path := tmp_path / "checks.toml").write_text(text)
    assert len(load_checks(path)) == 1
    with pytest.raises(InputError, match="cannot add"):
        append_check(path, NEW)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("lines", "line", "message"),
    [
        ('tool = "a"\nmust_folow = "b"', 12, "unknown key 'must_folow'. Did you mean must_follow?"),
        ('finding = "weakend_test"', 11, "Did you mean weakened_test?"),
        ('tool = "a"\nnever = "arguments.amount > 500"', 12, "backticks"),
        ('tool = "a"\nnever = "arguments.amount >"', 12, "ends too early"),
        ('tool = "a"\nnever = "amount > `500`"', 12, "'amount' is neither arguments nor results"),
        ("tool = 'a'\nnever = 'arguments.to == \"cash\"'", 12, "'cash' is neither"),
        ('tool = "a"\nnever = "open(arguments.path)"', 12, "no function open()"),
        ('tool = "a"\nnever = "contains(arguments.to)"', 12, "takes 2 arguments, not 1"),
        ('tool = "a"\nnever = true', 12, "must be text"),
        ('tool = "a"\nmust_come_from = "b"', 9, "needs the key 'argument'"),
        ('tool = "a"\nargument = "x["\nmust_come_from = "b"', 12, "bad expression in argument"),
        ('tool = "a"\nmust_follow = "b"\nnever = "arguments"', 13, "both must_follow and never"),
        ('question = """Is it\ntool = kind?"""\ntool = "a"', 13, "tool has no effect beside question"),
        ('tool = "a"', 9, "needs one of"),
    ],
)
def test_a_mistake_is_an_error_with_its_file_line_and_check(tmp_path, lines, line, message):
    (path := tmp_path / "checks.toml").write_text(f'{GOOD}\n[[check]]\nname = "second"\n{lines}\n')
    with pytest.raises(InputError) as caught:
        load_checks(path)
    assert str(caught.value).startswith(f'{path}:{line}: check "second": ')
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("= 1", "= 2"), ":2: format_version is 2.*upgrade safari"),
        (GOOD.replace("[[check]]", "[[checks]]"), ":4: unknown key 'checks'. Did you mean check"),
        (GOOD.replace("[[check]]", "[check]"), ":4: .*double brackets"),
        (GOOD.replace('"refund"', "refund"), ":6: this is not valid TOML"),
        (GOOD + GOOD.partition("\n\n")[2], ":9: .*:4 has the same name"),
        ("format_version = 1", "holds no"),
    ],
)
def test_a_mistake_in_the_whole_file(tmp_path, text, message):
    (path := tmp_path / "checks.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_checks(path)
