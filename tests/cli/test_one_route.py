"""On any mix of clean and dirty files, Python gives what the command gives."""

import gzip
import json
import lzma
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import safari
from support.shop_runs import checks_file, refund


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def row(ticket, passed, **known):
    return {"id": ticket, "task_id": ticket, "passed": passed, "messages": refund(ticket, **known)}


CLEAN = lines(*refund())
FILES = {
    "clean.jsonl": CLEAN,
    "packed.jsonl.gz": gzip.compress(CLEAN),
    "too_much.jsonl": lines(*refund(given={"amount": 900})),
    "secret.jsonl": lines(*refund(given={"password": "wrongdonkeystaple"})),
    "cut.jsonl": CLEAN[:-30],
    "damaged.jsonl": CLEAN.replace(b'"refund"', b'"refund', 1),
    "empty.jsonl": b"",
    "late.jsonl.xz": lzma.compress(CLEAN),
    "rows.jsonl": lines(row("T1", True), row("T3", False, total=700)),
    "crashed.jsonl": lines(row("T4", True), {"ticket": "T5", "outcome": "agent died"}, row("T6", False)),
    "config.json": b'{"temperature": 0}',
    "notes.md": b"# Notes",
}
folders = st.lists(st.sampled_from(sorted(FILES)), min_size=1, max_size=3, unique=True)
quick = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])


def folder_of(tmp_path, names):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    for name in names:
        (folder / name).write_bytes(FILES[name])
    return folder


def as_json(value):
    return json.loads(json.dumps(value))


@pytest.fixture
def checks(tmp_path):
    return checks_file(tmp_path, {"tool": "refund", "never": "arguments.amount > `500`"})


@pytest.mark.parametrize("command", ["investigate", "score", "check"])
@quick
@given(names=folders, strict=st.booleans())
def test_a_function_of_one_run_gives_the_commands_result_or_its_error(
    cli, tmp_path, checks, command, names, strict
):
    folder = folder_of(tmp_path, names)
    flags = [*(["--strict"] if strict else []), *(["--checks", checks] if command == "check" else [])]
    keywords = {"strict": strict} | ({"checks": checks} if command == "check" else {})
    records = [each for each in cli(command, folder, "--json", *flags).records if each["status"] != "skipped"]
    errors = [each["error"]["message"] for each in records if each["status"] == "error"]

    if errors or len(records) != 1:
        with pytest.raises(safari.SafariError) as raised:
            getattr(safari, command)(folder, **keywords)
        assert str(raised.value) in errors or "expected one run" in str(raised.value)
    else:
        result = getattr(safari, command)(folder, **keywords)
        assert result.status == records[0]["status"]
        assert as_json(result.to_json()).items() <= records[0].items()


@quick
@given(names=folders)
def test_assert_checks_passes_just_where_check_does(cli, tmp_path, checks, names):
    folder = folder_of(tmp_path, names)
    if cli("check", folder, "--checks", checks).code == 0:
        safari.assert_checks(folder, checks)
    else:
        with pytest.raises((AssertionError, safari.InputError)):
            safari.assert_checks(folder, checks)


@quick
@given(old=folders, new=folders, is_gated=st.booleans())
def test_causes_and_compare_give_the_commands_json(cli, tmp_path, old, new, is_gated):
    old, new = folder_of(tmp_path, [*old, "rows.jsonl"]), folder_of(tmp_path, [*new, "rows.jsonl"])
    assert as_json(safari.causes(old).to_json()) == cli("causes", old, "--json").record

    gate = ["--fail-on", "regression"] if is_gated else []
    done = cli("compare", old, new, "--json", *gate)
    result = safari.compare(old, new, fail_on="regression" if is_gated else None)
    assert (as_json(result.to_json()), result.exit_code) == (done.record, done.code)


@pytest.mark.parametrize(("labelled", "warns"), [("clean.jsonl", False), ("absent.jsonl", True)])
def test_labels_may_be_only_for_the_passing_runs(cli, tmp_path, labelled, warns):
    folder = folder_of(tmp_path, ["clean.jsonl", "too_much.jsonl"])
    labels = tmp_path / "labels.csv"
    labels.write_text(f"id,passed\n{labelled},true\n")

    done = cli(
        "investigate", folder / "too_much.jsonl", "--against", folder / "clean.jsonl", "--labels", labels
    )
    assert ("no row fits any run" in done.err) == warns


def test_labels_choose_the_passing_run_in_both(cli, tmp_path):
    folder = folder_of(tmp_path, ["clean.jsonl", "secret.jsonl", "too_much.jsonl"])
    labels = tmp_path / "labels.csv"
    labels.write_text("id,passed\nclean.jsonl,false\nsecret.jsonl,true\ntoo_much.jsonl,false\n")
    failed = folder / "too_much.jsonl"

    in_python = safari.investigate(failed, against=folder, labels=labels).against
    by_command = cli("investigate", failed, "--against", folder, "--labels", labels, "--json").record[
        "against"
    ]
    assert Path(in_python.path).name == Path(by_command["path"]).name == "secret.jsonl"
